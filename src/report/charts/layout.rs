//! A sweep laid out as lines: which columns, which series, and what the caption says.

use itertools::Itertools;

use super::caption::{self, Remarks, misses};
use super::over_time::OverTime;
use super::series::{MOST_SERIES, limit_rule};
use super::{Axis, Series, Sweep, detail};
use crate::experiment::{FigureKind, FigureSettings};
use crate::measure::{Column, Receivers, Statistic, Status, Unit};
use crate::protocol::{Merge, Metric};
use crate::report::capacity::{Capacity, capacities};
use crate::report::columns;
use crate::report::draw::{Dot, Flag, Level, Line, MOST_PANELS, Panel, Rule, Scale, Style};
use crate::report::gate::Gate;
use crate::report::naming::{name_of, unique};
use crate::report::requirement::Requirement;
use crate::report::results::{IN_PHASE, Results, Summary};

/// Above the highest steady delay, lines that leave the chart need room to rise, and for their values.
const HEADROOM: f64 = 1.8;

/// The results as a figure lays them out.
pub(in crate::report) struct Layout<'r> {
    pub results: &'r Results,
    pub gate: Gate,
    /// `None` for a plain sweep.
    pub capacities: Option<Vec<Capacity<'r>>>,
    pub axis: Axis,
    pub sweep: Sweep<'r>,
    /// Series beyond those in `sweep`.
    pub left_out: usize,
}

impl<'r> Layout<'r> {
    pub fn of(results: &'r Results) -> Self {
        let points: Vec<&Summary> = results.summaries.iter().collect();
        let capacities = capacities(results);
        let axis = match &results.manifest.figure {
            _ if capacities.is_some() => Axis::choose(&points, Some("peers"), None),
            FigureSettings { kind: Some(FigureKind::Cdf), .. } => Axis::choose(&points, None, None),
            figure if figure.is_along_time() => Axis::choose(&points, None, figure.series.as_deref()),
            FigureSettings { x, series, .. } => Axis::choose(&points, x.as_deref(), series.as_deref()),
        };
        let mut sweep = Sweep::of(&axis, &points, &results.manifest);
        let all = sweep.all().count();
        sweep.series.truncate(MOST_SERIES);
        sweep.references.truncate(MOST_SERIES);
        Self {
            results,
            gate: Gate::of(results),
            capacities,
            left_out: all - sweep.all().count(),
            axis,
            sweep,
        }
    }

    /// Its panels. `remarks` gets what a reader must know of them.
    pub(super) fn draft(&self, remarks: &mut Remarks) -> Vec<Panel> {
        let Remarks { notes, details, omissions } = remarks;
        let panels = match &self.results.summaries[..] {
            [point] if self.results.manifest.figure.y.is_none() => {
                let style = self.sweep.all().next().map_or(Style::nth(0), |series| series.style);
                let subjects = [detail::Subject { label: name_of(point), style, point }];
                let course = OverTime::close_up(&subjects, self.results);
                notes.extend(course.notes());
                [detail::by_percentile(&subjects)].into_iter().chain(course.panel("mean_ms")).collect()
            }
            _ => {
                let required = Requirement::headings(&self.gate.requirements);
                let columns = self.columns(&required, omissions);
                notes.extend(caption::cpu_beside_model(self.results, &columns));
                details.extend(caption::fewest_samples(self.results, &columns));
                self.panels(&columns)
            }
        };
        if let Some(found) = &self.capacities {
            notes.push("Markers are the sizes that the search tried, and an upright line is the largest that passed.".into());
            let is_free = found.iter().any(|it| it.has_free_server);
            notes.extend(is_free.then(|| "No server limit was modelled.".into()));
        }
        notes.extend(misses(self.results));
        for Series { label, points, .. } in &self.sweep.references {
            if let status @ (Status::Failed | Status::NoData) = points[0].1.status() {
                notes.push(format!("The reference, {label}, has the status {status}."));
            }
        }
        if self.left_out > 0 {
            omissions
                .push(format!("{} more series are left out here; summary.csv has them all.", self.left_out));
        }
        panels
    }

    /// A column for each panel. One with no value gives way to another, and `notes` says so.
    fn columns<'c>(&'c self, required: &'c [String], notes: &mut Vec<String>) -> Vec<&'c str> {
        let manifest = &self.results.manifest;
        let is_measured = |column: &str| self.results.is_measured(column);
        let misses = self.results.kept_up().any(|it| it.positive("missed").is_some());
        let (delay, tail) = ("mean_ms", if misses { "missed_pct" } else { "p99_ms" });
        let (has_targets, has_ages) = (self.results.has_targets(), is_measured("age_mean_ms"));
        let (load, other_load) = match has_targets {
            true if is_measured("server_cpu_pct") => ("server_cpu_pct", "server_out_mbps"),
            true => ("server_out_mbps", "bot_cpu_pct"),
            false if has_ages => ("server_out_mbps", "uplink_max_kbps"),
            false => ("server_datagrams_per_s", "uplink_mean_kbps"),
        };
        let wanted: Vec<&str> = match &manifest.figure.y {
            Some(chosen) => chosen.iter().map(String::as_str).collect(),
            None if self.capacities.is_some() => {
                let mut required = required.iter().map(String::as_str).collect_vec();
                if required.is_empty() {
                    required.push(delay);
                }
                required.into_iter().chain(misses.then_some(tail)).chain([load]).collect()
            }
            None if has_ages => {
                let usual = [delay, tail, load, other_load, "age_mean_ms", "unseen_pct"];
                usual.into_iter().filter(|column| is_measured(column)).collect()
            }
            None => vec![delay, tail, load, other_load],
        };
        let mut columns = Vec::new();
        for column in wanted.into_iter().take(MOST_PANELS) {
            let shown = match column {
                column if is_measured(column) || !is_measured("mean_ms") => column,
                "server_cpu_pct" if !has_targets => {
                    let is_modelled = caption::has_modelled_server(self.results);
                    let stand_in = if is_modelled { "server_busy_pct" } else { "server_datagrams_per_s" };
                    let what = if is_modelled { "the modelled server's load" } else { "its traffic" };
                    notes
                        .push(format!("Only a live run measures the server's CPU; {what} is shown instead."));
                    stand_in
                }
                column => {
                    notes.push(format!("No point has a value for {column}."));
                    continue;
                }
            };
            columns.push(shown);
        }
        if columns.is_empty() { vec![delay] } else { unique(columns) }
    }

    /// Delays of one kind share a scale, such as the means over all peers and at the measuring node.
    fn panels(&self, columns: &[&str]) -> Vec<Panel> {
        let mut panels: Vec<Panel> = columns.iter().map(|column| self.panel(column)).collect();
        let kinds = || {
            columns.iter().map(|name| match columns::find(name).filter(|column| column.delay_of.is_some()) {
                Some(delay) if delay.statistic == Statistic::Mean => "mean delays",
                Some(_) => "percentiles of delay",
                None => *name,
            })
        };
        let heights: Vec<_> = kinds().zip(panels.iter().map(|panel| self.heights(panel))).collect();
        for ((panel, column), kind) in panels.iter_mut().zip(columns).zip(kinds()) {
            let alike = heights.iter().filter(|(other, _)| *other == kind).flat_map(|(_, heights)| heights);
            panel.y = scale_of(&self.column(column), &alike.copied().collect::<Vec<_>>());
        }
        panels
    }

    /// The values that a panel's scale has to hold.
    fn heights(&self, panel: &Panel) -> Vec<f64> {
        let is_bound = |dot: &Dot| dot.flag == Flag::LowerBound;
        let may_leave = self.results.manifest.figure.lets_saturated_leave() && self.axis.is_ordered;
        if !may_leave || !panel.dots().any(is_bound) {
            return panel.heights();
        }
        let steady = panel.heights_of(|dot| !is_bound(dot));
        match steady.iter().copied().reduce(f64::max) {
            Some(most) => [steady, vec![most * HEADROOM]].concat(),
            None => panel.heights(),
        }
    }

    /// A name that no point has is a metric that was never reported.
    fn column(&self, name: &str) -> Column {
        if let Some((_, column)) = name.split_once(IN_PHASE) {
            return self.column(column);
        }
        self.results.column(name).unwrap_or_else(|| Column::of_metric(&Metric::new(name, Merge::Mean)))
    }

    fn panel(&self, column: &str) -> Panel {
        let mut rules = self.sweep.rules(column);
        let values = || self.results.summaries.iter().filter_map(|point| point.number(column));
        let required = self.gate.requirements.iter().filter(|it| it.heading() == column);
        rules.extend(required.filter_map(|it| limit_rule(it, values())));
        let mut lines = self.sweep.lines(&self.axis, column);
        for found in self.capacities.iter().flatten() {
            let Some(series) = self.sweep.series_of(&found.probes[0]) else { continue };
            // Paler, so that it does not pass for the series' own steep rise.
            let style = series.style.paler().paler();
            rules.extend(found.peers().map(|x| Rule { label: String::new(), style, level: Level::X(x) }));
            for line in lines.iter_mut().filter(|line| line.label == series.label) {
                line.label += &format!(" {}", found.holding(""));
            }
        }
        let mut panel = panel_of(&self.column(column), &self.axis, lines, rules);
        let is_of_all = self.column(column).delay_of == Some(Receivers::All);
        if is_of_all && caption::measuring_node_only(self.results) {
            // The user's heading might say that it is of all peers.
            panel.title += ", measuring node only";
        } else if let Some(label) = self.results.manifest.figure.labels.iter().find(|it| it.key == column) {
            panel.title.clone_from(&label.value);
        }
        if let Some((phase, _)) = column.split_once(IN_PHASE) {
            panel.title += &format!(" during “{phase}”");
        }
        panel
    }
}

pub(in crate::report) fn panel_of(column: &Column, axis: &Axis, lines: Vec<Line>, rules: Vec<Rule>) -> Panel {
    let title = column.label.split(" (").next().unwrap_or_default();
    Panel::new(title, axis.scale.clone(), lines, rules, |values| scale_of(column, values))
}

fn scale_of(column: &Column, values: &[f64]) -> Scale {
    // The heading says whose, and the whole label would not fit along the axis.
    let label = if column.delay_of == Some(Receivers::MeasuringNode) { "Delay (ms)" } else { &column.label };
    match column.unit {
        Unit::Percent => Scale::from_zero(label, values),
        Unit::Milliseconds => Scale::of_delays(label, values),
        Unit::Amount => Scale::of_amounts(label, values),
    }
}
