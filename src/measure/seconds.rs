//! A run second by second. A delivery belongs to the second in which its event was due.

use serde::{Deserialize, Serialize};

use super::Tally;
use super::column::{count, millis, percent, ratio};
use super::delays::Delays;
use super::sight::{Awareness, Sample};
use crate::network::ServerSecond;
use crate::units::{Span, Time};
use crate::workload::{Window, Workload};

/// A second's percentiles are good to 1%, which keeps its histogram small.
const DIGITS: u8 = 2;

/// One second of the window. Records of earlier releases count deliveries by their arrival, go on past the window, and
/// have no `counts`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Second {
    pub deliveries: u64,
    pub mean: Option<Span>,
    pub p50: Option<Span>,
    pub p99: Option<Span>,
    pub longest: Option<Span>,
    pub counts: Option<Counts>,
    pub sight: Option<Sight>,
    /// The modelled service time. `None` past the window.
    pub server_busy: Option<Span>,
    /// To the server, and from it.
    pub server_bytes: Option<[u64; 2]>,
    /// The server process's real CPU time. Live only.
    pub server_cpu: Option<Span>,
    /// A real server's, at the second's end.
    pub server_memory_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    /// Only the window's last can be short.
    pub length: Span,
    /// In its middle.
    pub online: u32,
    pub events: u64,
    pub expected: u64,
    pub missed_in_faults: u64,
    pub duplicates: u64,
    pub unneeded: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sight {
    awareness: Awareness,
    age_mean: Option<Span>,
    age_p99: Option<Span>,
}

type SecondsColumn = (&'static str, fn(&Second) -> Option<f64>);

impl Second {
    /// Each has the meaning that it has for a whole run.
    #[rustfmt::skip]
    pub const COLUMNS: &[SecondsColumn] = &[
        ("events", |it| count(it.counts?.events)),
        ("expected", |it| count(it.counts?.expected)),
        ("delivered", |it| count(it.deliveries)),
        ("missed", |it| count(it.missed()?)),
        ("missed_pct", |it| percent(it.missed()?, it.counts?.expected)),
        ("missed_in_faults", |it| count(it.counts?.missed_in_faults)),
        ("duplicates", |it| count(it.counts?.duplicates)),
        ("unneeded", |it| count(it.counts?.unneeded)),
        ("mean_ms", |it| millis(it.mean)),
        ("p50_ms", |it| millis(it.p50)),
        ("p99_ms", |it| millis(it.p99)),
        ("max_ms", |it| millis(it.longest)),
        ("age_mean_ms", |it| millis(it.sight.as_ref()?.age_mean)),
        ("age_p99_ms", |it| millis(it.sight.as_ref()?.age_p99)),
        ("unseen_pct", |it| it.sight.as_ref()?.awareness.unseen_pct()),
        ("ghost_pct", |it| it.sight.as_ref()?.awareness.ghost_pct()),
        ("server_in_mbps", |it| it.per_second(it.server_bytes?[0] as f64 * 8e-6)),
        ("server_out_mbps", |it| it.per_second(it.server_bytes?[1] as f64 * 8e-6)),
        ("server_busy_pct", |it| it.per_second(it.server_busy?.as_secs_f64() * 100.0)),
        ("server_cpu_pct", |it| it.per_second(it.server_cpu?.as_secs_f64() * 100.0)),
        ("server_memory_mb", |it| Some(it.server_memory_bytes? as f64 / 1e6)),
    ];

    fn missed(&self) -> Option<u64> {
        Some(self.counts?.expected - self.deliveries)
    }

    fn per_second(&self, amount: f64) -> Option<f64> {
        ratio(amount, self.counts.map_or(1.0, |counts| counts.length.as_secs_f64()))
    }

    fn take_delays(&mut self, delays: &Delays) {
        self.mean = delays.mean();
        [self.p50, self.p99, self.longest] = [50.0, 99.0, 100.0].map(|percent| delays.percentile(percent));
    }
}

pub(super) struct SecondRecorder {
    window: Window,
    seconds: Vec<Second>,
    /// By second, for as long as more of its deliveries can come.
    delays: Vec<Option<Delays>>,
    first_open: usize,
    /// Samples come in order of time, so only one second takes them.
    sampled: Option<(usize, Awareness, Delays)>,
}

impl SecondRecorder {
    pub fn new(workload: &Workload) -> Self {
        let window = workload.window;
        let sorted = |mut times: Vec<Time>| {
            times.sort_unstable();
            times
        };
        let arrivals = sorted(workload.peers().map(|(_, peer)| peer.session.arrival).collect());
        let departures = sorted(workload.peers().map(|(_, peer)| peer.session.departure).collect());
        let second = |index| {
            let time = window.second(index);
            let length = time.end - time.start;
            let until_the_middle =
                |times: &[Time]| times.partition_point(|it| *it <= time.start + length / 2);
            let online = (until_the_middle(&arrivals) - until_the_middle(&departures)) as u32;
            Second { counts: Some(Counts { length, online, ..Counts::default() }), ..Second::default() }
        };
        let seconds: Vec<Second> = (0..window.seconds()).map(second).collect();
        Self { window, delays: vec![None; seconds.len()], seconds, first_open: 0, sampled: None }
    }

    /// Those of the second of a time in the window.
    #[inline]
    pub fn counts(&mut self, due: Time) -> &mut Counts {
        self.seconds[self.window.second_of(due)].counts.get_or_insert_default()
    }

    /// It has no `delay` where that does not count.
    #[inline]
    pub fn on_delivered(&mut self, due: Time, delay: Option<Span>) {
        let index = self.window.second_of(due);
        self.seconds[index].deliveries += 1;
        if let Some(delay) = delay {
            self.delays[index].get_or_insert_with(|| Delays::with_digits(DIGITS)).record(delay);
        }
    }

    pub fn on_sample(&mut self, time: Time, sample: &Sample) {
        let index = self.window.second_of(time);
        if self.sampled.as_ref().is_some_and(|sampled| sampled.0 != index) {
            self.close_sight();
        }
        let (_, awareness, ages) =
            self.sampled.get_or_insert_with(|| (index, Awareness::default(), Delays::with_digits(DIGITS)));
        awareness.merge(&sample.awareness);
        sample.ages().for_each(|age| ages.record(age));
    }

    fn close_sight(&mut self) {
        if let Some((index, awareness, ages)) = self.sampled.take() {
            self.seconds[index].sight =
                Some(Sight { awareness, age_mean: ages.mean(), age_p99: ages.percentile(99.0) });
        }
    }

    /// No event from before that time will be delivered any more.
    pub fn close_before(&mut self, time: Time) {
        while self.first_open < self.seconds.len() && self.window.second(self.first_open).end <= time {
            if let Some(delays) = self.delays[self.first_open].take() {
                self.seconds[self.first_open].take_delays(&delays);
            }
            self.first_open += 1;
        }
    }

    /// `server` has a scheme's server's, unless that had nothing to do.
    pub fn finish(mut self, server: &[ServerSecond]) -> Vec<Second> {
        self.close_before(Time::NEVER);
        self.close_sight();
        for (index, second) in self.seconds.iter_mut().enumerate() {
            let ServerSecond { busy, bytes_in, bytes_out } = server.get(index).copied().unwrap_or_default();
            (second.server_busy, second.server_bytes) = (Some(busy), Some([bytes_in, bytes_out]));
        }
        self.seconds
    }
}
