//! Estimates a host's clock from pings, and bounds the error of the estimates that a run used.
//!
//! A ping proves only that the host read its clock between the ping's leaving and the answer's coming back.
//! The estimate takes the middle. The bound allows for any instant in between, so for any asymmetry.

use std::ops::RangeInclusive;

use super::clock::{ClockMap, Nanos, SECOND};

/// Older pings say little about the present drift.
const MEMORY: Nanos = 60 * SECOND;
/// Over a shorter time, a drift is believed only where the pings prove it.
const LONG_BASELINE: Nanos = 10 * SECOND;
/// A quartz clock gains less than one part in so many.
const STEADINESS: Nanos = 10_000;
/// A worker may go on with a map for this long after the next one was sent.
const PICK_UP: Nanos = 3 * SECOND / 2;

/// `sent` and `answered` are on the orchestrator's clock, `read` on the host's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ping {
    pub sent: Nanos,
    pub read: Nanos,
    pub answered: Nanos,
}

impl Ping {
    /// Half the round trip.
    pub fn uncertainty(self) -> Nanos {
        (self.answered - self.sent + 1) / 2
    }

    fn offset(self) -> ClockMap {
        ClockMap { host: self.read, reference: self.sent + self.uncertainty(), drift: 0.0 }
    }

    /// How much the orchestrator's clock seems to have gained since the earlier ping.
    fn gain_since(self, earlier: Self) -> Nanos {
        self.offset().reference - earlier.offset().reference_at(self.read)
    }

    fn line_from(self, earlier: Self) -> ClockMap {
        let drift = self.gain_since(earlier) as f64 / (self.read - earlier.read).max(1) as f64;
        ClockMap { drift, ..self.offset() }
    }

    /// By how much this ping proves the map wrong.
    pub fn refutes(self, map: ClockMap) -> Nanos {
        let mapped = map.reference_at(self.read);
        (self.sent - mapped).max(mapped - self.answered).max(0)
    }
}

/// One host's pings, oldest first, and the maps that its workers were given in the current run.
#[derive(Default)]
pub(crate) struct HostClock {
    pings: Vec<Ping>,
    steered: Vec<(Nanos, ClockMap)>,
    /// Its wall clock minus its monotonic one.
    pub wall_offset: Nanos,
}

impl HostClock {
    pub fn add(&mut self, ping: Ping) {
        self.pings.push(ping);
    }

    /// Forgets the last run.
    pub fn begin_run(&mut self, now: Nanos) {
        self.pings.retain(|ping| ping.sent >= now - MEMORY);
        self.steered.clear();
    }

    pub fn note_steering(&mut self, now: Nanos, map: ClockMap) {
        self.steered.push((now, map));
    }

    fn sent_in(&self, times: RangeInclusive<Nanos>) -> &[Ping] {
        let first = self.pings.partition_point(|ping| ping.sent < *times.start());
        &self.pings[first..self.pings.partition_point(|ping| ping.sent <= *times.end()).max(first)]
    }

    /// The quickest of the pings that were sent in these times, or else the latest of all.
    fn best(&self, times: RangeInclusive<Nanos>) -> Ping {
        let best = self.sent_in(times).iter().min_by_key(|ping| ping.uncertainty());
        *best.or(self.pings.last()).expect("a host is pinged as soon as it is connected")
    }

    pub fn best_recent(&self) -> Ping {
        let latest = self.pings.last().map_or(0, |ping| ping.sent);
        self.best(latest - SECOND..=latest)
    }

    /// From the quickest pings in the first and the last third of the past minute.
    pub fn estimate(&self) -> ClockMap {
        let latest = self.pings.last().map_or(0, |ping| ping.sent);
        let earliest = self.sent_in(latest - MEMORY..=latest).first().map_or(latest, |ping| ping.sent);
        if latest - earliest < SECOND {
            return self.best_recent().offset();
        }
        let third = (latest - earliest) / 3;
        let (early, late) = (self.best(earliest..=earliest + third), self.best(latest - third..=latest));
        let proven = late.gain_since(early).abs() > early.uncertainty() + late.uncertainty();
        // A ping that was held up on one way looks like a drift.
        let (baseline, slower_by) = (late.read - early.read, late.uncertainty() - early.uncertainty());
        let are_alike = slower_by.abs() <= baseline / STEADINESS;
        if proven || are_alike && baseline >= LONG_BASELINE {
            late.line_from(early)
        } else if are_alike || slower_by < 0 {
            late.offset()
        } else {
            early.offset()
        }
    }

    /// The least and the most by which the workers' time can have been ahead of the orchestrator's from `opens`
    /// to `end`. The truth is taken from the best pings just before `start` and just after `end`, when the host
    /// was idle, and the drift between them as steady but for what the pings in between prove.
    pub fn error(&self, start: Nanos, opens: Nanos, end: Nanos) -> RangeInclusive<Nanos> {
        let (before, after) = (self.best(start - 2 * SECOND..=start), self.best(end..=Nanos::MAX));
        let truth = after.line_from(before);
        let wander = self.sent_in(start..=end).iter().map(|ping| ping.refutes(truth)).max().unwrap_or(0);
        let margin = before.uncertainty().max(after.uncertainty()) + wander;
        let replaced = self.steered.iter().skip(1).map(|(next, _)| end.min(next + PICK_UP)).chain([end]);
        let (mut least, mut most) = (Nanos::MAX, Nanos::MIN);
        for (&(sent, map), replaced) in self.steered.iter().zip(replaced).filter(|(_, until)| *until >= opens)
        {
            for time in [sent.max(opens), replaced] {
                let ahead = map.reference_at(truth.host_at(time)) - time;
                (least, most) = (least.min(ahead - margin), most.max(ahead + margin));
            }
        }
        least..=most
    }
}

/// The most by which a delay between any two of the hosts can be wrong.
pub(crate) fn one_way_bound(errors: &[RangeInclusive<Nanos>]) -> Nanos {
    let pairs = errors.iter().enumerate().flat_map(|(index, a)| errors[..index].iter().map(move |b| (a, b)));
    pairs.map(|(a, b)| (a.end() - b.start()).max(b.end() - a.start())).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Seed;

    const MS: Nanos = 1_000_000;

    /// Steers a host through a run of 20 s. Returns its true worst error in the window, and the stated range.
    fn run(host_at: impl Fn(Nanos) -> Nanos, out: Nanos, back: Nanos) -> (Nanos, RangeInclusive<Nanos>) {
        let (mut clock, mut rng) = (HostClock::default(), Seed::of_run(3, 0).rng());
        let (start, opens, end) = (SECOND, 4 * SECOND, 21 * SECOND);
        let (mut map, mut worst) = (ClockMap::default(), 0);
        for sent in (0..end + SECOND).step_by(100 * MS as usize) {
            let arrives = sent + out + rng.below(200_000) as Nanos;
            let answered = arrives + back + rng.below(200_000) as Nanos;
            clock.add(Ping { sent, read: host_at(arrives), answered });
            if (opens..=end).contains(&sent) {
                worst = std::cmp::max_by_key(worst, map.reference_at(host_at(sent)) - sent, |it| it.abs());
            }
            if (start..end).contains(&sent) && sent % SECOND == 0 {
                map = clock.estimate();
                clock.note_steering(sent, map);
            }
        }
        (worst, clock.error(start, opens, end))
    }

    #[test]
    fn an_offset_of_hours_and_a_drift_are_corrected_within_the_bound() {
        for ppm in [0, 40, -500, 5000] {
            let (worst, stated) =
                run(|time| 5 * 3600 * SECOND + time + time * ppm / 1_000_000, 100_000, 100_000);
            assert!(worst.abs() < MS / 4 && stated.contains(&worst), "{worst} and {stated:?} at {ppm} ppm");
            assert!(stated.end() - stated.start() < MS, "{stated:?} at {ppm} ppm");
        }
    }

    #[test]
    fn the_bound_covers_a_wholly_one_sided_path() {
        let (worst, stated) = run(|time| time - 7 * SECOND, 30 * MS, 0);
        assert!(worst < -14 * MS && stated.contains(&worst), "{worst} and {stated:?}");
    }

    #[test]
    fn the_bound_covers_a_drift_that_changes_in_the_run() {
        let (worst, stated) = run(|time| time + (time - 10 * SECOND).max(0) / 1000, 100_000, 100_000);
        assert!(worst > MS && stated.contains(&worst), "{worst} and {stated:?}");
    }

    #[test]
    fn answers_that_are_held_up_for_a_while_do_not_move_the_estimate() {
        for held in [0..8, 12..20] {
            let mut clock = HostClock::default();
            for second in 0..20 {
                let (sent, back) = (second * SECOND, if held.contains(&second) { 41 * MS } else { MS });
                clock.add(Ping { sent, read: sent + MS, answered: sent + MS + back });
            }
            assert_eq!(clock.estimate().reference_at(21 * SECOND), 21 * SECOND);
        }
    }

    #[test]
    fn an_error_that_all_hosts_share_is_no_error_of_a_delay() {
        assert_eq!(one_way_bound(&[-5..=5]), 0);
        assert_eq!(one_way_bound(&[100..=102, 101..=104, 99..=100]), 5);
    }
}
