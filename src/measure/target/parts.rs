//! What befell a real server's bots in the whole run, and in each of its phases.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::growth::Growth;
use super::tally::{Incidents, TargetTally};
use crate::ids::NodeId;
use crate::units::{Span, Time};
use crate::workload::{Window, Workload};

/// What growth is looked for in. A server whose bots only show what it sends has just the positions' transits.
#[derive(Clone, Copy)]
pub(super) enum Signal {
    Copies,
    Transits,
}

pub(super) struct Part {
    pub during: Range<Time>,
    /// By signal.
    growths: [Growth; 2],
    /// Each bot counts once, however often it tries again.
    troubled: FxHashSet<NodeId>,
    pub tally: TargetTally,
}

pub(super) struct Parts<'w> {
    workload: &'w Workload,
    pub whole: Part,
    /// The stages, and then the faults.
    pub phases: Vec<Part>,
}

impl<'w> Parts<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        let part = |during: &Range<Time>| Part {
            during: during.clone(),
            growths: Default::default(),
            troubled: FxHashSet::default(),
            tally: TargetTally::default(),
        };
        let phases = workload.phases.all().map(|(_, during)| part(during)).collect();
        Self { workload, whole: part(&(Time::START..Time::NEVER)), phases }
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Part> {
        [&mut self.whole].into_iter().chain(&mut self.phases)
    }

    /// A bot logs in before it arrives, and that belongs to the stage that brings it.
    fn of_login(&mut self, now: Time, bot: NodeId) -> impl Iterator<Item = &mut Part> {
        let time = now.max(self.workload.peer(bot).session.arrival);
        self.all().filter(move |part| part.during.contains(&time))
    }

    pub fn on_connected(&mut self, now: Time, bot: NodeId, after: Span) {
        self.of_login(now, bot).for_each(|part| part.tally.connects.record(after));
    }

    pub fn on_incident(
        &mut self,
        now: Time,
        bot: NodeId,
        reason: &str,
        kind: fn(&mut TargetTally) -> &mut Incidents,
    ) {
        for part in self.of_login(now, bot) {
            if part.troubled.insert(bot) {
                kind(&mut part.tally).add(1, reason);
            }
        }
    }

    /// Of something that was sent then, and has arrived `now`.
    pub fn on_delay(&mut self, signal: Signal, sent: Time, now: Time, delay: Span) {
        self.whole.growths[signal as usize].record(self.workload.window, now, delay);
        for stage in &mut self.phases[..self.workload.phases.stages.len()] {
            stage.growths[signal as usize].record(Window::over(&stage.during), sent, delay);
        }
    }

    /// The backlogs must be known. The `fastest` delay is what a server with nothing to do gives.
    pub fn find_growth(&mut self, signal: Signal, fastest: Span) {
        // Whether the stage after this one holds the load, and the server keeps up with it.
        let mut levels_off = false;
        for (stage, Part { growths, tally, .. }) in
            self.workload.phases.stages.iter().zip(&mut self.phases).rev()
        {
            let (growth, [from, to]) = (&growths[signal as usize], stage.online_pct);
            tally.growth = match to > from {
                true => growth.found_in_ramp(stage.online_pct, fastest).filter(|_| !levels_off),
                false => growth.found(),
            };
            levels_off = to == from && tally.growth.is_none() && tally.backlog.is_none();
        }
        self.whole.tally.growth = match self.workload.phases.stages.is_empty() {
            true => self.whole.growths[signal as usize].found(),
            false => self.phases.iter().find_map(|stage| stage.tally.growth),
        };
    }
}
