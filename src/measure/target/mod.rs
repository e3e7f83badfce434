//! How a real server bore its load. Its queues cannot be seen, so it is judged by what its bots see.

mod connections;
mod drops;
mod growth;
mod holds;
mod parts;
mod silence;
mod silent_instance;
mod slow_instance;
mod tally;
mod watch;

pub(crate) use silent_instance::SilentInstance;
pub(crate) use slow_instance::SlowInstance;
pub(crate) use tally::{Corrections, Incidents, TargetTally};
pub(super) use watch::TargetWatch;
