//! How long a player waits to see what it has done.

use std::collections::BTreeMap;

use crate::ids::NodeId;
use crate::measure::delays::Delays;
use crate::objects::{Change, Event, Object, ObjectId, Trade, UseId};
use crate::units::Time;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    Use(UseId),
    Purchase(Trade),
}

/// The first version that holds an act, and when the player acted.
type Committed = (u32, Act, Time);

#[derive(Default)]
pub(super) struct Responses {
    /// With when the player acted.
    uncommitted: BTreeMap<Act, Time>,
    /// For each player and object.
    unseen: BTreeMap<(NodeId, ObjectId), Vec<Committed>>,
    pub updates: Delays,
    pub trades: Delays,
}

impl Responses {
    pub fn on_event(&mut self, now: Time, event: &Event) {
        match *event {
            Event::Trade(trade) => self.uncommitted.insert(Act::Purchase(trade), now),
            Event::Change { change: Change::Use { by, .. }, .. } => {
                self.uncommitted.insert(Act::Use(by), now)
            }
            _ => None,
        };
    }

    pub fn on_version(&mut self, object: &Object) {
        let purchase = object.last_trade.filter(|trade| object.id.player() == Some(trade.buyer));
        let acts = [
            object.last_use.map(|by| (by.0, Act::Use(by))),
            purchase.map(|it| (it.buyer, Act::Purchase(it))),
        ];
        for (player, act) in acts.into_iter().flatten() {
            if let Some(time) = self.uncommitted.remove(&act) {
                self.unseen.entry((player, object.id)).or_default().push((object.version, act, time));
            }
        }
    }

    pub fn on_seen(&mut self, now: Time, player: NodeId, id: ObjectId, version: u32) {
        let Some(unseen) = self.unseen.get_mut(&(player, id)) else { return };
        for (_, act, time) in unseen.extract_if(.., |it| it.0 <= version) {
            if matches!(act, Act::Use(_)) { &mut self.updates } else { &mut self.trades }.record(now - time);
        }
        if unseen.is_empty() {
            self.unseen.remove(&(player, id));
        }
    }
}
