//! The views that nodes give when they are asked.

use super::awareness::{Awareness, for_each_neighbour, true_position};
use crate::ids::NodeId;
use crate::protocol::View;
use crate::units::Time;
use crate::workload::{SpatialIndex, Workload};

/// Holds them against the true world. A peer that shows nothing knows nothing.
pub(in crate::measure) struct ViewSampler<'w> {
    workload: &'w Workload,
    /// `None` until any node has shown a view, since most schemes never do.
    pub tally: Option<Awareness>,
    /// How often each node has shown nothing until then, by index.
    blanks: Vec<u32>,
}

impl<'w> ViewSampler<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        Self { workload, tally: None, blanks: vec![0; workload.nodes()] }
    }

    pub fn sample(&mut self, peer_index: &mut SpatialIndex<'_>, now: Time, node: NodeId, view: Option<View>) {
        if view.is_none() && self.tally.is_none() {
            self.blanks[node.index()] += 1;
            return;
        }
        let (view, workload) = (view.unwrap_or_default(), self.workload);
        let tally = self.tally.get_or_insert_with(|| count_blanks(workload, peer_index, now, &self.blanks));
        if node == NodeId::SERVER {
            return;
        }
        for_each_neighbour(workload, peer_index, now, node, |neighbour, position| {
            tally.count_neighbour(
                position,
                view.neighbours.iter().find(|it| it.0 == neighbour).map(|it| it.1),
            );
        });
        let viewer = workload.peer(node);
        let here = viewer.track.position(now);
        for &(id, believed) in view.neighbours.iter().filter(|(id, _)| *id != node) {
            let truly = true_position(workload, id, now).map(|position| here.distance(position));
            // A peer that is rightly known to be outside the AoI is not on the screen, and counts neither way.
            if truly.is_none_or(|truly| truly.min(here.distance(believed)) <= viewer.aoi_radius) {
                tally.count_shown(viewer.aoi_radius, truly);
            }
        }
    }
}

/// The samples from before the first view count with the neighbours that each peer has now.
fn count_blanks(
    workload: &Workload,
    peer_index: &mut SpatialIndex<'_>,
    now: Time,
    blanks: &[u32],
) -> Awareness {
    let mut tally = Awareness::default();
    for (id, _) in workload.peers().filter(|(id, _)| blanks[id.index()] > 0) {
        for_each_neighbour(workload, peer_index, now, id, |_, _| {
            tally.neighbours += u64::from(blanks[id.index()])
        });
    }
    tally
}
