//! Two engines that drive the same stations: a deterministic simulator, and real processes over UDP.

mod helpers;
mod hosts;
pub(crate) mod live;
pub(crate) mod run_setup;
pub(crate) mod sim;
pub(crate) mod station;
mod stopped;

pub(crate) use helpers::serve_if_asked;
pub(crate) use stopped::Stopped;
