//! For each judged column, both sides' values beside their difference.

use super::{Comparison, Pair};
use crate::experiment::FigureSettings;
use crate::measure::{Column, Status, Unit};
use crate::report::charts::{Axis, Sweep, caption, panel_of};
use crate::report::draw::{Dot, Figure, Flag, INK, Level, Line, Panel, Rule, Scale, Style, Titles};
use crate::report::results::Summary;

const MOST_COLUMNS: usize = 4;

impl Comparison<'_> {
    pub(super) fn figure(&self) -> Figure {
        let points = self.sides.each_ref().map(|side| Vec::from_iter(&side.results.summaries));
        let own =
            self.sides[0].results.manifest.figure.x.clone().filter(|x| !self.sides[0].own_keys.contains(x));
        let axis = Axis::choose(&points.concat(), &FigureSettings { x: own, ..FigureSettings::default() });
        let sweeps = [0, 1].map(|side| Sweep::of(&axis, &points[side], &self.sides[side].results.manifest));
        let columns = self
            .judged_columns()
            .into_iter()
            .filter_map(|name| self.sides.iter().find_map(|it| it.results.column(name)));
        let panels = columns
            .take(MOST_COLUMNS)
            .flat_map(|it| [values(&it, &axis, &sweeps), self.differences(&it, &axis, &sweeps[0])]);
        let panels: Vec<Panel> = panels.collect();
        let caption =
            self.sentences().into_iter().chain(caption::reading_notes(&panels)).collect::<Vec<_>>().join(" ");
        let [a, b] = self.sides;
        Figure { titles: Titles { title: format!("{} (A) against {} (B)", a.name, b.name), caption }, panels }
    }

    /// In percent of A, but in points for what is a percentage itself.
    fn differences(&self, column: &Column, axis: &Axis, sweep: &Sweep) -> Panel {
        let is_relative = column.unit != Unit::Percent;
        let dot = |&(x, a): &(f64, &Summary)| {
            let is_of_a = |pair: &&Pair| pair.points[0].is_some_and(|it| it.point.index == a.point.index);
            let pair = self.pairs.iter().find(is_of_a)?;
            let difference = pair.steady_difference(&column.name)?;
            let is_in_doubt =
                pair.points.iter().flatten().any(|point| point.status() == Status::HarnessLimited);
            Some(Dot {
                x,
                y: Some(if is_relative { difference.rise_pct() } else { difference.rise() }),
                interval: difference
                    .paired
                    .and_then(|it| if is_relative { it.ci95_pct() } else { Some(it.ci95) }),
                flag: if is_in_doubt { Flag::HarnessLimited } else { Flag::Sound },
            })
            .filter(|dot| dot.y.is_some_and(f64::is_finite))
        };
        let lines = sweep.series.iter().map(|series| Line {
            label: String::new(),
            style: series.style,
            trace: axis.trace(),
            dots: series.points.iter().filter_map(dot).collect(),
        });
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
        Panel::new(
            "Difference at unsaturated points",
            axis.scale.clone(),
            lines.collect(),
            rules.collect(),
            scale,
        )
    }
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
