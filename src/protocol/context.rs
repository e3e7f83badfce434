//! All that a node can do to the world.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::keepalive::Keepalives;
use super::port::Port;
use super::reliable::Channel;
use super::wire::{Datagram, Encoder, MAX_DATAGRAM_BYTES, Scratch};
use super::{Delivery, Fact, LedgerId, Observation, Scheme, Update};
use crate::ids::NodeId;
use crate::random::Rng;
use crate::units::{Span, Time};

/// The largest reliable message.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// The services that a host keeps for its node between calls.
///
/// What every call needs comes first, in one cache line.
#[repr(C)]
pub(super) struct Services<Timer> {
    /// Nothing is due before this.
    pub deadline: Time,
    /// The first rule that the node broke.
    pub fault: Option<Box<str>>,
    pub id: NodeId,
    pub encoder: Encoder,
    pub rng: Rng,
    pub timers: BinaryHeap<Reverse<(Time, Timer)>>,
    /// Made on first use, like the keep-alives: a large simulation has many nodes that need neither.
    pub channel: Option<Box<Channel>>,
    pub keepalives: Option<Box<Keepalives>>,
}

impl<Timer: Ord> Services<Timer> {
    #[inline]
    fn note_message(&mut self, to: NodeId) {
        if let Some(keepalives) = &mut self.keepalives {
            keepalives.note_message(to);
        }
    }

    pub fn update_deadline(&mut self) {
        let timer = self.timers.peek().map(|timer| timer.0.0);
        let retry = self.channel.as_ref().map(|channel| channel.deadline());
        let keepalive = self.keepalives.as_ref().map(|keepalives| keepalives.deadline());
        self.deadline = [timer, retry, keepalive].into_iter().flatten().min().unwrap_or(Time::NEVER);
    }
}

/// A node's handle on the clock, the network, its timers and its player, for the length of one call.
pub struct Context<'a, S: Scheme> {
    pub(super) now: Time,
    pub(super) services: &'a mut Services<S::Timer>,
    pub(super) scratch: &'a mut Scratch,
    pub(super) port: &'a mut dyn Port,
}

impl<S: Scheme> Context<'_, S> {
    /// The time of the action, arrival or timer that is being handled.
    pub fn now(&self) -> Time {
        self.now
    }

    /// This node.
    pub fn id(&self) -> NodeId {
        self.services.id
    }

    /// This node's own random stream.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.services.rng
    }

    /// Sends one datagram, which may be lost or overtaken. One over [`MAX_DATAGRAM_BYTES`] fails the run.
    pub fn send(&mut self, to: NodeId, message: &S::Message) {
        self.send_to_each([to], message);
    }

    /// Sends each node its own datagram with this message, which is encoded only once.
    pub fn send_to_each(&mut self, nodes: impl IntoIterator<Item = NodeId>, message: &S::Message) {
        let mut nodes = nodes.into_iter().peekable();
        if nodes.peek().is_some() && self.encode_within(message, MAX_DATAGRAM_BYTES).is_some() {
            for to in nodes {
                self.services.note_message(to);
                self.port.transmit(self.scratch.datagram(to));
            }
        }
    }

    /// Sends a message of up to 1 MiB that arrives once, and in order with this node's other reliable
    /// messages to `to`. Each fragment is acknowledged. After ten tries without an answer, which take 6 to 10
    /// seconds, the node hears [`Node::on_unreachable`](super::Node::on_unreachable).
    pub fn send_reliable(&mut self, to: NodeId, message: &S::Message) {
        if self.encode_within(message, MAX_MESSAGE_BYTES).is_some() {
            self.services.note_message(to);
            let channel = self.services.channel.get_or_insert_default();
            channel
                .send(self.scratch.message(to), &mut |datagram: Datagram<'_>| self.port.transmit(datagram));
            self.services.update_deadline();
        }
    }

    /// The size of the datagram that [`send`](Self::send) would make of this message, headers and padding included.
    pub fn datagram_bytes(&mut self, message: &S::Message) -> usize {
        self.encode_within(message, usize::MAX).unwrap_or_default()
    }

    /// How long a datagram sent now would wait in this node's own queue.
    pub fn backlog(&self) -> Span {
        self.port.backlog()
    }

    /// All bytes that this node has sent, with headers, repeats, acknowledgements and keep-alives.
    pub fn bytes_sent(&self) -> u64 {
        self.port.bytes_sent()
    }

    /// Has [`Node::on_timer`](super::Node::on_timer) called once, `after` from now. A timer cannot be
    /// cancelled; ignore one that is no longer wanted. Timers of one instant fire in their own order.
    pub fn set_timer(&mut self, after: Span, timer: S::Timer) {
        self.services.timers.push(Reverse((self.now + after, timer)));
        self.services.deadline = self.services.deadline.min(self.now + after);
    }

    /// Declares a direct link to another peer. Where `network.keepalive` is on, the host keeps it alive,
    /// and a scheme that sends to peers without holding links to them gets a warning.
    pub fn hold_link(&mut self, peer: NodeId) {
        if let Some(keepalives) = &mut self.services.keepalives {
            keepalives.hold(peer);
        }
    }

    /// Gives up a link.
    pub fn release_link(&mut self, peer: NodeId) {
        if let Some(keepalives) = &mut self.services.keepalives {
            keepalives.release(peer);
        }
    }

    /// Holds links to these peers, and gives up all others.
    pub fn hold_only_links(&mut self, peers: impl IntoIterator<Item = NodeId>) {
        if let Some(keepalives) = &mut self.services.keepalives {
            keepalives.hold_only(peers);
        }
    }

    /// Hands an update to this peer's player. The oracle decides whether it was wanted.
    pub fn deliver(&mut self, update: Update) {
        let Update { id: event, effect, hops, via_server, .. } = update;
        if hops == 0 && event.source != self.id() {
            let fault = "delivered an update that no datagram brought it; nodes must share no memory";
            self.services.fault.get_or_insert(fault.into());
        }
        let lateness = update.lateness();
        self.port.observe(Observation::Delivered(Delivery { event, effect, hops, via_server, lateness }));
    }

    pub(crate) fn note_members(&mut self, count: usize) {
        self.port.observe(Observation::Members(count as u32));
    }

    /// Tells the state checker what this node has done with shared objects.
    pub(crate) fn record(&mut self, ledger: LedgerId, fact: Fact) {
        self.port.observe(Observation::State(Box::new((ledger, fact))));
    }

    /// Returns its size as one datagram, unless it breaks a rule.
    #[inline]
    fn encode_within(&mut self, message: &S::Message, limit: usize) -> Option<usize> {
        let fault = match self.services.encoder.encode(message, self.scratch) {
            Ok(bytes) if bytes <= limit => return Some(bytes),
            Ok(bytes) if limit == MAX_DATAGRAM_BYTES => {
                format!(
                    "sent a datagram of {bytes} bytes, and the limit is {limit}; send_reliable splits large messages"
                )
            }
            Ok(bytes) => format!("sent a reliable message of {bytes} bytes, and the limit is {limit}"),
            Err(error) => format!("sent a message that postcard cannot encode: {error}"),
        };
        self.services.fault.get_or_insert(fault.into());
        None
    }
}
