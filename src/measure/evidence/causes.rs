//! What became of each missed delivery.

use std::collections::BTreeMap;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::ids::NodeId;
use crate::measure::owed::Miss;

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[display(rename_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cause {
    Lost,
    QueueFull,
    Fault,
    NodeGone,
    Unfinished,
    NeverSent,
    Unknown,
}

impl Cause {
    pub const ALL: [Self; 7] = [
        Self::Lost,
        Self::QueueFull,
        Self::Fault,
        Self::NodeGone,
        Self::Unfinished,
        Self::NeverSent,
        Self::Unknown,
    ];
}

/// The last node that held an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Holder {
    Server,
    Sender,
    Receiver,
    Relay,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Causes {
    pub missed: BTreeMap<Cause, u64>,
    /// Of those that were never sent.
    pub holders: BTreeMap<Holder, u64>,
    /// The peers that held the most of them, and how many.
    pub worst_holders: Vec<(NodeId, u64)>,
}

impl Causes {
    pub fn of(&self, cause: Cause) -> u64 {
        self.missed.get(&cause).copied().unwrap_or(0)
    }

    pub(in crate::measure) fn add(&mut self, cause: Cause, missed: u64) {
        *self.missed.entry(cause).or_default() += missed;
    }

    pub(super) fn count(&mut self, miss: &Miss, cause: Cause) {
        self.add(cause, 1);
        if cause == Cause::NeverSent {
            let holder = match miss.holder() {
                NodeId::SERVER => Holder::Server,
                node if node == miss.event.source => Holder::Sender,
                node if node == miss.receiver => Holder::Receiver,
                _ => Holder::Relay,
            };
            *self.holders.entry(holder).or_default() += 1;
        }
    }

    /// So many cannot have had that cause after all.
    pub(in crate::measure) fn withdraw(&mut self, cause: Cause, missed: u64) {
        if missed > 0 {
            self.missed.insert(cause, self.of(cause) - missed);
            self.add(Cause::Unknown, missed);
        }
    }
}
