//! Whether delays grow all through the window, as they do behind a queue that is offered more than it can carry.

use crate::units::{Span, Time};
use crate::workload::Window;

/// Three to each third, whose middle one counts, so that one pause is no trend.
const SLICES: usize = 9;
/// A server that keeps up can drift by less.
const LEAST_GROWTH: Span = Span::from_millis(50);

/// Sums and counts of delays, by the time of arrival.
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
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(delay_ms: impl Fn(u64) -> u64) -> Option<[Span; 2]> {
        let window = Window { warmup: Span::ZERO, duration: Span::from_secs(9), drain: Span::ZERO };
        let mut growth = Growth::default();
        for ms in 0..9000 {
            growth.record(window, Time::START + Span::from_millis(ms), Span::from_millis(delay_ms(ms)));
        }
        growth.found()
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
