//! A sweep laid out as lines: which columns, which series, and what the caption says.

use super::caption::{self, Remarks, misses};
use super::{Axis, Series, Sweep, detail};
use crate::experiment::{FigureKind, FigureSettings};
use crate::measure::{Column, Receivers, Statistic, Status, Unit};
use crate::protocol::{Merge, Metric};
use crate::report::capacity::capacities;
use crate::report::columns;
use crate::report::draw::{Dash, INK, Level, Line, Panel, Rule, Scale, Style};
use crate::report::naming::name_of;
use crate::report::requirement::Requirement;
use crate::report::results::{Results, Summary};

pub(super) const MOST_PANELS: usize = 8;
/// More lines than this cannot be told apart.
pub(super) const MOST_SERIES: usize = 18;

/// The results as a figure lays them out.
pub(in crate::report) struct Layout<'r> {
    pub results: &'r Results,
    pub axis: Axis,
    pub sweep: Sweep<'r>,
    /// Series beyond those in `sweep`.
    pub left_out: usize,
}

impl<'r> Layout<'r> {
    pub fn of(results: &'r Results) -> Self {
        let points: Vec<&Summary> = results.summaries.iter().collect();
        let wanted = match &results.manifest.figure {
            _ if results.manifest.capacity_ceiling.is_some() => {
                &FigureSettings { x: Some("peers".into()), ..FigureSettings::default() }
            }
            FigureSettings { kind: Some(FigureKind::Cdf), .. } => &FigureSettings::default(),
            figure => figure,
        };
        let axis = Axis::choose(&points, wanted);
        let mut sweep = Sweep::of(&axis, &points, &results.manifest);
        let all = sweep.all().count();
        sweep.series.truncate(MOST_SERIES);
        sweep.references.truncate(MOST_SERIES);
        Self { results, left_out: all - sweep.all().count(), axis, sweep }
    }

    /// Its panels. `remarks` gets what a reader must know of them.
    pub(super) fn draft(&self, remarks: &mut Remarks) -> Vec<Panel> {
        let Remarks { notes, omissions } = remarks;
        let panels = match &self.results.summaries[..] {
            [point] if self.results.manifest.figure.y.is_none() => {
                let style = self.sweep.all().next().map_or(Style::nth(0), |series| series.style);
                let subjects = [detail::Subject { label: name_of(point), style, point }];
                vec![detail::by_percentile(&subjects), detail::delay_over_time(&subjects)]
            }
            _ => self.panels(&self.columns(omissions)),
        };
        if self.results.manifest.capacity_ceiling.is_some() {
            notes.push("Markers are the sizes that the search tried, and an upright line is the largest that passed.".into());
            let is_free = capacities(self.results).into_iter().flatten().any(|it| it.has_free_server);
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
    fn columns(&self, notes: &mut Vec<String>) -> Vec<String> {
        let Results { manifest, summaries, .. } = self.results;
        let is_measured = |column: &str| self.results.is_measured(column);
        let misses = summaries.iter().any(|it| it.status().kept_up() && it.number("missed") > Some(0.0));
        let (delay, tail) = ("mean_ms", if misses { "missed_pct" } else { "p99_ms" });
        let has_targets = self.results.has_targets();
        let usual = match (has_targets, is_measured("server_cpu_pct")) {
            (true, true) => [delay, tail, "server_cpu_pct", "server_out_mbps"],
            (true, false) => [delay, tail, "server_out_mbps", "bot_cpu_pct"],
            (false, _) => [delay, tail, "server_datagrams_per_s", "uplink_mean_kbps"],
        };
        let usual = if is_measured("age_mean_ms") && !has_targets {
            [delay, tail, "server_out_mbps", "uplink_max_kbps"]
        } else {
            usual
        };
        let of_sight = ["age_mean_ms", "unseen_pct"].into_iter().filter(|_| is_measured("age_mean_ms"));
        let wanted = match (manifest.capacity_ceiling, &manifest.figure.y) {
            (Some(_), None) => {
                let required = Requirement::all_of(self.results).into_iter().map(|it| it.column);
                let mut required: Vec<String> =
                    required.filter(|it| !Requirement::SETTINGS.contains(&it.as_str())).collect();
                if required.is_empty() {
                    required.push(usual[0].into());
                }
                required.extend(misses.then(|| usual[1].into()));
                [required, vec![usual[2].into()]].concat()
            }
            (_, Some(chosen)) => chosen.clone(),
            (None, None) => usual
                .into_iter()
                .chain(of_sight)
                .filter(|it| is_measured(it) || !is_measured("age_mean_ms"))
                .map(String::from)
                .collect(),
        };
        let mut columns: Vec<String> = Vec::new();
        for column in wanted.into_iter().take(MOST_PANELS) {
            let shown = match column.as_str() {
                column if is_measured(column) || !is_measured("mean_ms") => column,
                "server_cpu_pct" if !has_targets => {
                    let is_modelled =
                        summaries.iter().any(|point| point.number("server_busy_pct") > Some(0.0));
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
            if !columns.iter().any(|column| column == shown) {
                columns.push(shown.into());
            }
        }
        if columns.is_empty() { vec![usual[0].into()] } else { columns }
    }

    /// Delays of one kind share a scale, such as the means over all peers and at the measuring node.
    fn panels(&self, columns: &[String]) -> Vec<Panel> {
        let mut panels: Vec<Panel> = columns.iter().map(|column| self.panel(column)).collect();
        let kinds = || {
            columns.iter().map(|name| match columns::find(name).filter(|column| column.delay_of.is_some()) {
                Some(delay) if delay.statistic == Statistic::Mean => "mean delays",
                Some(_) => "percentiles of delay",
                None => name,
            })
        };
        let heights: Vec<_> = kinds().zip(panels.iter().map(Panel::heights)).collect();
        for ((panel, column), kind) in panels.iter_mut().zip(columns).zip(kinds()) {
            let alike = heights.iter().filter(|(other, _)| *other == kind).flat_map(|(_, heights)| heights);
            panel.y = scale_of(&self.column(column), &alike.copied().collect::<Vec<_>>());
        }
        panels
    }

    /// A name that no point has is a metric that was never reported.
    fn column(&self, name: &str) -> Column {
        self.results.column(name).unwrap_or_else(|| Column::of_metric(&Metric::new(name, Merge::Mean)))
    }

    fn panel(&self, column: &str) -> Panel {
        let mut rules = self.sweep.rules(column);
        // A limit that is far from every value would only flatten the lines.
        let is_near = |limit: f64| {
            let is_near = |value: f64| (value / 100.0..=value.max(1.0) * 100.0).contains(&limit);
            self.results.summaries.iter().filter_map(|point| point.number(column)).any(is_near)
        };
        for requirement in
            Requirement::all_of(self.results).iter().filter(|it| it.column == column && is_near(it.limit))
        {
            let style = Style { colour: INK, dash: Dash::DASHED, ..Style::nth(0) };
            rules.push(Rule {
                label: format!("required: {}", requirement.in_words()),
                style,
                level: Level::Y(requirement.limit),
            });
        }
        let mut lines = self.sweep.lines(&self.axis, column);
        for found in capacities(self.results).into_iter().flatten() {
            let Some(series) = self.sweep.series_of(&found.probes[0]) else { continue };
            // Paler, so that it does not pass for the series' own steep rise.
            let style = series.style.paler().paler();
            rules.extend(found.peers().map(|x| Rule { label: String::new(), style, level: Level::X(x) }));
            for line in lines.iter_mut().filter(|line| line.label == series.label) {
                line.label += &format!(" {}", found.holding(""));
            }
        }
        let mut panel = panel_of(&self.column(column), &self.axis, lines, rules);
        if self.column(column).delay_of == Some(Receivers::MeasuringNode) {
            panel.counts = self.least_samples();
        } else if columns::is_delay(column) && caption::measuring_node_only(self.results) {
            panel.title += ", measuring node only";
        }
        panel
    }

    /// At each place, the measuring node's samples in the series that has the fewest.
    fn least_samples(&self) -> Vec<(f64, u64)> {
        let points = self.sweep.series.iter().flat_map(|series| &series.points);
        let counts = points.filter_map(|(x, point)| Some((*x, point.number("measuring_samples")? as u64)));
        let mut counts: Vec<(f64, u64)> = counts.collect();
        counts.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        counts.dedup_by_key(|(x, _)| *x);
        counts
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
