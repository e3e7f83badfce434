//! The findings that give a status, each with whether the harness could have caused it.

use super::finding::{Fact, Finding, Share, Weight};
use crate::measure::load::{Overload, Resource};
use crate::measure::measurements::Measurements;
use crate::measure::target::TargetTally;
use crate::measure::unexplained::Flaw;
use crate::network::LONG_BACKLOG;
use crate::units::Span;

/// Of the deliveries, the peers in an AoI or the shown ones.
pub(crate) const MOST_LOSS_PCT: u64 = 1;
/// Where more is lost, all peers fare alike.
const NEARLY_ALL_PCT: u64 = 75;
/// Lapses that take this much of the window leave too little to judge by.
const MOSTLY_LAPSES: f64 = 0.75;
/// A server that drops updates at this load has no time for them.
const BUSY_CPU_PCT: f64 = 90.0;
/// Lateness shifts some work across the window's ends, and sets off repeats.
const CLEAR_OVERLOAD: f64 = 1.1;

impl Measurements {
    /// The cause comes first, and what must follow from it is left out.
    pub(super) fn verdicts(&self) -> Vec<Finding> {
        let target = self.target.as_ref();
        if let Some(crash) = target.and_then(|target| self.crash(target)) {
            return vec![crash];
        }
        let mut verdicts = Vec::from_iter(self.load.overloads.iter().map(|overload| self.overload(overload)));
        let is_held_up = !verdicts.is_empty();
        verdicts.extend(target.into_iter().flat_map(|target| self.lost_bots(target)));
        verdicts.sort_by_key(|verdict| match &verdict.fact {
            Fact::Overload(Overload { resource: Resource::ServerProcessor, .. }) => 0,
            // Brokers cut off a client that reads too slowly.
            Fact::Overload(Overload { resource: Resource::Downlink, .. }) => 1,
            Fact::Overload(_) => 3,
            _ => 2,
        });
        verdicts.extend(
            target.filter(|_| !is_held_up).into_iter().flat_map(|target| self.falling_behind(target)),
        );
        if let Some(times @ [from, until]) = self.deliveries.pause.filter(|_| verdicts.is_empty()) {
            verdicts.push(
                Fact::Pause(times).verdict_unless(self.are_bots_deaf() || self.may_be_a_lapses(until - from)),
            );
        }
        if verdicts.is_empty() {
            return self.emptiness().map_or_else(|| self.losses(), |it| vec![it]);
        }
        // A wait that a lapse may have caused explains no loss at other times.
        let is_a_lapses = |it: &Finding| {
            it.weight == Weight::Open
                && matches!(it.fact, Fact::Pause(_) | Fact::SilentInstance(_) | Fact::Holds { .. })
        };
        if verdicts.iter().all(is_a_lapses) && self.crowding().is_none() {
            verdicts.extend(self.losses());
        }
        verdicts
    }

    /// Whether bots were away for long enough to be dropped as slow or as dead.
    fn were_bots_away(&self) -> bool {
        self.are_bots_deaf() || self.longest_lapse() >= LONG_BACKLOG
    }

    fn crash(&self, target: &TargetTally) -> Option<Finding> {
        if let Some((at, how)) = target.crash.clone() {
            return Some(Fact::Crash { at, how }.weighing(Weight::Verdict));
        }
        let at = target.all_closed_at.filter(|_| target.has_delivered && !self.were_bots_away())?;
        Some(
            Fact::AllClosed { at, reason: target.disconnects.first_reason.clone() }.weighing(Weight::Verdict),
        )
    }

    /// What a lapse of the harness has held up comes all at once.
    fn may_be_a_lapses(&self, backlog: Span) -> bool {
        self.longest_lapse() > Span::ZERO && backlog - self.longest_lapse() < LONG_BACKLOG
    }

    fn overload(&self, overload: &Overload) -> Finding {
        let shifted = self.longest_lapse().as_secs_f64() / self.load.window.as_secs_f64();
        let is_marginal = overload.load.is_none_or(|load| load < CLEAR_OVERLOAD + shifted)
            && overload.backlog.is_none_or(|backlog| self.may_be_a_lapses(backlog.longest));
        // A node's own computing is timed apart from the machine's.
        let may_be_the_harnesss = overload.resource != Resource::ServerProcessor
            && is_marginal
            && (overload.passing().is_some() || self.is_late() || self.has_many_drops());
        Fact::Overload(*overload).verdict_unless(may_be_the_harnesss)
    }

    fn lost_bots(&self, TargetTally { refusals, disconnects, .. }: &TargetTally) -> Vec<Finding> {
        let refused = (refusals.bots > 0).then(|| Fact::Refusals(refusals.clone()).weighing(Weight::Verdict));
        let lost = (disconnects.bots > 0).then(|| Fact::Disconnects(disconnects.clone()));
        refused.into_iter().chain(lost.map(|fact| fact.verdict_unless(self.were_bots_away()))).collect()
    }

    /// Of a real server, whose queues cannot be seen.
    fn falling_behind(&self, target: &TargetTally) -> Vec<Finding> {
        let is_unclear = self.are_bots_deaf() || self.is_late() && self.crowding().is_some();
        let stall = target
            .stall
            .filter(|_| target.disconnects.bots == 0)
            .map(|at| (Fact::Stall { at }, self.were_bots_away()));
        let is_told = target.stall.is_some() || target.disconnects.bots + target.refusals.bots > 0;
        let pause_of_all = self.deliveries.pause.map_or(Span::ZERO, |[from, until]| until - from);
        let silent = target
            .silent_instance
            .filter(|it| !is_told && it.length() - pause_of_all > LONG_BACKLOG)
            .map(|it| (Fact::SilentInstance(it), self.may_be_a_lapses(it.length())));
        let growth = target.growth.map(|means @ [first, last]| {
            (Fact::Growth(means), self.is_late() && last - first <= self.longest_lag() * 2)
        });
        // An uplink can hold updates up without being saturated.
        let holds = target.backlog.filter(|_| self.load.long_waits == 0).map(|longest| {
            (Fact::Holds { longest, during: target.backlog_during }, self.may_be_a_lapses(longest))
        });
        let signs = [stall, silent, growth, holds].into_iter().flatten();
        signs.map(|(fact, may_be_a_lapses)| fact.verdict_unless(may_be_a_lapses || is_unclear)).collect()
    }

    fn emptiness(&self) -> Option<Finding> {
        let in_faults = self.deliveries.known_misses.map_or(0, |known| known.in_faults);
        let is_planned = in_faults > 0 && in_faults == self.deliveries.expected;
        if self.deliveries.reported().count() > 0 || self.has_sightings() || is_planned {
            return None;
        }
        if self.deliveries.expected == 0 {
            let fact = if self.deliveries.events == 0 { Fact::NothingShown } else { Fact::NoRecipients };
            return Some(fact.weighing(Weight::Verdict));
        }
        let server_sent =
            self.target.as_ref().map(|_| self.load.traffic.is_some_and(|it| it.server_bytes_out > 0));
        Some(
            Fact::NothingArrived { server_sent }
                .verdict_unless(self.is_mostly_lapses() || self.has_many_drops()),
        )
    }

    fn is_mostly_lapses(&self) -> bool {
        self.are_bots_deaf()
            || self.unexplained.lapses.as_secs_f64() > self.load.window.as_secs_f64() * MOSTLY_LAPSES
    }

    /// Of all that could have had this flaw.
    pub(super) fn share_of(&self, flaw: Flaw, part: u64) -> Share {
        let whole = match flaw {
            Flaw::Missed => self.deliveries.expected,
            Flaw::Unseen => self.awareness.as_ref().map_or(0, |seen| seen.neighbours),
            Flaw::Ghosts => self.awareness.as_ref().map_or(0, |seen| seen.shown),
        };
        Share { part, whole }
    }

    fn losses(&self) -> Vec<Finding> {
        let loss = |flaw: Flaw| {
            Some(self.share_of(flaw, self.unexplained.of(flaw).all))
                .filter(|it| it.is_over_pct(MOST_LOSS_PCT))
        };
        let busiest_pct =
            |target: &TargetTally| Some(self.value("server_cpu_pct")? * target.busiest_share.unwrap_or(1.0));
        let cpu_pct = self.target.as_ref().and_then(busiest_pct).filter(|load| *load >= BUSY_CPU_PCT);
        let finding = |flaw: Flaw| {
            let share = loss(flaw)?;
            let own = Share { part: share.part - self.harnesss_part(flaw), ..share };
            let fact = match cpu_pct {
                Some(cpu_pct) if flaw == Flaw::Missed => Fact::Shedding { dropped: share, cpu_pct },
                _ if flaw == Flaw::Missed && self.deliveries.all.count() == 0 => Fact::LostAll,
                _ => Fact::Loss(flaw, share),
            };
            Some(fact.verdict_unless(!own.is_over_pct(MOST_LOSS_PCT)))
        };
        // A limit may allow for the loss, but not for its falling on a few peers.
        let is_total = |flaw| loss(flaw).is_some_and(|share| share.is_over_pct(NEARLY_ALL_PCT));
        let blind = self.unexplained.blind.filter(|blind| !is_total(blind.flaw));
        let blind =
            blind.map(|it| Fact::Blind(it).verdict_unless(self.is_mostly_lapses() || self.has_many_drops()));
        let never_back = self.recovery.as_ref().map(|it| it.peers_never_back).filter(|peers| *peers > 0);
        let never_back = never_back.map(|it| Fact::NeverBack(it).verdict_unless(self.is_mostly_lapses()));
        Flaw::ALL.into_iter().filter_map(finding).chain(blind).chain(never_back).collect()
    }
}
