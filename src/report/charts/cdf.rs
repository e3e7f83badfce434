//! Cumulative distributions, from the points' merged histograms.

use super::caption::{self, Remarks};
use super::detail::{Subject, places};
use crate::experiment::FigureSettings;
use crate::measure::{Delays, Receivers};
use crate::report::columns;
use crate::report::draw::{Dot, Line, Panel, Scale};
use crate::report::naming::unique;
use crate::report::results::{Results, Summary};

const STEPS: u32 = 400;

/// Whose samples a panel shows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Samples {
    Delays,
    AtMeasuringNode,
    Ages,
}

impl Samples {
    /// Those that a column sums up.
    pub fn behind(name: &str) -> Option<Self> {
        match columns::find(name)?.delay_of {
            Some(Receivers::All) => Some(Self::Delays),
            Some(Receivers::MeasuringNode) => Some(Self::AtMeasuringNode),
            None => ["age_mean_ms", "age_p99_ms"].contains(&name).then_some(Self::Ages),
        }
    }

    /// With how many there would be if none were missed.
    fn at(self, point: &Summary) -> Option<(Delays, u64)> {
        let pooled = point.pooled.as_ref()?;
        let samples = match self {
            Self::Delays => return Some((pooled.deliveries.all.delays(), pooled.deliveries.expected)),
            Self::AtMeasuringNode => pooled.deliveries.measuring_node.delays(),
            Self::Ages => pooled.ages.as_ref()?.all.clone(),
        };
        let count = samples.count();
        Some((samples, count))
    }

    fn titles(self) -> [&'static str; 3] {
        match self {
            Self::Delays => {
                ["Expected deliveries that arrived", "Delay (ms)", "Expected deliveries that arrived (%)"]
            }
            Self::AtMeasuringNode => {
                ["Deliveries", "Delay at the measuring node (ms)", "Deliveries, of those that arrived (%)"]
            }
            Self::Ages => ["Shown positions", "Age (ms)", "Shown positions (%)"],
        }
    }
}

/// Up to the share that arrived, with finer steps in the tail.
fn curve(samples: &Delays, whole: u64) -> Vec<Dot> {
    let arrived = samples.count() as f64 / whole as f64;
    let even = (0..STEPS).map(|step| f64::from(step) * 100.0 / f64::from(STEPS));
    let dot = |percent: f64| {
        // At exactly 0, HdrHistogram gives the bottom of the first bucket, and elsewhere the top.
        Some(Dot::at(samples.percentile(percent.max(1e-9))?.as_millis_f64(), percent * arrived))
    };
    let mut dots: Vec<Dot> = Vec::new();
    for dot in even.chain([99.9, 99.99, 100.0]).filter_map(dot) {
        match &mut dots[..] {
            [.., before, last] if before.x == dot.x => *last = dot,
            _ => dots.push(dot),
        }
    }
    dots
}

fn panel(samples: Samples, subjects: &[Subject]) -> Panel {
    let line = |it: &Subject| samples.at(it.point).map(|(samples, whole)| it.curve(curve(&samples, whole)));
    let mut lines: Vec<Line> = subjects.iter().filter_map(line).collect();
    lines.retain(|line| !line.dots.is_empty());
    let [title, across, up] = samples.titles();
    let x = Scale::of_delays(across, &places(&lines));
    for Line { dots, .. } in &mut lines {
        dots.insert(0, Dot::at(0.0, 0.0));
        dots.push(Dot { x: f64::MAX, ..dots[dots.len() - 1] });
    }
    Panel::new(title, x, lines, Vec::new(), |_| Scale::spanning(up, -3.0..103.0, false, &[1.0, 100.0]))
}

pub(super) fn draft(results: &Results, settings: &FigureSettings, remarks: &mut Remarks) -> Vec<Panel> {
    let subjects = Subject::all_of(results, remarks);
    let named = settings.x.iter().chain(settings.y.iter().flatten()).filter_map(|name| Samples::behind(name));
    let usual = (settings.x.is_none() && settings.y.is_none()).then_some(Samples::Delays);
    let all = unique(named.chain(usual).map(|samples| {
        let is_far = samples == Samples::Delays && caption::measuring_node_only(results);
        if is_far { Samples::AtMeasuringNode } else { samples }
    }));
    if all.contains(&Samples::Delays) {
        remarks.notes.push("A curve ends below 100% by the share that was missed.".into());
    }
    all.into_iter().map(|samples| panel(samples, &subjects)).collect()
}
