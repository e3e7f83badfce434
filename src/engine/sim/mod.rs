//! The discrete-event simulator. A run depends on its seed alone, and not on its threads.
//!
//! A `run` is cut into steps and `shard`s by its `partition`, and goes through the `pipeline` round by round. A
//! sweep's runs go from a `pool` to one `worker` process on each host.

mod calendar;
mod event;
mod log;
mod partition;
mod pipeline;
mod pool;
mod run;
mod shard;
#[cfg(test)]
mod tests;
pub(super) mod worker;
mod workers;

pub(crate) use self::pool::{Finished, Pool, RunNews};
#[cfg(test)]
pub(crate) use self::run::simulate_nodes;
pub(crate) use self::run::{Options, simulate};
