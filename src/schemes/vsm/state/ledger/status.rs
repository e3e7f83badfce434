//! How a ledger came to this node, and where it stands with its backup and the gateway.

use crate::schemes::vsm::state::ownership::Ownership;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Created,
    /// A copy whose take-over the gateway has yet to grant.
    Claimed,
    /// It takes nothing in, and hands out what it has.
    TakenOver,
}

/// Only an open ledger changes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Open,
    /// A batch is on its way to the backups.
    Syncing,
    /// It is copying itself to the backups that it would rather have.
    Copying(Ownership),
    Swapping(Option<Ownership>),
    /// Retired, or another node's.
    Gone,
}
