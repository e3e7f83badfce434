//! The network model. It is pure, and both engines use it: each sender works out when its datagram arrives.

mod link;
mod matrix;
mod meter;
mod processor;
mod queue;
mod settings;

pub(crate) use link::{Link, LinkSpec, Network};
pub(crate) use matrix::{Matrix, MatrixSettings};
pub(crate) use meter::{Demand, LONG_WAIT, Meter};
pub(crate) use processor::Processor;
pub(crate) use settings::{NetworkSettings, ServerSettings};
