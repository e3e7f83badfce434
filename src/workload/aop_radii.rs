//! The radius that Algorithm 1 gives on true positions, whichever scheme runs. Events are placed by it.

use smallvec::SmallVec;

use super::{SpatialIndex, Workload};
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::units::{Length, Time};

/// The few peers among which an AoP's rim stays while one grid is valid.
#[derive(Clone, Default)]
struct Rim {
    valid_until: Time,
    peers: SmallVec<[NodeId; 8]>,
    /// How many of them are members. All that are nearer are too.
    members: usize,
}

/// Quick when asked in order of time.
pub(super) struct AopRadii<'w> {
    workload: &'w Workload,
    peer_index: SpatialIndex<'w>,
    /// By node: its radius when it was last worked out.
    radii: Vec<Option<Length>>,
    /// By node, where peers move and none comes or goes.
    rims: Vec<Rim>,
    distances: Vec<u64>,
    entries: Vec<(u64, NodeId)>,
}

/// The farthest of the `budget` nearest, but for those that are as far as the first one left out.
fn farthest_member(distances: &mut [u64], budget: usize) -> Option<u64> {
    let first_left_out =
        if distances.len() > budget { *distances.select_nth_unstable(budget).1 } else { u64::MAX };
    distances.iter().copied().filter(|distance| *distance < first_left_out).max()
}

fn root(squared: u64) -> Length {
    // Quicker than `isqrt`. A float can round up to the next whole root, but never down past one.
    let root = (squared as f64).sqrt() as u64;
    Length::from_cm((root - u64::from(root * root > squared)) as u32)
}

fn widened(reach: Length) -> Length {
    reach + Length::from_cm(reach.as_cm() / 4)
}

impl<'w> AopRadii<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        let has_rims = !workload.is_frozen() && !workload.churns();
        Self {
            workload,
            peer_index: SpatialIndex::new(workload),
            radii: vec![None; workload.nodes()],
            rims: vec![Rim::default(); if has_rims { workload.nodes() } else { 0 }],
            distances: Vec::new(),
            entries: Vec::new(),
        }
    }

    /// Of the node that is at `spot`.
    pub fn at(&mut self, node: NodeId, spot: Point, time: Time) -> Length {
        if let Some(radius) = self.radii[node.index()].filter(|_| self.workload.is_frozen()) {
            return radius;
        }
        let radius = self.by_rim(node, spot, time).unwrap_or_else(|| self.by_search(node, spot, time));
        *self.radii[node.index()].insert(radius)
    }

    #[inline]
    pub fn warm(&self, node: NodeId) {
        std::hint::black_box((
            self.radii[node.index()],
            self.rims.get(node.index()).map(|rim| (rim.valid_until, rim.members)),
        ));
    }

    fn budget(&self, node: NodeId) -> usize {
        self.workload.constants.spare_event_copies(self.workload.peer(node).uplink) as usize
    }

    fn first_reach(&self, node: NodeId) -> Length {
        let guess = self.radii[node.index()].unwrap_or(self.workload.constants.max_aoi_radius * 3);
        widened(guess.max(Length::from_cm(100)))
    }

    fn by_search(&mut self, node: NodeId, spot: Point, time: Time) -> Length {
        let (budget, mut reach) = (self.budget(node), self.first_reach(node));
        loop {
            self.distances.clear();
            self.peer_index.for_each_within(time, spot, reach, |other| {
                if other.id != node {
                    self.distances.push(other.distance_squared);
                }
            });
            if self.distances.len() > budget || reach > self.workload.constants.world_size * 2 {
                return root(farthest_member(&mut self.distances, budget).unwrap_or(0));
            }
            reach = widened(reach);
        }
    }

    /// `None` where the rim does not hold the answer.
    fn by_rim(&mut self, node: NodeId, spot: Point, time: Time) -> Option<Length> {
        if time >= self.rims.get(node.index())?.valid_until {
            self.rims[node.index()] = self.find_rim(node, time);
        }
        let rim = &self.rims[node.index()];
        let distance = |peer: &NodeId| spot.distance_squared(self.workload.peer(*peer).track.position(time));
        self.distances.clear();
        self.distances.extend(rim.peers.iter().map(distance));
        let farthest = farthest_member(&mut self.distances, rim.members)?;
        // After a tie, the farthest that is left may be one of the nearer peers.
        (self.distances.iter().filter(|distance| **distance <= farthest).count() == rim.members)
            .then(|| root(farthest))
    }

    /// It has no peers where there is no last member, or no one to leave out.
    fn find_rim(&mut self, node: NodeId, time: Time) -> Rim {
        let (budget, mut reach) = (self.budget(node), self.first_reach(node));
        let grid = self.peer_index.grid_at(time);
        let mut rim = Rim { valid_until: grid.valid.end, ..Rim::default() };
        if budget == 0 || budget + 2 >= self.workload.nodes() {
            return rim;
        }
        // Both ends of a distance can stray, and so can those of the distance that it is compared with.
        let (spot, margin) =
            (self.workload.peer(node).track.position(grid.valid.start), grid.slack * 4 + Length::from_cm(1));
        loop {
            self.entries.clear();
            grid.for_each_entry(spot, reach + margin, |entry, distance| {
                self.entries.push((distance, entry.id))
            });
            // It finds itself too.
            if self.entries.len() > budget + 1 {
                let (members, first_left_out, _) =
                    self.entries.select_nth_unstable_by_key(budget + 1, |it| it.0);
                let inner = root(members.iter().map(|it| it.0).max().unwrap_or(0)) - margin;
                let (band, outer) =
                    (inner.squared()..=(root(first_left_out.0) + margin).squared(), root(first_left_out.0));
                if outer <= reach {
                    let others = self.entries.iter().filter(|it| it.1 != node);
                    rim.peers.extend(others.clone().filter(|it| band.contains(&it.0)).map(|it| it.1));
                    rim.members = budget - others.filter(|it| it.0 < *band.start()).count();
                    return rim;
                }
            }
            reach = widened(reach);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::scenario;
    use crate::units::Span;

    #[test]
    fn the_rim_gives_the_radius_that_a_whole_search_does() {
        for world in [
            "peers = 200",
            "peers = 16",
            "peers = 15",
            "peers = 90\nworld.size = 1\nmovement.speed = 0.01",
            "peers = 60\nmovement.speed = 300",
        ] {
            let workload = scenario(&format!("movement.model = 'waypoint'\n{world}")).workload(0);
            let (mut quick, mut plain) = (AopRadii::new(&workload), AopRadii::new(&workload));
            for time in (0..30).map(|step| Time::START + Span::from_millis(130 * step)) {
                for (id, peer) in workload.peers() {
                    let spot = peer.track.position(time);
                    assert_eq!(quick.at(id, spot, time), plain.by_search(id, spot, time), "{world}");
                }
            }
        }
    }
}
