//! The hosts that either engine runs on. The orchestrator has a `fleet` of `connection`s, each to one host's `agent`,
//! and the agent starts the workers there. This machine can be a host whose agent is started without ssh,
//! or for the simulator runs within the orchestrator.

pub(crate) mod agent;
pub(crate) mod clock;
pub(crate) mod cluster;
mod connection;
pub(crate) mod control;
pub(crate) mod control_socket;
pub(crate) mod fleet;
pub(crate) mod launch;
mod logins;
pub(crate) mod ports;
mod slurm;
pub(crate) mod ssh;
pub(crate) mod sync;
