//! What an owner and its backup both keep: objects, and the deals that are under way for them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::custody::Custody;
use super::message::Nonce;
use crate::protocol::{Object, ObjectId, Trade};

/// The buyer's ledger coordinates a trade, and the giver's a transfer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Role {
    Coordinator,
    Participant,
}

/// One ledger can have both roles in a trade.
pub(super) type DealKey = (Nonce, Role);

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
pub(crate) struct Deal {
    pub counterpart: Custody,
    pub terms: Terms,
    /// The participant's replicas, or the objects that the coordinator must send whole.
    pub cargo: Vec<Object>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Edit {
    Put(Object),
    Remove(ObjectId),
    Open(DealKey, Deal),
    Close(DealKey),
}

#[derive(Default)]
pub(super) struct Book {
    pub objects: BTreeMap<ObjectId, Object>,
    pub deals: BTreeMap<DealKey, Deal>,
}

impl Book {
    pub fn apply(&mut self, edit: Edit) {
        match edit {
            Edit::Put(object) => _ = self.objects.insert(object.id, object),
            Edit::Remove(id) => _ = self.objects.remove(&id),
            Edit::Open(key, deal) => _ = self.deals.insert(key, deal),
            Edit::Close(key) => _ = self.deals.remove(&key),
        }
    }

    /// The edits that make an empty book into this one.
    pub fn as_edits(&self) -> Vec<Edit> {
        let deals = self.deals.iter().map(|(key, deal)| Edit::Open(*key, deal.clone()));
        self.objects.values().cloned().map(Edit::Put).chain(deals).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.deals.is_empty()
    }
}
