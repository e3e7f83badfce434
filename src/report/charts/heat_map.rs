//! A column over two swept keys, with a panel for each combination of any others.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::axis::{Axis, assigned_columns};
use super::caption::{self, Remarks};
use super::series::dot;
use crate::experiment::{FigureKind, FigureSettings};
use crate::report::columns::{self, Field};
use crate::report::draw::MOST_PANELS;
use crate::report::draw::{Cell, Flag, Heat, Panel, Scale};
use crate::report::naming::{
    POINT, given_values, grouped, is_same, name_by, quantity, sort_by_size, title_of, typeset, value_of,
};
use crate::report::results::{Results, Summary, column_of_key};

/// The sweep's own, with those that were cut off or have not run yet.
fn swept_points(results: &Results) -> Vec<&Summary> {
    results.summaries.iter().chain(results.unrun()).filter(|point| !point.point.extra).collect()
}

/// A key's values, in rising order where they have one.
struct Side {
    column: String,
    values: Vec<Field>,
}

impl Side {
    fn of(column: &str, points: &[&Summary]) -> Self {
        let mut values = given_values(points, column);
        sort_by_size(&mut values);
        values.dedup_by(|a, b| is_same(a, b));
        Self { column: column.into(), values }
    }

    /// One end may be a word, such as `unlimited` or `off`.
    fn is_numeric(&self) -> bool {
        self.column != "seed"
            && self.values.len() > 1
            && self.values[..self.values.len() - 1].iter().all(|it| quantity(it).is_some())
    }

    /// A scheme to which the key does not apply is the same all along it.
    fn places(&self, point: &Summary) -> Vec<usize> {
        let own = value_of(point, &self.column);
        (0..self.values.len())
            .filter(|place| own == Field::Empty || is_same(&own, &self.values[*place]))
            .collect()
    }

    fn scale(&self) -> Scale {
        Scale::of_names(&title_of(&self.column), &Vec::from_iter(self.values.iter().map(typeset)))
    }
}

fn varied_sides(points: &[&Summary]) -> Vec<Side> {
    let sides = assigned_columns(points).into_iter().map(|column| Side::of(column, points));
    sides.filter(|side| side.values.len() > 1).collect()
}

/// `None` unless the sweep has two numeric axes, and its own figure is no heat map.
pub(super) fn by_default(results: &Results) -> Option<FigureSettings> {
    let (own, sides) = (&results.manifest.figure, varied_sides(&swept_points(results)));
    let mut numeric: Vec<&Side> = sides.iter().filter(|side| side.is_numeric()).collect();
    numeric.sort_by_key(|side| {
        (own.x.as_deref().map(column_of_key) != Some(&side.column), usize::MAX - side.values.len())
    });
    let [x, rows, ..] = numeric[..] else { return None };
    let first = own.y.iter().flatten().find(|name| results.is_measured(name));
    (own.kind != Some(FigureKind::Heatmap) && results.manifest.capacity_ceiling.is_none()).then(|| {
        FigureSettings {
            kind: Some(FigureKind::Heatmap),
            x: Some(x.column.clone()),
            series: Some(rows.column.clone()),
            y: first.map(|name| vec![name.clone()]),
            ..FigureSettings::default()
        }
    })
}

pub(super) fn draft(results: &Results, settings: &FigureSettings, remarks: &mut Remarks) -> Vec<Panel> {
    let points = swept_points(results);
    let is_key = |name: &&str| columns::find(name).is_none() && !results.metric_names().contains(name);
    let (keys, mut shown): (Vec<_>, Vec<_>) =
        settings.y.iter().flatten().map(String::as_str).partition(is_key);
    if shown.is_empty() {
        let has_only_ages = results.is_measured("age_mean_ms") && !results.is_measured("mean_ms");
        shown.push(if has_only_ages { "age_mean_ms" } else { "mean_ms" });
    }

    let rows = keys.first().copied().or(settings.series.as_deref());
    let across = Side::of(&Axis::choose(&points, settings.x.as_deref(), rows).column, &points);
    let mut others = varied_sides(&points);
    others.retain(|side| side.column != across.column);
    others.sort_by_key(|side| (rows.map(column_of_key) != Some(&side.column), !side.is_numeric()));
    let up = match (others.is_empty(), across.column.as_str()) {
        (true, "scheme" | POINT) => Side::of("peers", &points),
        (true, _) => Side::of("scheme", &points),
        (false, _) => others.remove(0),
    };

    let name = |point: &Summary| name_by(point, others.iter().map(|side| side.column.as_str()));
    let is_named =
        !others.is_empty() || ![&up, &across].iter().any(|side| ["scheme", POINT].contains(&&*side.column));
    let groups = grouped(points, |point| if is_named { name(point) } else { String::new() });
    let mut panels = Vec::new();
    for column in shown {
        let all: Vec<Vec<Cell>> =
            groups.iter().map(|(_, members)| cells(results, members, [&across, &up], column)).collect();
        let values: Vec<f64> = all.iter().flatten().filter_map(Cell::coloured_value).collect();
        let label = results.column(column).map_or_else(|| title_of(column), |it| it.label.into());
        let colours = Scale::of_colours(&label, &values);
        panels.extend(groups.iter().zip(all).map(|((title, _), cells)| Panel {
            heat: Some(Heat { cells, colours: colours.clone() }),
            ..Panel::new(title, across.scale(), Vec::new(), Vec::new(), |_| up.scale())
        }));
    }
    if panels.len() > MOST_PANELS {
        let more = panels.split_off(MOST_PANELS).len();
        remarks
            .omissions
            .push(format!("{more} more panels are left out here; choose some with where, as in scheme=aop."));
    }
    remarks.notes.extend(caption::misses(results));
    panels
}

/// Points that have run come first among the members.
fn cells(results: &Results, members: &[&Summary], [across, up]: [&Side; 2], shown: &str) -> Vec<Cell> {
    let is_whole = results.manifest.finished.is_some() && results.left_out.is_empty();
    let unrun =
        if is_whole && results.manifest.stop_after_saturated.is_some() { Flag::CutOff } else { Flag::NotRun };
    let mut grid = BTreeMap::new();
    for point in members {
        let dot = dot(0.0, point, shown);
        let (value, flag) = (dot.y, if point.runs.is_empty() { unrun } else { dot.flag });
        for (column, row) in across.places(point).into_iter().cartesian_product(up.places(point)) {
            grid.entry((column, row)).or_insert(Cell { column, row, value, flag });
        }
    }
    grid.into_values().collect()
}
