//! NAT traversal, under the schemes: introductions, relaying through the server, and mappings that expire.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::settings::NatKind;
use super::topology::Topology;
use crate::ids::{EventId, NodeId};
use crate::protocol::{Arrival, Datagram, HEADER_BYTES, Loss, NatHead, Update, updates_in};
use crate::units::{Span, Time};

/// It doubles with each try.
const FIRST_TIMEOUT: Span = Span::from_millis(500);
const TRIES: u32 = 5;
/// What names the other peer in a relayed datagram, or in one of an introduction's.
const ADDRESS_BYTES: usize = 4;

/// What the layer needs of its node's link.
pub(crate) trait Wire {
    /// Queues a datagram, and returns when it leaves.
    fn transmit(&mut self, datagram: Datagram<'_>) -> Time;
    fn note_lost(&mut self, updates: &[Update], to: NodeId, loss: Loss);
    fn note_relayed(&mut self);
    fn note_introduction(&mut self);
}

/// A peer to which this one has asked to be introduced.
struct Awaited {
    tries: u32,
    retry_at: Time,
    /// Each frame, its size on the wire and its updates.
    held: Vec<(Vec<u8>, usize, Vec<Update>)>,
}

/// One node's part, the server's included.
pub(crate) struct Nat {
    node: NodeId,
    topology: Arc<Topology>,
    timeout: Span,
    /// When a datagram last went to each peer behind NAT, or came from it.
    last_traffic: FxHashMap<NodeId, Time>,
    next_tidying: Time,
    awaited: FxHashMap<NodeId, Awaited>,
    retries: BTreeSet<(Time, NodeId)>,
}

fn signal(wire: &mut impl Wire, to: NodeId, head: NatHead) -> Time {
    wire.transmit(Datagram {
        wire_bytes: HEADER_BYTES + ADDRESS_BYTES,
        ..Datagram::bare(to, &head.before(&[]))
    })
}

impl Nat {
    /// `None` where no peer is behind one.
    pub fn of(node: NodeId, topology: &Arc<Topology>) -> Option<Box<Self>> {
        Some(Box::new(Self {
            node,
            timeout: topology.nat_timeout?,
            topology: topology.clone(),
            last_traffic: FxHashMap::default(),
            next_tidying: Time::START,
            awaited: FxHashMap::default(),
            retries: BTreeSet::new(),
        }))
    }

    pub fn deadline(&self) -> Time {
        self.retries.first().map_or(Time::NEVER, |retry| retry.0)
    }

    /// Whether there is a NAT in the way to that node. A peer's own reports keep its mapping to the server open.
    fn is_shielded(&self, other: NodeId) -> bool {
        ![NodeId::SERVER, other].contains(&self.node) && self.topology.nat(other) != NatKind::None
    }

    fn needs_relay(&self, other: NodeId) -> bool {
        let kinds = [self.node, other].map(|node| self.topology.nat(node));
        kinds.contains(&NatKind::Symmetric) && !kinds.contains(&NatKind::None)
    }

    /// Sends a node's datagram by whatever way there is, and returns about when it leaves.
    #[inline(never)]
    pub fn send(&mut self, now: Time, datagram: Datagram<'_>, wire: &mut impl Wire) -> Time {
        let Datagram { to, frame, wire_bytes, updates } = datagram;
        if !self.is_shielded(to) {
            return wire.transmit(datagram);
        }
        if self.needs_relay(to) {
            // There is no mapping for a keep-alive to keep.
            if frame.is_empty() {
                return now;
            }
            wire.note_relayed();
            let (frame, wire_bytes) = (&NatHead::Relay { to }.before(frame), wire_bytes + ADDRESS_BYTES);
            return wire.transmit(Datagram { to: NodeId::SERVER, frame, wire_bytes, updates });
        }
        if let Some(last) = self.last_traffic.get_mut(&to).filter(|last| now - **last < self.timeout) {
            *last = now;
            return wire.transmit(datagram);
        }
        let awaited = self.awaited.entry(to).or_insert_with(|| {
            wire.note_introduction();
            let retry_at = signal(wire, NodeId::SERVER, NatHead::Introduce { to }) + FIRST_TIMEOUT;
            self.retries.insert((retry_at, to));
            Awaited { tries: 1, retry_at, held: Vec::new() }
        });
        if !frame.is_empty() {
            awaited.held.push((frame.into(), wire_bytes, updates.into()));
        }
        awaited.retry_at
    }

    /// Returns what is for the node itself.
    #[inline(never)]
    pub fn receive<'a>(
        &mut self,
        now: Time,
        arrival: Arrival<'a>,
        wire: &mut impl Wire,
    ) -> Option<Arrival<'a>> {
        self.open(now, arrival.from, wire);
        let Some((head, frame)) = NatHead::read(arrival.frame) else { return Some(arrival) };
        match head {
            NatHead::Introduce { to } => _ = signal(wire, to, NatHead::Introduction { from: arrival.from }),
            NatHead::Introduction { from } => {
                signal(wire, from, NatHead::Punch);
                self.open(now, from, wire);
            }
            NatHead::Punch => {}
            NatHead::Relay { to } => {
                let relayed =
                    NatHead::Relayed { from: arrival.from, lateness: arrival.lateness }.before(frame);
                let wire_bytes = arrival.wire_bytes as usize;
                wire.transmit(Datagram { to, frame: &relayed, wire_bytes, updates: &updates_in(frame) });
            }
            NatHead::Relayed { from, lateness } => {
                let lateness = lateness + arrival.lateness;
                return Some(Arrival { from, frame, lateness, was_relayed: true, ..arrival });
            }
        }
        None
    }

    /// Notes that the way to a peer is open, and sends what has waited for that.
    fn open(&mut self, now: Time, to: NodeId, wire: &mut impl Wire) {
        if !self.is_shielded(to) {
            return;
        }
        if now >= self.next_tidying {
            self.last_traffic.retain(|_, last| now - *last < self.timeout);
            self.next_tidying = now + self.timeout;
        }
        self.last_traffic.insert(to, now);
        if let Some(Awaited { retry_at, held, .. }) = self.awaited.remove(&to) {
            self.retries.remove(&(retry_at, to));
            for (frame, wire_bytes, updates) in &held {
                wire.transmit(Datagram { to, frame, wire_bytes: *wire_bytes, updates });
            }
        }
    }

    /// Asks again for the introductions that are overdue, or gives them up.
    pub fn wake(&mut self, now: Time, wire: &mut impl Wire) {
        while self.deadline() <= now
            && let Some((_, to)) = self.retries.pop_first()
            && let Some(mut awaited) = self.awaited.remove(&to)
        {
            if awaited.tries == TRIES {
                for (_, _, updates) in &awaited.held {
                    wire.note_lost(updates, to, Loss::GivenUp);
                }
                continue;
            }
            let left = signal(wire, NodeId::SERVER, NatHead::Introduce { to });
            awaited.retry_at = left + FIRST_TIMEOUT * (1 << awaited.tries);
            awaited.tries += 1;
            self.retries.insert((awaited.retry_at, to));
            self.awaited.insert(to, awaited);
        }
    }

    /// The updates that wait for an introduction, each with its receiver.
    pub fn held(&self) -> impl Iterator<Item = (EventId, NodeId)> {
        self.awaited.iter().flat_map(|(to, awaited)| {
            awaited.held.iter().flat_map(|(_, _, updates)| updates).map(|update| (update.id, *to))
        })
    }
}
