//! What each stage and fault measured, in the same tallies as a whole run.

use std::ops::Range;

use super::deliveries::{DeliveryTally, Lateness};
use super::load::Load;
use super::measurements::{Measurements, Phase};
use super::seconds::Second;
use super::sight::Sample;
use super::unexplained::UnexplainedRecorder;
use crate::ids::NodeId;
use crate::network::Meter;
use crate::protocol::Delivery;
use crate::units::{Span, Time};
use crate::workload::{Fault, Window, Workload};

impl Phase {
    /// Takes its part of the server's figures, which are kept by the second. A second that it shares is split evenly.
    pub fn take_share_of(&mut self, seconds: &[Second], window: Window) {
        let own =
            window.second_of(self.during.start)..=window.second_of(self.during.end - Span::from_nanos(1));
        let total = |amount: fn(&Second) -> Option<u64>| {
            let part = |index: usize| {
                let second = window.second(index);
                let shared = second.end.min(self.during.end) - second.start.max(self.during.start);
                Some(
                    amount(&seconds[index])? as f64 * shared.as_secs_f64()
                        / (second.end - second.start).as_secs_f64(),
                )
            };
            own.clone().map(part).sum::<Option<f64>>().map(|sum| sum.round() as u64)
        };
        let load = &mut self.measured.load;
        load.server_busy = Span::from_nanos(total(|it| Some(it.server_busy?.as_nanos())).unwrap_or(0));
        load.server_cpu = total(|it| Some(it.server_cpu?.as_nanos())).map(Span::from_nanos);
        let traffic = load.traffic.get_or_insert_default();
        traffic.server_bytes_in = total(|it| Some(it.server_bytes?[0])).unwrap_or(0);
        traffic.server_bytes_out = total(|it| Some(it.server_bytes?[1])).unwrap_or(0);
        if let Some(target) = &mut self.measured.target {
            target.memory_bytes = seconds[own].iter().filter_map(|it| it.server_memory_bytes).max();
        }
    }
}

pub(super) struct PhaseRecorder {
    phases: Vec<Phase>,
    /// By phase: how many of its samples single lost datagrams may have blanked.
    blanked: Vec<f64>,
}

impl PhaseRecorder {
    pub fn new(workload: &Workload) -> Self {
        let faults =
            workload.phases.stages.iter().map(|_| None).chain(workload.phases.faults.iter().map(Some));
        let chosen_peers = |fault: &Fault| {
            let online = workload.peers().filter(|(_, peer)| {
                peer.session.covers(fault.during.start, fault.during.start - Span::from_nanos(1))
            });
            fault.kind.chooses_peers().then(|| online.filter(|(id, _)| fault.has_chosen(*id)).count() as u32)
        };
        let phase = |((name, during), fault): ((&str, &Range<Time>), Option<&Fault>)| {
            let mut measured = Measurements::default();
            measured.deliveries.known_misses = Some(Default::default());
            let (kind, chosen_peers) = (fault.map(|it| it.kind), fault.and_then(chosen_peers));
            Phase { name: name.into(), during: during.clone(), kind, chosen_peers, measured }
        };
        let phases: Vec<Phase> = workload.phases.all().zip(faults).map(phase).collect();
        Self { blanked: vec![0.0; phases.len()], phases }
    }

    pub fn measure_lateness(&mut self) {
        for DeliveryTally { all, measuring_node, .. } in
            self.phases.iter_mut().map(|it| &mut it.measured.deliveries)
        {
            (all.lateness, measuring_node.lateness) = (Some(Lateness::default()), Some(Lateness::default()));
        }
    }

    /// Those of the phases in which a time lies.
    #[inline]
    pub fn tallies_at(&mut self, due: Time) -> impl Iterator<Item = &mut DeliveryTally> {
        self.phases
            .iter_mut()
            .filter(move |it| it.during.contains(&due))
            .map(|it| &mut it.measured.deliveries)
    }

    #[inline]
    pub fn on_delivered(&mut self, due: Time, receiver: NodeId, delivery: &Delivery, delay: Span) {
        for tally in self.tallies_at(due) {
            tally.all.record(delivery, delay);
            if receiver == NodeId::MEASURING {
                tally.measuring_node.record(delivery, delay);
            }
        }
    }

    pub fn on_sample(&mut self, time: Time, sample: &Sample) {
        let current =
            self.phases.iter_mut().zip(&mut self.blanked).filter(|(it, _)| it.during.contains(&time));
        for (Phase { measured, .. }, blanked) in current {
            sample.add_to(measured.awareness.get_or_insert_default(), measured.ages.get_or_insert_default());
            *blanked += sample.chance_of_blanks;
        }
    }

    /// A delivery is missed with no known cause by a `chance` of lost upkeep.
    pub fn finish(
        mut self,
        workload: &Workload,
        meters: &[Meter],
        unexplained: &UnexplainedRecorder<'_>,
        chance: f64,
    ) -> Vec<Phase> {
        for (place, (Phase { during, measured, .. }, blanked)) in
            self.phases.iter_mut().zip(self.blanked).enumerate()
        {
            let missed_by_chance = (measured.deliveries.expected as f64 * chance) as u64;
            measured.unexplained = unexplained.within(during, missed_by_chance, blanked as u64);
            measured.load = Load::of_queues(workload, meters, Window::over(during), Some(place));
        }
        self.phases
    }
}
