//! When a shown position was really reported. A scheme's word is taken only as far as the true track bears it out.

use crate::protocol::Sighting;
use crate::units::{Length, Span, Time};
use crate::workload::{Peer, Workload};

/// A report's time is rounded down to this.
const ROUNDING: Span = Span::from_millis(1);
/// Rounding puts a position at most so many times as far off as it is, on average, from its track.
const TOLERANCE: f64 = 4.0;
/// A server may tell others where a bot is this long before it tells the bot.
const FAN_OUT: Span = Span::from_millis(100);
/// A time in the wrong unit may be rounded to this.
const LONGEST_UNIT: Span = Span::from_secs(1);
/// So that no position costs more than so many looks at the track.
const MOST_REPORTS: usize = 10_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Date {
    pub time: Time,
    /// Whether the scheme gave a newer one.
    pub was_postdated: bool,
    /// Whether the peer was never near that position.
    pub is_invented: bool,
    /// Whether the given time counts milliseconds or seconds.
    pub is_in_other_units: bool,
}

pub(super) struct Dater<'w> {
    workload: &'w Workload,
    /// No report gets to another peer sooner.
    shortest_delay: Span,
    is_of_bots: bool,
    /// Of the positions that match no report: how far they were from the nearest, in sum, and how many.
    residuals: (f64, u64),
}

impl<'w> Dater<'w> {
    pub fn new(workload: &'w Workload, shortest_delay: Span, is_of_bots: bool) -> Self {
        Self { workload, shortest_delay, is_of_bots, residuals: (0.0, 0) }
    }

    /// Dates a position that was shown at `shown_at`. One that is `far` from the track is invented. Where a server owns the
    /// movement, a position is as old as the newest input that the server had when it gave that position.
    pub fn date(&mut self, sighting: &Sighting, shown_at: Time, far: Length) -> Date {
        let meant = self.in_microseconds(sighting, shown_at, far);
        let date = self.as_given(&Sighting { time: meant.or(sighting.time), ..*sighting }, shown_at, far);
        Date { is_in_other_units: meant.is_some(), ..date }
    }

    /// A bot's time in milliseconds or seconds would pass for one from the very start, and the age would seem to grow without end.
    fn in_microseconds(&self, sighting: &Sighting, shown_at: Time, far: Length) -> Option<Time> {
        let claimed =
            sighting.time.filter(|it| self.is_of_bots && it.since_start() * 500 < shown_at.since_start())?;
        let by_place = Self { ..*self }.as_given(&Sighting { time: None, ..*sighting }, shown_at, far);
        let peer = self.workload.peer(sighting.peer);
        let error = |time| peer.track.position(time).distance_squared(sighting.position);
        let names_a_report =
            (claimed..=claimed + ROUNDING).contains(&self.workload.latest_report(peer, claimed + ROUNDING));
        let is_borne_out = error(claimed) <= error(by_place.time) && names_a_report;
        let fits = |meant: &Time| (*meant).max(by_place.time) - (*meant).min(by_place.time) <= LONGEST_UNIT;
        let meant =
            [1000, 1_000_000].map(|scale| Time::START + claimed.since_start() * scale).into_iter().find(fits);
        meant.filter(|_| !is_borne_out && !by_place.is_invented && by_place.time - claimed > LONGEST_UNIT)
    }

    fn as_given(&mut self, sighting: &Sighting, shown_at: Time, far: Length) -> Date {
        let (workload, peer) = (self.workload, self.workload.peer(sighting.peer));
        let error = |time: Time| peer.track.position(time).distance_squared(sighting.position);
        let newest = workload.latest_report(peer, shown_at + ROUNDING - self.shortest_delay);
        let claimed = sighting.time.unwrap_or(Time::NEVER);
        if let Some(fixes) = &peer.track.fixes {
            let fix = fixes.best_match(sighting.position, shown_at + FAN_OUT);
            let input = fix.map_or(newest, |fix| workload.latest_report(peer, fix.heard_until).min(newest));
            return Date {
                time: claimed.min(input),
                was_postdated: sighting.time.is_some() && claimed > input + ROUNDING,
                is_invented: fix.is_some_and(|fix| fix.position.distance(sighting.position) > far),
                ..Date::default()
            };
        }
        let named = workload.latest_report(peer, (claimed + ROUNDING).min(newest));
        if claimed <= named && error(named) == 0 {
            return Date { time: named, ..Date::default() };
        }
        let matched = best_match(workload, peer, newest, error);
        let (residual, at_claim) = (error(matched), error(claimed.min(shown_at)));
        let is_invented = residual.min(at_claim) > far.squared();
        let is_plausible = residual > 0 && !is_invented && self.is_within_rounding(residual, at_claim);
        let latest = if is_plausible && sighting.time.is_some() { newest } else { matched };
        let was_postdated = sighting.time.is_some() && claimed > latest + ROUNDING;
        Date { time: claimed.min(latest), was_postdated, is_invented, ..Date::default() }
    }

    /// Whether the scheme's own rounding, as far as it has shown, explains an error. Both are squared.
    fn is_within_rounding(&mut self, residual: u64, error: u64) -> bool {
        let (sum, count) = &mut self.residuals;
        (*sum, *count) = (*sum + (residual as f64).sqrt(), *count + 1);
        (error as f64).sqrt() <= TOLERANCE * *sum / *count as f64
    }
}

/// Goes back from the newest report for as long as that brings the true position no farther from the shown one.
fn best_match(workload: &Workload, peer: &Peer, newest: Time, error: impl Fn(Time) -> u64) -> Time {
    let (mut best, mut least) = (newest, error(newest));
    let mut report = newest;
    for _ in (0..MOST_REPORTS).take_while(|_| peer.track.moves()) {
        let earlier = workload.latest_report(peer, report - Span::from_nanos(1));
        let earlier_error = error(earlier);
        if least == 0 || earlier == report || earlier_error > least {
            break;
        }
        if earlier_error < least {
            (best, least) = (earlier, earlier_error);
        }
        report = earlier;
    }
    best
}
