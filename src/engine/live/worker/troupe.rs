//! A worker's stations, with all that is due to them and from them. It has no socket and no clock.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::engine::station::{Fault, Sink, Station, StationSpec};
use crate::ids::NodeId;
use crate::network::Meter;
use crate::protocol::Observation;
use crate::registry::Blueprint;
use crate::units::{Span, Time};
use crate::workload::Cue;

/// A datagram that waits out its modelled queue and flight at the sender.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Outgoing {
    pub due: Time,
    sequence: u64,
    pub station: usize,
    pub to: NodeId,
    pub frame: SmallVec<[u8; 40]>,
}

#[derive(Default)]
struct Outbox {
    /// The station that is being called.
    station: usize,
    queued: u64,
    outgoing: BinaryHeap<Reverse<Outgoing>>,
    observations: Vec<(Time, NodeId, Observation)>,
}

impl Sink for Outbox {
    fn send(&mut self, _: NodeId, to: NodeId, due: Time, frame: &[u8]) {
        self.queued += 1;
        self.outgoing.push(Reverse(Outgoing {
            due,
            sequence: self.queued,
            station: self.station,
            to,
            frame: frame.into(),
        }));
    }

    fn observe(&mut self, now: Time, node: NodeId, observation: Observation) {
        self.observations.push((now, node, observation));
    }
}

pub(super) struct Troupe {
    stations: Vec<(NodeId, Station)>,
    indices: FxHashMap<NodeId, usize>,
    cues: VecDeque<Cue>,
    /// Later cues have not come yet.
    cued_until: Time,
    wake_ups: BinaryHeap<Reverse<(Time, usize)>>,
    outbox: Outbox,
    shortest_delay: Span,
}

impl Troupe {
    pub fn new(scheme: &dyn Blueprint, specs: Vec<StationSpec>) -> Result<Self, Fault> {
        let station = |spec: StationSpec| Ok((spec.setup.id, Station::new(scheme, spec)?));
        Ok(Self {
            shortest_delay: specs.iter().map(|spec| spec.link.shortest_delay()).min().unwrap_or_default(),
            indices: specs.iter().map(|spec| spec.setup.id).zip(0..).collect(),
            stations: specs.into_iter().map(station).collect::<Result<_, _>>()?,
            cues: VecDeque::new(),
            cued_until: Time::START,
            wake_ups: BinaryHeap::new(),
            outbox: Outbox::default(),
        })
    }

    pub fn cue(&mut self, cues: Vec<Cue>, until: Time) {
        self.cues.extend(cues);
        self.cued_until = until;
    }

    pub fn cued_until(&self) -> Time {
        self.cued_until
    }

    /// When the next action or timer is due. Nothing is, past the cues that have come.
    pub fn next_work(&self) -> Time {
        let cue = self.cues.front().map_or(Time::NEVER, |cue| cue.time);
        let next = self.wake_ups.peek().map_or(cue, |wake_up| cue.min(wake_up.0.0));
        if next < self.cued_until { next } else { Time::NEVER }
    }

    /// When the process must next be awake. An action or a timer can wait until its first datagram could be
    /// due, which saves it a wake-up of its own.
    pub fn next_send(&self) -> Time {
        self.next_queued().min(self.next_work() + self.shortest_delay)
    }

    fn next_queued(&self) -> Time {
        self.outbox.outgoing.peek().map_or(Time::NEVER, |outgoing| outgoing.0.due)
    }

    /// All that was due before this has been run and sent.
    pub fn done_until(&self) -> Time {
        self.next_queued().min(self.next_work()).min(self.cued_until)
    }

    /// Runs the next action or timer as of the time when it was due.
    pub fn work(&mut self) -> Result<(), Fault> {
        let due = self.next_work();
        if self.cues.front().is_some_and(|cue| cue.time == due)
            && let Some(cue) = self.cues.pop_front()
        {
            self.visit(self.indices[&cue.node], |station, outbox| station.act(due, cue.action, outbox))
        } else if let Some(Reverse((_, index))) = self.wake_ups.pop() {
            self.visit(index, |station, outbox| station.wake(due, outbox))
        } else {
            Ok(())
        }
    }

    pub fn receive(&mut self, index: usize, now: Time, from: NodeId, frame: &[u8]) -> Result<(), Fault> {
        self.visit(index, |station, outbox| station.receive(now, from, frame, outbox))
    }

    /// Runs one call on a station, and books its new deadline.
    fn visit(
        &mut self,
        index: usize,
        call: impl FnOnce(&mut Station, &mut Outbox) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (_, station) = &mut self.stations[index];
        let booked = station.deadline();
        self.outbox.station = index;
        call(station, &mut self.outbox)?;
        if station.deadline() != booked && station.deadline() != Time::NEVER {
            self.wake_ups.push(Reverse((station.deadline(), index)));
        }
        // A deadline that has moved is not worth waking for.
        while self
            .wake_ups
            .peek()
            .is_some_and(|&Reverse((due, index))| self.stations[index].1.deadline() > due)
        {
            self.wake_ups.pop();
        }
        Ok(())
    }

    pub fn pop_due(&mut self, now: Time) -> Option<Outgoing> {
        self.outbox.outgoing.peek().filter(|outgoing| outgoing.0.due <= now)?;
        self.outbox.outgoing.pop().map(|outgoing| outgoing.0)
    }

    pub fn take_observations(&mut self) -> Vec<(Time, NodeId, Observation)> {
        std::mem::take(&mut self.outbox.observations)
    }

    pub fn malformed(&self) -> u64 {
        self.stations.iter().map(|(_, station)| station.malformed()).sum()
    }

    pub fn into_meters(self) -> Vec<(NodeId, Meter)> {
        self.stations.into_iter().map(|(id, station)| (id, station.into_meter())).collect()
    }
}
