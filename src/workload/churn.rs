//! When peers come and go.

use super::ChurnSettings;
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
