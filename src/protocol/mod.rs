//! What a scheme is: state machines with no socket, clock or thread, and the host that wraps one for an engine.

mod action;
mod context;
mod host;
mod keepalive;
mod objects;
mod observation;
mod port;
mod reliable;
mod scheme;
mod setup;
mod update;
mod view;
mod wire;

pub use action::Action;
pub(crate) use action::FromWorkload;
pub use context::Context;
pub(crate) use host::Host;
pub use objects::ObjectEvent;
pub(crate) use objects::{Change, Event, Fact, LedgerId, NPC_PERIOD, Name, Object, ObjectId, Script, Trade};
pub(crate) use observation::{Delivery, Observation};
#[cfg(test)]
pub(crate) use port::Closing;
pub(crate) use port::{Arrival, CallError, Endpoint, Port};
pub use scheme::{Node, Scheme};
pub use setup::{Constants, Setup};
pub use update::{PositionReport, Update};
pub(crate) use view::{Aggregation, Outline};
pub use view::{Shape, ShapeKind, View};
pub use wire::MAX_DATAGRAM_BYTES;
#[cfg(test)]
pub(crate) use wire::peek;
pub(crate) use wire::{Datagram, HEADER_BYTES, MIN_PADDED_BYTES, TAG_BYTES, updates_in};
