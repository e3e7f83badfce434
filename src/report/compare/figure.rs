//! For each judged column, both sides' values beside their difference.

use itertools::Itertools;

use super::{Comparison, Pair};
use crate::measure::{Column, Status, Unit};
use crate::report::charts::{Axis, Series, Sweep, caption, panel_of};
use crate::report::draw::{Dot, Figure, Flag, INK, Level, Line, Panel, Rule, Scale, Style, Titles, Trace};
use crate::report::naming::unique;
use crate::report::results::Summary;

const MOST_COLUMNS: usize = 4;

impl Comparison<'_> {
    pub(super) fn figure(&self) -> Figure {
        let points = self.sides.each_ref().map(|side| Vec::from_iter(&side.results.summaries));
        let [a, b] = self.sides;
        let x = a.results.manifest.figure.x.as_ref().filter(|x| !a.own_keys.contains(x));
        let axis = Axis::choose(&points.concat(), x.map(String::as_str), None);
        let sweeps = [0, 1].map(|side| Sweep::of(&axis, &points[side], &self.sides[side].results.manifest));
        let column = |name| a.results.column(name).or_else(|| b.results.column(name));
        let mut panels = Vec::new();
        for column in self.judged_columns().into_iter().filter_map(column).take(MOST_COLUMNS) {
            panels.extend([values(&column, &axis, &sweeps), self.differences(&column, &axis, &sweeps)]);
        }
        let notes = caption::reading_notes(&panels).chain(caption::saturation(points.concat().into_iter()));
        let caption = self.sentences().into_iter().chain(notes).join(" ");
        Figure { titles: Titles { title: format!("{} (A) against {} (B)", a.name, b.name), caption }, panels }
    }

    /// In percent of A, but in points for what is a percentage itself.
    fn differences(&self, column: &Column, axis: &Axis, sweeps: &[Sweep; 2]) -> Panel {
        let is_relative = column.unit != Unit::Percent;
        // Where the sides differ along the axis, a difference belongs to neither's place, and gets one with both names.
        let both = || self.pairs.iter().filter_map(Pair::both);
        let is_split = !axis.is_measured
            && both().any(|(a, b)| axis.place(a).zip(axis.place(b)).is_some_and(|(a, b)| a != b));
        let name =
            |(a, b): (&Summary, &Summary)| format!("{} against {}", axis.describe(b), axis.describe(a));
        let names = unique(both().map(name));
        let trace = if is_split { Trace::Markers } else { axis.trace() };
        let line = |series: &Series| {
            let mut line = Line { label: String::new(), style: series.style, trace, dots: Vec::new() };
            for &(x, a) in &series.points {
                let is_of_a = |pair: &&Pair| pair.points[0].is_some_and(|it| it.point.index == a.point.index);
                let Some(pair @ &Pair { points: [_, Some(b)], .. }) = self.pairs.iter().find(is_of_a) else {
                    continue;
                };
                let place = names.iter().position(|it| is_split && *it == name((a, b)));
                line.dots.extend(difference(pair, column, place.map_or(x, |place| place as f64)));
                if let Some(other) = sweeps[1].series_of(b).filter(|it| it.label != series.label) {
                    line.label = format!("{} against {}", other.label, series.label);
                    line.style = series.style.variant(2);
                }
            }
            line
        };
        let tolerated = self.tolerance_pct.iter().filter(|_| column.name == "mean_ms");
        let tolerated =
            tolerated.flat_map(|it| [*it, -it].map(|bound| (format!("tolerance, ± {it}%"), bound)));
        let allowed = self.allowances.iter().filter(|it| it.column == column.name);
        let allowed = allowed.filter_map(|it| Some(("allowed".into(), it.bound(is_relative)?)));
        let style = Style { colour: INK, ..Style::nth(1) };
        let rules =
            tolerated.chain(allowed).map(|(label, bound)| Rule { label, style, level: Level::Y(bound) });
        let title = if is_relative { "B against A (%)" } else { "B less A (percentage points)" };
        let scale = |values: &[f64]| Scale::around_zero(title, values);
        let x = if is_split { Scale::of_names("", &names) } else { axis.scale.clone() };
        let lines = sweeps[0].series.iter().map(line).collect();
        Panel::new("Difference at unsaturated points", x, lines, rules.collect(), scale)
    }
}

fn difference(pair: &Pair, column: &Column, x: f64) -> Option<Dot> {
    let difference = pair.steady_difference(&column.name)?;
    let (y, interval) = match column.unit {
        Unit::Percent => (difference.rise(), difference.paired.map(|it| it.ci95)),
        _ => (difference.rise_pct(), difference.paired.and_then(|it| it.ci95_pct())),
    };
    let is_in_doubt = pair.points.iter().flatten().any(|point| point.status() == Status::HarnessLimited);
    let flag = if is_in_doubt { Flag::HarnessLimited } else { Flag::Sound };
    y.is_finite().then_some(Dot { x, y: Some(y), interval, flag })
}

fn values(column: &Column, axis: &Axis, sweeps: &[Sweep; 2]) -> Panel {
    let (mut lines, mut rules) = (Vec::new(), Vec::new());
    for (sweep, letter) in sweeps.iter().zip(["A", "B"]) {
        let style = |style: Style| if letter == "B" { style.variant(1).paler() } else { style };
        let label = |label: &str| if label.is_empty() { letter.into() } else { format!("{letter}: {label}") };
        let restyled = |it: Line| Line { label: label(&it.label), style: style(it.style), ..it };
        lines.extend(sweep.lines(axis, &column.name).into_iter().map(restyled));
        let restyled = |it: Rule| Rule { label: label(&it.label), style: style(it.style), ..it };
        rules.extend(sweep.rules(&column.name).into_iter().map(restyled));
    }
    panel_of(column, axis, lines, rules)
}
