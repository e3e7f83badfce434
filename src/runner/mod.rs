//! From points to runs to the store to the report.

mod bracket;
mod capacity;
mod cutoff;
mod engine;
mod folder;
mod progress;
mod prometheus;
mod session;
mod sweep;

pub(crate) use capacity::search_capacity;
pub(crate) use engine::{Engine, expected_live_time};
pub(crate) use prometheus::Exporter;
pub(crate) use session::{Ending, Session};
pub(crate) use sweep::run_sweep;
