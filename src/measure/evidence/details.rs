//! The part of a run's evidence that is too large for its record. Result folders hold it as postcard, so its fields are fixed.

use serde::{Deserialize, Serialize};

use super::peers::PeerRow;
use super::trails::Trail;
use crate::geometry::Point;
use crate::units::Length;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Details {
    pub world_size: Length,
    /// A sample of each, for a map: where the receiver was, and where the event or the other peer.
    pub layers: Vec<(Layer, Vec<[Point; 2]>)>,
    pub classes: Vec<String>,
    pub sites: Vec<String>,
    /// By peer, from the first.
    pub peers: Vec<PeerRow>,
    pub trails: Vec<Trail>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Layer {
    Delivered,
    /// The modelled world explains these misses, and not the next.
    Excused,
    Missed,
    Seen,
    Unseen,
    Ghosts,
}

impl Details {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(self, Vec::new()).expect("it is written to memory")
    }

    pub fn from_bytes(bytes: &[u8]) -> postcard::Result<Self> {
        postcard::from_bytes(bytes)
    }
}
