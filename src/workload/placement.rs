//! Where events happen.

use super::Workload;
use super::aop_radii::AopRadii;
use super::sampling::{anywhere, beyond, within};
use super::settings::Placement;
use crate::geometry::Circle;
use crate::ids::{EventId, NodeId};
use crate::random::Purpose;
use crate::units::{Length, Time};

/// Places events, in order of time.
pub(super) struct Placer<'w> {
    workload: &'w Workload,
    aop_radii: AopRadii<'w>,
}

impl<'w> Placer<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        Self { workload, aop_radii: AopRadii::new(workload) }
    }

    /// Reads a little of what a node's next event needs, to bring it into the cache.
    #[inline]
    pub fn warm(&self, node: NodeId) {
        self.workload.peer(node).track.warm();
        if self.workload.events.placement == Placement::ByAop {
            self.aop_radii.warm(node);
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
                let radius = self.aop_radii.at(event.source, spot, time);
                if rng.chance_pct(events.in_aop_pct) {
                    within(Circle::new(spot, radius - constants.max_aoi_radius - aoe_radius), world, rng)
                } else {
                    beyond(Circle::new(spot, radius + aoe_radius), world, rng)
                }
            }
        };
        Circle::new(centre, aoe_radius)
    }
}
