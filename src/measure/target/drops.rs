//! The datagrams that the modelled network lost between bots and their server. What each held cannot be seen, so they
//! are matched to updates by their bot and their time.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ids::NodeId;
use crate::units::Time;

/// One direction's, by bot and in order of time.
#[derive(Default)]
pub(super) struct Drops(FxHashMap<NodeId, Vec<Time>>);

impl Drops {
    pub fn add(&mut self, bot: NodeId, time: Time) {
        let times = self.0.entry(bot).or_default();
        times.insert(times.partition_point(|earlier| *earlier <= time), time);
    }

    pub fn has(&self, bot: NodeId, time: &Range<Time>) -> bool {
        let Some(times) = self.0.get(&bot) else { return false };
        times.get(times.partition_point(|earlier| *earlier < time.start)).is_some_and(|it| *it < time.end)
    }

    pub fn forget_before(&mut self, time: Time) {
        self.0.values_mut().for_each(|times| times.retain(|it| *it >= time));
    }
}
