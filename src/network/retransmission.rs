//! A model of how Linux's TCP repairs a lost segment, for streams too thin for its congestion window to matter.
//!
//! The sender learns of a loss from the acknowledgement of a later segment, or else by its timer. All that follows the
//! lost one waits for it. docs/performance.md has how near this comes to the kernel.

use crate::units::{Span, Time};

/// What a segment carries on Ethernet.
const SEGMENT_BYTES: usize = 1448;
/// A timeout is the round trip and at least this. It doubles each time, up to the longest.
const LEAST_TIMEOUT: Span = Span::from_millis(200);
const LONGEST_TIMEOUT: Span = Span::from_secs(120);
const MOST_TRIES: usize = 15;
const SHORTEST_GAP: Span = Span::from_millis(1);

/// One direction of a connection.
#[derive(Clone, Copy, Default)]
pub(crate) struct Retransmitter {
    last_write: Option<Time>,
    /// When the last lost segment was sent for the last time.
    repaired: Option<Time>,
}

impl Retransmitter {
    /// When a write arrives, and whether any of it was sent again. `fly` tells when a segment that leaves at some time arrives, unless it is lost.
    pub fn send(
        &mut self,
        leaves: Time,
        bytes: usize,
        round_trip: Span,
        mut fly: impl FnMut(Time) -> Option<Time>,
    ) -> (Time, bool) {
        // The next write is not known yet, so it is taken to come as long after this one as this came after the last.
        let gap = self.last_write.replace(leaves).map_or(LONGEST_TIMEOUT, |last| leaves - last);
        let (mut latest, mut was_resent) = (leaves, false);
        for following in (0..bytes.div_ceil(SEGMENT_BYTES).max(1)).rev() {
            let arrives = fly(leaves).unwrap_or_else(|| {
                was_resent = true;
                self.repair(leaves, if following > 0 { Span::ZERO } else { gap }, round_trip, &mut fly)
            });
            latest = latest.max(arrives);
        }
        (latest, was_resent)
    }

    fn repair(
        &mut self,
        lost: Time,
        gap: Span,
        round_trip: Span,
        fly: &mut impl FnMut(Time) -> Option<Time>,
    ) -> Time {
        // The sender allows a quarter of a round trip for segments that are only out of order.
        let (gap, first_timeout) = (gap.max(round_trip / 4).max(SHORTEST_GAP), round_trip + LEAST_TIMEOUT);
        let (mut sent, mut timeout) = (lost, first_timeout);
        for _ in 0..MOST_TRIES {
            let later = std::iter::successors(Some(sent + gap), |last| Some(*last + gap));
            // After a timeout, nothing new is sent until the lost one is through.
            let mut later =
                later.take_while(|time| timeout == first_timeout && *time + round_trip < sent + timeout);
            let told = later.find(|time| fly(*time).is_some());
            // The acknowledgement that ends an earlier repair tells of this loss too.
            let told = told.into_iter().chain(self.repaired.filter(|time| *time > sent)).min();
            (sent, timeout) = match told {
                Some(time) => (time + round_trip, timeout),
                None => (sent + timeout, (timeout * 2).min(LONGEST_TIMEOUT)),
            };
            if let Some(arrives) = fly(sent) {
                self.repaired = self.repaired.max(Some(sent));
                return arrives;
            }
        }
        sent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The delay of the write at 1,000 ms, with a round trip of 40 ms.
    fn delay_ms(period_ms: usize, bytes: usize, mut is_lost: impl FnMut(u64) -> bool) -> f64 {
        let (mut sender, at) = (Retransmitter::default(), |ms: u64| Time::START + Span::from_millis(ms));
        let mut fly = |time: Time| {
            (!is_lost(time.since_start().as_millis_f64() as u64)).then_some(time + Span::from_millis(20))
        };
        let writes = (0..=1000)
            .step_by(period_ms)
            .map(|ms| sender.send(at(ms), bytes, Span::from_millis(40), &mut fly));
        (writes.last().unwrap().0 - at(1000)).as_millis_f64()
    }

    #[test]
    fn a_loss_costs_the_wait_for_the_next_segment_and_a_round_trip_or_else_a_timeout() {
        assert_eq!(delay_ms(50, 100, |_| false), 20.0);
        assert_eq!(delay_ms(50, 100, |ms| ms == 1000), 50.0 + 40.0 + 20.0);
        assert_eq!(delay_ms(500, 100, |ms| ms == 1000), 240.0 + 20.0);
        let mut is_first = true;
        assert_eq!(delay_ms(500, 4000, |ms| ms == 1000 && std::mem::take(&mut is_first)), 10.0 + 40.0 + 20.0);
    }

    #[test]
    fn in_a_spell_of_loss_the_timeouts_double_and_a_dead_link_never_delivers() {
        assert_eq!(delay_ms(50, 100, |ms| (1000..2000).contains(&ms)), 240.0 + 480.0 + 960.0 + 20.0);
        assert!(delay_ms(50, 100, |ms| ms >= 1000) > 600_000.0);
    }
}
