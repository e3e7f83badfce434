//! Where events happen.

use super::sampling::{anywhere, beyond, within};
use super::settings::Placement;
use super::{SpatialIndex, Workload};
use crate::geometry::{Circle, Point};
use crate::ids::{EventId, NodeId};
use crate::random::Purpose;
use crate::units::{Length, Time};

/// Places events, in order of time.
pub(super) struct Placer<'w> {
    workload: &'w Workload,
    peer_index: SpatialIndex<'w>,
    /// Each node's AoP radius when it was last worked out.
    radii: Vec<Option<Length>>,
    distances: Vec<u64>,
}

impl<'w> Placer<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        Self {
            workload,
            peer_index: SpatialIndex::new(workload),
            radii: vec![None; workload.nodes()],
            distances: Vec::new(),
        }
    }

    pub fn effect(&mut self, event: EventId, aoe_radius: Length, time: Time) -> Circle {
        let Workload { constants, events, seed, .. } = self.workload;
        let sender = self.workload.peer(event.source);
        let (spot, world) = (sender.track.position(time), constants.world_size);
        let rng = &mut seed.child(Purpose::EventPlace, event.number()).rng();
        let centre = match events.placement {
            Placement::AtSender => spot,
            Placement::Anywhere => anywhere(world, rng),
            Placement::InAoi => within(Circle::new(spot, sender.aoi_radius), world, rng),
            Placement::ByAop => {
                let radius = self.aop_radius(event.source, spot, time);
                if rng.chance_pct(events.in_aop_pct) {
                    within(Circle::new(spot, radius - constants.max_aoi_radius - aoe_radius), world, rng)
                } else {
                    beyond(Circle::new(spot, radius + aoe_radius), world, rng)
                }
            }
        };
        Circle::new(centre, aoe_radius)
    }

    /// The radius that Algorithm 1 gives on true positions, whichever scheme runs.
    fn aop_radius(&mut self, node: NodeId, spot: Point, time: Time) -> Length {
        let workload = self.workload;
        let known = self.radii[node.index()];
        if let Some(radius) = known.filter(|_| workload.is_frozen()) {
            return radius;
        }
        let budget = workload.constants.spare_event_copies(workload.peer(node).uplink) as usize;
        let mut reach = known.unwrap_or(workload.constants.max_aoi_radius * 3).max(Length::from_cm(100));
        loop {
            reach = reach + Length::from_cm(reach.as_cm() / 4);
            self.distances.clear();
            self.peer_index.for_each_within(time, spot, reach, |other| {
                if other.id != node {
                    self.distances.push(other.distance_squared);
                }
            });
            if self.distances.len() > budget || reach > workload.constants.world_size * 2 {
                break;
            }
        }
        let first_left_out = if self.distances.len() > budget {
            *self.distances.select_nth_unstable(budget).1
        } else {
            u64::MAX
        };
        let farthest = self.distances.iter().filter(|distance| **distance < first_left_out).max();
        *self.radii[node.index()]
            .insert(Length::from_cm(farthest.map_or(0, |squared| squared.isqrt()) as u32))
    }
}
