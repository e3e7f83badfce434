//! The network model. It is pure, and both engines use it: each sender works out when its datagram arrives, and only a
//! downlink's queue is the receiver's.

mod link;
mod loss;
mod matrix;
mod meter;
mod nat;
mod processor;
mod queue;
mod settings;
mod sites;
#[cfg(test)]
mod tests;
mod topology;

pub(crate) use link::Link;
pub(crate) use matrix::{Matrix, MatrixSettings};
pub(crate) use meter::{Backlog, Demand, LONG_BACKLOG, LONG_WAIT, Meter};
pub(crate) use nat::{Nat, Wire};
pub(crate) use processor::Processor;
pub(crate) use settings::{ClassSettings, NatKind, NetworkSettings, ServerSettings};
pub(crate) use sites::{Sites, sites_in_words};
pub(crate) use topology::{LinkSpec, Network, Topology};
