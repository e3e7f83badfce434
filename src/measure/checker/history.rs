//! What the checker knows of one object.

use std::collections::VecDeque;

use crate::ids::NodeId;
use crate::objects::{GroupId, Object, Trade};
use crate::units::Time;

/// So many of an object's versions are kept, to hold a lagging second owner's against.
const VERSIONS_KEPT: usize = 32;

#[derive(Default)]
pub(super) struct History {
    /// Oldest first.
    pub versions: VecDeque<Object>,
    /// Those that have not let go of it, dead or alive.
    pub holders: Vec<(NodeId, GroupId)>,
    /// The group that last had it.
    pub group: Option<GroupId>,
    pub has_forked: bool,
    /// When the workload brought it into the world.
    pub created: Time,
    /// When it was last handed on.
    pub released: Option<Time>,
}

/// What one version did to an avatar's money and goods.
pub(super) struct TradeSide {
    pub trade: Trade,
    pub is_seller: bool,
    pub gain: (i64, i64),
}

impl History {
    /// A rightful new owner that starts from an older version has forked the object.
    pub fn note_holder(&mut self, holder: (NodeId, GroupId), object: &Object, is_rightful: bool) {
        if !self.holders.contains(&holder) {
            let is_rolled_back = self.versions.back().is_some_and(|latest| latest.version > object.version);
            self.has_forked |= is_rolled_back && is_rightful;
            self.holders.push(holder);
        }
        if is_rightful && self.versions.back().is_none_or(|latest| latest.version <= object.version) {
            self.group = Some(holder.1);
        }
    }

    pub fn has_version(&self, object: &Object) -> bool {
        self.versions.back().is_some_and(|latest| latest.version >= object.version)
    }

    /// Two contents for one version are a fork.
    pub fn compare(&mut self, object: &Object) {
        let twin = self.versions.iter().find(|known| known.version == object.version);
        self.has_forked |= twin.is_some_and(|twin| twin != object);
    }

    pub fn trade_in(&self, object: &Object) -> Option<TradeSide> {
        let (before, after, trade) = (self.versions.back()?.purse(), object.purse(), object.last_trade?);
        let gain = (after.0 - before.0, after.1 - before.1);
        Some(TradeSide { trade, is_seller: object.id.player() != Some(trade.buyer), gain })
    }

    pub fn add(&mut self, object: Object) {
        if self.versions.len() == VERSIONS_KEPT {
            self.versions.pop_front();
        }
        self.versions.push_back(object);
    }
}
