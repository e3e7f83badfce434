//! What the peers and the server agree on: who is in an AoP, and how much to allow for stale positions.

use super::parameters::{Aop, Budget, Coordination, MemberUpdates, Members};
use super::zones::Zones;
use crate::schemes::batch::ROOM_BYTES;
use crate::schemes::cones::Cones;
use crate::schemes::directory::{Member, Search, longest_silence};
use crate::schemes::screen::view_margin;
use crate::{Circle, Constants, HEADER_BYTES, Invalid, Length, Setup, Span, Speed, Time};

/// What a position's two hops, to the server and on to a peer, are assumed to take at most.
const TRANSIT: Span = Span::from_millis(500);
/// The most that a member takes in a list, and an acknowledgement on the wire.
const MEMBER_BYTES: f64 = 20.0;
const ACK_BYTES: f64 = HEADER_BYTES as f64 + 4.0;
/// All member lists together. Each entry takes about 30 bytes.
const MAX_MEMBERSHIPS: u64 = 100_000_000;
/// Every peer knows the superpeer of every zone, and each superpeer has a slot for every peer.
const MAX_ZONES: usize = 1024;
const MAX_ZONES_TIMES_PEERS: usize = 20_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Membership {
    Nearest,
    Everyone,
    NoOne,
}

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub membership: Membership,
    pub member_updates: MemberUpdates,
    pub refresh: Span,
    pub report_period: Span,
    pub top_speed: Speed,
    /// The paper's "predefined maximum AoI size".
    pub max_interest_radius: Length,
    pub bucket: Span,
    /// Where positions are shared: how far outside an AoI they are passed on.
    pub view_margin: Option<Length>,
    pub cones: Cones,
    pub search: Search,
    /// Where superpeers coordinate.
    pub zones: Option<Zones>,
    pub server_may_restart: bool,
    budget: Budget,
    members: Members,
    aoe_radius: Length,
}

impl Rules {
    pub fn new(membership: Membership, parameters: Aop, constants: &Constants) -> Self {
        let Aop { refresh, member_updates, budget, members, bucket, search, coordinator, zone } = parameters;
        let rules = Self {
            membership,
            member_updates,
            refresh,
            report_period: constants.position_period,
            top_speed: constants.top_speed,
            server_may_restart: constants.server_may_restart,
            max_interest_radius: constants.max_aoi_radius,
            bucket,
            view_margin: constants.share_positions.then(|| view_margin(constants, bucket)),
            cones: Cones::new(constants, bucket),
            search,
            zones: None,
            budget,
            members,
            aoe_radius: constants.aoe_radius,
        };
        let beyond = rules.aoe_radius.max(rules.view_margin.unwrap_or_default());
        let margin = rules.max_interest_radius + beyond + rules.drift_in(rules.stalest_at_server());
        let zones = Zones::new(zone, constants.world_size, margin);
        Self { zones: (coordinator == Coordination::Superpeers).then_some(zones), ..rules }
    }

    /// The most members that this peer's AoP may have.
    pub fn budget(&self, setup: &Setup) -> u32 {
        match self.membership {
            Membership::Nearest
                if self.budget == Budget::Events && !self.sends_positions() && self.zones.is_none() =>
            {
                setup.constants.spare_event_copies(setup.uplink)
            }
            Membership::Nearest => self.affordable_members(setup),
            Membership::Everyone => u32::MAX,
            Membership::NoOne => 0,
        }
    }

    /// The same, where a member costs more than its events.
    fn affordable_members(&self, Setup { uplink, constants, .. }: &Setup) -> u32 {
        let stream = |bytes: f64, period: Span| bytes * 8.0 / period.as_secs_f64();
        let events = stream(constants.event_bytes.into(), constants.event_period);
        let positions = stream(constants.position_bytes.into(), constants.position_period);
        let coordinators = f64::from(self.zones.map_or(1, |zones| zones.most_about()));
        let (mut fixed, mut each) = (events + positions * coordinators, events);
        if self.sends_positions() {
            each += positions;
        }
        if self.budget == Budget::All {
            let acknowledgements = stream(ACK_BYTES, self.refresh);
            fixed += acknowledgements;
            each += acknowledgements * MEMBER_BYTES / ROOM_BYTES as f64;
            each += constants.keepalive.map_or(0.0, |period| stream(HEADER_BYTES as f64, period));
        }
        ((uplink.as_bits_per_second() as f64 - fixed) / each) as u32
    }

    /// The radius at which a peer delivers any event in its AoI alone until its next list, if that is a limit.
    pub fn widest_aop(&self, aoi_radius: Length) -> Option<Length> {
        let drift = self.drift_in(self.stalest_at_server() + self.refresh + TRANSIT) * 2;
        (self.members == Members::Needed)
            .then(|| aoi_radius + self.aoe_radius + self.max_interest_radius + drift)
    }

    /// Whether peers send their positions to their members.
    pub fn sends_positions(&self) -> bool {
        self.member_updates == MemberUpdates::Direct && (self.peers_move() || self.view_margin.is_some())
    }

    /// Whether the server has nothing to do but say who is there.
    pub fn only_introduces(&self) -> bool {
        self.membership == Membership::Everyone && self.member_updates == MemberUpdates::Direct
    }

    /// If only by turning on the spot.
    pub fn peers_move(&self) -> bool {
        self.top_speed > Speed::ZERO || self.cones.turn()
    }

    pub fn longest_silence(&self) -> Span {
        longest_silence(self.report_period)
    }

    /// Within this, every peer that is there has reported. A mesh keeps its old lists meanwhile, and can wait for a repeat.
    pub fn time_to_hear_all(&self) -> Span {
        if self.only_introduces() { self.longest_silence() / 4 } else { self.report_period }
    }

    /// The oldest that the server takes a position to be. It allows for one lost report.
    pub fn stalest_at_server(&self) -> Span {
        self.report_period * 2 + TRANSIT
    }

    /// The same for a peer's members. One that is not heard of for longer has stopped, or it would have been.
    pub fn stalest_at_peer(&self) -> Span {
        match (self.member_updates, self.zones) {
            (MemberUpdates::EachMove, None) => self.stalest_at_server() + self.bucket,
            (MemberUpdates::Batched, None) => self.stalest_at_server() + self.refresh,
            // Silence says nothing of a far member, or while the peer changes its superpeer.
            _ => Span::from_nanos(u64::MAX),
        }
    }

    /// How far a peer can be from where it was at `seen`.
    #[inline]
    pub fn drift(&self, now: Time, seen: Time, stalest: Span) -> Length {
        self.drift_in((now - seen).min(stalest))
    }

    /// Whether a peer that is near enough to an event can have faced it, by a report that is no older than `stalest`.
    #[inline]
    pub fn may_have_faced(&self, peer: &Member, effect: Circle, now: Time, stalest: Span) -> bool {
        peer.stamp.heading().is_none() || {
            let age = (now - peer.seen()).min(stalest);
            self.cones.may_have_faced(peer.interest, peer.stamp, age, effect.grown_by(self.drift_in(age)))
        }
    }

    /// How far a peer can get in this time.
    #[inline]
    pub fn drift_in(&self, span: Span) -> Length {
        if self.top_speed == Speed::ZERO {
            return Length::ZERO;
        }
        let rounding = Length::from_cm(2);
        self.top_speed * span + rounding
    }

    /// At even density.
    fn members(&self, setup: &Setup) -> u32 {
        let Constants { peers, world_size, .. } = setup.constants;
        let widths =
            self.widest_aop(setup.aoi_radius).map_or(1.0, |it| it.as_metres() / world_size.as_metres());
        let within = (f64::from(peers) * std::f64::consts::PI * widths * widths).ceil() as u32;
        self.budget(setup).min(within).min(peers - 1)
    }

    pub fn validate(&self, scheme: &str, setup: &Setup) -> Result<(), Invalid> {
        Invalid::unless_within(
            &format!("schemes.{scheme}.refresh"),
            self.refresh,
            Span::from_millis(10)..=Span::from_secs(3600),
        )?;
        Invalid::unless_within(
            &format!("schemes.{scheme}.bucket"),
            self.bucket,
            Span::ZERO..=Span::from_secs(1),
        )?;
        let (peers, members) = (setup.constants.peers, self.members(setup));
        let most = MAX_ZONES.min(MAX_ZONES_TIMES_PEERS / peers as usize);
        if let Some(zones) = self.zones.map(|zones| zones.count()).filter(|zones| *zones > most) {
            let reason =
                format!("that makes {zones} zones, and {peers} peers can have {most}; give larger ones");
            return Err(Invalid::new(format!("schemes.{scheme}.zone"), reason));
        }
        if u64::from(peers) * u64::from(members) > MAX_MEMBERSHIPS {
            let reason = format!(
                "{scheme} would keep {members} members for each of {peers} peers, and the limit is {MAX_MEMBERSHIPS} in all; give fewer peers"
            );
            return Err(Invalid::new("peers", reason));
        }
        Ok(())
    }

    pub fn describe(&self, setup: &Setup) -> Vec<(String, String)> {
        let members = self.members(setup);
        let mut facts = vec![("AoP members".into(), members.to_string())];
        if members > 0 && members < setup.constants.peers - 1 {
            let share = f64::from(members) / f64::from(setup.constants.peers);
            let radius = setup.constants.world_size.as_metres() * (share / std::f64::consts::PI).sqrt();
            facts.push(("AoP radius".into(), format!("about {radius:.0} m at even density")));
        }
        facts.extend(self.zones.map(|zones| ("zones".into(), zones.count().to_string())));
        facts
    }
}
