//! What the peers and the server agree on: who is in an AoP, and how much to allow for stale positions.

use serde::{Deserialize, Serialize};

use crate::{Constants, Invalid, Length, Setup, Span, Speed, Time};

/// What a position's two hops, to the server and on to a peer, are assumed to take at most.
const TRANSIT: Span = Span::from_millis(500);
/// The server forgets a peer that has been silent for this long, or for this many reports if that is longer.
const SILENCE: Span = Span::from_secs(3);
const SILENT_REPORTS: u64 = 8;
/// All member lists together. Each entry takes about 30 bytes.
const MAX_MEMBERSHIPS: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Membership {
    Nearest,
    Everyone,
    NoOne,
}

/// How a peer learns that its members have moved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum MemberUpdates {
    /// The paper: the server forwards each changed position.
    EachMove,
    /// Ours: positions come only with the member list, once a refresh.
    Batched,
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
}

impl Rules {
    pub fn new(
        membership: Membership,
        refresh: Span,
        member_updates: MemberUpdates,
        constants: &Constants,
    ) -> Self {
        let Constants {
            position_period: report_period, top_speed, max_aoi_radius: max_interest_radius, ..
        } = *constants;
        Self { membership, member_updates, refresh, report_period, top_speed, max_interest_radius }
    }

    /// The most members that this peer's AoP may have.
    pub fn budget(&self, setup: &Setup) -> u32 {
        match self.membership {
            Membership::Nearest => setup.constants.spare_event_copies(setup.uplink),
            Membership::Everyone => u32::MAX,
            Membership::NoOne => 0,
        }
    }

    pub fn peers_move(&self) -> bool {
        self.top_speed > Speed::ZERO
    }

    pub fn longest_silence(&self) -> Span {
        SILENCE.max(self.report_period * SILENT_REPORTS)
    }

    /// The oldest that the server takes a position to be. It allows for one lost report.
    pub fn stalest_at_server(&self) -> Span {
        self.report_period * 2 + TRANSIT
    }

    /// The same for a peer's members. One that is not heard of for longer has stopped, or it would have been.
    pub fn stalest_at_peer(&self) -> Span {
        match self.member_updates {
            MemberUpdates::EachMove => self.stalest_at_server(),
            MemberUpdates::Batched => self.stalest_at_server() + self.refresh,
        }
    }

    /// How far a peer can be from where it was at `seen`.
    #[inline]
    pub fn drift(&self, now: Time, seen: Time, stalest: Span) -> Length {
        self.drift_in((now - seen).min(stalest))
    }

    /// How far a peer can get in this time.
    #[inline]
    pub fn drift_in(&self, span: Span) -> Length {
        if !self.peers_move() {
            return Length::ZERO;
        }
        let rounding = Length::from_cm(2);
        self.top_speed * span + rounding
    }

    fn members(&self, setup: &Setup) -> u32 {
        self.budget(setup).min(setup.constants.peers - 1)
    }

    pub fn validate(&self, scheme: &str, setup: &Setup) -> Result<(), Invalid> {
        Invalid::unless_within(
            &format!("schemes.{scheme}.refresh"),
            self.refresh,
            Span::from_millis(10)..=Span::from_secs(3600),
        )?;
        let (peers, members) = (setup.constants.peers, self.members(setup));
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
        facts
    }
}
