//! Delays by the second of their arrival, and the HdrHistogram interval log that holds them.

use std::io::Write;
use std::time::Duration;

use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};

use super::Delays;
use super::compressor::Compressor;
use super::deliveries::{Deliveries, Lateness};
use crate::ids::NodeId;
use crate::network::LONG_BACKLOG;
use crate::protocol::Delivery;
use crate::units::{Span, Time};

const SECOND: Span = Span::from_secs(1);
/// Fewer late deliveries are stragglers.
const FEWEST_HELD: u64 = 20;
const LOG_HEAD: &str = "#[Histogram log format version 1.3]\n\
    #[Delays in nanoseconds, by the second of their delivery; Interval_Max is in milliseconds]\n\
    #[StartTime: 0.000 (seconds since the start of the run)]\n\
    #[BaseTime: 0.000 (seconds since the start of the run)]\n\
    \"StartTimestamp\",\"Interval_Length\",\"Interval_Max\",\"Interval_Compressed_Histogram\"\n";

/// What arrived in one second.
struct Arrivals {
    deliveries: u64,
    p99: Option<Span>,
}

/// Records deliveries that come in order of time.
pub(super) struct Intervals {
    current_start: Time,
    current: Deliveries,
    current_measuring: Deliveries,
    pub all: Deliveries,
    pub measuring_node: Deliveries,
    seconds: Vec<Arrivals>,
    pub log: Vec<u8>,
    /// Of all deliveries and of the measuring node's, in a live run.
    pub lateness: Option<[Lateness; 2]>,
}

impl Intervals {
    pub fn new(opens: Time) -> Self {
        Self {
            current_start: opens,
            current: Deliveries::default(),
            current_measuring: Deliveries::default(),
            all: Deliveries::default(),
            measuring_node: Deliveries::default(),
            seconds: Vec::new(),
            log: LOG_HEAD.into(),
            lateness: None,
        }
    }

    #[inline]
    pub fn record(&mut self, now: Time, receiver: NodeId, delivery: &Delivery, delay: Span) {
        while now >= self.current_start + SECOND {
            self.close_second();
        }
        self.current.record(delivery, delay);
        if receiver == NodeId::MEASURING {
            self.current_measuring.record(delivery, delay);
        }
        if let Some(lateness) = &mut self.lateness {
            for parts in &mut lateness[..=usize::from(receiver == NodeId::MEASURING)] {
                parts.record(delivery, delay);
            }
        }
    }

    /// Closes every second that began before `end`, and the last one with deliveries.
    pub fn close_until(&mut self, end: Time) {
        while self.current_start < end || self.current.count() > 0 {
            self.close_second();
        }
    }

    /// The longest run of whole seconds without a delivery, where what came next had been held back for far longer than
    /// is usual, and than the slowest path takes. All must be closed.
    pub fn pause(
        &self,
        opens: Time,
        round_trip: Span,
        is_planned: impl Fn(Time) -> bool,
    ) -> Option<[Time; 2]> {
        let mut tails: Vec<Span> = self.seconds.iter().filter_map(|second| second.p99).collect();
        tails.sort_unstable();
        let usual = *tails.get(tails.len().saturating_sub(1) / 2)?;
        let ends_a_pause = |run: &&[Arrivals]| {
            let last = &run[run.len() - 1];
            run.len() > 1
                && last.deliveries >= FEWEST_HELD
                && last.p99 > Some(usual * 2 + round_trip + LONG_BACKLOG)
        };
        let mut end = opens;
        let runs = self.seconds.split_inclusive(|second| second.deliveries > 0).map(|run| {
            end += SECOND * run.len() as u64;
            (run, end - SECOND)
        });
        let (run, until) = runs
            .filter(|(run, until)| ends_a_pause(run) && !is_planned(*until))
            .max_by_key(|(run, _)| run.len())?;
        Some([until - SECOND * (run.len() as u64 - 1), until])
    }

    fn close_second(&mut self) {
        let (both, measuring) = (self.current.delays(), self.current_measuring.delays());
        let Deliveries { direct, via_server, .. } = &self.current;
        let tagged = [
            (None, &both),
            (Some("direct"), direct),
            (Some("via-server"), via_server),
            (Some("measuring-node"), &measuring),
        ];
        write_interval(&mut self.log, self.current_start, tagged);
        self.seconds.push(Arrivals { deliveries: both.count(), p99: both.percentile(99.0) });
        for (total, current) in
            [(&mut self.all, &mut self.current), (&mut self.measuring_node, &mut self.current_measuring)]
        {
            total.merge(current);
            current.clear();
        }
        self.current_start += SECOND;
    }
}

fn write_interval(log: &mut impl Write, start: Time, tagged: [(Option<&str>, &Delays); 4]) {
    let (mut builder, mut compressor) = (IntervalLogWriterBuilder::new(), Compressor);
    let mut writer = builder
        .with_max_value_divisor(1e6)
        .begin_log_with(log, &mut compressor)
        .expect("the log is in memory");
    // A tag with nothing in a second is left out of it; the untagged line is always there.
    for (tag, delays) in tagged.into_iter().filter(|(tag, delays)| tag.is_none() || delays.count() > 0) {
        let start = Duration::from(start.since_start());
        writer
            .write_histogram(&delays.histogram(), start, SECOND.into(), tag.and_then(Tag::new))
            .expect("the log is in memory");
    }
}
