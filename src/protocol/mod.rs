//! What a scheme is: state machines with no socket, clock or thread, and the host that wraps one for an engine.

mod action;
mod context;
mod host;
mod keepalive;
mod objects;
mod observation;
mod reliable;
mod scheme;
mod view;
mod wire;

pub use action::{Action, PositionReport, Update};
pub use context::Context;
pub(crate) use host::{Endpoint, Host, HostError, Port};
pub use objects::ObjectEvent;
pub(crate) use objects::{Change, Event, Fact, LedgerId, NPC_PERIOD, Name, Object, ObjectId, Script, Trade};
pub(crate) use observation::{Delivery, Observation};
pub use scheme::{Constants, Node, Scheme, Setup};
pub(crate) use view::{Aggregation, Outline};
pub use view::{Shape, ShapeKind, View};
pub use wire::MAX_DATAGRAM_BYTES;
#[cfg(test)]
pub(crate) use wire::peek;
pub(crate) use wire::{HEADER_BYTES, MIN_PADDED_BYTES, TAG_BYTES};
