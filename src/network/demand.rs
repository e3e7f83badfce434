//! How much work one queue was given, in the window and in each phase.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::queue::Queue;
use crate::units::{Span, Time};
use crate::workload::{Phases, Window};

/// A queue that builds this much within the window is saturated, whatever it carries on average.
pub(crate) const LONG_BACKLOG: Span = Span::from_secs(1);

/// A spell in which a queue, or a real server, was behind with its work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Backlog {
    pub from: Time,
    /// When it had caught up, or would have with no more work.
    pub until: Time,
    pub longest: Span,
    pub longest_at: Time,
}

impl Backlog {
    pub fn worse(ours: Option<Self>, theirs: Option<Self>) -> Option<Self> {
        ours.into_iter().chain(theirs).max_by_key(|backlog| backlog.longest)
    }
}

/// What one queue was asked to do, as time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Demand {
    /// The work that came in the window, whether it was done, is waiting or was dropped.
    pub offered: Span,
    /// What was left of the burst allowance when the window opened.
    pub allowance: Span,
    /// How long work that came then had to wait.
    pub opening_backlog: Span,
    /// Whether it dropped anything in the window.
    pub has_overflowed: bool,
    /// Whether anything has come in the window.
    is_open: bool,
    /// Whether it has been given work in a fault's aftermath, which is not counted.
    has_uncounted_work: bool,
    /// The last spell without rest that began before the window closed, to the end of the work that it had by then.
    busy_since: Time,
    busy_until: Time,
    /// When the window's own work would be done if none were dropped, and when that last had no backlog.
    owed_until: Time,
    level_at: Time,
    /// The worst that the window's own work built, where that was long, or overflowed for as long.
    pub backlog: Option<Box<Backlog>>,
    by_phase: Option<Box<ByPhase>>,
}

/// The same with each phase as the window.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ByPhase {
    #[serde(skip)]
    phases: Arc<Phases>,
    demands: Vec<Demand>,
}

impl Demand {
    pub(super) fn over(phases: &Arc<Phases>) -> Self {
        let by_phase = || ByPhase { phases: phases.clone(), demands: vec![Self::default(); phases.count()] };
        Self { by_phase: (phases.count() > 0).then(|| Box::new(by_phase())), ..Self::default() }
    }

    /// In the phase at this place, or else in the whole window.
    pub fn in_phase(&self, phase: Option<usize>) -> Option<&Self> {
        phase.map_or(Some(self), |place| self.by_phase.as_ref()?.demands.get(place))
    }

    /// Notes something in the whole window and in each phase. The rush just after a fault is no queue's own work.
    #[inline]
    fn in_each_window(&mut self, window: Window, now: Time, note: impl Fn(&mut Self, Window)) {
        if let Some(ByPhase { phases, demands }) = self.by_phase.as_deref_mut() {
            if phases.aftermaths().any(|aftermath| aftermath.contains(&now)) {
                for (demand, (_, during)) in demands.iter_mut().zip(phases.all()) {
                    demand.has_uncounted_work |= now >= during.start;
                }
                self.has_uncounted_work = true;
                return;
            }
            for (demand, (_, during)) in demands.iter_mut().zip(phases.all()) {
                note(demand, Window::over(during));
            }
        }
        note(self, window);
    }

    /// Offers `queue` a datagram. Returns when it is through, or `None` if the queue is full.
    #[inline]
    pub(super) fn offer(
        &mut self,
        window: Window,
        now: Time,
        queue: &mut Queue,
        work: Span,
        limit: Span,
    ) -> Option<Time> {
        self.note(window, now, queue, work);
        let through = (queue.backlog(now) < limit).then(|| queue.add(now, work));
        if through.is_none() {
            self.in_each_window(window, now, |demand, window| demand.note_overflow(window, now, queue));
        }
        through
    }

    fn note_overflow(&mut self, window: Window, now: Time, queue: &Queue) {
        if window.contains(now) {
            self.has_overflowed = true;
            // A queue that is too short to hold a long backlog sheds it, with all the work that it would have made.
            if now - self.level_at >= LONG_BACKLOG {
                self.note_backlog(now, queue.backlog(now));
            }
        }
    }

    /// Notes work that `queue` is about to be given.
    #[inline]
    pub(super) fn note(&mut self, window: Window, now: Time, queue: &Queue, work: Span) {
        if self.by_phase.is_none() {
            return self.note_within(window, now, queue, work);
        }
        self.note_with_phases(window, now, queue, work);
    }

    #[inline(never)]
    fn note_with_phases(&mut self, window: Window, now: Time, queue: &Queue, work: Span) {
        self.in_each_window(window, now, |demand, window| demand.note_within(window, now, queue, work));
    }

    #[inline]
    fn note_within(&mut self, window: Window, now: Time, queue: &Queue, work: Span) {
        if now >= window.closes() {
            return;
        }
        if queue.rests_from() <= now {
            self.busy_since = now;
        }
        self.busy_until = queue.rests_from().max(now) + work;
        if now >= window.opens() {
            if !std::mem::replace(&mut self.is_open, true) {
                if self.has_uncounted_work {
                    self.allowance = queue.allowance(now);
                } else {
                    self.allowance = queue.allowance(window.opens());
                    self.opening_backlog = queue.backlog(window.opens());
                }
            }
            self.offered += work;
            let wait = queue.backlog_if_paid_until(self.owed_until, now);
            self.owed_until = self.owed_until.max(now) + work;
            if wait == Span::ZERO {
                self.level_at = now;
            } else if wait >= LONG_BACKLOG || self.backlog.is_some() {
                self.note_backlog(now, wait);
            }
        }
    }

    #[cold]
    fn note_backlog(&mut self, now: Time, wait: Span) {
        let latest = Backlog { from: self.level_at, until: now + wait, longest: wait, longest_at: now };
        let worst = self.backlog.get_or_insert_with(|| Box::new(latest));
        if wait > worst.longest {
            **worst = latest;
        } else if worst.from == latest.from {
            worst.until = latest.until;
        }
    }

    pub fn busy_for(&self) -> Span {
        self.busy_until - self.busy_since
    }

    /// For a queue that fell so far behind that it saw only the work that came until `reached`. The rest of the
    /// window is taken to be like its last busy spell.
    pub(super) fn extrapolate(&mut self, window: Window, reached: Time) {
        let seen = (reached - self.busy_since).max(Span::from_millis(1));
        let unseen = window.closes() - reached.max(window.opens());
        self.offered +=
            Span::from_secs_f64(unseen.as_secs_f64() * self.busy_for().as_secs_f64() / seen.as_secs_f64());
    }
}
