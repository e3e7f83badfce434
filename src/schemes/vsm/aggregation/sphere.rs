//! One sphere of control: whom it invites, where it moves, how its radius follows the room, and when it should dissolve.

use super::drift::Drift;
use super::load::LoadRules;
use super::message::{
    AggregationScheme, Assignment, BACKUP_TIMEOUT, SphereId, SphereStatus, ToClient, ToGateway,
};
use crate::schemes::vsm::overlay::{Overlay, SiteId};
use crate::{Circle, Context, Length, NodeId, Point, Span, Time};

/// A sphere dissolves once its clients have been underloaded for the one, or could have coped for the other. That is
/// longer, since a crowd on the move thins out and thickens again.
const LASTING_UNDERLOAD: Span = Span::from_secs(2);
const LASTING_COPING: Span = Span::from_secs(8);
/// A peer that has not come is invited again after this long.
const INVITATION_TIMEOUT: Span = Span::from_millis(1500);
/// So many of the clients of other aggregators are invited in a tick, while there is twice the room.
const OTHERS_CLIENTS_PER_TICK: usize = 2;
const GROWTH: f64 = 1.15;

/// The radius with which a sphere would have `position` just inside its rim.
pub(super) fn radius_to_reach(area: Circle, position: Point) -> Length {
    area.centre.distance(position) + Length::from_cm(1)
}

/// How a sphere's clients would fare on their own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// On average.
    Underloaded,
    Coping,
    /// At least one.
    Overloaded,
}

/// A peer that the gateway has sent here and that has not come yet. The aggregator may not know it.
struct ReferredPeer {
    id: NodeId,
    position: Point,
    since: Time,
}

/// Ordered by distance from the centre.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    distance: Length,
    /// `None` for a client, which needs no invitation.
    peer: Option<NodeId>,
}

pub(super) struct Sphere {
    pub id: SphereId,
    pub area: Circle,
    pub backup: Option<NodeId>,
    backup_heard: Time,
    referred: Vec<ReferredPeer>,
    invited: Vec<(NodeId, Time)>,
    /// How many more it can take once those invited have come. Unknown until the first has.
    room: Option<u32>,
    last_loaded: Time,
    last_overloaded: Time,
    /// Of a sphere that moves.
    drift: Option<Drift>,
}

impl Sphere {
    pub fn new(now: Time, assignment: Assignment) -> Self {
        Self {
            id: assignment.sphere,
            area: assignment.area,
            backup: assignment.backup,
            backup_heard: now,
            referred: Vec::new(),
            invited: Vec::new(),
            room: None,
            last_loaded: now,
            last_overloaded: now,
            drift: None,
        }
    }

    /// Moves as the peers inside have since the last call. Returns whether it has moved.
    pub fn follow(&mut self, overlay: &Overlay) -> bool {
        let drift = self.drift.get_or_insert_default();
        let (x, y) = drift.step(overlay);
        let referred = self.referred.iter_mut().map(|referred| &mut referred.position);
        for point in referred.chain([&mut self.area.centre]) {
            *point = Point::from_cm(point.x_cm() + x, point.y_cm() + y);
        }
        drift.mark(overlay, self.area);
        (x, y) != (0, 0)
    }

    pub fn set_backup(&mut self, now: Time, backup: Option<NodeId>) {
        (self.backup, self.backup_heard) = (backup, now);
    }

    pub fn on_referral(&mut self, now: Time, peer: NodeId, position: Point) {
        self.area.radius = self.area.radius.max(radius_to_reach(self.area, position));
        self.referred.retain(|referred| referred.id != peer);
        self.referred.push(ReferredPeer { id: peer, position, since: now });
        self.invited.retain(|&(invited, _)| invited != peer);
    }

    /// Returns whether the sphere has been waiting for its first client.
    pub fn on_attached(&mut self, client: NodeId) -> bool {
        self.referred.retain(|referred| referred.id != client);
        self.room.is_none()
    }

    pub fn tell_gateway(&self, cx: &mut Context<'_, impl AggregationScheme>) {
        let silent_backup = self.backup.filter(|_| cx.now() - self.backup_heard > BACKUP_TIMEOUT);
        let status =
            SphereStatus { sphere: self.id, radius: self.area.radius, room: self.room, silent_backup };
        let message = match self.drift {
            Some(_) => ToGateway::StatusAt(status, self.area.centre),
            None => ToGateway::Status(status),
        };
        cx.send(NodeId::SERVER, &message.into());
    }

    /// Shrinks until it holds no more than its `clients` and `room` others, and invites those others.
    pub fn fill(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &Overlay,
        clients: &[Point],
        room: Option<isize>,
    ) {
        self.expire(cx.now(), overlay);
        let referred = self.referred.iter().filter(|referred| self.area.covers(referred.position));
        let referred: Vec<_> = referred.map(|it| self.candidate(it.position, Some(it.id))).collect();
        let Some(room) = room else {
            return self.invite(cx, &referred, usize::MAX);
        };
        let (mut candidates, mut others_clients) = self.peers_inside(cx.id(), overlay);
        candidates.extend(referred);
        candidates.extend(clients.iter().map(|&position| self.candidate(position, None)));
        candidates.sort_unstable();

        let capacity = clients.len().saturating_add_signed(room);
        if let Some(first_left_out) = candidates.get(capacity) {
            self.area.radius = self.area.radius.min(first_left_out.distance - Length::from_cm(1));
        }
        candidates.truncate(capacity);
        let room_left = capacity - candidates.len();
        self.room = Some(u32::try_from(room_left).unwrap_or(u32::MAX));

        self.invite(cx, &candidates, usize::MAX);
        if room_left >= OTHERS_CLIENTS_PER_TICK * 2 {
            others_clients.sort_unstable();
            self.invite(cx, &others_clients, OTHERS_CLIENTS_PER_TICK);
        }
    }

    fn expire(&mut self, now: Time, overlay: &Overlay) {
        self.invited.retain(|&(_, since)| now - since < INVITATION_TIMEOUT);
        let is_client = |peer| overlay.is_own(SiteId::of_peer(peer));
        self.referred.retain(|it| now - it.since < INVITATION_TIMEOUT * 2 && !is_client(it.id));
    }

    fn candidate(&self, position: Point, peer: Option<NodeId>) -> Candidate {
        Candidate { distance: self.area.centre.distance(position), peer }
    }

    /// Those without an aggregator, and those with another. Referred peers are left out.
    fn peers_inside(&self, me: NodeId, overlay: &Overlay) -> (Vec<Candidate>, Vec<Candidate>) {
        let (mut unattached, mut others_clients) = (Vec::new(), Vec::new());
        for (site, arbitrator) in overlay.sites() {
            if arbitrator == me || !self.area.covers(site.position()) {
                continue;
            }
            let Some(peer) = site.id.peer() else { continue };
            if peer != me && self.referred.iter().all(|referred| referred.id != peer) {
                let list = if arbitrator == peer { &mut unattached } else { &mut others_clients };
                list.push(self.candidate(site.position(), Some(peer)));
            }
        }
        (unattached, others_clients)
    }

    /// Invites the first `most` that hold no invitation.
    fn invite(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        candidates: &[Candidate],
        most: usize,
    ) {
        let is_new = |peer: &NodeId| self.invited.iter().all(|(invited, _)| invited != peer);
        let peers: Vec<_> = candidates.iter().filter_map(|it| it.peer).filter(is_new).take(most).collect();
        self.invited.extend(peers.iter().map(|&peer| (peer, cx.now())));
        cx.send_to_each(peers, &ToClient::Invite { sphere: self.id, centre: self.area.centre }.into());
    }

    /// Grows if it has room, and its `farthest` client shows that the crowd reaches the rim.
    pub fn grow(&mut self, rules: &LoadRules, farthest: Length) {
        if self.room > Some(0) && farthest * 3 >= self.area.radius * 2 {
            let grown = Length::from_metres(self.area.radius.as_metres() * GROWTH + 1.0);
            self.area.radius = grown.min(rules.largest_sphere);
        }
    }

    /// Notes how its clients need it, and returns whether they have not for too long.
    pub fn should_dissolve(&mut self, now: Time, need: Need) -> bool {
        match need {
            Need::Underloaded => {}
            Need::Coping => self.last_loaded = now,
            Need::Overloaded => (self.last_loaded, self.last_overloaded) = (now, now),
        }
        now - self.last_loaded >= LASTING_UNDERLOAD || now - self.last_overloaded >= LASTING_COPING
    }
}
