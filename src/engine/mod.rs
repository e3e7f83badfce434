//! Two engines that drive the same stations: a deterministic simulator, and real processes over UDP.

pub(crate) mod live;
pub(crate) mod run_setup;
pub(crate) mod sim;
pub(crate) mod station;
mod stopped;

pub(crate) use stopped::Stopped;
