//! What peers and the server say to each other.

use serde::{Deserialize, Serialize};

use crate::NodeId;
use crate::schemes::batch::Batch;
use crate::{Length, PositionReport, Update};

/// Among those who are gone, this stands for all that a former server has shown.
pub(super) const EVERYONE: NodeId = NodeId::SERVER;

/// Counts the ticks, from 1.
pub(super) type TickNumber = u32;

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// Peer to server, with the newest tick of which it has had a datagram.
    Input {
        report: PositionReport,
        aoi_radius: Length,
        acknowledged: TickNumber,
    },
    Event(Update),
    Leave,
    /// Server to peer: a snapshot, or a part of one that is too large for a datagram.
    Snapshot {
        tick: TickNumber,
        batch: Batch,
        /// What its positions take, where the parameters say so.
        #[serde(skip)]
        bytes: Option<usize>,
    },
}
