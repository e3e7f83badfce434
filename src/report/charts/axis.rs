//! Which column goes along the bottom of a figure, and where its values lie.

use itertools::Itertools;

use crate::report::columns::Field;
use crate::report::draw::{Scale, Trace};
use crate::report::naming::{POINT, distinct, given_values, in_words, quantity, title_of, unique, value_of};
use crate::report::results::{Summary, column_of_key};

pub(in crate::report) struct Axis {
    pub column: String,
    /// The other columns that vary, which tell the series apart.
    pub series_columns: Vec<String>,
    /// Whether a line between neighbouring values means anything.
    pub is_ordered: bool,
    pub is_measured: bool,
    pub scale: Scale,
    /// The values, where they go by name.
    names: Vec<Field>,
    /// What the quantities are divided by, to be in the unit of the title.
    divisor: f64,
}

/// Those that the sweep gives a value at these points, in its order.
pub(super) fn assigned_columns<'r>(points: &[&'r Summary]) -> Vec<&'r str> {
    unique(points.iter().flat_map(|point| point.assigned()))
}

impl Axis {
    pub fn choose(all: &[&Summary], wanted_x: Option<&str>, wanted_series: Option<&str>) -> Self {
        let swept: Vec<&Summary> = all.iter().copied().filter(|point| !point.point.extra).collect();
        let mut varied = assigned_columns(&swept);
        let (wanted_x, wanted_series) = (wanted_x.map(column_of_key), wanted_series.map(column_of_key));
        let merit = |column: &&str| {
            let values = distinct(&swept, column);
            let is_quantity = *column != "seed" && values.iter().any(|value| quantity(value).is_some());
            let (is_wanted, is_free) = (Some(*column) == wanted_x, Some(*column) != wanted_series);
            (is_wanted, values.len() > 1, is_free, is_quantity, *column != "scheme", values.len())
        };
        let along = varied.iter().copied().max_by_key(merit).unwrap_or(POINT);
        varied.retain(|column| *column != along && distinct(&swept, column).len() > 1);
        varied.sort_by_key(|column| (Some(*column) != wanted_series, *column != "scheme"));
        let column =
            wanted_x.filter(|name| all.iter().any(|point| point.column(name).is_some())).unwrap_or(along);
        let mut axis = Self::along(column, if along == POINT { all } else { &swept });
        axis.series_columns = varied.into_iter().map(String::from).collect();
        if !axis.names.is_empty() {
            return axis;
        }
        // An extra point may carry a series on.
        let mut continuing = all.to_vec();
        continuing.retain(|point| !point.point.extra || axis.continues(point, &swept));
        Self { series_columns: axis.series_columns, ..Self::along(column, &continuing) }
    }

    pub(super) fn along(column: &str, points: &[&Summary]) -> Self {
        let values = given_values(points, column);
        let quantities: Vec<_> = values.iter().filter_map(quantity).filter(|_| column != "seed").collect();
        let is_ordered = !quantities.is_empty();
        let measured = points.iter().find_map(|point| point.column(column));
        let (is_measured, title) =
            (measured.is_some(), measured.map_or_else(|| title_of(column), |it| it.label.into()));

        let most = quantities.iter().map(|(number, _)| *number).fold(0.0, f64::max);
        let (divisor, unit) = match quantities.first().map_or("", |(_, unit)| unit) {
            "ms" if most >= 2000.0 => (1e3, " (s)"),
            "ms" if most < 1.0 && most > 0.0 => (1e-3, " (µs)"),
            "ms" => (1.0, " (ms)"),
            "kbit/s" => (1.0, " (kbit/s)"),
            _ => (1.0, ""),
        };
        let (scale, names) = if quantities.len() < values.len() {
            (Scale::of_names(&title, &values.iter().map(Field::to_string).collect_vec()), values)
        } else {
            let numbers: Vec<f64> = quantities.iter().map(|(number, _)| number / divisor).collect();
            (Scale::of_settings(&format!("{title}{unit}"), &numbers), Vec::new())
        };
        let (column, series_columns) = (column.to_owned(), Vec::new());
        Self { column, series_columns, is_ordered, is_measured, scale, names, divisor }
    }

    /// Whether an extra point differs from a point of the sweep in nothing but its place along this axis.
    pub fn continues(&self, extra: &Summary, swept: &[&Summary]) -> bool {
        let others = || extra.assigned().chain(self.series_columns.iter().map(String::as_str));
        let matches =
            |point: &&Summary| others().all(|it| it == self.column || point.field(it) == extra.field(it));
        self.column == POINT
            || extra.assigned().any(|column| column == self.column)
                && swept.iter().any(matches)
                && self.place(extra).is_some()
    }

    pub fn trace(&self) -> Trace {
        if self.is_ordered { Trace::JoinedMarkers } else { Trace::Markers }
    }

    pub fn value(&self, point: &Summary) -> Field {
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
