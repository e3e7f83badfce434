//! What an owner and its backup both keep: objects, and the transactions that are under way for them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::nonce::Nonce;
use super::ownership::Ownership;
use crate::objects::{Object, ObjectId, Trade};

/// The buyer's ledger coordinates a trade, and the old owner's a transfer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Role {
    Coordinator,
    Participant,
}

/// One ledger can have both roles in a trade.
pub(super) type TransactionKey = (Nonce, Role);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Terms {
    Trade(Trade),
    /// Each object comes with the version of the participant's replica, if it has one.
    Transfer {
        offer: Nonce,
        objects: Vec<(ObjectId, Option<u32>)>,
    },
}

/// A participant's promise, or a coordinator's decision to commit. A refusal needs no record.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Transaction {
    pub counterpart: Ownership,
    pub terms: Terms,
    /// The participant's replicas, or the objects that the coordinator must send whole.
    pub payload: Vec<Object>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Edit {
    Put(Object),
    /// A version that a later one has replaced, and that the checker may not have been told of.
    Passed(Object),
    Remove(ObjectId),
    Open(TransactionKey, Transaction),
    Close(TransactionKey),
}

#[derive(Default)]
pub(super) struct Contents {
    pub objects: BTreeMap<ObjectId, Object>,
    pub transactions: BTreeMap<TransactionKey, Transaction>,
}

impl Contents {
    pub fn apply(&mut self, edit: Edit) {
        match edit {
            Edit::Put(object) => _ = self.objects.insert(object.id, object),
            Edit::Passed(_) => {}
            Edit::Remove(id) => _ = self.objects.remove(&id),
            Edit::Open(key, transaction) => _ = self.transactions.insert(key, transaction),
            Edit::Close(key) => _ = self.transactions.remove(&key),
        }
    }

    /// The edits that make empty contents into these, after the versions that the `latest` batch passed through.
    pub fn as_edits(&self, latest: &[Edit]) -> Vec<Edit> {
        let passed = latest.iter().filter_map(|edit| match edit {
            Edit::Put(object) | Edit::Passed(object) if self.objects.get(&object.id) != Some(object) => {
                Some(Edit::Passed(object.clone()))
            }
            _ => None,
        });
        let transactions =
            self.transactions.iter().map(|(key, transaction)| Edit::Open(*key, transaction.clone()));
        passed.chain(self.objects.values().cloned().map(Edit::Put)).chain(transactions).collect()
    }

    pub fn of(edits: &[Edit]) -> Self {
        let mut contents = Self::default();
        edits.iter().for_each(|edit| contents.apply(edit.clone()));
        contents
    }

    /// The trades in which it has this role.
    pub fn trades_as(&self, role: Role) -> impl Iterator<Item = Trade> {
        self.transactions.iter().filter_map(move |(key, transaction)| match transaction.terms {
            Terms::Trade(trade) if key.1 == role => Some(trade),
            _ => None,
        })
    }

    /// The objects that it has promised to take.
    pub fn awaited(&self) -> impl Iterator<Item = ObjectId> {
        let promised = self.transactions.iter().filter_map(|(key, transaction)| match &transaction.terms {
            Terms::Transfer { objects, .. } if key.1 == Role::Participant => Some(objects),
            _ => None,
        });
        promised.flatten().map(|(id, _)| *id)
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.transactions.is_empty()
    }
}
