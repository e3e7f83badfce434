//! The totals of money and goods. They follow from the purses alone, whatever is thought of each trade.

use std::collections::BTreeMap;

use crate::ids::NodeId;
use crate::objects::{FIRST_PURSE, Object};

/// Each player's newest purse, with its version.
#[derive(Default)]
pub(super) struct Totals(BTreeMap<NodeId, (u32, (i64, i64))>);

impl Totals {
    pub fn on_version(&mut self, object: &Object) {
        if let Some(player) = object.id.player() {
            let newest = self.0.entry(player).or_insert((0, FIRST_PURSE));
            if object.version >= newest.0 {
                *newest = (object.version, object.purse());
            }
        }
    }

    /// How far money and goods are from what all began with, once the halves of `unfinished` trades are set aside.
    pub fn imbalance(&self, unfinished: impl Iterator<Item = (i64, i64)>) -> (u64, u64) {
        let gains = self.0.values().map(|(_, purse)| (purse.0 - FIRST_PURSE.0, purse.1 - FIRST_PURSE.1));
        let all = gains.chain(unfinished.map(|half| (-half.0, -half.1)));
        let (money, goods) = all.fold((0, 0), |sum, gain| (sum.0 + gain.0, sum.1 + gain.1));
        (money.unsigned_abs(), goods.unsigned_abs())
    }
}
