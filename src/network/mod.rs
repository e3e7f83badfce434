//! The network model. It is pure, and both engines use it: each sender works out when its datagram arrives.

mod link;
mod matrix;
mod meter;
mod queue;
mod settings;

pub(crate) use link::{Link, LinkSpec, Network};
pub(crate) use matrix::{Matrix, MatrixSettings};
pub(crate) use meter::Meter;
pub(crate) use settings::{NetworkSettings, ServerSettings};
