//! The network model. It is pure, and both engines use it: each sender works out when its datagram arrives, and only a
//! downlink's queue is the receiver's.

mod demand;
mod link;
mod loss;
mod matrix;
mod meter;
mod nat;
mod processor;
mod queue;
mod retransmission;
mod settings;
mod sites;
#[cfg(test)]
mod tests;
mod topology;

pub(crate) use demand::{Backlog, Demand, LONG_BACKLOG};
pub(crate) use link::Link;
pub(crate) use matrix::{Matrix, MatrixSettings, SiteName};
pub(crate) use meter::{LONG_WAIT, Meter, ServerSecond};
pub(crate) use nat::{Nat, Wire};
pub(crate) use processor::Processor;
pub(crate) use retransmission::Retransmitter;
pub(crate) use settings::{ClassSettings, Leg, NatKind, NetworkSettings, ServerSettings};
pub(crate) use sites::{Sites, sites_in_words};
pub(crate) use topology::{LinkSpec, Network, Topology};
