//! Shared objects: each is owned by the arbitrator of its cell, and survives that node's crash. docs/objects.md
//! gives the protocol and why it is safe.
//!
//! Read `ownership`, `contents` and `message` for the data, then `ledger` for the owner's side and `backups`
//! for the backup's. `manager` hands each call to one of them, and `context` is their view of the node.

mod backups;
mod contents;
mod context;
mod ledger;
mod manager;
mod message;
mod nonce;
mod ownership;
mod parameters;
mod replicas;
#[cfg(test)]
mod tests;
mod timeouts;

pub(super) use self::context::StateContext;
pub(super) use self::manager::StateManager;
pub(super) use self::message::StateMessage;
pub(super) use self::parameters::ObjectParameters;
pub(super) use self::timeouts::Timeouts;
