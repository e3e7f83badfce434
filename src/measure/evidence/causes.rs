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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Causes {
    pub missed: BTreeMap<Cause, u64>,
    /// Of those that were never sent, how many were last held by the server, their sender, their receiver, and another peer.
    pub holders: [u64; 4],
    /// The peer that held the most of them, and how many.
    pub worst_holder: Option<(NodeId, u64)>,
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
        let roles = [NodeId::SERVER, miss.event.source, miss.receiver];
        let role = roles.iter().position(|node| *node == miss.holder()).unwrap_or(roles.len());
        self.holders[role] += u64::from(cause == Cause::NeverSent);
    }

    /// So many cannot have had that cause after all.
    pub(in crate::measure) fn withdraw(&mut self, cause: Cause, missed: u64) {
        if missed > 0 {
            self.missed.insert(cause, self.of(cause) - missed);
            self.add(Cause::Unknown, missed);
        }
    }
}
