//! What lies between a node and the network: its processor, its NAT and its link.

use std::collections::VecDeque;
use std::sync::Arc;

use super::outages::Outages;
use super::queued::Queued;
use super::sink::Sink;
use crate::ids::{EventId, NodeId};
use crate::network::{Link, Meter, Nat, Processor, Topology, Wire};
use crate::protocol::{Arrival, Datagram, Endpoint, Following, Loss, Observation, Port, Update, updates_in};
use crate::units::{Span, Time};
use crate::workload::Fault;

/// What waits at a node. Most runs have none of it.
#[derive(Default)]
struct Waiting {
    datagrams: VecDeque<Queued>,
    /// Once the peer has been charged CPU time.
    processor: Option<Processor>,
    /// What it has handed its player, each with the time at which the processor gets to it.
    output: VecDeque<(Time, Observation)>,
    outages: Outages,
}

#[repr(C)]
pub(super) struct Outside {
    pub id: NodeId,
    nodes: u32,
    waiting: Option<Box<Waiting>>,
    nat: Option<Box<Nat>>,
    /// When it crashes, or its next outage begins. What has not left by then is lost, or held up by a pause.
    pub stops_at: Time,
    pub link: Link,
}

impl Outside {
    pub fn new(id: NodeId, nodes: usize, stops_at: Time, link: Link, topology: &Arc<Topology>) -> Self {
        Self { id, nodes: nodes as u32, waiting: None, nat: Nat::of(id, topology), stops_at, link }
    }

    /// In order of time. A restart comes with the node that will follow it.
    pub fn plan_outage(&mut self, outage: &Fault, successor: Option<Box<dyn Endpoint>>) {
        self.stops_at = self.stops_at.min(outage.during.start);
        self.waiting.get_or_insert_default().outages.upcoming.push_back((outage.clone(), successor));
    }

    /// Frees all but its counts, once its peer has left for good.
    pub fn empty(&mut self) {
        self.nat = None;
        self.waiting.take_if(|waiting| waiting.processor.is_none());
        if let Some(waiting) = &mut self.waiting {
            (waiting.datagrams, waiting.output) = Default::default();
        }
    }

    pub fn outages(&mut self) -> Option<&mut Outages> {
        Some(&mut self.waiting.as_mut()?.outages)
    }

    /// When the node has done the computing that it has been charged by `now`.
    #[inline]
    fn ready_at(&self, now: Time) -> Time {
        let processor = self.waiting.as_ref().and_then(|waiting| waiting.processor.as_ref());
        processor.map_or(now, |processor| processor.free_at().max(now))
    }

    #[inline]
    pub fn deadline(&self) -> Time {
        let retry = self.nat.as_ref().map_or(Time::NEVER, |nat| nat.deadline());
        let Some(waiting) = &self.waiting else { return retry };
        let (datagram, output) = (waiting.datagrams.front(), waiting.output.front());
        retry.min(datagram.map_or(Time::NEVER, |it| it.through)).min(output.map_or(Time::NEVER, |it| it.0))
    }

    /// Its NAT, and the way out past that.
    #[inline]
    fn split<'o, S>(&'o mut self, now: Time, sink: &'o mut S) -> (Option<&'o mut Nat>, Outlet<'o, S>) {
        let (ready, Self { id, stops_at, link, nat, waiting, .. }) = (self.ready_at(now), self);
        (
            nat.as_deref_mut(),
            Outlet { id: *id, now, ready, stops_at: *stops_at, waiting: waiting.as_deref(), link, sink },
        )
    }

    /// Takes a datagram off the network. Returns whether it is through the link already.
    #[inline]
    pub fn admit(&mut self, now: Time, arrival: Arrival<'_>, sink: &mut impl Sink) -> bool {
        let through = self.link.enqueue_incoming(now, arrival.wire_bytes as usize);
        let is_through =
            through == Some(now) && self.waiting.as_ref().is_none_or(|it| it.datagrams.is_empty());
        if !is_through {
            self.hold_or_drop(now, through, arrival, sink);
        }
        is_through
    }

    #[cold]
    fn hold_or_drop(&mut self, now: Time, through: Option<Time>, arrival: Arrival<'_>, sink: &mut impl Sink) {
        let Some(through) = through else { return self.lose(now, arrival, Loss::QueueFull, sink) };
        self.waiting.get_or_insert_default().datagrams.push_back(Queued::new(through, arrival));
    }

    #[cold]
    pub fn lose(&mut self, now: Time, arrival: Arrival<'_>, loss: Loss, sink: &mut impl Sink) {
        let to = self.id;
        self.split(now, sink).1.note_lost(&updates_in(arrival.frame), to, loss);
    }

    pub fn pop_through(&mut self, now: Time) -> Option<Queued> {
        let datagrams = &mut self.waiting.as_mut()?.datagrams;
        (datagrams.front()?.through <= now).then(|| datagrams.pop_front())?
    }

    /// Passes a datagram through the NAT. Returns what is for the node.
    #[inline]
    pub fn unwrap<'a>(
        &mut self,
        now: Time,
        arrival: Arrival<'a>,
        sink: &mut impl Sink,
    ) -> Option<Arrival<'a>> {
        if self.nat.is_none() {
            return Some(arrival);
        }
        let (nat, mut outlet) = self.split(now, sink);
        nat?.receive(now, arrival, &mut outlet)
    }

    /// Hands the player what the processor has got to, and repeats what the NAT must.
    #[inline]
    pub fn wake(&mut self, now: Time, sink: &mut impl Sink) {
        while let Some(output) = self.waiting.as_mut().map(|waiting| &mut waiting.output)
            && output.front().is_some_and(|next| next.0 <= now)
            && let Some((_, observation)) = output.pop_front()
        {
            sink.observe(now, self.id, observation);
        }
        if let (Some(nat), mut outlet) = self.split(now, sink) {
            nat.wake(now, &mut outlet);
        }
    }

    pub fn heal(&mut self, now: Time) {
        self.link.heal();
        for queued in self.waiting.iter_mut().flat_map(|waiting| &mut waiting.datagrams) {
            queued.through = queued.through.min(now);
        }
    }

    /// Also returns the updates that still wait here, each with its receiver.
    pub fn close(self) -> (Meter, Vec<(EventId, NodeId)>) {
        let mut meter = self.link.into_meter();
        let mut under_way: Vec<_> = self.nat.iter().flat_map(|nat| nat.held()).collect();
        if let Some(Waiting { datagrams, processor, output, .. }) = self.waiting.map(|waiting| *waiting) {
            meter.charged = processor.map(|processor| Box::new(processor.into_demand()));
            let queued =
                datagrams.iter().flat_map(|it| updates_in(it.arrival().frame)).map(|update| update.id);
            let undelivered = output.into_iter().filter_map(|(_, observation)| match observation {
                Observation::Delivered(delivery) => Some(delivery.event),
                _ => None,
            });
            under_way.extend(queued.chain(undelivered).map(|event| (event, self.id)));
        }
        (meter, under_way)
    }
}

/// A link, for the length of one call.
struct Outlet<'o, S> {
    id: NodeId,
    now: Time,
    ready: Time,
    stops_at: Time,
    waiting: Option<&'o Waiting>,
    link: &'o mut Link,
    sink: &'o mut S,
}

impl<S: Sink> Outlet<'_, S> {
    #[cold]
    fn note_sent(&mut self, Datagram { to, updates, .. }: Datagram<'_>, leaves: Time, arrives: Time) {
        let following = self.sink.following();
        for event in updates.iter().map(|update| update.id).filter(|event| following.takes(*event)) {
            self.sink.observe(self.now, self.id, Observation::Sent { event, to, leaves, arrives });
        }
    }

    #[inline]
    fn one_if_counted(&self) -> u64 {
        self.link.window().contains(self.now).into()
    }
}

impl<S: Sink> Wire for Outlet<'_, S> {
    #[inline(always)]
    fn transmit(&mut self, datagram: Datagram<'_>) -> Time {
        let Some(mut leaves) = self.link.enqueue_outgoing(self.ready, datagram.wire_bytes) else {
            self.note_lost(datagram.updates, datagram.to, Loss::QueueFull);
            return self.ready + self.link.backlog(self.ready);
        };
        if leaves >= self.stops_at {
            let Some(pause) = self.waiting.and_then(|waiting| waiting.outages.next_pause()) else {
                self.note_lost(datagram.updates, datagram.to, Loss::NodeGone);
                return leaves;
            };
            leaves += pause;
        }
        match self.link.fly(leaves, datagram.to) {
            Some(due) => {
                if self.sink.following() != Following::Nothing {
                    self.note_sent(datagram, leaves, due);
                }
                self.sink.send(self.id, due, datagram)
            }
            None => {
                self.note_lost(datagram.updates, datagram.to, self.link.loss_in_flight(leaves, datagram.to))
            }
        }
        leaves
    }

    #[cold]
    fn note_lost(&mut self, updates: &[Update], to: NodeId, loss: Loss) {
        for update in updates {
            self.sink.observe(self.now, self.id, Observation::Lost { event: update.id, to, loss });
        }
    }

    fn note_relayed(&mut self) {
        self.link.meter.relayed += self.one_if_counted();
    }

    fn note_introduction(&mut self) {
        self.link.meter.introductions += self.one_if_counted();
    }
}

/// What a node can reach during one call.
pub(super) struct Call<'a, S> {
    pub now: Time,
    pub unknown_receiver: Option<NodeId>,
    pub outside: &'a mut Outside,
    pub sink: &'a mut S,
}

impl<S: Sink> Port for Call<'_, S> {
    fn transmit(&mut self, datagram: Datagram<'_>) -> Time {
        let to = datagram.to;
        if to.index() >= self.outside.nodes as usize {
            self.unknown_receiver = Some(to);
            return self.now;
        }
        let (nat, mut outlet) = self.outside.split(self.now, self.sink);
        if outlet.id != NodeId::SERVER && to != NodeId::SERVER && !datagram.frame.is_empty() {
            outlet.link.meter.to_peers += outlet.one_if_counted();
        }
        match nat {
            Some(nat) => nat.send(self.now, datagram, &mut outlet),
            None => outlet.transmit(datagram),
        }
    }

    fn observe(&mut self, observation: Observation) {
        let ready = self.outside.ready_at(self.now);
        if let Some(waiting) = &mut self.outside.waiting
            && (ready > self.now || !waiting.output.is_empty())
            && observation.is_for_the_player()
        {
            return waiting.output.push_back((ready, observation));
        }
        self.sink.observe(self.now, self.outside.id, observation);
    }

    fn charge(&mut self, time: Span) {
        let Outside { id, waiting, link, .. } = &mut *self.outside;
        if *id == NodeId::SERVER {
            return link.charge(self.now, time);
        }
        let processor = &mut waiting.get_or_insert_default().processor;
        processor.get_or_insert_with(|| Processor::new(link.window(), link.phases())).run(self.now, time);
    }

    fn backlog(&self) -> Span {
        let ready = self.outside.ready_at(self.now);
        (ready - self.now) + self.outside.link.backlog(ready)
    }

    fn processor_backlog(&self) -> Span {
        match self.outside.id {
            NodeId::SERVER => self.outside.link.first_backlog(self.now),
            _ => self.outside.ready_at(self.now) - self.now,
        }
    }

    fn bytes_sent(&self) -> u64 {
        self.outside.link.meter.bytes_sent
    }
}
