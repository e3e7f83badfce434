//! Which bots have a connection, and which have lost theirs.

use rustc_hash::FxHashMap;

use crate::ids::NodeId;
use crate::units::{Span, Time};

/// A server that ends closes all its connections within this.
const CLOSING: Span = Span::from_secs(1);

#[derive(Default)]
struct Bot {
    was_ever_connected: bool,
    /// When it last lost a connection outside any fault.
    dropped_at: Option<Time>,
    is_owed_a_comeback: bool,
}

#[derive(Default)]
pub(super) struct Connections {
    /// Those that have tried to connect, and have not left the world.
    bots: FxHashMap<NodeId, Bot>,
    /// When all bots lost their connections at once, which is all that shows of the end of a server on another host.
    pub all_closed_at: Option<Time>,
}

impl Connections {
    /// Returns whether it is the bot's first.
    pub fn on_connected(&mut self, bot: NodeId) -> bool {
        let bot = self.bots.entry(bot).or_default();
        bot.is_owed_a_comeback = false;
        !std::mem::replace(&mut bot.was_ever_connected, true)
    }

    /// It has lost its connection in a fault, or could not get one.
    pub fn on_struck(&mut self, bot: NodeId) {
        self.bots.entry(bot).or_default().is_owed_a_comeback = true;
    }

    /// It has lost its connection outside any fault.
    pub fn on_dropped(&mut self, now: Time, bot: NodeId) {
        self.bots.entry(bot).or_default().dropped_at = Some(now);
        let admitted = self.bots.values().filter(|bot| bot.was_ever_connected);
        let times = admitted.map(|bot| bot.dropped_at.filter(|time| now - *time <= CLOSING));
        let times = times.collect::<Option<Vec<Time>>>().filter(|times| times.len() > 1);
        self.all_closed_at = self.all_closed_at.or(times.into_iter().flatten().min());
    }

    pub fn on_gone(&mut self, bot: NodeId) {
        self.bots.remove(&bot);
    }

    /// Whether a fault has left it without a connection.
    pub fn is_not_back(&self, bot: NodeId) -> bool {
        self.bots.get(&bot).is_some_and(|bot| bot.is_owed_a_comeback)
    }

    pub fn not_back(&self) -> impl Iterator<Item = NodeId> {
        self.bots.iter().filter(|(_, bot)| bot.is_owed_a_comeback).map(|(id, _)| *id)
    }
}
