//! Who owns a ledger and who backs it up. Two nodes cannot settle which of them is dead, so the gateway does.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::nonce::Nonce;
use crate::objects::GroupId;
use crate::{NodeId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Ownership {
    pub ledger: GroupId,
    /// One more with each take-over and each change of backup.
    pub epoch: u32,
    pub owner: NodeId,
    /// The owner itself stands for none: while a ledger is being created, and on the server.
    backups: [NodeId; 2],
    /// A backup that is tried twice must not mistake the first copy for the second.
    attempt: Nonce,
}

impl Ownership {
    pub fn initial(ledger: GroupId) -> Self {
        Self {
            ledger,
            epoch: 0,
            owner: ledger.founder,
            backups: [ledger.founder; 2],
            attempt: Nonce::default(),
        }
    }

    pub fn next(self, owner: NodeId, backups: &[NodeId], attempt: Nonce) -> Self {
        let backups = [0, 1].map(|place| backups.get(place).copied().unwrap_or(owner));
        Self { ledger: self.ledger, epoch: self.epoch + 1, owner, backups, attempt }
    }

    pub fn backups(self) -> impl Iterator<Item = NodeId> {
        self.backups.into_iter().filter(move |backup| *backup != self.owner)
    }

    pub fn keepers(self) -> impl Iterator<Item = NodeId> {
        [self.owner].into_iter().chain(self.backups())
    }

    /// Whether the server owns it or backs it up, so that no peer's crash can lose it.
    pub fn is_on_server(self) -> bool {
        self.owner == NodeId::SERVER || self.backups[0] == NodeId::SERVER
    }

    /// Whether it is that ownership, or a later one of the same ledger.
    pub fn is_at_least(self, other: Self) -> bool {
        self.ledger == other.ledger && self.epoch >= other.epoch
    }
}

#[derive(PartialEq)]
pub(super) enum Answer {
    Granted,
    /// The entry is another.
    Outdated,
    /// This ownership is never to be.
    Vetoed(Ownership),
}

#[derive(Default)]
pub(super) struct OwnerRegistry {
    /// A retired ledger has `None`.
    entries: BTreeMap<GroupId, Option<Ownership>>,
    vetoed: BTreeSet<Ownership>,
    pub started: Time,
    /// The keepers that have vouched for each ownership, while its ledger is unknown.
    vouchers: BTreeMap<Ownership, BTreeSet<NodeId>>,
}

impl OwnerRegistry {
    pub fn after_restart(now: Time) -> Self {
        Self { started: now, ..Self::default() }
    }

    /// The first gateway has seen every swap. A later one cannot tell a new ledger from one that it has forgotten.
    pub fn knows(&self, ledger: GroupId) -> bool {
        self.started == Time::START || self.entries.contains_key(&ledger)
    }

    /// Only its keepers can have had an ownership changed. So once all have vouched for it, it is the latest.
    pub fn vouch(&mut self, ownership: Ownership, keepers: impl IntoIterator<Item = NodeId>) {
        if self.knows(ownership.ledger) {
            return;
        }
        let vouchers = self.vouchers.entry(ownership).or_default();
        vouchers.extend(keepers);
        if ownership.keepers().all(|keeper| vouchers.contains(&keeper)) {
            self.vouchers.remove(&ownership);
            self.entries.insert(ownership.ledger, Some(ownership));
        }
    }

    pub fn entry(&self, ledger: GroupId) -> Option<Ownership> {
        self.entries.get(&ledger).copied().unwrap_or(Some(Ownership::initial(ledger)))
    }

    /// Replaces the entry if it is `from`, or whatever it is where there is no `fencing`.
    pub fn swap(&mut self, from: Ownership, to: Option<Ownership>, fencing: bool) -> Answer {
        let entry = self.entry(from.ledger);
        if let Some(to) = to.filter(|to| self.vetoed.contains(to)) {
            return Answer::Vetoed(to);
        }
        if entry == Some(from) || !fencing && entry != to {
            self.entries.insert(from.ledger, to);
            return Answer::Granted;
        }
        // A would-be backup claims its copy, and will now drop it. The swap that makes it count may still be on its way.
        if entry.is_some_and(|entry| entry.epoch < from.epoch) {
            self.vetoed.insert(from);
            return Answer::Vetoed(from);
        }
        Answer::Outdated
    }
}
