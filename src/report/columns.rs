//! The measured columns of runs.csv and summary.csv. Their names are a promise to users' scripts.

use std::fmt;

use serde_json::Value;

use crate::measure::{Delays, Health, Measurements, ci95_half_width};
use crate::units::Span;

/// One value of a table. What was not measured is empty, never 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Cell {
    #[default]
    Empty,
    Text(String),
    Number(f64),
}

impl Cell {
    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub(super) fn of_setting(value: Option<&Value>) -> Self {
        match value {
            None => Self::Empty,
            Some(Value::String(text)) => Self::text(text),
            // A seed may have more digits than a float holds.
            Some(value) => value
                .as_f64()
                .filter(|number| number.abs() < 9e15)
                .map_or_else(|| Self::text(value), Self::Number),
        }
    }

    /// Four decimals, which for a delay is a tenth of a microsecond, or three digits of a smaller number.
    pub(super) fn measured(number: Option<f64>) -> Self {
        let rounded =
            |number: f64| if number.abs() < 0.01 { format!("{number:.2e}") } else { format!("{number:.4}") };
        number
            .filter(|number| number.is_finite())
            .and_then(|number| rounded(number).parse().ok())
            .map_or(Self::Empty, Self::Number)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Text(text) => f.write_str(text),
            Self::Number(number) => write!(f, "{number}"),
        }
    }
}

/// One run, or a point's pooled runs.
pub(super) struct Sample<'m> {
    pooled: &'m Measurements,
    delays: Delays,
    measuring: Delays,
    /// Each run's own mean.
    means_ms: Vec<f64>,
    wall: Span,
}

impl<'m> Sample<'m> {
    pub fn new(pooled: &'m Measurements, means_ms: Vec<f64>, wall: Span) -> Self {
        Self {
            pooled,
            delays: pooled.reported().delays(),
            measuring: pooled.measuring_node.delays(),
            means_ms,
            wall,
        }
    }

    /// In the order of [`COLUMNS`].
    pub fn cells(&self) -> Vec<Cell> {
        COLUMNS.iter().map(|column| Cell::measured((column.value)(self))).collect()
    }

    fn health(&self) -> Option<&Health> {
        self.pooled.health.as_ref()
    }

    fn share_of_window(&self, time: Span) -> Option<f64> {
        percent(time.as_nanos(), self.pooled.window.as_nanos())
    }
}

pub(crate) struct Column {
    pub name: &'static str,
    /// For an axis, with the unit.
    pub label: &'static str,
    value: fn(&Sample<'_>) -> Option<f64>,
}

const fn column(name: &'static str, label: &'static str, value: fn(&Sample<'_>) -> Option<f64>) -> Column {
    Column { name, label, value }
}

fn count(count: u64) -> Option<f64> {
    Some(count as f64)
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

fn percent(part: u64, whole: u64) -> Option<f64> {
    ratio(part as f64 * 100.0, whole as f64)
}

fn millis(span: Option<Span>) -> Option<f64> {
    span.map(Span::as_millis_f64)
}

#[rustfmt::skip]
pub(crate) const COLUMNS: &[Column] = &[
    column("events", "Events", |it| count(it.pooled.events)),
    column("expected", "Expected deliveries", |it| count(it.pooled.expected)),
    column("delivered", "Deliveries", |it| count(it.pooled.all.count())),
    column("missed", "Missed deliveries", |it| count(it.pooled.missed())),
    column("missed_pct", "Missed deliveries (%)", |it| percent(it.pooled.missed(), it.pooled.expected)),
    column("duplicates", "Duplicate copies", |it| count(it.pooled.duplicates)),
    column("unneeded", "Unneeded copies", |it| count(it.pooled.unneeded)),
    column("via_server_pct", "Via the server (%)", |it| percent(it.pooled.reported().via_server.count(), it.delays.count())),
    column("hops_mean", "Mean hops", |it| it.pooled.reported().hops_mean()),
    column("within_3_hops_pct", "Within three hops (%)", |it| percent(it.pooled.reported().within_3_hops, it.delays.count())),
    column("mean_ms", "Mean delay (ms)", |it| millis(it.delays.mean())),
    column("p50_ms", "Median delay (ms)", |it| millis(it.delays.percentile(50.0))),
    column("p90_ms", "90th percentile of delay (ms)", |it| millis(it.delays.percentile(90.0))),
    column("p99_ms", "99th percentile of delay (ms)", |it| millis(it.delays.percentile(99.0))),
    column("p999_ms", "99.9th percentile of delay (ms)", |it| millis(it.delays.percentile(99.9))),
    column("max_ms", "Longest delay (ms)", |it| millis(it.delays.percentile(100.0))),
    column("mean_ci95_ms", "95% interval of the mean (± ms)", |it| ci95_half_width(&it.means_ms)),
    column("measuring_samples", "Samples at the measuring node", |it| count(it.measuring.count())),
    column("measuring_mean_ms", "Mean delay at the measuring node (ms)", |it| millis(it.measuring.mean())),
    column("measuring_p99_ms", "99th percentile at the measuring node (ms)", |it| millis(it.measuring.percentile(99.0))),
    column("server_cpu_pct", "Server CPU (% of one core)", |it| it.share_of_window(it.pooled.server_cpu?)),
    column("server_busy_pct", "Modelled server load (%)", |it| it.share_of_window(it.pooled.server_busy)),
    column("server_datagrams_per_s", "Server datagrams per second", |it| ratio(it.pooled.server_datagrams as f64, it.pooled.window.as_secs_f64())),
    column("uplink_mean_kbps", "Mean peer uplink (kbit/s)", |it| ratio(it.pooled.uplink_bytes as f64 * 8e-3, it.pooled.peer_seconds)),
    column("uplink_max_kbps", "Busiest peer uplink (kbit/s)", |it| Some(it.pooled.uplink_max_kbps)),
    column("aop_members_mean", "Mean AoP size (members)", |it| ratio(it.pooled.aop_members.members as f64, it.pooled.aop_members.peers as f64)),
    column("datagrams", "Datagrams", |it| count(it.pooled.datagrams)),
    column("timer_lag_p99_ms", "99th percentile of timer lag (ms)", |it| millis(it.health()?.timer_lag.percentile(99.0))),
    column("kernel_drops", "Datagrams dropped by the kernel", |it| count(it.health()?.kernel_drops?)),
    column("lost_datagrams", "Datagrams lost by the real network", |it| count(it.health()?.lost_datagrams)),
    column("stray_datagrams", "Stray datagrams", |it| count(it.health()?.stray_datagrams)),
    column("clock_error_ms", "Bound on clock error (ms)", |it| Some(it.health()?.clock_error.as_millis_f64())),
    column("wall_s", "Wall time (s)", |it| Some(it.wall.as_secs_f64())),
    column("neighbour_consistency_pct", "Neighbour consistency (%)", |it| it.pooled.awareness.as_ref().and_then(|seen| percent(seen.known, seen.neighbours))),
    column("drift_m", "Drift of known positions (m)", |it| it.pooled.awareness.as_ref().and_then(|seen| ratio(seen.drift_m, seen.known as f64))),
    column("aggregators_max", "Most aggregators at one time", |it| it.pooled.awareness.as_ref()?.aggregators.iter().max().map(|&most| most.into())),
    column("server_aggregated_pct", "Aggregated by the server (%)", |it| it.pooled.awareness.as_ref().and_then(|seen| percent(seen.aggregated_by_server, seen.aggregated))),
    column("double_owned", "Objects owned twice", |it| count(it.pooled.state.as_ref()?.double_owned)),
    column("objects_lost", "Objects lost", |it| count(it.pooled.state.as_ref()?.objects_lost)),
    column("objects_lost_with_backup", "Objects lost with owner and backup", |it| count(it.pooled.state.as_ref()?.objects_lost_with_backup)),
    column("trades_committed", "Trades committed", |it| count(it.pooled.state.as_ref()?.trades_committed)),
    column("trades_aborted", "Trades aborted", |it| count(it.pooled.state.as_ref()?.trades_aborted)),
    column("trades_torn", "Trades torn", |it| count(it.pooled.state.as_ref()?.trades_torn)),
    column("trades_in_doubt", "Trades in doubt", |it| count(it.pooled.state.as_ref()?.trades_in_doubt)),
    column("recovery_p99_ms", "Recovery, 99th percentile (ms)", |it| millis(it.pooled.state.as_ref()?.recovery.percentile(99.0))),
    column("updates_applied_pct", "Object updates applied (%)", |it| it.pooled.state.as_ref().and_then(|state| percent(state.updates_applied, state.updates))),
];

/// The place of a measured column in [`COLUMNS`].
pub(super) fn position(name: &str) -> Option<usize> {
    COLUMNS.iter().position(|column| column.name == name)
}
