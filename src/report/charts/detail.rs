//! Panels that look inside single points: their distributions and their course over time.

use crate::measure::{Delays, Second, Status};
use crate::report::draw::{Dot, Line, Panel, Scale, Style, Trace};
use crate::report::results::{Run, Summary};
use crate::units::Span;
use crate::words::share;

/// A longer run is drawn in steps of several seconds.
const MOST_STEPS: usize = 120;
const STEPS_PER_NINE: f64 = 20.0;

/// A point as it is drawn.
pub(in crate::report) struct Subject<'r> {
    pub label: String,
    pub style: Style,
    pub point: &'r Summary,
}

impl Subject<'_> {
    pub(super) fn curve(&self, dots: Vec<Dot>) -> Line {
        let label = match self.point.status() {
            Status::Ok => self.label.clone(),
            status => format!("{} ({status})", self.label),
        };
        Line { label, style: self.style, trace: Trace::Curve, dots }
    }
}

/// Up to the last percentile that the samples can tell.
fn distribution(delays: &Delays) -> Vec<Dot> {
    let nines = libm::log10(delays.count() as f64).min(6.0);
    let dot = |step: u32| {
        let x = libm::exp10((f64::from(step) / STEPS_PER_NINE).min(nines));
        // At exactly 0, HdrHistogram gives the bottom of the first bucket, and elsewhere the top.
        let delay = delays.percentile((100.0 - 100.0 / x).max(1e-9))?;
        Some(Dot::at(x, delay.as_millis_f64()))
    };
    (0..=(nines * STEPS_PER_NINE).ceil() as u32).filter_map(dot).collect()
}

fn percentile_panel(title: &str, mut lines: Vec<Line>) -> Panel {
    lines.retain(|line| !line.dots.is_empty());
    let x = Scale::of_percentiles(&places(&lines));
    Panel::new(title, x, lines, Vec::new(), |values| Scale::of_delays("Delay (ms)", values))
}

pub(super) fn places(lines: &[Line]) -> Vec<f64> {
    lines.iter().flat_map(|line| &line.dots).map(|dot| dot.x).collect()
}

pub(in crate::report) fn by_percentile(subjects: &[Subject]) -> Panel {
    let line = |it: &Subject| {
        Some(it.curve(distribution(&it.point.pooled.as_ref()?.deliveries.reported().delays())))
    };
    percentile_panel("Delay by percentile", subjects.iter().filter_map(line).collect())
}

pub(in crate::report) fn by_route(subjects: &[Subject]) -> Panel {
    let mut lines = Vec::new();
    for subject in subjects {
        let pooled = subject.point.pooled.as_ref().filter(|_| !subject.point.is_target());
        let Some(all) = pooled.map(|pooled| pooled.deliveries.reported()) else {
            continue;
        };
        let second = if all.direct.count() > 0 { subject.style.variant(1) } else { subject.style };
        for (route, delays, style) in
            [("direct", &all.direct, subject.style), ("via server", &all.via_server, second)]
        {
            let label = format!("{}: {} {route}", subject.label, share(delays.count(), all.count().max(1)));
            lines.push(Line { label, style, ..subject.curve(distribution(delays)) });
        }
    }
    percentile_panel("Direct against via the server", lines)
}

/// `value` gives a second's value and its weight, for the mean over the repeats.
fn over_time(subjects: &[Subject], value: impl Fn(&Second) -> Option<(f64, f64)>) -> (Scale, Vec<Line>) {
    let line = |subject: &Subject| {
        let runs = || subject.point.runs.iter().map(Run::window);
        let length = runs().map(<[Second]>::len).max().unwrap_or(0);
        let step = length.div_ceil(MOST_STEPS).max(1);
        let dot = |start: usize| {
            let values = runs().flat_map(|seconds| seconds.iter().skip(start).take(step)).filter_map(&value);
            let (sum, weights) =
                values.fold((0.0, 0.0), |(sum, all), (it, weight)| (sum + it * weight, all + weight));
            (weights > 0.0).then(|| Dot::at(start as f64 + step as f64 / 2.0, sum / weights))
        };
        subject.curve((0..length).step_by(step).filter_map(dot).collect())
    };
    let lines: Vec<Line> = subjects.iter().map(line).filter(|line| !line.dots.is_empty()).collect();
    let times = [places(&lines), vec![0.0]].concat();
    (Scale::of_settings("Time since the warm-up ended (s)", &times), lines)
}

pub(in crate::report) fn delay_over_time(subjects: &[Subject]) -> Panel {
    let (x, lines) =
        over_time(subjects, |second| Some((second.mean?.as_millis_f64(), second.deliveries as f64)));
    let is_partial = subjects.iter().any(|it| it.point.is_of_measuring_node());
    let title = if is_partial { "Delay over time, LAN peers included" } else { "Delay over time" };
    Panel::new(title, x, lines, Vec::new(), |values| Scale::of_delays("Mean delay (ms)", values))
}

/// The server's real CPU time, or its modelled load where there is none.
pub(in crate::report) fn server_over_time(subjects: &[Subject]) -> Panel {
    let percent = |time: Span| time.as_secs_f64() * 100.0;
    let cpu = |second: &Second| second.server_cpu.map(percent);
    let real = gauge_over_time(subjects, "Server CPU over time", "Server CPU (% of one core)", cpu);
    if !real.is_empty() {
        return real;
    }
    let load = |second: &Second| Some(percent(second.server_busy?).min(100.0));
    gauge_over_time(subjects, "Modelled server load over time", "Modelled server load (%)", load)
}

pub(in crate::report) fn memory_over_time(subjects: &[Subject]) -> Panel {
    let megabytes = |second: &Second| Some(second.server_memory_bytes? as f64 / 1e6);
    gauge_over_time(subjects, "Server memory over time", "Server memory (MB)", megabytes)
}

fn gauge_over_time(
    subjects: &[Subject],
    title: &str,
    y: &str,
    value: impl Fn(&Second) -> Option<f64>,
) -> Panel {
    let (x, lines) = over_time(subjects, |second| Some((value(second)?, 1.0)));
    Panel::new(title, x, lines, Vec::new(), |values| Scale::from_zero(y, values))
}
