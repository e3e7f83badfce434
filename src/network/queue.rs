//! The two kinds of modelled queue. Each is first in, first out, so one instant, when it will have done all that it
//! has been given, is its whole state.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::units::{Bandwidth, Span, Time};

/// What a datagram costs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Cost {
    PerByte(Bandwidth),
    Service { per_datagram: Span, per_kilobyte: Span },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Queue {
    cost: Cost,
    /// How much work passes without waiting: a full bucket's tokens, as time.
    credit: Span,
    paid_until: Time,
    /// It drops what would wait this long.
    pub limit: Span,
}

impl Queue {
    /// An uplink or a downlink. The bucket starts full.
    pub fn token_bucket(rate: Bandwidth, burst_bytes: u32, limit: Span) -> Self {
        let credit = rate.time_to_send(burst_bytes as usize);
        Self { cost: Cost::PerByte(rate), credit, paid_until: Time::START, limit }
    }

    /// A processor, which serves one datagram at a time.
    pub fn fifo(per_datagram: Span, per_kilobyte: Span, limit: Span) -> Self {
        let cost = Cost::Service { per_datagram, per_kilobyte };
        Self { cost, credit: Span::ZERO, paid_until: Time::START, limit }
    }

    #[inline]
    pub fn cost(&self, bytes: usize) -> Span {
        match self.cost {
            Cost::PerByte(rate) => rate.time_to_send(bytes),
            Cost::Service { per_datagram, per_kilobyte } => per_datagram + per_kilobyte * bytes as u64 / 1000,
        }
    }

    #[inline]
    pub fn backlog(&self, now: Time) -> Span {
        self.backlog_if_paid_until(self.paid_until, now)
    }

    #[inline]
    pub fn backlog_if_paid_until(&self, paid_until: Time, now: Time) -> Span {
        (paid_until - self.credit) - now
    }

    /// From then on it is empty, and its burst allowance is whole.
    #[inline]
    pub fn rests_from(&self) -> Time {
        self.paid_until
    }

    /// What is left of its burst allowance at that time, if nothing more comes.
    pub fn allowance(&self, time: Time) -> Span {
        self.credit - (self.paid_until - time)
    }

    /// It has done nothing in that time.
    pub fn put_off(&mut self, pause: &Range<Time>) {
        if self.paid_until > pause.start {
            self.paid_until += pause.end - pause.start;
        }
    }

    pub fn clear(&mut self) {
        self.paid_until = Time::START;
    }

    /// When work that comes now is through, however full it is.
    #[inline]
    pub fn add(&mut self, now: Time, work: Span) -> Time {
        self.paid_until = self.paid_until.max(now) + work;
        now.max(self.paid_until - self.credit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Demand;
    use crate::random::Seed;
    use crate::workload::Window;

    const MINUTE: Span = Span::from_secs(60);

    impl Queue {
        fn admit(&mut self, now: Time, work: Span) -> Option<Time> {
            let window = Window { warmup: Span::ZERO, duration: MINUTE, drain: Span::ZERO };
            let limit = self.limit;
            Demand::default().offer(window, now, self, work, limit)
        }
    }

    fn bucket() -> Queue {
        Queue::token_bucket(Bandwidth::from_bits_per_second(32_000), 1500, MINUTE)
    }

    #[test]
    fn a_bucket_passes_its_burst_at_once_and_the_rest_at_its_rate() {
        let (mut bucket, now) = (bucket(), Time::START + Span::from_secs(100));
        let waits: Vec<Span> = (0..415).map(|_| bucket.admit(now, bucket.cost(100)).unwrap() - now).collect();
        assert_eq!(waits[..15], [Span::ZERO; 15]);
        assert_eq!(waits[15], Span::from_millis(25));
        assert_eq!(waits[414], Span::from_secs(10), "40,000 bytes past the burst, at 4,000 a second");
    }

    #[test]
    fn a_bucket_under_double_load_passes_its_rate() {
        let mut bucket = bucket();
        let end = Time::START + Span::from_secs(50);
        let offered = (0..4000)
            .map(|n| bucket.admit(Time::START + Span::from_nanos(n * 12_500_000), bucket.cost(100)).unwrap());
        assert_eq!(offered.filter(|left| *left <= end).count() * 100, 50 * 4000 + 1500);
    }

    #[test]
    fn an_unlimited_uplink_never_waits() {
        let mut uplink = Queue::token_bucket(Bandwidth::UNLIMITED, 0, MINUTE);
        assert!((0..100_000).all(|_| uplink.admit(Time::START, uplink.cost(1200)) == Some(Time::START)));
    }

    #[test]
    fn a_queue_drops_only_past_its_limit() {
        let mut fifo = Queue::fifo(Span::from_millis(938), Span::from_secs(1), MINUTE);
        assert_eq!((0..100).filter_map(|_| fifo.admit(Time::START, fifo.cost(62))).count(), 60);
    }

    #[test]
    fn the_fifo_has_the_mean_wait_of_m_d_1() {
        for load in [0.3, 0.6, 0.85] {
            let service = Span::from_nanos(190_000);
            let (mut fifo, mut rng, mut now) =
                (Queue::fifo(service, Span::ZERO, MINUTE), Seed::of_run(7, 0).rng(), Time::START);
            let (mut waited, arrivals) = (Span::ZERO, 1_000_000);
            for _ in 0..arrivals {
                now += rng.exponential(Span::from_secs_f64(service.as_secs_f64() / load));
                waited += fifo.admit(now, fifo.cost(62)).unwrap() - now - service;
            }
            let theory = load * service.as_secs_f64() / (2.0 * (1.0 - load));
            let measured = waited.as_secs_f64() / f64::from(arrivals);
            assert!((measured / theory - 1.0).abs() < 0.03, "{measured} against {theory} at load {load}");
        }
    }
}
