//! When peers come and go.

use std::ops::Range;

use super::ChurnSettings;
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::random::Rng;
use crate::units::Time;

/// One peer's stay in the world.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Session {
    pub arrival: Time,
    /// [`Time::NEVER`] for a peer that stays to the end.
    pub departure: Time,
    /// Whether it goes without a word.
    pub crashes: bool,
}

impl Session {
    pub const WHOLE_RUN: Self = Self { arrival: Time::START, departure: Time::NEVER, crashes: false };

    /// A stay of exponential length. No one goes after `last_departure`.
    pub fn draw(churn: &ChurnSettings, arrival: Time, last_departure: Time, rng: &mut Rng) -> Self {
        let departure = churn
            .mean_session
            .0
            .map(|mean| arrival + rng.exponential(mean))
            .filter(|time| *time < last_departure);
        Self::new(churn, arrival, departure, rng)
    }

    /// Draws only whether it ends in a crash.
    pub fn new(churn: &ChurnSettings, arrival: Time, departure: Option<Time>, rng: &mut Rng) -> Self {
        let crashes = departure.is_some() && rng.chance_pct(churn.crash_pct);
        Self { arrival, departure: departure.unwrap_or(Time::NEVER), crashes }
    }

    pub fn covers(self, from: Time, until: Time) -> bool {
        self.arrival <= from && until < self.departure
    }
}

/// A peer that is yet to be drawn.
#[derive(Clone, Copy)]
pub(super) struct Entrant {
    pub slot: usize,
    pub arrival: Time,
    /// For one who logs in again after a crash fault: its player, and where that was.
    pub comeback: Option<(NodeId, Point)>,
}

/// A session as the stages and the crash faults leave it.
pub(super) struct Attendance {
    pub session: Session,
    /// When the slot is next taken, and whether by the same player.
    pub successor: Option<(Time, bool)>,
}

impl Attendance {
    /// `stays` are the slot's, and `crash` is the first fault that would take this peer.
    pub fn of(drawn: Session, stays: &[Range<Time>], crash: Option<&Range<Time>>) -> Self {
        let stay_ends =
            stays.iter().find(|stay| stay.contains(&drawn.arrival)).map_or(Time::NEVER, |stay| stay.end);
        let stayed = if stay_ends < drawn.departure {
            Session { departure: stay_ends, crashes: false, ..drawn }
        } else {
            drawn
        };
        let crash = crash.filter(|crash| crash.start < stayed.departure);
        let session =
            crash.map_or(stayed, |crash| Session { departure: crash.start, crashes: true, ..drawn });
        let vacant_until = crash.map_or(session.departure, |crash| crash.end);
        let next = stays.iter().find(|stay| stay.end > vacant_until).map(|stay| stay.start.max(vacant_until));
        Self { session, successor: next.map(|arrival| (arrival, crash.is_some() && arrival == vacant_until)) }
    }
}
