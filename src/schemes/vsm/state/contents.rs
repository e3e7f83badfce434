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
            Edit::Remove(id) => _ = self.objects.remove(&id),
            Edit::Open(key, transaction) => _ = self.transactions.insert(key, transaction),
            Edit::Close(key) => _ = self.transactions.remove(&key),
        }
    }

    /// The edits that make empty contents into these.
    pub fn as_edits(&self) -> Vec<Edit> {
        let transactions =
            self.transactions.iter().map(|(key, transaction)| Edit::Open(*key, transaction.clone()));
        self.objects.values().cloned().map(Edit::Put).chain(transactions).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.transactions.is_empty()
    }
}
