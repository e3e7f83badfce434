//! The nodes that one thread drives, and all that is due at them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::black_box;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::calendar::{Calendar, Datagrams, InFlight};
use super::event::{Event, Kind, Order};
use super::log::Log;
use super::partition::Partition;
use crate::engine::station::{NodeFailure, Sink, Station};
use crate::ids::NodeId;
use crate::network::Meter;
use crate::protocol::{Datagram, Following, Observation, updates_in};
use crate::units::Time;
use crate::workload::ScheduledAction;

/// With no delay, nodes that answer each other for ever would never let time pass.
const MAX_ARRIVALS_PER_INSTANT: u32 = 10_000_000;

/// Stations are read this many events ahead of their turn, so that their cache misses overlap.
const LOOKAHEAD: usize = 32;
const STATIONS_IN_CACHE: usize = 1000;

/// Everything outside the stations.
pub(super) struct Surroundings {
    partition: Partition,
    order: Order,
    round_ends: Time,
    /// For each shard, this one included.
    calendars: Vec<Calendar>,
    wake_ups: FxHashMap<u64, Vec<(Time, NodeId)>>,
    /// What has been made in this round and is due in it.
    late_events: BinaryHeap<Reverse<Event>>,
    late_datagrams: Datagrams,
    /// The places of the late datagrams follow those of the others.
    first_late: usize,
    under_way: usize,
    following: Following,
    log: Log,
}

impl Surroundings {
    #[inline]
    fn book_wake_up(&mut self, time: Time, node: NodeId) {
        if time < self.round_ends {
            self.late_events.push(Reverse(self.order.pack(time, Kind::WakeUp, [node; 2], 0)));
        } else {
            self.wake_ups.entry(self.partition.step_of(time)).or_default().push((time, node));
        }
    }

    #[inline(always)]
    fn book(&mut self, datagram: InFlight, frame: &[u8]) {
        self.under_way += 1;
        if datagram.due < self.round_ends {
            return self.book_late(datagram, frame);
        }
        let (shard, _) = self.partition.locate(datagram.to);
        self.calendars[shard].push(self.partition.step_of(datagram.due), datagram, frame);
    }

    #[inline(never)]
    fn book_late(&mut self, datagram: InFlight, frame: &[u8]) {
        assert!(!self.partition.is_by_node, "no hop is shorter than a step");
        let (InFlight { due, from, to, .. }, place) = (datagram, self.first_late + self.late_datagrams.len());
        self.late_events.push(Reverse(self.order.pack(due, Kind::Arrival, [from, to], place)));
        self.late_datagrams.push(datagram, frame);
    }
}

impl Sink for Surroundings {
    #[inline]
    fn send(&mut self, from: NodeId, due: Time, Datagram { to, frame, wire_bytes, .. }: Datagram<'_>) {
        self.book(InFlight { due, from, to, wire_bytes: wire_bytes as u32 }, frame);
    }

    #[inline]
    fn observe(&mut self, now: Time, node: NodeId, observation: Observation) {
        self.log.push(now, node, observation);
    }

    #[inline]
    fn following(&self) -> Following {
        self.following
    }
}

/// What is left of a shard when the run is over.
pub(super) struct Remains {
    /// In the order of its nodes.
    pub meters: Vec<Meter>,
    /// The updates that were still under way.
    pub log: Box<Log>,
}

pub(super) struct Shard {
    pub number: usize,
    stations: Vec<Station>,
    surroundings: Surroundings,
    /// The step's.
    arrivals: Datagrams,
    events: Vec<Event>,
    most_under_way: usize,
}

impl Shard {
    pub fn new(
        number: usize,
        stations: Vec<Station>,
        partition: Partition,
        most_under_way: usize,
        following: Following,
    ) -> Self {
        let surroundings = Surroundings {
            partition,
            order: Order::new(Time::START, partition.is_by_node),
            round_ends: Time::START,
            calendars: (0..partition.shards).map(|_| Calendar::new(partition.reach)).collect(),
            wake_ups: FxHashMap::default(),
            late_events: BinaryHeap::new(),
            late_datagrams: Datagrams::default(),
            first_late: 0,
            under_way: 0,
            following,
            log: Log::default(),
        };
        Self {
            number,
            stations,
            surroundings,
            arrivals: Datagrams::default(),
            events: Vec::new(),
            most_under_way,
        }
    }

    /// Takes out what it has sent itself for the step of `time`.
    pub fn open_step(&mut self, time: Time) {
        let Surroundings { partition, calendars, .. } = &mut self.surroundings;
        calendars[self.number].take(partition.step_of(time), &mut self.arrivals);
    }

    /// Adds what another shard has sent it for that step.
    pub fn collect(&mut self, mail: &mut Datagrams) {
        self.surroundings.under_way += mail.len();
        self.arrivals.append(mail);
    }

    /// Hands over what it has sent another shard for the step of `time`.
    pub fn post(&mut self, shard: usize, time: Time, mail: &mut Datagrams) {
        let Surroundings { partition, calendars, under_way, .. } = &mut self.surroundings;
        calendars[shard].take(partition.step_of(time), mail);
        *under_way -= mail.len();
    }

    /// Does all that is due in the round, and swaps what its nodes observed for the empty `log`.
    pub fn run(
        &mut self,
        round: Range<Time>,
        actions: &mut Vec<Option<ScheduledAction>>,
        log: &mut Log,
    ) -> Result<(), NodeFailure> {
        self.line_up(round.clone(), actions);
        let (events, arrivals) = (std::mem::take(&mut self.events), std::mem::take(&mut self.arrivals));
        let mut late = LateArrivals::default();
        for batch in events.chunks(LOOKAHEAD) {
            self.warm(batch, &arrivals, actions);
            for &event in batch {
                while self.surroundings.late_events.peek().is_some_and(|late| late.0 < event) {
                    self.run_late_event(&mut late)?;
                }
                let (now, kind, node, place) = self.surroundings.order.unpack(event);
                self.visit(node, |station, sink| match kind {
                    Kind::Action => match actions[place].take() {
                        Some(scheduled) => station.act(now, scheduled.action, sink),
                        None => Ok(()),
                    },
                    Kind::Arrival => {
                        let (datagram, frame) = arrivals.get(place);
                        station.receive(now, datagram.arrival(frame), sink)
                    }
                    Kind::WakeUp => station.wake(now, sink),
                })?;
            }
        }
        while !self.surroundings.late_events.is_empty() {
            self.run_late_event(&mut late)?;
        }
        (self.events, self.arrivals) = (events, arrivals);
        actions.clear();
        std::mem::swap(&mut self.surroundings.log, log);
        Ok(())
    }

    /// Sorts the round's events, and books again what is due in the step but after the round.
    fn line_up(&mut self, round: Range<Time>, actions: &[Option<ScheduledAction>]) {
        let Self { surroundings, events, arrivals, .. } = self;
        let order = Order::new(round.start, surroundings.partition.is_by_node);
        (surroundings.order, surroundings.round_ends, surroundings.first_late) =
            (order, round.end, arrivals.len());
        surroundings.late_datagrams.clear();
        surroundings.under_way -= arrivals.len();
        events.clear();
        for (place, scheduled) in actions.iter().flatten().enumerate() {
            events.push(order.pack(scheduled.time, Kind::Action, [scheduled.node; 2], place));
        }
        for (place, (datagram, frame)) in arrivals.iter().enumerate() {
            if datagram.due < round.end {
                events.push(order.pack(datagram.due, Kind::Arrival, [datagram.from, datagram.to], place));
            } else {
                surroundings.book(datagram, frame);
            }
        }
        let step = surroundings.partition.step_of(round.start);
        for (time, node) in surroundings.wake_ups.remove(&step).into_iter().flatten() {
            if time < round.end {
                events.push(order.pack(time, Kind::WakeUp, [node; 2], 0));
            } else {
                surroundings.book_wake_up(time, node);
            }
        }
        events.sort_unstable();
    }

    /// Reads a little of what each event needs. A branch on its kind would make one miss wait for another.
    #[inline]
    fn warm(&self, batch: &[Event], arrivals: &Datagrams, actions: &[Option<ScheduledAction>]) {
        if self.stations.len() <= STATIONS_IN_CACHE {
            return;
        }
        let Surroundings { order, partition, .. } = self.surroundings;
        let events = batch.iter().map(|event| order.unpack(*event));
        for (_, kind, node, place) in events.clone() {
            let (station, only_for) =
                (partition.locate(node).1, |wanted, place| place * usize::from(kind == wanted));
            self.stations[station].warm();
            self.stations[only_for(Kind::Action, station)].warm_link();
            black_box(actions.get(only_for(Kind::Action, place)).map(Option::is_some));
            arrivals.warm(only_for(Kind::Arrival, place));
        }
        for (_, _, node, _) in events {
            self.stations[partition.locate(node).1].warm_node();
        }
    }

    fn run_late_event(&mut self, late: &mut LateArrivals) -> Result<(), NodeFailure> {
        let Some(Reverse(event)) = self.surroundings.late_events.pop() else { return Ok(()) };
        let (now, kind, node, place) = self.surroundings.order.unpack(event);
        if kind == Kind::WakeUp {
            return self.visit(node, |station, sink| station.wake(now, sink));
        }
        let (datagram, frame) = self.surroundings.late_datagrams.get(place - self.surroundings.first_late);
        frame.clone_into(&mut late.frame);
        self.surroundings.under_way -= 1;
        (late.instant, late.count) = (now, if now == late.instant { late.count + 1 } else { 0 });
        if late.count > MAX_ARRIVALS_PER_INSTANT {
            let what = "keeps sending at one instant, so time cannot pass".into();
            return Err(NodeFailure { node: datagram.from, what });
        }
        self.visit(node, |station, sink| station.receive(now, datagram.arrival(&late.frame), sink))
    }

    /// Runs one call on a station, and books its new deadline. A wake-up that is no longer due does nothing.
    #[inline]
    fn visit(
        &mut self,
        node: NodeId,
        call: impl FnOnce(&mut Station, &mut Surroundings) -> Result<(), NodeFailure>,
    ) -> Result<(), NodeFailure> {
        let station = &mut self.stations[self.surroundings.partition.locate(node).1];
        let booked = station.deadline();
        call(station, &mut self.surroundings)?;
        if station.deadline() != booked && station.deadline() != Time::NEVER {
            self.surroundings.book_wake_up(station.deadline(), node);
        }
        if self.surroundings.under_way > self.most_under_way { Err(self.flooded_by(node)) } else { Ok(()) }
    }

    #[cold]
    fn flooded_by(&self, node: NodeId) -> NodeFailure {
        let what = format!(
            "and others have over {} datagrams under way; lighten the load, or look for messages that multiply",
            self.most_under_way
        );
        NodeFailure { node, what }
    }

    /// The last step must be open.
    pub fn close(self, end: Time, is_owed_anything: bool) -> Result<Remains, NodeFailure> {
        // No stranger can send here, so a datagram that does not decode is the scheme's own, and no loss to count.
        if let Some(station) = self.stations.iter().find(|station| station.malformed() > 0) {
            let what = "got a message that postcard cannot decode, as happens with serde's tag, untagged and skip_serializing_if";
            return Err(NodeFailure { node: station.id(), what: what.into() });
        }
        let Self { stations, mut surroundings, arrivals, .. } = self;
        let meters = stations.into_iter().map(|station| station.close(end, &mut surroundings)).collect();
        let Surroundings { calendars, mut log, .. } = surroundings;
        if is_owed_anything {
            for (datagram, frame) in calendars.iter().flat_map(Calendar::iter).chain(arrivals.iter()) {
                for update in updates_in(frame) {
                    log.push(end, datagram.from, Observation::UnderWay { event: update.id, to: datagram.to });
                }
            }
        }
        Ok(Remains { meters, log: Box::new(log) })
    }
}

/// The latest datagram that arrived in the round in which it was sent, and how many have at that instant.
#[derive(Default)]
struct LateArrivals {
    frame: Vec<u8>,
    instant: Time,
    count: u32,
}
