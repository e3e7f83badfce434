//! From results to figures: which columns, which lines, and what the caption says.

mod axis;
pub(super) mod caption;
pub(super) mod detail;
mod series;

use toml::Table;

pub(super) use self::axis::Axis;
pub(super) use self::series::{Series, Sweep};
use super::capacity::capacities;
use super::columns;
use super::naming::{name_of, title_of};
use super::plot::{Dash, Figure, Flag, Frame, INK, Level, Line, Look, Panel, Rule, Scale};
use super::requirement::Requirement;
use super::results::{Results, Summary, column_of_key};
use crate::experiment::{Experiment, FigureSettings};
use crate::invalid::Invalid;
use crate::keys;
use crate::measure::{Receivers, Statistic, Status, Unit};
use crate::words::percentage;

const MOST_PANELS: usize = 8;
/// More lines than this cannot be told apart.
const MOST_SERIES: usize = 18;

pub(super) fn validate(experiment: &Experiment) -> Result<(), Invalid> {
    let FigureSettings { x, y, series } = &experiment.outline.figure;
    let measured = || columns::names().map(|name| -> &str { name });
    if let Some(name) = y.iter().flatten().find(|name| columns::position(name).is_none()) {
        return Err(Invalid::new("figure.y", keys::unknown("column", name, measured())));
    }
    if y.as_ref().is_some_and(|names| !(1..=MOST_PANELS).contains(&names.len())) {
        return Err(Invalid::new("figure.y", format!("list 1 to {MOST_PANELS} columns, one for each panel")));
    }
    // Any key will do, since --set may have taken the one that the file names out of the sweep.
    let settings = experiment.points.first().and_then(|point| Table::try_from(&point.scenario.settings).ok());
    let (settings, swept) = (settings.unwrap_or_default(), experiment.swept_keys());
    let swept = || swept.iter().map(|key| column_of_key(key));
    let is_key = |name: &str| {
        name == "in_aop_pct"
            || swept().any(|it| it == name)
            || keys::get(&settings, name).is_some_and(|it| !it.is_table())
    };
    if let Some(name) = x.as_ref().filter(|name| !is_key(name) && columns::position(name).is_none()) {
        return Err(Invalid::new("figure.x", keys::unknown("column", name, swept().chain(measured()))));
    }
    match series {
        Some(name) if !is_key(name) => {
            Err(Invalid::new("figure.series", keys::unknown("swept key", name, swept())))
        }
        Some(name) if x.as_deref().map(column_of_key) == Some(column_of_key(name)) => Err(Invalid::new(
            "figure.series",
            format!("{name:?} is already figure.x; name another swept key"),
        )),
        _ => Ok(()),
    }
}

/// The results as a figure lays them out.
pub(super) struct Layout<'r> {
    pub results: &'r Results,
    pub axis: Axis,
    pub sweep: Sweep<'r>,
    /// Series beyond those in `sweep`.
    pub left_out: usize,
}

impl<'r> Layout<'r> {
    pub fn of(results: &'r Results) -> Self {
        let points: Vec<&Summary> = results.summaries.iter().collect();
        let search = FigureSettings { x: Some("peers".into()), ..FigureSettings::default() };
        let is_search = results.manifest.capacity_ceiling.is_some();
        let axis = Axis::choose(&points, if is_search { &search } else { &results.manifest.figure });
        let mut sweep = Sweep::of(&axis, &points);
        let all = sweep.all().count();
        sweep.series.truncate(MOST_SERIES);
        sweep.references.truncate(MOST_SERIES);
        Self { results, left_out: all - sweep.all().count(), axis, sweep }
    }

    pub fn figure(&self) -> Figure {
        let mut notes = vec![caption::method(self.results)];
        notes.extend(caption::schemes(self.results));
        let panels = match &self.results.summaries[..] {
            [point] if self.results.manifest.figure.y.is_none() => {
                let look = self.sweep.all().next().map_or(Look::nth(0), |series| series.look);
                let subjects = [detail::Subject { label: name_of(point), look, point }];
                vec![detail::by_percentile(&subjects), detail::delay_over_time(&subjects)]
            }
            _ => self.panels(&self.columns(&mut notes)),
        };
        if self.results.manifest.capacity_ceiling.is_some() {
            notes.push("Markers are the sizes that the search tried, and an upright line is the largest that passed.".into());
        }
        notes.extend(self.misses());
        notes.extend(reading_notes(&panels).map(String::from));
        for Series { label, points, .. } in &self.sweep.references {
            if let status @ (Status::Failed | Status::NoData) = points[0].1.status {
                notes.push(format!("The reference, {label}, has the status {status}."));
            }
        }
        if self.left_out > 0 {
            notes.push(format!("{} more series are left out here; summary.csv has them all.", self.left_out));
        }
        notes.extend(caption::assumptions(self.results));
        let name = &self.results.manifest.name;
        let title = if self.results.manifest.capacity_ceiling.is_some() {
            format!("{name}: capacity")
        } else {
            name.clone()
        };
        let frame = Frame { title, caption: notes.join(" ") };
        Figure { frame, panels }
    }

    /// A delay is of what arrived, so a curve alone can flatter a scheme that drops.
    fn misses(&self) -> Option<String> {
        let sound = self.results.summaries.iter().filter(|point| point.status == Status::Ok);
        let shares = sound.filter_map(|point| Some((point.number("missed_pct")?, point)));
        let (share, worst) = shares.filter(|(share, _)| *share > 0.0).max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(format!(
            "Delays are of what arrived: of the points that kept up, {} misses most, {}.",
            name_of(worst),
            percentage(share)
        ))
    }

    /// A column for each panel. One with no value gives way to another, and `notes` says so.
    fn columns(&self, notes: &mut Vec<String>) -> Vec<String> {
        let Results { manifest, summaries, .. } = self.results;
        let is_measured = |column: &str| summaries.iter().any(|point| point.number(column).is_some());
        let misses = summaries.iter().any(|it| it.status == Status::Ok && it.number("missed") > Some(0.0));
        let usual = [
            "mean_ms",
            if misses { "missed_pct" } else { "p99_ms" },
            "server_datagrams_per_s",
            "uplink_mean_kbps",
        ];
        let wanted = match (manifest.capacity_ceiling, &manifest.figure.y) {
            (Some(_), _) => {
                let required = Requirement::all_of(self.results).into_iter().map(|it| it.column);
                let mut required: Vec<String> =
                    required.filter(|it| columns::position(it).is_some()).collect();
                if required.is_empty() {
                    required.push(usual[0].into());
                }
                required.extend(misses.then(|| usual[1].into()));
                [required, vec![usual[2].into()]].concat()
            }
            (None, Some(chosen)) => chosen.clone(),
            (None, None) => usual.map(String::from).into(),
        };
        let mut columns: Vec<String> = Vec::new();
        for column in wanted.into_iter().take(MOST_PANELS) {
            let shown = match column.as_str() {
                column if is_measured(column) || !is_measured("mean_ms") => column,
                "server_cpu_pct" => {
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
            panel.y = scale_of(column, &alike.copied().collect::<Vec<_>>());
        }
        panels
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
            let look = Look { colour: INK, dash: Dash::DASHED, ..Look::nth(0) };
            rules.push(Rule {
                label: format!("required: {requirement}"),
                look,
                level: Level::Y(requirement.limit),
            });
        }
        let mut lines = self.sweep.lines(&self.axis, column);
        for found in capacities(self.results).into_iter().flatten() {
            let Some(series) = self.sweep.series_of(&found.probes[0]) else { continue };
            // Paler, so that it does not pass for the series' own steep rise.
            let look = series.look.paler().paler();
            rules.extend(found.peers().map(|x| Rule { label: String::new(), look, level: Level::X(x) }));
            for line in lines.iter_mut().filter(|line| line.label == series.label) {
                line.label += &format!(" {}", found.outcome(""));
            }
        }
        let mut panel = panel_of(column, &self.axis, lines, rules);
        if receivers_of(column) == Some(Receivers::MeasuringNode) {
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

pub(super) fn panel_of(column: &str, axis: &Axis, lines: Vec<Line>, rules: Vec<Rule>) -> Panel {
    let title = title_of(column).split(" (").next().unwrap_or_default();
    Panel::new(title, axis.scale.clone(), lines, rules, |values| scale_of(column, values))
}

fn receivers_of(column: &str) -> Option<Receivers> {
    columns::find(column)?.delay_of
}

fn scale_of(column: &str, values: &[f64]) -> Scale {
    // The heading says what is shown, and a long label would not fit along the axis.
    let label =
        if receivers_of(column) == Some(Receivers::MeasuringNode) { "Delay (ms)" } else { title_of(column) };
    match columns::find(column).map(|column| column.unit) {
        Some(Unit::Percent) => Scale::from_zero(label, values),
        Some(Unit::Milliseconds) => Scale::of_delays(label, values),
        _ => Scale::of_amounts(label, values),
    }
}

/// How to read the marks that these panels have.
pub(super) fn reading_notes(panels: &[Panel]) -> impl Iterator<Item = &'static str> {
    let dots = || panels.iter().flat_map(|panel| &panel.lines).flat_map(|line| &line.dots);
    let notes = [
        (
            dots().any(|dot| dot.interval.is_some()),
            "Bars, where wider than the marker, are 95% confidence intervals over the runs.",
        ),
        (
            dots().any(|dot| dot.flag == Flag::LowerBound),
            "A saturated point has no steady delay: its queue grows for as long as the run lasts, and what is still in it at the end counts as missed.",
        ),
        (
            dots().any(|dot| dot.flag == Flag::HarnessLimited),
            "At a harness-limited point the machine running the test, not the scheme, added delay or lost datagrams.",
        ),
        (
            panels.iter().any(|panel| !panel.counts.is_empty()),
            "Sample counts are those of the series with the fewest.",
        ),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note)
}
