//! How well peers know their surroundings.

use serde::{Deserialize, Serialize};

use crate::ids::NodeId;
use crate::protocol::View;
use crate::units::Time;
use crate::workload::{Census, Workload};

/// Pooled over peers and samples.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Awareness {
    /// The peers that were truly inside a sampled peer's AoI.
    pub neighbours: u64,
    /// Those of them that it knew.
    pub known: u64,
    /// The errors of the positions that it had for them, in sum.
    pub drift_m: f64,
}

impl Awareness {
    pub(super) fn sample(
        &mut self,
        workload: &Workload,
        census: &mut Census<'_>,
        now: Time,
        node: NodeId,
        view: &View,
    ) {
        if node == NodeId::SERVER {
            return;
        }
        let peer = workload.peer(node);
        census.for_each_within(now, peer.track.position(now), peer.aoi_radius, |other| {
            if other.id != node {
                self.neighbours += 1;
                if let Some((_, believed)) = view.neighbours.iter().find(|(id, _)| *id == other.id) {
                    self.known += 1;
                    self.drift_m += believed.distance(other.position).as_metres();
                }
            }
        });
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.neighbours += other.neighbours;
        self.known += other.known;
        self.drift_m += other.drift_m;
    }
}
