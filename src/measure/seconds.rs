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
    /// The modelled service time. `None` for a real server, and past the window.
    pub server_busy: Option<Span>,
    /// To the server, and from it.
    pub server_bytes: Option<[u64; 2]>,
    /// The server process's real CPU time. Live only.
    pub server_cpu: Option<Span>,
    /// A real server's, at the second's end.
    pub server_memory_bytes: Option<u64>,
    /// What was scraped from a real server, by column. One that had no value is left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<(String, f64)>,
    /// In a run that is not over: some of its deliveries may still come, so its misses are not known.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_deliveries: bool,
}

/// What a live run's workers tell of the server in one second.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ServerReading {
    Process {
        cpu: Span,
        memory_bytes: Option<u64>,
    },
    /// A part of it, since each worker of bots counts its own.
    Traffic(ServerSecond),
    /// Each column, with its value or why it has none.
    Scraped(Vec<(String, Result<f64, String>)>),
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

impl Sight {
    fn of(awareness: Awareness, ages: &Delays) -> Self {
        Self { awareness, age_mean: ages.mean(), age_p99: ages.percentile(99.0) }
    }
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
        ("missed_in_faults", |it| it.missed().and(count(it.counts?.missed_in_faults))),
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
        self.counts.filter(|_| !self.awaits_deliveries).map(|_| self.lacking())
    }

    /// The expected deliveries that have not come.
    pub fn lacking(&self) -> u64 {
        self.counts.map_or(0, |counts| counts.expected.saturating_sub(self.deliveries))
    }

    pub fn length(&self) -> Span {
        self.counts.map_or(Span::from_secs(1), |counts| counts.length)
    }

    pub fn is_in_window(&self) -> bool {
        self.counts.is_some() || self.server_busy.is_some()
    }

    /// One of [`Second::COLUMNS`], or a scraped metric.
    pub fn value(&self, name: &str) -> Option<f64> {
        Self::COLUMNS
            .iter()
            .find(|column| column.0 == name)
            .map_or_else(|| self.metric(name), |column| column.1(self))
    }

    pub fn metric(&self, name: &str) -> Option<f64> {
        self.metrics.iter().find(|metric| metric.0 == name).map(|metric| metric.1)
    }

    fn per_second(&self, amount: f64) -> Option<f64> {
        ratio(amount, self.length().as_secs_f64())
    }

    fn take_delays(&mut self, delays: &Delays) {
        self.mean = delays.mean();
        [self.p50, self.p99, self.longest] = [50.0, 99.0, 100.0].map(|percent| delays.percentile(percent));
    }
}

pub(super) struct SecondRecorder {
    window: Window,
    pub seconds: Vec<Second>,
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
            let counts = Some(Counts { length, online, ..Counts::default() });
            Second { counts, server_busy: Some(Span::ZERO), server_bytes: Some([0; 2]), ..Second::default() }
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
            self.seconds[index].sight = Some(Sight::of(awareness, &ages));
        }
    }

    /// No one can see into a real server.
    pub fn leave_out_the_model(&mut self) {
        self.seconds.iter_mut().for_each(|second| second.server_busy = None);
    }

    pub fn on_server_reading(&mut self, index: usize, reading: &ServerReading) {
        let Some(second) = self.seconds.get_mut(index) else { return };
        match *reading {
            ServerReading::Process { cpu, memory_bytes } => {
                (second.server_cpu, second.server_memory_bytes) = (Some(cpu), memory_bytes)
            }
            ServerReading::Traffic(ServerSecond { busy, bytes_in, bytes_out }) => {
                second.server_busy = second.server_busy.map(|sum| sum + busy);
                second.server_bytes = second.server_bytes.map(|sum| [sum[0] + bytes_in, sum[1] + bytes_out]);
            }
            ServerReading::Scraped(ref all) => {
                second.metrics.extend(all.iter().filter_map(|it| Some((it.0.clone(), *it.1.as_ref().ok()?))))
            }
        }
    }

    /// A second as it would be if nothing more came.
    pub fn so_far(&self, index: usize) -> Second {
        let mut second = self.seconds[index].clone();
        if let Some(delays) = &self.delays[index] {
            second.take_delays(delays);
        }
        if let Some((_, awareness, ages)) = self.sampled.as_ref().filter(|sampled| sampled.0 == index) {
            second.sight = Some(Sight::of(awareness.clone(), ages));
        }
        second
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

    /// `server` has a scheme's server's, unless that had nothing to do. A live one that was behind has added to them since it told.
    pub fn finish(mut self, server: &[ServerSecond]) -> Vec<Second> {
        self.close_before(Time::NEVER);
        self.close_sight();
        for (second, &ServerSecond { busy, bytes_in, bytes_out }) in self.seconds.iter_mut().zip(server) {
            (second.server_busy, second.server_bytes) = (Some(busy), Some([bytes_in, bytes_out]));
        }
        self.seconds
    }
}
