//! Where events happen, and uniform points in the shapes that this needs.

use super::settings::Placement;
use super::{Census, Workload};
use crate::geometry::{Circle, Point};
use crate::ids::{EventId, NodeId};
use crate::random::{Purpose, Rng};
use crate::units::{Length, Time};

/// A region that this many uniform points all miss is too small to matter.
const MAX_DRAWS: usize = 10_000;

pub(super) fn anywhere(world: Length, rng: &mut Rng) -> Point {
    let mut coordinate = || rng.below(u64::from(world.as_cm()) + 1) as i32;
    Point::from_cm(coordinate(), coordinate())
}

/// A uniform point in the part of the disc that lies in the world, as its centre must.
pub(super) fn within(disc: Circle, world: Length, rng: &mut Rng) -> Point {
    let mut coordinate = |centre: i32| {
        let low = (centre as u32).saturating_sub(disc.radius.as_cm());
        let high = (centre as u32).saturating_add(disc.radius.as_cm()).min(world.as_cm());
        (low + rng.below(u64::from(high - low) + 1) as u32) as i32
    };
    loop {
        let point = Point::from_cm(coordinate(disc.centre.x_cm()), coordinate(disc.centre.y_cm()));
        if disc.covers(point) {
            return point;
        }
    }
}

/// A uniform point of the world outside the disc, or anywhere if the disc covers the world.
fn beyond(disc: Circle, world: Length, rng: &mut Rng) -> Point {
    let side = world.as_cm() as i32;
    let far_edge = |centre: i32| if centre < side / 2 { side } else { 0 };
    let far_corner = Point::from_cm(far_edge(disc.centre.x_cm()), far_edge(disc.centre.y_cm()));
    if disc.covers(far_corner) {
        return anywhere(world, rng);
    }
    (0..MAX_DRAWS).map(|_| anywhere(world, rng)).find(|point| !disc.covers(*point)).unwrap_or(far_corner)
}

/// Places events, in order of time.
pub(super) struct Placer<'w> {
    workload: &'w Workload,
    census: Census<'w>,
    /// Each node's AoP radius when it was last worked out.
    radii: Vec<Option<Length>>,
    distances: Vec<u64>,
}

impl<'w> Placer<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        Self {
            workload,
            census: Census::new(workload),
            radii: vec![None; workload.nodes()],
            distances: Vec::new(),
        }
    }

    pub fn effect(&mut self, event: EventId, time: Time) -> Circle {
        let Workload { constants, events, seed, .. } = self.workload;
        let sender = self.workload.peer(event.source);
        let (spot, world) = (sender.track.position(time), constants.world_size);
        let rng = &mut seed
            .child(Purpose::EventPlace, (event.source.index() as u64) << 32 | u64::from(event.round))
            .rng();
        let centre = match events.placement {
            Placement::Anywhere => anywhere(world, rng),
            Placement::InAoi => within(Circle::new(spot, sender.aoi_radius), world, rng),
            Placement::ByAop => {
                let radius = self.aop_radius(event.source, spot, time);
                if rng.chance_pct(events.in_aop_pct) {
                    within(
                        Circle::new(spot, radius - constants.max_aoi_radius - events.aoe_radius),
                        world,
                        rng,
                    )
                } else {
                    beyond(Circle::new(spot, radius + events.aoe_radius), world, rng)
                }
            }
        };
        Circle::new(centre, events.aoe_radius)
    }

    /// The radius that Algorithm 1 gives on true positions, whichever scheme runs.
    fn aop_radius(&mut self, node: NodeId, spot: Point, time: Time) -> Length {
        let workload = self.workload;
        let known = self.radii[node.index()];
        if let Some(radius) = known.filter(|_| workload.is_frozen()) {
            return radius;
        }
        let budget = workload.constants.direct_budget(workload.peer(node).uplink) as usize;
        let mut reach = known.unwrap_or(workload.constants.max_aoi_radius * 3).max(Length::from_cm(100));
        loop {
            reach = reach + Length::from_cm(reach.as_cm() / 4);
            self.distances.clear();
            self.census.for_each_within(time, spot, reach, |other| {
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
