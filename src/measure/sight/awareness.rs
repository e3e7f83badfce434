//! How well peers know who is around them.

use serde::{Deserialize, Serialize};

use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::measure::column::{Better, Column, Reading, Tally, percent, ratio};
use crate::measure::gaze::Gaze;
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
    /// The unknown neighbours that it showed far from anywhere they had been, and the ghosts whose id no peer ever had.
    #[serde(skip_serializing_if = "is_zero")]
    pub misplaced: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub strangers: u64,
    /// The known neighbours whose time was not in microseconds.
    #[serde(skip_serializing_if = "is_zero")]
    pub misdated: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Tally for Awareness {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::share("neighbour_consistency_pct", "Neighbour consistency (%)").better(Better::Higher), |it| percent(it.known, it.neighbours)),
        (Column::mean("drift_m", "Error of shown positions (m)"), |it| ratio(it.drift_m, it.known as f64)),
        (Column::share("unseen_pct", "Peers in an AoI that are not shown (%)"), Self::unseen_pct),
        (Column::share("ghost_pct", "Ghosts among the shown peers (%)"), Self::ghost_pct),
    ];

    fn merge(&mut self, other: &Self) {
        self.neighbours += other.neighbours;
        self.known += other.known;
        self.drift_m += other.drift_m;
        self.shown += other.shown;
        self.ghosts += other.ghosts;
        self.misplaced += other.misplaced;
        self.strangers += other.strangers;
        self.misdated += other.misdated;
    }
}

impl Awareness {
    pub fn unseen_pct(&self) -> Option<f64> {
        percent(self.neighbours - self.known, self.neighbours)
    }

    pub fn ghost_pct(&self) -> Option<f64> {
        percent(self.ghosts, self.shown)
    }

    /// Counts a peer that is truly in the AoI, and is shown `there`, if at all.
    pub(super) fn count_neighbour(&mut self, position: Point, there: Option<Point>) {
        self.neighbours += 1;
        if let Some(believed) = there {
            self.known += 1;
            self.drift_m += believed.distance(position).as_metres();
        }
    }

    /// Counts a peer that is shown to one with this AoI, and is `truly` there if it is in the world. Returns whether it
    /// is a ghost.
    pub(super) fn count_shown(&mut self, aoi: Circle, gaze: Option<Gaze>, truly: Option<Point>) -> bool {
        let slack = Length::from_cm(aoi.radius.as_cm() / 2);
        let is_ghost = truly.is_none_or(|position| match gaze {
            None => aoi.centre.distance(position) > aoi.radius + slack,
            Some(gaze) => !gaze.meets(Circle::new(position, slack)),
        });
        self.shown += 1;
        self.ghosts += u64::from(is_ghost);
        is_ghost
    }
}

/// `None` for an id that is no peer of the world at that time.
pub(in crate::measure) fn true_position(workload: &Workload, id: NodeId, time: Time) -> Option<Point> {
    let peer = workload.has_peer(id).then(|| workload.peer(id))?;
    peer.session.covers(time, time).then(|| peer.track.position(time))
}

/// Visits the peers that are truly in a peer's AoI, with their positions.
pub(super) fn for_each_neighbour(
    workload: &Workload,
    peer_index: &mut SpatialIndex<'_>,
    now: Time,
    node: NodeId,
    mut visit: impl FnMut(NodeId, Point),
) {
    let peer = workload.peer(node);
    let gaze = Gaze::of(workload, peer, now);
    peer_index.for_each_within(now, peer.track.position(now), peer.aoi_radius, |other| {
        if other.id != node && gaze.is_none_or(|gaze| gaze.faces(other.position)) {
            visit(other.id, other.position);
        }
    });
}
