//! How well peers know their surroundings.

use serde::{Deserialize, Serialize};

use super::column::{Better, Column, Reading, Tally, percent, ratio};
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::protocol::View;
use crate::units::{Length, Time};
use crate::workload::{SpatialIndex, Workload};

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
    /// The peers that it showed, and those of them that had left the world or were far outside its AoI.
    pub shown: u64,
    pub ghosts: u64,
}

impl Tally for Awareness {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::share("neighbour_consistency_pct", "Neighbour consistency (%)").better(Better::Higher), |it| percent(it.known, it.neighbours)),
        (Column::mean("drift_m", "Drift of known positions (m)"), |it| ratio(it.drift_m, it.known as f64)),
        (Column::share("ghost_pct", "Ghosts among the shown peers (%)"), |it| percent(it.ghosts, it.shown)),

    ];

    fn merge(&mut self, other: &Self) {
        self.neighbours += other.neighbours;
        self.known += other.known;
        self.drift_m += other.drift_m;
        self.shown += other.shown;
        self.ghosts += other.ghosts;
    }
}

/// Holds the nodes' views against the true world. A peer that shows nothing knows nothing.
pub(super) struct ViewSampler<'w> {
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
            tally.neighbours += 1;
            if let Some((_, believed)) = view.neighbours.iter().find(|(id, _)| *id == neighbour) {
                tally.known += 1;
                tally.drift_m += believed.distance(position).as_metres();
            }
        });
        count_ghosts(tally, workload, now, node, &view);
    }
}

fn for_each_neighbour(
    workload: &Workload,
    peer_index: &mut SpatialIndex<'_>,
    now: Time,
    node: NodeId,
    mut visit: impl FnMut(NodeId, Point),
) {
    let peer = workload.peer(node);
    peer_index.for_each_within(now, peer.track.position(now), peer.aoi_radius, |other| {
        if other.id != node {
            visit(other.id, other.position);
        }
    });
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

/// A peer that is rightly known to be outside the AoI is not on the screen, and counts neither way.
fn count_ghosts(tally: &mut Awareness, workload: &Workload, now: Time, node: NodeId, view: &View) {
    let viewer = workload.peer(node);
    let distance = |position: Point| viewer.track.position(now).distance(position);
    let far = viewer.aoi_radius + Length::from_cm(viewer.aoi_radius.as_cm() / 2);
    for &(id, believed) in view.neighbours.iter().filter(|(id, _)| *id != node) {
        let peer = (1..workload.nodes()).contains(&id.index()).then(|| workload.peer(id));
        let truly =
            peer.filter(|peer| peer.session.covers(now, now)).map(|it| distance(it.track.position(now)));
        if truly.is_none_or(|truly| truly.min(distance(believed)) <= viewer.aoi_radius) {
            tally.shown += 1;
            tally.ghosts += u64::from(truly.is_none_or(|truly| truly > far));
        }
    }
}
