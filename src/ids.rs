//! Names for nodes and events.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A node's address. No id is used twice in a run: a peer that replaces another has a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(u32);

impl NodeId {
    /// The server, which every peer knows from the start.
    pub const SERVER: Self = Self(0);
    /// The peer whose own deliveries fill the `measuring_*` columns.
    pub(crate) const MEASURING: Self = Self(1);

    /// The node with this [`index`](Self::index).
    pub const fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// A number for indexing tables: 0 for the server, and from 1 up, without gaps, for the peers.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::SERVER { f.write_str("the server") } else { write!(f, "peer {}", self.0) }
    }
}

/// An update's id is its source, and then its round in so many bits. That stays below 2^53, where JSON is exact.
const ROUND_BITS: u32 = 28;

/// Names one event of a run. Its scheduled time follows from it, so updates carry no timestamp.
///
/// It prints as the number that `peerbench explain --event` takes.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    derive_more::Debug,
    derive_more::Display,
)]
#[display("{}", self.update_id())]
#[debug("EventId({self})")]
pub struct EventId {
    pub(crate) source: NodeId,
    /// How many event periods of the run came before it.
    pub(crate) round: u32,
}

impl EventId {
    /// No other event of the run has it.
    pub(crate) fn number(self) -> u64 {
        (self.source.index() as u64) << 32 | u64::from(self.round)
    }

    /// The same for programs and users.
    pub(crate) fn update_id(self) -> u64 {
        (self.source.index() as u64) << ROUND_BITS | u64::from(self.round)
    }

    /// The event behind an update's id, if a run with so many nodes can have it.
    pub(crate) fn of_update(id: u64, nodes: usize) -> Option<Self> {
        let (source, round) = ((id >> ROUND_BITS) as usize, (id % (1 << ROUND_BITS)) as u32);
        (1..nodes).contains(&source).then(|| Self { source: NodeId::from_index(source), round })
    }
}
