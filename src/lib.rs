//! A load-testing harness for the ways in which multiplayer virtual worlds spread updates.
//!
//! The `peerbench` program runs the built-in schemes. This library is for adding your own.
//!
#![doc = include_str!("../docs/schemes.md")]
#![allow(clippy::test_attr_in_doctest, reason = "the example is a whole program, with its test")]

mod cli;
mod engine;
mod experiment;
mod geometry;
mod ids;
mod input;
mod invalid;
mod keys;
mod measure;
mod network;
pub mod objects;
mod os;
mod programs;
mod protocol;
mod random;
mod registry;
mod report;
mod runner;
mod schemes;
mod store;
mod targets;
#[cfg(test)]
mod testing;

mod units;
mod words;
mod workload;

pub use cli::{Harness, Nonconformance, check_conformance};
pub use geometry::{Circle, Cone, Heading, Point};
pub use ids::{EventId, NodeId};
pub use invalid::Invalid;
pub use objects::ObjectEvent;
pub use protocol::{
    Action, Constants, Context, HEADER_BYTES, MAX_DATAGRAM_BYTES, Merge, Metric, Node, PositionReport,
    ReportStamp, Scheme, Setup, Shape, ShapeKind, Update, View,
};
pub use random::Rng;
pub use units::{Angle, Bandwidth, Length, Span, Speed, Time, TurnRate};
