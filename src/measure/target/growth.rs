//! Whether delays grow all through the window, as they do behind a queue that is offered more than it can carry.

use crate::units::{Span, Time};
use crate::workload::Window;

/// Three to each third, whose middle one counts, so that one pause is no trend.
const SLICES: usize = 9;
/// A server that keeps up can drift by less.
const LEAST_GROWTH: Span = Span::from_millis(50);

/// Sums and counts of delays, by the slice of a window.
#[derive(Default)]
pub(super) struct Growth([(Span, u64); SLICES]);

impl Growth {
    pub fn record(&mut self, window: Window, now: Time, delay: Span) {
        if window.contains(now) {
            let slice = (now - window.opens()).as_nanos() * SLICES as u64 / window.duration.as_nanos();
            let (sum, count) = &mut self.0[slice as usize];
            (*sum, *count) = (*sum + delay, *count + 1);
        }
    }

    /// The mean delays in the first and the last third, if they grew.
    pub fn found(&self) -> Option<[Span; 2]> {
        let typical = |third: usize| {
            let slices = self.0[third * 3..][..3].iter().filter(|(_, count)| *count > 0);
            let mut means: Vec<Span> = slices.map(|(sum, count)| *sum / *count).collect();
            means.sort();
            means.get(means.len() / 2).copied()
        };
        let (first, second, last) = (typical(0)?, typical(1)?, typical(2)?);
        let least = LEAST_GROWTH.max(first / 10);
        (last - first > least && second > first && last > second).then_some([first, last])
    }

    /// The same for the last third of a ramp between these loads. The work, and so a delay that only follows it, can
    /// rise with the square of the load. So what a delay has above the `fastest` must rise by more.
    pub fn found_in_ramp(&self, [from, to]: [f64; 2], fastest: Span) -> Option<[Span; 2]> {
        let mean = |slice: usize| Some(self.0[slice]).filter(|it| it.1 > 0).map(|(sum, count)| sum / count);
        let load = |slice: usize| from + (to - from) * (slice as f64 + 0.5) / SLICES as f64;
        let (before, last) = (SLICES * 2 / 3 - 1, SLICES - 1);
        let following = (mean(before)? - fastest).as_secs_f64() * (load(last) / load(before)).powi(2);
        let is_steep = mean(last)? - fastest > Span::from_secs_f64(following) + LEAST_GROWTH;
        let keeps_rising = mean(last)? > mean(last - 1)? && mean(last - 1)? > mean(last - 2)?;
        (is_steep && keeps_rising).then_some([mean(before)?, mean(last)?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn growth(delay_ms: impl Fn(u64) -> u64) -> Growth {
        let window = Window { warmup: Span::ZERO, duration: Span::from_secs(9), drain: Span::ZERO };
        let mut growth = Growth::default();
        for ms in 0..9000 {
            growth.record(window, Time::START + Span::from_millis(ms), Span::from_millis(delay_ms(ms)));
        }
        growth
    }

    fn found(delay_ms: impl Fn(u64) -> u64) -> Option<[Span; 2]> {
        growth(delay_ms).found()
    }

    #[test]
    fn in_a_ramp_a_queue_is_growth_and_a_delay_that_follows_the_load_is_not() {
        let is_found = |delay_ms: fn(u64) -> u64| {
            growth(delay_ms).found_in_ramp([0.0, 100.0], Span::from_millis(40)).is_some()
        };
        assert!(is_found(|ms| 41 + ms.saturating_sub(6000) / 10));
        assert!(!is_found(|ms| 40 + ms / 30));
        assert!(!is_found(|ms| 40 + ms * ms / 200_000));
    }

    #[test]
    fn a_queue_that_grows_by_a_hundredth_is_found() {
        assert_eq!(found(|ms| 40 + ms / 1000 * 10), Some([50, 110].map(Span::from_millis)));
    }

    #[test]
    fn a_long_delay_a_pause_and_a_recovery_are_no_growth() {
        assert_eq!(found(|ms| 2000 + ms / 100), None);
        assert_eq!(found(|ms| if ms >= 8000 { 900 } else { 40 + ms / 1000 }), None);
        assert_eq!(found(|ms| 9040 - ms), None);
    }
}
