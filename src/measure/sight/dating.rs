//! When a shown position was really reported. A scheme's word is taken only as far as the true track bears it out.

use crate::protocol::Sighting;
use crate::units::{Length, Span, Time};
use crate::workload::{Peer, Workload};

/// A report's time is rounded down to this.
const ROUNDING: Span = Span::from_millis(1);
/// A position that a scheme has rounded or smoothed may be off by this much, and keep its time.
const TOLERANCE: Length = Length::from_cm(100);
/// So that no position costs more than so many looks at the track.
const MOST_REPORTS: usize = 10_000;

#[derive(Clone, Copy)]
pub(super) struct Date {
    pub time: Time,
    /// Whether the scheme gave a newer one.
    pub was_postdated: bool,
}

/// Dates a position of `peer` that was shown at `shown_at`.
pub(super) fn date(workload: &Workload, peer: &Peer, sighting: &Sighting, shown_at: Time) -> Date {
    let error = |time: Time| peer.track.position(time).distance_squared(sighting.position);
    let newest = workload.latest_report(peer, shown_at);
    let Some(claimed) = sighting.time else {
        return Date { time: best_match(workload, peer, newest, error), was_postdated: false };
    };
    let named = workload.latest_report(peer, claimed + ROUNDING).min(newest);
    if claimed <= named && error(named) == 0 {
        return Date { time: named, was_postdated: false };
    }
    let matched = best_match(workload, peer, newest, error);
    let is_plausible = error(matched) > 0 && error(claimed) <= TOLERANCE.squared();
    let latest = if is_plausible { newest } else { matched };
    Date { time: claimed.min(latest), was_postdated: claimed > latest + ROUNDING }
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
