//! A small reliable channel: messages arrive once and in order, at one datagram and one acknowledgement a
//! fragment. It has no congestion control, which would enter the measurements.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::update::Update;
use super::wire::{self, Datagram, FragmentHead, HEADER_BYTES, Head, Part};
use crate::ids::{EventId, NodeId};
use crate::units::{Span, Time};

/// Until a round trip to the node has been measured.
const FIRST_TIMEOUT: Span = Span::from_millis(300);
const SHORTEST_TIMEOUT: Span = Span::from_millis(50);
/// Backing off stops here, unless the measured round trip is longer.
const LONGEST_BACKOFF: Span = Span::from_secs(1);
/// A fragment is given up after it has been sent this often.
const ATTEMPTS: u32 = 10;
/// No link keeps up a fragment this often, and the longest run's numbers still fit.
const NANOS_PER_SEQUENCE: u64 = 50_000;

/// Puts a datagram into the node's queue, and returns when it leaves.
pub(super) trait Transmit: FnMut(Datagram<'_>) -> Time {}
impl<F: FnMut(Datagram<'_>) -> Time> Transmit for F {}

struct Unacknowledged {
    bytes: Vec<u8>,
    /// What those are charged.
    wire_bytes: usize,
    /// The message's, in its last fragment.
    updates: Vec<Update>,
    part: Part,
    attempts: u32,
    left_at: Time,
    retry_at: Time,
}

#[derive(Default)]
struct Link {
    sent: u32,
    in_flight: BTreeMap<u32, Unacknowledged>,
    /// The updates that have got there, and wait behind an earlier fragment. Each has its own fragment's number.
    blocked: Vec<(u32, EventId)>,
    round_trip: Option<Span>,
    next_expected: u32,
    arrived_early: BTreeMap<u32, (Vec<u8>, Part)>,
    /// `None` until a first fragment has come. A restarted server may get only the rest of a message.
    partial_message: Option<Vec<u8>>,
}

impl Link {
    fn undelivered(&self) -> impl Iterator<Item = EventId> {
        let in_flight =
            self.in_flight.values().flat_map(|fragment| &fragment.updates).map(|update| update.id);
        in_flight.chain(self.blocked.iter().map(|(_, event)| *event))
    }

    fn timeout(&self, attempts: u32) -> Span {
        let base = self.round_trip.map_or(FIRST_TIMEOUT, |round_trip| (round_trip * 2).max(SHORTEST_TIMEOUT));
        (base * (1 << (attempts - 1))).min(LONGEST_BACKOFF.max(base))
    }
}

/// One node's reliable links to all others.
#[derive(Default)]
pub(super) struct Channel {
    links: FxHashMap<NodeId, Link>,
    retries: BTreeSet<(Time, NodeId, u32)>,
    frame: Vec<u8>,
    first_sequence: u32,
}

impl Channel {
    /// For a server that starts again. It numbers its fragments from the clock, so that they follow its former ones.
    pub fn starting_at(now: Time) -> Self {
        let first_sequence = now.since_start().as_nanos() / NANOS_PER_SEQUENCE;
        Self { first_sequence: first_sequence as u32, ..Self::default() }
    }

    pub fn deadline(&self) -> Time {
        self.retries.first().map_or(Time::NEVER, |retry| retry.0)
    }

    /// Splits the message by what it is charged, and deals its real bytes evenly over those fragments.
    pub fn send(&mut self, message: Datagram<'_>, transmit: &mut impl Transmit) {
        let Datagram { to, frame, wire_bytes, updates } = message;
        let fragments = wire_bytes.div_ceil(Head::MAX_FRAGMENT_BYTES).max(1);
        let boundary = |number: usize| frame.len() * number / fragments;
        for number in 0..fragments {
            let link = self.links.entry(to).or_default();
            let sequence = self.first_sequence + link.sent;
            link.sent += 1;
            let last = number + 1 == fragments;
            let fragment = Unacknowledged {
                bytes: frame[boundary(number)..boundary(number + 1)].to_vec(),
                wire_bytes: (wire_bytes - number * Head::MAX_FRAGMENT_BYTES).min(Head::MAX_FRAGMENT_BYTES),
                updates: if last { updates.to_vec() } else { Vec::new() },
                part: match (number == 0, last) {
                    (true, true) => Part::Whole,
                    (true, false) => Part::First,
                    (false, false) => Part::Middle,
                    (false, true) => Part::Last,
                },
                attempts: 0,
                left_at: Time::NEVER,
                retry_at: Time::NEVER,
            };
            link.in_flight.insert(sequence, fragment);
            self.transmit(to, sequence, transmit);
        }
    }

    /// The updates that are still being repeated, or wait for one that is, each with its receiver.
    pub fn unacknowledged(&self) -> impl Iterator<Item = (EventId, NodeId)> {
        self.links.iter().flat_map(|(to, link)| link.undelivered().map(|event| (event, *to)))
    }

    fn transmit(&mut self, to: NodeId, sequence: u32, transmit: &mut impl Transmit) {
        let link = self.links.get_mut(&to).expect("a fragment in flight has a link");
        let oldest = *link.in_flight.keys().next().expect("this fragment is in flight");
        let timeout = link.timeout(link.in_flight[&sequence].attempts + 1);
        let fragment = link.in_flight.get_mut(&sequence).expect("this fragment is in flight");
        write(
            Head::Fragment(FragmentHead { sequence, backlog: sequence - oldest, part: fragment.part }),
            &mut self.frame,
        );
        let wire_bytes = HEADER_BYTES + self.frame.len() + fragment.wire_bytes;
        self.frame.extend(&fragment.bytes);
        fragment.attempts += 1;
        fragment.left_at =
            transmit(Datagram { to, frame: &self.frame, wire_bytes, updates: &fragment.updates });
        // Counted from its departure, or a full uplink would fill itself with repeats.
        fragment.retry_at = fragment.left_at + timeout;
        self.retries.insert((fragment.retry_at, to, sequence));
    }

    /// Repeats the fragment whose time has come. If its receiver is given up instead, returns that, and the updates
    /// that are lost with it.
    pub fn retry(&mut self, transmit: &mut impl Transmit) -> Option<(NodeId, Vec<EventId>)> {
        let (_, to, sequence) = self.retries.pop_first()?;
        let link = self.links.get_mut(&to)?;
        if link.in_flight[&sequence].attempts < ATTEMPTS {
            self.transmit(to, sequence, transmit);
            return None;
        }
        let lost = link.undelivered().collect();
        link.blocked.clear();
        for (sequence, fragment) in std::mem::take(&mut link.in_flight) {
            self.retries.remove(&(fragment.retry_at, to, sequence));
        }
        Some((to, lost))
    }

    pub fn on_ack(&mut self, now: Time, from: NodeId, sequence: u32) {
        let Some(link) = self.links.get_mut(&from) else { return };
        let Some(fragment) = link.in_flight.remove(&sequence) else { return };
        self.retries.remove(&(fragment.retry_at, from, sequence));
        release_if_empty(&mut link.in_flight);
        let oldest = link.in_flight.keys().next().copied().unwrap_or(u32::MAX);
        link.blocked.extend(
            fragment.updates.iter().filter(|_| sequence > oldest).map(|update| (sequence, update.id)),
        );
        link.blocked.retain(|(sequence, _)| *sequence > oldest);
        if fragment.attempts == 1 {
            let sample = now - fragment.left_at;
            link.round_trip = Some(link.round_trip.map_or(sample, |known| (known * 7 + sample) / 8));
        } else {
            // The answer may be to any copy. Assume a slower link, or one slower than the timeout is never learnt.
            let slower = link.round_trip.map_or(FIRST_TIMEOUT, |known| known * 5 / 4);
            link.round_trip = Some(slower.min(LONGEST_BACKOFF * 2));
        }
    }

    /// Acknowledges a fragment, and returns the messages that it completes.
    pub fn on_fragment(
        &mut self,
        from: NodeId,
        head: FragmentHead,
        bytes: &[u8],
        transmit: &mut impl Transmit,
    ) -> Vec<Vec<u8>> {
        write(Head::Ack { sequence: head.sequence }, &mut self.frame);
        transmit(Datagram::bare(from, &self.frame));
        let link = self.links.entry(from).or_default();
        let oldest = head.sequence.saturating_sub(head.backlog);
        if oldest > link.next_expected {
            // The sender has given up on everything before.
            link.next_expected = oldest;
            link.partial_message = None;
            link.arrived_early = link.arrived_early.split_off(&oldest);
        }
        if head.sequence >= link.next_expected {
            link.arrived_early.insert(head.sequence, (bytes.to_vec(), head.part));
        }
        let mut messages = Vec::new();
        while let Some((bytes, part)) = link.arrived_early.remove(&link.next_expected) {
            link.next_expected = link.next_expected.wrapping_add(1);
            if matches!(part, Part::Whole | Part::First) {
                link.partial_message = Some(bytes);
            } else if let Some(message) = &mut link.partial_message {
                message.extend(bytes);
            }
            if matches!(part, Part::Whole | Part::Last) {
                messages.extend(link.partial_message.take());
            }
        }
        release_if_empty(&mut link.arrived_early);
        messages
    }
}

/// An emptied tree keeps its root, which adds up over a large server's links.
fn release_if_empty<T>(fragments: &mut BTreeMap<u32, T>) {
    if fragments.is_empty() {
        *fragments = BTreeMap::new();
    }
}

fn write(head: Head, frame: &mut Vec<u8>) {
    frame.clear();
    wire::append(&head, frame).expect("a frame's head is plain numbers");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Rng, Seed};

    const SENDER: NodeId = NodeId::from_index(1);
    const RECEIVER: NodeId = NodeId::from_index(2);

    /// Two channels in virtual time, over a link that loses and reorders.
    struct Pair {
        channels: [Channel; 2],
        air: Air,
        received: Vec<Vec<u8>>,
        given_up: Vec<NodeId>,
    }

    struct Air {
        now: Time,
        loss_pct: f64,
        rng: Rng,
        flying: Vec<(Time, NodeId, Vec<u8>)>,
        datagrams: usize,
    }

    impl Air {
        fn port(&mut self) -> impl Transmit {
            |Datagram { to, frame, wire_bytes, .. }: Datagram<'_>| {
                assert!(wire_bytes <= wire::MAX_DATAGRAM_BYTES);
                self.datagrams += 1;
                if !self.rng.chance_pct(self.loss_pct) {
                    let delay = Span::from_millis(10) + self.rng.span_below(Span::from_millis(30));
                    self.flying.push((self.now + delay, to, frame.to_vec()));
                }
                self.now
            }
        }
    }

    impl Pair {
        fn new(loss_pct: f64, seed: u64) -> Self {
            let air = Air {
                now: Time::START,
                loss_pct,
                rng: Seed::of_run(seed, 0).rng(),
                flying: vec![],
                datagrams: 0,
            };
            Self { channels: Default::default(), air, received: vec![], given_up: vec![] }
        }

        fn send(&mut self, message: &[u8]) {
            let message = Datagram { wire_bytes: message.len(), ..Datagram::bare(RECEIVER, message) };
            self.channels[0].send(message, &mut self.air.port());
        }

        fn settle(&mut self) {
            loop {
                self.air.flying.sort_by_key(|datagram| std::cmp::Reverse(datagram.0));
                let arrival = self.air.flying.last().map_or(Time::NEVER, |datagram| datagram.0);
                let now = arrival.min(self.channels[0].deadline());
                if now == Time::NEVER {
                    return;
                }
                self.air.now = now;
                if now < arrival {
                    self.given_up.extend(self.channels[0].retry(&mut self.air.port()).map(|it| it.0));
                    continue;
                }
                let (_, _, frame) = self.air.flying.pop().unwrap();
                match postcard::take_from_bytes(&frame).unwrap() {
                    (Head::Ack { sequence }, _) => self.channels[0].on_ack(now, RECEIVER, sequence),
                    (Head::Fragment(head), bytes) => {
                        self.received.extend(self.channels[1].on_fragment(
                            SENDER,
                            head,
                            bytes,
                            &mut self.air.port(),
                        ));
                    }
                    _ => unreachable!(),
                }
            }
        }
    }

    #[test]
    fn messages_arrive_once_and_in_order_through_loss_and_reordering() {
        for seed in 0..20 {
            let mut pair = Pair::new(10.0, seed);
            let messages: Vec<Vec<u8>> = (0..30u8).map(|n| vec![n; usize::from(n) * 150]).collect();
            for message in messages.iter() {
                pair.send(message);
            }
            pair.settle();
            assert_eq!(pair.received, messages, "seed {seed}");
        }
    }

    #[test]
    fn without_loss_a_message_costs_two_datagrams() {
        let mut pair = Pair::new(0.0, 1);
        pair.send(b"hello");
        pair.settle();
        assert_eq!(pair.air.datagrams, 2);
    }

    #[test]
    fn a_silent_node_is_given_up_once_and_can_be_reached_again() {
        let mut pair = Pair::new(100.0, 1);
        pair.send(&[1; 3000]);
        pair.settle();
        assert_eq!(pair.given_up, [RECEIVER]);
        pair.air.loss_pct = 0.0;
        pair.send(b"again");
        pair.settle();
        assert_eq!(pair.received, [b"again"]);
    }
}
