//! Gives up the deliveries that have not come. Each gets its cause, and any excuse that the modelled world has for it.

use super::Referee;
use crate::ids::NodeId;
use crate::measure::copies::Copies;
use crate::measure::evidence::Cause;
use crate::measure::excuses::{Excuse, Excuses};
use crate::measure::owed::Miss;
use crate::measure::target::TargetWatch;
use crate::protocol::Loss;
use crate::units::{Span, Time};
use crate::workload::Workload;

struct Ruling {
    due: Time,
    excuse: Excuse,
    cause: Cause,
    /// For a real server: whether only a lost datagram near it explains it.
    is_near_drop: bool,
}

/// All that tells why a delivery did not come.
struct Inquiry<'r> {
    workload: &'r Workload,
    copies: &'r Copies,
    excuses: &'r Excuses<'r>,
    /// A real server, with how long a copy can take to leave it.
    target: Option<(&'r TargetWatch<'r>, Span)>,
    /// From then on, an event's copies may still be inside a real server or a node at the end, where no one can see them.
    overdue_until: Time,
}

impl Inquiry<'_> {
    fn rule_on(&self, miss: &Miss) -> Ruling {
        let (pair, due) = (miss.pair(), self.workload.scheduled_time(miss.event));
        let lost = || self.copies.lost_for(miss, self.workload.kind_of(miss.event).0);
        let (is_overdue, of_world) =
            (due <= self.overdue_until, self.excuses.of_miss(due, [pair.0.source, pair.1]));
        let was_dropped = self.target.is_some_and(|(target, within)| target.was_dropped(pair, within));
        let excuse = match of_world {
            _ if self.copies.was_under_way(pair) || self.target.is_some() && !is_overdue => {
                Excuse::Unfinished
            }
            Some(Excuse::Fault) => Excuse::Fault,
            _ if self.excuses.is_stalled_to_the_end(due, [pair.0.source, pair.1]) => Excuse::Unfinished,
            // A design need not route through a node that has gone.
            _ if was_dropped || lost().any(|(_, loss)| loss != Loss::NodeGone) => Excuse::Lost,
            Some(excuse) => excuse,
            None if is_overdue => Excuse::Unexplained,
            None => Excuse::TooLateToTell,
        };
        let has_gone = |node| {
            node != NodeId::SERVER
                && self.workload.peer(node).session.departure < due + self.workload.window.drain
        };
        let cause = match (excuse, lost().min_by_key(|&(to, loss)| (to != miss.receiver, loss))) {
            (Excuse::Unfinished, _) => Cause::Unfinished,
            (_, Some((_, Loss::QueueFull))) => Cause::QueueFull,
            (_, Some((_, Loss::Link))) => Cause::Lost,
            (Excuse::Fault, _) | (_, Some((_, Loss::Fault))) => Cause::Fault,
            (_, Some((to, loss))) if loss == Loss::NodeGone || has_gone(to) => Cause::NodeGone,
            (Excuse::Lost, _) => Cause::Lost,
            _ if self.target.is_some() => Cause::Unknown,
            _ if has_gone(miss.holder()) => Cause::NodeGone,
            _ => Cause::NeverSent,
        };
        Ruling {
            due,
            excuse,
            cause,
            is_near_drop: excuse == Excuse::Lost && was_dropped && of_world.is_none(),
        }
    }
}

impl Referee<'_> {
    pub(super) fn give_up_before(&mut self, time: Time) {
        let (workload, target) = (self.workload, self.target.as_deref());
        let slow = || self.intervals.all.delays().percentile(99.0).unwrap_or_default();
        let inquiry = Inquiry {
            workload,
            copies: &self.copies,
            excuses: &self.excuses,
            target: target.map(|target| (target, target.longest_passage())),
            overdue_until: target
                .map_or_else(|| workload.window.drained() - slow(), TargetWatch::overdue_until),
        };
        let (counted, of_newcomers) = self.oracle.give_up_before(time);
        for miss in of_newcomers.map(|miss| self.copies.with_its_holder(miss)) {
            let Ruling { due, excuse, cause, .. } = inquiry.rule_on(&miss);
            if due <= inquiry.overdue_until && excuse != Excuse::Unfinished {
                self.deliveries.newcomer_missed += 1;
                self.course.on_newcomer_missed(due);
                self.evidence.sample_miss(due, &miss, excuse);
            }
            self.trails.iter_mut().for_each(|trails| trails.on_missed(&miss, cause));
        }
        for miss in counted.map(|miss| self.copies.with_its_holder(miss)) {
            let (Ruling { due, excuse, cause, is_near_drop }, pair) = (inquiry.rule_on(&miss), miss.pair());
            self.near_drops += u64::from(is_near_drop);
            self.known_misses.count(excuse, miss.receiver);
            self.course.on_missed(due, pair, excuse);
            self.evidence.on_missed(due, &miss, excuse, cause);
            if excuse == Excuse::Unexplained {
                self.unexplained.on_missed(due, pair);
            }
            self.deliveries.reliable_missed += u64::from(workload.kind_of(miss.event).0);
            self.groups.iter_mut().for_each(|groups| groups.on_missed(miss.receiver));
            self.pairs.iter_mut().for_each(|pairs| pairs.record(pair, miss.progress.effect.centre, None));
            self.trails.iter_mut().for_each(|trails| trails.on_missed(&miss, cause));
        }
        self.target.iter_mut().for_each(|target| target.forget_before(time));
        self.trails.iter_mut().for_each(|trails| trails.close_before(time));
        self.course.seconds.close_before(time);
        self.copies.forget(|event| workload.scheduled_time(event) < time);
    }
}
