//! The two traits that a scheme implements, and the context through which its nodes act. Each names the others.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::action::Action;
use super::metric::Metric;
use super::observation::{Delivery, Observation, Sighting};
use super::port::Port;
use super::services::Services;
use super::setup::Setup;
use super::update::{PositionReport, Update};
use super::view::{Shape, View};
use super::wire::{Datagram, MAX_DATAGRAM_BYTES, Scratch};
use crate::ids::NodeId;
use crate::invalid::Invalid;
use crate::objects::{GroupId, Report};
use crate::random::Rng;
use crate::units::{Span, Time};

/// The largest reliable message.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Whatever a datagram is charged, a live run must be able to send it.
const MAX_REAL_BYTES: usize = 60_000;

/// A way to spread updates. The implementing type is its `[schemes.NAME]` table of parameters, and keys
/// that an experiment leaves out come from [`Default`].
pub trait Scheme: Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What `scheme = "..."` calls it.
    const NAME: &'static str;
    /// What reports say that the name stands for.
    const TITLE: &'static str = "";
    /// What its nodes send each other. It is encoded with postcard, and those bytes are what the network carries.
    type Message: Serialize + DeserializeOwned;
    /// What a node is told when one of its timers fires.
    type Timer: Copy + Ord;

    /// Makes one peer.
    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>>;

    /// Makes the server.
    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>>;

    /// The columns that its nodes fill themselves.
    fn metrics(&self) -> Vec<Metric> {
        Vec::new()
    }

    /// The bytes that a message would take on a real wire, as with compression, in place of its encoding and of
    /// the padding for its position reports. Headers come on top, and updates are charged as in any message.
    fn wire_bytes(_message: &Self::Message) -> Option<usize> {
        None
    }

    /// Refuses parameters that make no sense for such a peer, before anything runs.
    fn validate(&self, _setup: &Setup) -> Result<(), Invalid> {
        Ok(())
    }

    /// How much longer than usual it needs to settle among such peers. The default `warmup` grows by its whole seconds.
    fn extra_warmup(&self, _setup: &Setup) -> Span {
        Span::ZERO
    }

    /// Values that follow from the parameters for such a peer, as names and texts, for `peerbench check`.
    fn describe(&self, _setup: &Setup) -> Vec<(String, String)> {
        Vec::new()
    }
}

/// One peer or the server. It knows only its [`Setup`], its own actions, and what messages tell it.
pub trait Node<S: Scheme> {
    /// The player, or for the server the start of the run, asks for something.
    fn on_action(&mut self, cx: &mut Context<'_, S>, action: Action);

    /// A message has arrived.
    fn on_message(&mut self, cx: &mut Context<'_, S>, from: NodeId, message: S::Message);

    /// A timer from [`Context::set_timer`] is due.
    fn on_timer(&mut self, _cx: &mut Context<'_, S>, _timer: S::Timer) {}

    /// The harness has given up on all reliable messages to `node`. Each may or may not have arrived.
    fn on_unreachable(&mut self, _cx: &mut Context<'_, S>, _node: NodeId) {}

    /// Asked after [`Action::Leave`], and after each call that follows. While this holds the node still gets its
    /// messages and timers, for up to two minutes, though its player has gone.
    fn is_handing_over(&self) -> bool {
        false
    }

    /// Samples of this node's metrics, asked for about once a second.
    fn observe(&self) -> Option<View> {
        None
    }

    /// What to draw for this node in the picture of the world.
    fn shapes(&self) -> Vec<Shape> {
        Vec::new()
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
    /// seconds, the node hears [`Node::on_unreachable`](Node::on_unreachable).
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

    /// The part of that wait which is for its processor: what it has been charged, and the server's cost for datagrams.
    pub fn processor_backlog(&self) -> Span {
        self.port.processor_backlog()
    }

    /// All bytes that this node has sent, with headers, repeats, acknowledgements and keep-alives.
    pub fn bytes_sent(&self) -> u64 {
        self.port.bytes_sent()
    }

    /// Has [`Node::on_timer`](Node::on_timer) called once, `after` from now. A timer cannot be
    /// cancelled; ignore one that is no longer wanted. Timers of one instant fire in their own order.
    pub fn set_timer(&mut self, after: Span, timer: S::Timer) {
        self.services.timers.push(self.now + after, timer);
        self.services.deadline = self.services.deadline.min(self.now + after);
    }

    /// Declares a direct link to another peer. Where `network.keepalive` is on, the harness keeps it alive,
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
        let Update { id: event, effect, from, hops, via_server, .. } = update;
        if hops == 0 && event.source != self.id() {
            let fault = "delivered an update that no datagram brought it; nodes must share no memory";
            self.services.fault.get_or_insert(fault.into());
        }
        if let Some(place) = self.scratch.undelivered.iter().rposition(|it| it.0 == event) {
            self.scratch.undelivered.swap_remove(place);
        }
        let lateness = update.lateness();
        self.port.observe(Observation::Delivered(Delivery {
            event,
            effect,
            from,
            hops,
            via_server,
            lateness,
        }));
    }

    /// Shows this peer's player another peer, as of this report, until it is shown anew or hidden. The referee
    /// holds that against the true world, and believes the report's time only as far as its position bears it out.
    pub fn show(&mut self, peer: NodeId, report: PositionReport) {
        self.show_sighting(Sighting { peer, position: report.position(), time: Some(report.time()) });
    }

    pub(crate) fn show_sighting(&mut self, sighting: Sighting) {
        self.port.observe(Observation::Shown(sighting));
    }

    pub(crate) fn log(&mut self, lines: String) {
        self.port.observe(Observation::Logged(lines));
    }

    /// Takes a peer out of this player's sight.
    pub fn hide(&mut self, peer: NodeId) {
        self.port.observe(Observation::Hidden(peer));
    }

    /// Spends modelled CPU time. What this node sends, delivers or shows from now on waits for it, and a node that is
    /// charged more time than passes is saturated. The server's time is shared with `server.cost_per_datagram`.
    pub fn charge(&mut self, time: Span) {
        self.port.charge(time);
    }

    /// Reports a value for one of the [`metrics`](Scheme::metrics). One that is not declared there is a mean.
    pub fn metric(&mut self, name: impl Into<Cow<'static, str>>, value: f64) {
        self.port.observe(Observation::Metric(name.into(), value));
    }

    /// Tells the state checker what this node has done with a group of shared [objects](crate::objects).
    pub fn report_objects(&mut self, group: GroupId, report: Report) {
        self.port.observe(Observation::State(Box::new((group, report))));
    }

    /// Fails the run when this call returns. The reason goes into the column `note`.
    pub fn fail(&mut self, reason: &str) {
        self.services.fault.get_or_insert(format!("failed: {reason}").into());
    }

    /// Returns its size as one datagram, unless it breaks a rule.
    #[inline]
    fn encode_within(&mut self, message: &S::Message, limit: usize) -> Option<usize> {
        let fault = match self.services.encoder.encode(message, S::wire_bytes(message), self.scratch) {
            Ok(bytes) if self.scratch.real_bytes() > MAX_REAL_BYTES * bytes.div_ceil(MAX_DATAGRAM_BYTES) => {
                let real = self.scratch.real_bytes();
                format!("sent {real} bytes as {bytes}, and a datagram can really hold {MAX_REAL_BYTES}")
            }
            Ok(bytes) if bytes <= limit => return Some(bytes),
            Ok(bytes) if limit == MAX_DATAGRAM_BYTES => {
                format!(
                    "sent a datagram of {bytes} bytes, and the limit is {limit}; a reliable message is split, and can be larger"
                )
            }
            Ok(bytes) => format!("sent a reliable message of {bytes} bytes, and the limit is {limit}"),
            Err(error) => format!("sent a message that postcard cannot encode: {error}"),
        };
        self.services.fault.get_or_insert(fault.into());
        None
    }
}
