//! How a run is cut up: its time into steps, and its nodes into shards.

use std::ops::Range;

use crate::ids::NodeId;
use crate::units::{Span, Time};

/// A time within a step fits 26 bits.
const LONGEST_STEP: Span = Span::from_millis(50);
/// Of a run that takes its events in order of time, whose steps can have any length.
const SHORTEST_PLAIN_STEP: Span = Span::from_millis(10);
/// A step's length times its peers measures its work. With less, the step is not worth sorting by node, or a
/// shard not worth a thread.
const LEAST_WORK: Span = Span::from_secs(2);
const LEAST_WORK_OF_SHARD: Span = Span::from_millis(2500);
/// With more, its datagrams would not fit a core's own cache.
const MOST_WORK: Span = Span::from_secs(100);
/// A shorter one would find each of its nodes on another page, and have the threads wait for each other too often.
const SHORTEST_CUT_STEP: Span = Span::from_millis(1);
/// Shards take turns at so many ids, so that each gets its share of a churn's newcomers.
const BLOCK: u32 = 16;

#[derive(Clone, Copy)]
pub(super) struct Partition {
    step: Span,
    /// No datagram arrives in the step in which it is sent. Each node can then have its whole step in one go,
    /// which walks through memory in order. This never depends on the threads.
    pub is_by_node: bool,
    pub shards: usize,
    /// How many steps ahead most datagrams arrive.
    pub reach: u64,
}

impl Partition {
    pub fn new(shortest_hop: Span, peers: u32, threads: usize) -> Self {
        let step = shortest_hop.min(LONGEST_STEP).min((MOST_WORK / peers.into()).max(SHORTEST_CUT_STEP));
        let work = step * peers.into();
        if work < LEAST_WORK {
            return Self { step: step.max(SHORTEST_PLAIN_STEP), is_by_node: false, shards: 1, reach: 3 };
        }
        let worthwhile = (work.as_nanos() / LEAST_WORK_OF_SHARD.as_nanos()) as usize;
        let reach = 3 * shortest_hop.as_nanos() / step.as_nanos();
        Self { step, reach, is_by_node: true, shards: worthwhile.clamp(1, threads) }
    }

    #[inline]
    pub fn step_of(&self, time: Time) -> u64 {
        time.since_start().as_nanos() / self.step.as_nanos()
    }

    /// A round is a step, or what is left of it before `stop`.
    pub fn round_from(&self, start: Time, stop: Time) -> Range<Time> {
        start..stop.min(Time::START + self.step * (self.step_of(start) + 1))
    }

    /// A node's shard, and its place there.
    #[inline]
    pub fn locate(&self, node: NodeId) -> (usize, usize) {
        if self.shards == 1 {
            return (0, node.index());
        }
        let (index, shards) = (node.index() as u32, self.shards as u32);
        let block = index / BLOCK;
        ((block % shards) as usize, (block / shards * BLOCK + index % BLOCK) as usize)
    }
}
