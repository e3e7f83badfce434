//! Who owns a ledger and who backs it up. Two nodes cannot settle which of them is dead, so the gateway does.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::nonce::Nonce;
use crate::NodeId;
use crate::objects::GroupId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Ownership {
    pub ledger: GroupId,
    /// One more with each take-over and each change of backup.
    pub epoch: u32,
    pub owner: NodeId,
    /// The owner itself while a ledger is being created, and on the server, which does not fail.
    pub backup: NodeId,
    /// A backup that is tried twice must not mistake the first copy for the second.
    attempt: Nonce,
}

impl Ownership {
    pub fn initial(ledger: GroupId) -> Self {
        Self { ledger, epoch: 0, owner: ledger.founder, backup: ledger.founder, attempt: Nonce::default() }
    }

    pub fn next(self, owner: NodeId, backup: NodeId, attempt: Nonce) -> Self {
        Self { ledger: self.ledger, epoch: self.epoch + 1, owner, backup, attempt }
    }

    /// Whether it is that ownership, or a later one of the same ledger.
    pub fn is_at_least(self, other: Self) -> bool {
        self.ledger == other.ledger && self.epoch >= other.epoch
    }
}

/// The gateway's entry for each ledger. A retired one has `None`.
#[derive(Default)]
pub(super) struct OwnerRegistry(BTreeMap<GroupId, Option<Ownership>>);

impl OwnerRegistry {
    pub fn entry(&self, ledger: GroupId) -> Option<Ownership> {
        self.0.get(&ledger).copied().unwrap_or(Some(Ownership::initial(ledger)))
    }

    /// Returns whether `from` was the entry, and so has been replaced.
    pub fn swap(&mut self, from: Ownership, to: Option<Ownership>) -> bool {
        let is_current = self.entry(from.ledger) == Some(from);
        if is_current {
            self.0.insert(from.ledger, to);
        }
        is_current
    }
}
