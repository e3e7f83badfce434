//! Load balancing. An overloaded peer asks the gateway for an aggregator, which then arbitrates for the
//! peers in its sphere: its *clients*. A backup aggregator holds a snapshot of the sphere.
//!
//! Read `message` first, then the four roles: `client`, the gateway's `registry`, `aggregator` with each
//! `sphere`, and `backup`. `load` has the thresholds and the forecast, and `drift` the way of a sphere that moves.

mod aggregator;
mod backup;
mod client;
mod drift;
mod load;
mod message;
mod registry;
mod sphere;

pub(super) use self::aggregator::Aggregator;
pub(super) use self::backup::BackupAggregator;
pub(super) use self::client::{Client, HANDOFFS};
pub(super) use self::load::{LoadMeter, LoadRules};
pub(super) use self::message::{AggregationScheme, ToAggregator, ToBackupAggregator, ToClient, ToGateway};
pub(super) use self::registry::SphereRegistry;
