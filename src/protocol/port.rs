//! The two sides of the line between a node and an engine.

use super::action::Action;
use super::observation::Observation;
use super::view::{Shape, View};
use super::wire::Datagram;
use crate::ids::{EventId, NodeId};
use crate::units::{Span, Time};

/// What an engine offers a node.
pub(crate) trait Port {
    /// Queues a datagram, and returns when it leaves the node.
    fn transmit(&mut self, datagram: Datagram<'_>) -> Time;
    fn observe(&mut self, observation: Observation);
    /// Spends modelled CPU time.
    fn charge(&mut self, time: Span);
    fn backlog(&self) -> Span;
    fn processor_backlog(&self) -> Span;
    fn bytes_sent(&self) -> u64;
}

/// A datagram that has reached a node.
#[derive(Clone, Copy)]
pub(crate) struct Arrival<'a> {
    pub from: NodeId,
    pub frame: &'a [u8],
    /// What the links were charged.
    pub wire_bytes: u32,
    /// What the live harness added to this hop.
    pub lateness: Span,
    /// Whether NAT forced it through the server.
    pub was_relayed: bool,
}

#[derive(Debug)]
pub(crate) enum CallError {
    /// The datagram is none of this scheme's. No harm is done.
    Malformed,
    /// The node broke a rule, as in "sent a datagram of 2000 bytes".
    BrokenRule(String),
}

/// What a node's services have to tell when the run is over.
#[derive(Default)]
pub(crate) struct Closing {
    /// The updates in its reliable messages that are not acknowledged yet, each with its receiver.
    pub unacknowledged: Vec<(EventId, NodeId)>,
    /// Where keep-alives are on, its messages to other peers, and those of them over no link that it held.
    pub sent_to_peers: u64,
    pub sent_without_link: u64,
}

/// A node of any scheme. Each call returns when the node next wants to be woken.
pub(crate) trait Endpoint {
    fn act(&mut self, now: Time, action: Action, port: &mut dyn Port) -> Result<Time, CallError>;
    fn receive(&mut self, now: Time, arrival: Arrival<'_>, port: &mut dyn Port) -> Result<Time, CallError>;
    /// Does all that is due by `now`.
    fn wake(&mut self, now: Time, port: &mut dyn Port) -> Result<Time, CallError>;
    /// What the last call returned.
    fn deadline(&self) -> Time;
    fn is_handing_over(&self) -> bool;
    fn observe(&self) -> Option<View>;
    fn shapes(&self) -> Vec<Shape>;
    fn close(&self) -> Closing;
}
