//! How a real server bore its load. Its queues cannot be seen, so it is judged by what its bots see.

mod growth;
mod tally;
mod watch;

pub(crate) use tally::{Incidents, Symptom, TargetTally};
pub(crate) use watch::TargetPath;
pub(super) use watch::TargetWatch;
