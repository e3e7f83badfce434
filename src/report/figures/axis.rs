//! Which column goes along the bottom of a figure, and where its values lie.

use super::caption;
use crate::experiment::FigureSettings;
use crate::report::columns::{self, COLUMNS, Cell};
use crate::report::plot::{Scale, Trace};
use crate::report::results::{Summary, column_of_key};
use crate::units::{Bandwidth, Span};

/// Stands for a column where nothing is swept: each point then goes by its title.
const POINT: &str = "";

/// Keys that have a plain number need their unit here.
const KEY_TITLES: &[(&str, &str)] = &[
    (POINT, ""),
    ("scheme", "Scheme"),
    ("peers", "Number of peers"),
    ("in_aop_pct", "Events inside the AoP (%)"),
    ("world.size", "Side of the world (m)"),
    ("world.peers_per_km2", "Peers per km²"),
    ("world.aoi_radius", "AoI radius (m)"),
    ("world.aoi_spread_pct", "Spread of AoI radii (± %)"),
    ("events.rate", "Events per peer per second"),
    ("events.bytes", "Size of an event (bytes)"),
    ("events.aoe_radius", "AoE radius (m)"),
    ("positions.rate", "Position reports per peer per second"),
    ("positions.bytes", "Size of a position report (bytes)"),
    ("network.delay", "One-way delay"),
    ("network.jitter", "Jitter"),
    ("network.loss_pct", "Datagram loss (%)"),
    ("network.uplink", "Peer uplink"),
    ("network.keepalive", "Keep-alive period"),
    ("server.cost_per_datagram", "Server time per datagram"),
    ("movement.model", "Movement"),
    ("movement.speed", "Speed (m/s)"),
    ("movement.hotspots.share_pct", "Peers in hotspots (%)"),
    ("movement.hotspots.radius", "Radius of a hotspot (m)"),
    ("movement.hotspots.count", "Number of hotspots"),
    ("churn.mean_session", "Mean session"),
    ("churn.crash_pct", "Departures that are crashes (%)"),
    ("objects.count", "Number of objects"),
    ("objects.update_rate", "Object updates per peer per second"),
    ("objects.trade_rate", "Trades per peer per second"),
];

/// With its unit, where the column's values are plain numbers.
pub(in crate::report) fn title_of(column: &str) -> &str {
    let measured = columns::position(column).map(|place| COLUMNS[place].label);
    measured.or(KEY_TITLES.iter().find(|(key, _)| *key == column).map(|(_, title)| *title)).unwrap_or(column)
}

/// A number, or a duration in milliseconds, or a bandwidth in kbit/s; and that unit.
pub(in crate::report) fn quantity(cell: &Cell) -> Option<(f64, &'static str)> {
    let Cell::Text(text) = cell else { return Some((cell.number()?, "")) };
    let limited = text.parse::<Bandwidth>().ok().filter(|rate| *rate != Bandwidth::UNLIMITED);
    let rate = limited.map(|rate| (rate.as_bits_per_second() as f64 / 1e3, "kbit/s"));
    rate.or(text.parse::<Span>().ok().map(|span| (span.as_millis_f64(), "ms")))
}

/// A column's values, in the order in which they first come.
pub(in crate::report) fn distinct(points: &[&Summary], column: &str) -> Vec<Cell> {
    let mut seen = Vec::new();
    for cell in points.iter().map(|point| value_of(point, column)) {
        if !seen.contains(&cell) {
            seen.push(cell);
        }
    }
    seen
}

fn value_of(point: &Summary, column: &str) -> Cell {
    if column == POINT { Cell::Text(name_of(point)) } else { point.cell(column) }
}

/// Such as `250 peers` or `member_updates = batched`.
pub(in crate::report) fn in_words(column: &str, value: &Cell) -> String {
    match column.splitn(3, '.').collect::<Vec<_>>()[..] {
        [POINT | "scheme"] => value.to_string(),
        // The scheme is named anyway.
        ["schemes", _, parameter] => format!("{parameter} = {value}"),
        _ => caption::phrase_for(column, value).unwrap_or_else(|| format!("{column} = {value}")),
    }
}

/// The point's scheme and its values in those of these columns that apply to it, such as `aop (250 peers)`.
pub(in crate::report) fn name_by<'c>(point: &Summary, columns: impl Iterator<Item = &'c str>) -> String {
    let values = columns.filter(|column| *column != "scheme").map(|column| (column, point.cell(column)));
    let words =
        values.filter(|(_, value)| *value != Cell::Empty).map(|(column, value)| in_words(column, &value));
    match words.collect::<Vec<_>>().join(", ") {
        words if words.is_empty() => point.cell("scheme").to_string(),
        words => format!("{} ({words})", point.cell("scheme")),
    }
}

pub(in crate::report) fn name_of(point: &Summary) -> String {
    name_by(point, point.point.assigned.iter().map(|key| column_of_key(key)))
}

pub(in crate::report) struct Axis {
    pub column: String,
    /// The other columns that vary, which tell the series apart.
    pub series_columns: Vec<String>,
    /// Whether a line between neighbouring values means anything.
    pub is_ordered: bool,
    pub scale: Scale,
    /// The values, where they go by name.
    names: Vec<Cell>,
    /// What the quantities are divided by, to be in the unit of the title.
    divisor: f64,
}

impl Axis {
    pub fn choose(all: &[&Summary], wanted: &FigureSettings) -> Self {
        let swept: Vec<&Summary> = all.iter().copied().filter(|point| !point.point.extra).collect();
        let mut varied: Vec<&str> = Vec::new();
        for column in swept.iter().flat_map(|point| &point.point.assigned).map(|key| column_of_key(key)) {
            if !varied.contains(&column) {
                varied.push(column);
            }
        }
        let [wanted_x, wanted_series] =
            [&wanted.x, &wanted.series].map(|name| name.as_deref().map(column_of_key));
        let merit = |column: &&str| {
            let values = distinct(&swept, column);
            let is_quantity = *column != "seed" && values.iter().any(|value| quantity(value).is_some());
            let is_free = Some(*column) != wanted_series;
            (
                Some(*column) == wanted_x,
                values.len() > 1,
                is_free,
                is_quantity,
                *column != "scheme",
                values.len(),
            )
        };
        let along = varied.iter().copied().max_by_key(merit).unwrap_or(POINT);
        varied.retain(|column| *column != along && distinct(&swept, column).len() > 1);
        varied.sort_by_key(|column| (Some(*column) != wanted_series, *column != "scheme"));
        let column = wanted_x.filter(|name| columns::position(name).is_some()).unwrap_or(along);
        let mut axis = Self::along(column, if along == POINT { all } else { &swept });
        axis.series_columns = varied.into_iter().map(String::from).collect();
        if !axis.names.is_empty() {
            return axis;
        }
        // An extra point may carry a series on.
        let continuing =
            all.iter().copied().filter(|point| !point.point.extra || axis.continues(point, &swept));
        Self {
            series_columns: axis.series_columns.clone(),
            ..Self::along(column, &continuing.collect::<Vec<_>>())
        }
    }

    fn along(column: &str, points: &[&Summary]) -> Self {
        let mut values = distinct(points, column);
        values.retain(|value| *value != Cell::Empty);
        let quantities: Vec<_> = values.iter().filter_map(quantity).filter(|_| column != "seed").collect();
        let is_ordered = !quantities.is_empty();
        let (column, series_columns) = (column.to_owned(), Vec::new());
        if quantities.len() < values.len() {
            let names: Vec<String> = values.iter().map(Cell::to_string).collect();
            let scale = Scale::of_names(title_of(&column), &names);
            return Self { column, series_columns, is_ordered, scale, names: values, divisor: 1.0 };
        }
        let most = quantities.iter().map(|(number, _)| *number).fold(0.0, f64::max);
        let (divisor, unit) = match quantities.first().map_or("", |(_, unit)| unit) {
            "ms" if most >= 2000.0 => (1e3, " (s)"),
            "ms" if most < 1.0 && most > 0.0 => (1e-3, " (µs)"),
            "ms" => (1.0, " (ms)"),
            "kbit/s" => (1.0, " (kbit/s)"),
            _ => (1.0, ""),
        };
        let numbers: Vec<f64> = quantities.iter().map(|(number, _)| number / divisor).collect();
        let scale = Scale::of_settings(&format!("{}{unit}", title_of(&column)), &numbers);
        Self { column, series_columns, is_ordered, scale, names: Vec::new(), divisor }
    }

    /// Whether an extra point differs from a point of the sweep in nothing but its place along this axis.
    pub fn continues(&self, extra: &Summary, swept: &[&Summary]) -> bool {
        let assigned = || extra.point.assigned.iter().map(|key| column_of_key(key));
        let others = || assigned().chain(self.series_columns.iter().map(String::as_str));
        let matches =
            |point: &&Summary| others().all(|it| it == self.column || point.cell(it) == extra.cell(it));
        self.column == POINT
            || assigned().any(|column| column == self.column)
                && swept.iter().any(matches)
                && self.place(extra).is_some()
    }

    pub fn is_measured(&self) -> bool {
        columns::position(&self.column).is_some()
    }

    pub fn trace(&self) -> Trace {
        if self.is_ordered { Trace::JoinedMarkers } else { Trace::Markers }
    }

    pub fn value(&self, point: &Summary) -> Cell {
        value_of(point, &self.column)
    }

    pub fn place(&self, point: &Summary) -> Option<f64> {
        let value = self.value(point);
        if self.names.is_empty() {
            return quantity(&value).map(|(number, _)| number / self.divisor);
        }
        self.names.iter().position(|name| *name == value).map(|place| place as f64)
    }

    /// A point's place in words.
    pub fn describe(&self, point: &Summary) -> String {
        in_words(&self.column, &self.value(point))
    }

    /// Whether each place has a scheme of its own, so that a legend would add nothing.
    pub fn names_the_scheme(&self) -> bool {
        [POINT, "scheme"].contains(&self.column.as_str())
    }
}
