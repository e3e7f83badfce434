//! How well peers know their surroundings, and how many need an aggregator for it.

use serde::{Deserialize, Serialize};

use crate::ids::NodeId;
use crate::protocol::{Aggregation, View};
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
    /// The aggregators in each second of the window; of several repeats, the most. Empty for a scheme that
    /// has no such thing.
    pub aggregators: Vec<u32>,
    /// The sampled peers that were under an aggregator, and those of them whose aggregator was the server.
    pub aggregated: u64,
    pub aggregated_by_server: u64,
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
        if let Some(Aggregation { spheres, under }) = view.aggregation {
            *self.aggregators_in((now - workload.window.opens()).as_secs_f64() as usize) += spheres;
            self.aggregated += u64::from(under.is_some());
            self.aggregated_by_server += u64::from(under == Some(NodeId::SERVER));
        }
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

    fn aggregators_in(&mut self, second: usize) -> &mut u32 {
        self.aggregators.resize(self.aggregators.len().max(second + 1), 0);
        &mut self.aggregators[second]
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.neighbours += other.neighbours;
        self.known += other.known;
        self.drift_m += other.drift_m;
        for (second, &theirs) in other.aggregators.iter().enumerate() {
            let ours = self.aggregators_in(second);
            *ours = theirs.max(*ours);
        }
        self.aggregated += other.aggregated;
        self.aggregated_by_server += other.aggregated_by_server;
    }
}
