//! What nodes tell the referee in a round, and its way there in order of time.

use std::ops::DerefMut;

use crate::ids::NodeId;
use crate::measure::Referee;
use crate::protocol::Observation;
use crate::units::Time;
use crate::workload::ScheduledAction;

/// What one node observed at one instant.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    time: Time,
    node: NodeId,
    shard: u32,
    first: u32,
    count: u32,
}

impl Batch {
    fn rank(&self, start: Time) -> u64 {
        (self.time - start).as_nanos() << 24 | self.node.index() as u64
    }
}

#[derive(Default)]
pub(super) struct Log {
    entries: Vec<Batch>,
    observations: Vec<Option<Observation>>,
}

impl Log {
    #[inline]
    pub fn push(&mut self, time: Time, node: NodeId, observation: Observation) {
        match self.entries.last_mut() {
            Some(last) if (last.time, last.node) == (time, node) => last.count += 1,
            _ => self.entries.push(Batch {
                time,
                node,
                shard: 0,
                first: self.observations.len() as u32,
                count: 1,
            }),
        }
        self.observations.push(Some(observation));
    }

    /// Empties the shards' logs of the round that began at `start`, and its `actions`, into the referee. Where the
    /// round went node by node, it first puts them in order of time.
    pub fn merge_into(
        referee: &mut Referee<'_>,
        start: Time,
        is_by_node: bool,
        actions: &mut Vec<ScheduledAction>,
        logs: &mut [impl DerefMut<Target = Self>],
    ) {
        let mut entries = std::mem::take(&mut logs[0].entries);
        for (shard, log) in (1..).zip(&mut logs[1..]) {
            entries.extend(log.entries.drain(..).map(|entry| Batch { shard, ..entry }));
        }
        if is_by_node {
            entries.sort_unstable_by_key(|entry| entry.rank(start));
        }
        referee.warm(actions);
        let mut actions = actions.drain(..).peekable();
        for Batch { time, node, shard, first, count } in entries.drain(..) {
            while let Some(scheduled) = actions.next_if(|scheduled| scheduled.time <= time) {
                referee.on_action(&scheduled);
            }
            let observations = &mut logs[shard as usize].observations[first as usize..][..count as usize];
            for observation in observations.iter_mut().filter_map(Option::take) {
                referee.on_observation(time, node, observation);
            }
        }
        actions.for_each(|scheduled| referee.on_action(&scheduled));
        logs[0].entries = entries;
        logs.iter_mut().for_each(|log| log.observations.clear());
    }
}
