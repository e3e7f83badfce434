//! One delivery, miss or sighting, and what can be said of it in the true world.

use std::sync::Arc;

use super::pattern::{Common, Measure, Role};
use crate::geometry::{Circle, Point};
use crate::ids::{EventId, NodeId};
use crate::measure::groups::Grouping;
use crate::measure::owed::Pair;
use crate::network::{Network, Topology};
use crate::units::{Length, Span, Time};
use crate::workload::Workload;

#[derive(Clone, Copy)]
pub(super) struct Case {
    pub time: Time,
    /// Who was to get an update, or to show a peer.
    pub receiver: NodeId,
    /// The update's source, or that peer.
    pub sender: NodeId,
    pub event: Option<EventId>,
    /// The event's AoE, or where that peer stood.
    pub subject: Circle,
    /// The event's recipients, or the receiver's neighbours.
    pub audience: u32,
    /// Of a delivery, without what the harness added.
    pub delay: Span,
}

impl Case {
    #[inline]
    pub fn of_update(
        time: Time,
        (event, receiver): Pair,
        subject: Circle,
        audience: u32,
        delay: Span,
    ) -> Self {
        Self { time, receiver, sender: event.source, event: Some(event), subject, audience, delay }
    }

    pub fn peer(&self, role: Role) -> NodeId {
        if role == Role::Receiver { self.receiver } else { self.sender }
    }
}

pub(super) struct World<'w> {
    pub workload: &'w Workload,
    pub topology: Arc<Topology>,
    /// The names, where there are any.
    pub classes: Vec<String>,
    pub sites: Vec<String>,
    pub instances: Vec<String>,
}

impl<'w> World<'w> {
    pub fn new(workload: &'w Workload, network: &Network) -> Self {
        let (classes, sites) = (network.classes.clone(), network.sites.clone());
        Self {
            workload,
            topology: network.topology.clone(),
            classes,
            sites,
            instances: network.instances.clone(),
        }
    }

    pub fn position(&self, peer: NodeId, time: Time) -> Point {
        self.workload.peer(peer).track.position(time)
    }

    /// The receiver's, or else the subject's.
    pub fn place(&self, case: &Case, role: Role) -> Point {
        if role == Role::Receiver { self.position(case.receiver, case.time) } else { case.subject.centre }
    }

    pub fn distance(&self, case: &Case) -> Length {
        self.place(case, Role::Receiver).distance(case.subject.centre)
    }

    /// The farthest that the subject could be, and still concern the receiver.
    pub fn reach(&self, case: &Case) -> Length {
        self.workload.peer(case.receiver).aoi_radius + case.subject.radius
    }

    pub fn group(&self, by: Grouping, peer: NodeId) -> Option<&String> {
        match by {
            Grouping::Class => self.classes.get(self.topology.class_of(peer)),
            Grouping::Site => self.sites.get(self.topology.site_of(peer)),
            Grouping::Instance => self.instances.get(self.topology.instance_of(peer)),
            Grouping::Service => None,
        }
    }

    fn joined(&self, peer: NodeId) -> Time {
        self.workload.join_time(self.workload.peer(peer))
    }

    pub fn value(&self, measure: Measure, case: &Case) -> i64 {
        let here = || self.place(case, Role::Receiver);
        let (cm, millis) =
            (|length: Length| i64::from(length.as_cm()), |span: Span| span.as_millis_f64() as i64);
        let reach =
            |from: Point| cm(from.distance(case.subject.centre)) * 10_000 / cm(self.reach(case)).max(1);
        match measure {
            Measure::Reach => reach(here()),
            Measure::Distance => cm(self.distance(case)),
            Measure::Separation => cm(here().distance(self.position(case.sender, case.time))),
            Measure::Direction { from_degrees } => {
                let ((x, y), (to_x, to_y)) = (here().as_metres(), case.subject.centre.as_metres());
                let degrees = libm::atan2(to_y - y, to_x - x).to_degrees().floor() as i64;
                (degrees - from_degrees).rem_euclid(360) + from_degrees
            }
            Measure::Audience => case.audience.into(),
            Measure::Time => millis(case.time.since_start()),
            Measure::Beat { period, offset } => millis((case.time + offset).since_start()) % millis(period),
            Measure::SinceJoin(role) => millis(case.time - self.joined(case.peer(role))),
            Measure::JoinTime(role) => millis(self.joined(case.peer(role)).since_start()),
            Measure::Id(role) => case.peer(role).index() as i64,
            Measure::FirstReach => reach(self.position(case.receiver, self.joined(case.receiver))),
        }
    }

    pub fn has(&self, common: &Common, case: &Case) -> bool {
        match common {
            Common::Peers { role, peers, .. } => peers.binary_search(&case.peer(*role)).is_ok(),
            Common::Group { role, by, name } => self.group(*by, case.peer(*role)) == Some(name),
            Common::OtherInstance => {
                self.topology.instance_of(case.sender) != self.topology.instance_of(case.receiver)
            }
            Common::Place { role, corners: [low, high] } => {
                let place = self.place(case, *role);
                (low.x_cm()..=high.x_cm()).contains(&place.x_cm())
                    && (low.y_cm()..=high.y_cm()).contains(&place.y_cm())
            }
            Common::Cell { side, steps } => {
                is_cell(*steps, cell_steps(*side, [self.place(case, Role::Receiver), case.subject.centre]))
            }
            Common::Range { measure, bounds: [low, high] } => {
                (*low..=*high).contains(&self.value(*measure, case))
            }
            Common::Latecomer(role) => {
                (self.joined(case.receiver) > self.joined(case.sender)) == (*role == Role::Receiver)
            }
            Common::Reliable(is) => case.event.is_some_and(|event| self.workload.kind_of(event).0 == *is),
        }
    }
}

/// From one point's cell to the other's.
pub(super) fn cell_steps(side: Length, [from, to]: [Point; 2]) -> [i32; 2] {
    let side = side.as_cm() as i32;
    [Point::x_cm, Point::y_cm].map(|cm| cm(to).div_euclid(side) - cm(from).div_euclid(side))
}

/// As [`Common::Cell`] has them.
pub(super) fn is_cell(wanted: [Option<i32>; 2], steps: [i32; 2]) -> bool {
    steps != [0, 0] && wanted.into_iter().zip(steps).all(|(wanted, step)| wanted.is_none_or(|it| it == step))
}
