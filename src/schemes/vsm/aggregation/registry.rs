//! The gateway's list of spheres. It alone decides who aggregates one, so no sphere has two aggregators for long.

use super::load::LoadRules;
use super::message::{
    AggregationScheme, Assignment, Referral, SphereId, SphereStatus, ToAggregator, ToGateway,
};
use super::sphere::radius_to_reach;
use crate::{Circle, Context, Length, NodeId, Point, Span, Time};

/// A new aggregator must answer within this, and gets this long to find out how many peers it can take.
const STARTUP_TIMEOUT: Span = Span::from_millis(1500);
/// A sphere whose aggregator and backup are both silent for this long is forgotten.
const SPHERE_TIMEOUT: Span = Span::from_secs(3);

struct RegisteredSphere {
    assignment: Assignment,
    aggregator: NodeId,
    /// How many more clients it can take, once it knows.
    room: Option<u32>,
    created: Time,
    expires: Time,
}

impl RegisteredSphere {
    fn radius_to_reach(&self, position: Point) -> Length {
        radius_to_reach(self.assignment.area, position)
    }

    fn is_starting(&self, now: Time) -> bool {
        self.room.is_none() && now - self.created < STARTUP_TIMEOUT
    }

    fn refer(&mut self, cx: &mut Context<'_, impl AggregationScheme>, peer: NodeId, position: Point) {
        self.assignment.area.radius = self.assignment.area.radius.max(self.radius_to_reach(position));
        self.room = self.room.map(|room| room - 1);
        let referral = Referral { sphere: self.assignment.sphere, peer, position };
        cx.send(self.aggregator, &ToAggregator::Refer(referral).into());
    }
}

#[derive(Default)]
pub(crate) struct SphereRegistry {
    spheres: Vec<RegisteredSphere>,
    /// In order of joining. The newest are picked first, being the least likely to have crashed since.
    capable: Vec<NodeId>,
    spheres_created: u32,
    /// The spheres up to this number are those of former gateways.
    last_inherited: u32,
}

impl SphereRegistry {
    /// It numbers its spheres from the clock, so that none is taken for one of the former gateway's.
    pub fn after_restart(now: Time) -> Self {
        let last_inherited = now.since_start().as_millis_f64() as u32;
        Self { spheres_created: last_inherited, last_inherited, ..Self::default() }
    }

    pub fn on_message(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        rules: &LoadRules,
        from: NodeId,
        message: ToGateway,
    ) {
        match message {
            // It has been invited, or is about to be.
            ToGateway::Overloaded(position) if self.covers(position) => {}
            ToGateway::Overloaded(position) | ToGateway::Relocate(position) => {
                self.find_sphere(cx, rules, from, position)
            }
            ToGateway::Status(status) => self.on_status(cx, from, status),
            ToGateway::StatusAt(status, centre) => {
                if let Some(at) = self.index_if_held(status.sphere, from) {
                    self.spheres[at].assignment.area.centre = centre;
                }
                self.on_status(cx, from, status)
            }
            ToGateway::Claim(id) => self.on_claim(cx, from, id),
            ToGateway::Dissolved(id) => {
                if let Some(at) = self.index_if_held(id, from) {
                    self.spheres.remove(at);
                }
            }
            ToGateway::Unavailable => self.remove_capable(from),
            ToGateway::Available => self.add_capable(from),
            ToGateway::Holds(assignment) => self.adopt(cx.now(), from, assignment),
        }
    }

    fn has_forgotten(&self, id: SphereId) -> bool {
        id.0 <= self.last_inherited && self.spheres.iter().all(|sphere| sphere.assignment.sphere != id)
    }

    /// Revoking the spheres that it has forgotten would overload their crowds. Of two that hold one, the first keeps it.
    fn adopt(&mut self, now: Time, aggregator: NodeId, assignment: Assignment) {
        if self.has_forgotten(assignment.sphere) {
            let expires = now + SPHERE_TIMEOUT;
            self.spheres.push(RegisteredSphere { assignment, aggregator, room: None, created: now, expires });
        }
    }

    pub fn expire(&mut self, now: Time) {
        for sphere in self.spheres.extract_if(.., |sphere| sphere.expires <= now) {
            self.capable.retain(|&capable| capable != sphere.aggregator);
        }
    }

    pub fn add_capable(&mut self, peer: NodeId) {
        if peer != NodeId::SERVER && !self.capable.contains(&peer) {
            self.capable.push(peer);
        }
    }

    fn remove_capable(&mut self, peer: NodeId) {
        self.capable.retain(|&capable| capable != peer);
    }

    fn covers(&self, position: Point) -> bool {
        self.spheres.iter().any(|sphere| sphere.radius_to_reach(position) <= sphere.assignment.area.radius)
    }

    fn index_if_held(&self, id: SphereId, by: NodeId) -> Option<usize> {
        self.spheres.iter().position(|sphere| sphere.assignment.sphere == id && sphere.aggregator == by)
    }

    /// Refers a peer to the nearest sphere with room, or creates one around it.
    fn find_sphere(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        rules: &LoadRules,
        peer: NodeId,
        position: Point,
    ) {
        let area = Circle::new(position, rules.first_sphere);
        let is_near = |sphere: &RegisteredSphere| sphere.assignment.area.intersects(area);
        let can_take = |sphere: &RegisteredSphere| {
            sphere.room > Some(0)
                && is_near(sphere)
                && sphere.radius_to_reach(position) <= rules.largest_sphere
        };
        let with_room = self.spheres.iter_mut().filter(|sphere| can_take(sphere));
        if let Some(sphere) = with_room.min_by_key(|sphere| sphere.radius_to_reach(position)) {
            return sphere.refer(cx, peer, position);
        }
        let may_soon_have_room = |sphere| is_near(sphere) && sphere.is_starting(cx.now());
        if !self.spheres.iter().any(may_soon_have_room) {
            self.create_sphere(cx, peer, area);
        }
    }

    fn create_sphere(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        requester: NodeId,
        area: Circle,
    ) {
        self.spheres_created += 1;
        self.spheres.push(RegisteredSphere {
            assignment: Assignment { sphere: SphereId(self.spheres_created), area, requester, backup: None },
            aggregator: self.pick(None),
            room: None,
            created: cx.now(),
            expires: cx.now() + STARTUP_TIMEOUT,
        });
        self.assign(cx, self.spheres.len() - 1);
    }

    /// A capable peer that is no aggregator and if possible no backup, or else the server.
    fn pick(&self, besides: Option<NodeId>) -> NodeId {
        let is_free =
            |peer: &NodeId| Some(*peer) != besides && self.spheres.iter().all(|it| it.aggregator != *peer);
        let is_idle = |peer: &NodeId| self.spheres.iter().all(|it| it.assignment.backup != Some(*peer));
        let mut free = self.capable.iter().rev().copied().filter(is_free);
        free.clone().find(is_idle).or_else(|| free.next()).unwrap_or(NodeId::SERVER)
    }

    /// Gives the sphere a new backup, and tells its aggregator.
    fn assign(&mut self, cx: &mut Context<'_, impl AggregationScheme>, at: usize) {
        let aggregator = self.spheres[at].aggregator;
        let is_peer = aggregator != NodeId::SERVER;
        self.spheres[at].assignment.backup = is_peer.then(|| self.pick(Some(aggregator)));
        cx.send_reliable(aggregator, &ToAggregator::Assign(self.spheres[at].assignment).into());
        // A peer could not carry a second sphere.
        for other in 0..self.spheres.len() {
            if is_peer && self.spheres[other].assignment.backup == Some(aggregator) {
                self.assign(cx, other);
            }
        }
    }

    fn on_status(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        from: NodeId,
        status: SphereStatus,
    ) {
        if self.has_forgotten(status.sphere) {
            return cx.send(from, &ToAggregator::Describe(status.sphere).into());
        }
        let Some(at) = self.index_if_held(status.sphere, from) else {
            return self.revoke(cx, from, status.sphere);
        };
        let sphere = &mut self.spheres[at];
        sphere.assignment.area.radius = status.radius;
        sphere.room = status.room;
        sphere.expires = cx.now() + SPHERE_TIMEOUT;
        if let Some(silent) = status.silent_backup
            && sphere.assignment.backup == Some(silent)
        {
            self.remove_capable(silent);
            self.assign(cx, at);
        }
    }

    fn on_claim(&mut self, cx: &mut Context<'_, impl AggregationScheme>, from: NodeId, id: SphereId) {
        if self.index_if_held(id, from).is_some() {
            return;
        }
        let is_backed_up =
            |it: &RegisteredSphere| it.assignment.sphere == id && it.assignment.backup == Some(from);
        let Some(at) = self.spheres.iter().position(is_backed_up) else {
            return self.revoke(cx, from, id);
        };
        let failed = std::mem::replace(&mut self.spheres[at].aggregator, from);
        self.spheres[at].expires = cx.now() + SPHERE_TIMEOUT;
        self.remove_capable(failed);
        self.assign(cx, at);
    }

    /// The node has no right to the sphere, but is evidently alive and can have another.
    fn revoke(&mut self, cx: &mut Context<'_, impl AggregationScheme>, node: NodeId, id: SphereId) {
        self.add_capable(node);
        cx.send(node, &ToAggregator::Revoke(id).into());
    }
}
