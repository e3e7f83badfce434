//! What a scheme is: state machines with no socket, clock or thread, and the runtime that wraps one for an engine.

mod action;
mod keepalive;
mod metric;
mod observation;
mod packed_sightings;
mod port;
mod reliable;
mod runtime;
mod scheme;
mod services;
mod setup;
mod timers;
mod update;
mod view;
mod wire;

pub use action::Action;
pub(crate) use action::FromWorkload;
pub use metric::{Merge, Metric};
pub(crate) use observation::{Delivery, Following, Loss, Observation, Sighting, TargetNews};
pub(crate) use port::{Arrival, CallError, Closing, Endpoint, Port};
pub(crate) use runtime::NodeRuntime;
pub use scheme::{Context, Node, Scheme};
pub use setup::{Constants, Setup};
pub use update::{PositionReport, ReportStamp, Update};
pub(crate) use view::Outline;
pub use view::{Shape, ShapeKind, View};
#[cfg(test)]
pub(crate) use wire::peek;
pub(crate) use wire::{Datagram, MIN_PADDED_BYTES, NatHead, TAG_BYTES, updates_in};
pub use wire::{HEADER_BYTES, MAX_DATAGRAM_BYTES};
