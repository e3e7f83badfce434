//! Panels that look inside single points, at the distributions of their delays.

use super::Sweep;
use super::axis::{Axis, assigned_columns};
use super::caption::Remarks;
use super::series::MOST_SERIES;
use crate::measure::{Delays, Status};
use crate::report::draw::{Dot, Line, Panel, Scale, Style, Trace};
use crate::report::naming::{POINT, distinct, name_by};
use crate::report::results::{Results, Summary};
use crate::words::share;

const STEPS_PER_NINE: f64 = 20.0;

/// A point as it is drawn.
pub(in crate::report) struct Subject<'r> {
    pub label: String,
    pub style: Style,
    pub point: &'r Summary,
}

impl<'r> Subject<'r> {
    /// For a figure with a curve for each point.
    pub(super) fn all_of(results: &'r Results, remarks: &mut Remarks) -> Vec<Self> {
        let points: Vec<&Summary> = results.summaries.iter().collect();
        let mut varied = assigned_columns(&points);
        varied.retain(|column| distinct(&points, column).len() > 1);
        if let more @ 1.. = points.len().saturating_sub(MOST_SERIES) {
            remarks.omissions.push(format!(
                "{more} more points are left out here; choose some with where, as in peers=100."
            ));
        }
        let points = &points[..points.len().min(MOST_SERIES)];
        let sweep = Sweep::of(&Axis::along(POINT, points), points, &results.manifest);
        let subject = |&point| {
            let label = name_by(point, varied.iter().copied());
            Some(Subject { label, style: sweep.series_of(point)?.style, point })
        };
        points.iter().filter_map(subject).collect()
    }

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
