//! A sweep's points, grouped into the lines of a figure.

use itertools::Itertools;

use super::axis::Axis;
use crate::measure::Status;
use crate::report::columns::{Field, grows_when_saturated};
use crate::report::draw::{Dash, Dot, Flag, INK, Level, Line, Rule, Style};
use crate::report::naming::{distinct, name_by, name_of};
use crate::report::requirement::Requirement;
use crate::report::results::Summary;
use crate::store::Manifest;

/// More lines than this cannot be told apart.
pub(super) const MOST_SERIES: usize = 18;

pub(in crate::report) struct Series<'r> {
    pub label: String,
    pub style: Style,
    /// Each with its place, from left to right.
    pub points: Vec<(f64, &'r Summary)>,
}

impl<'r> Series<'r> {
    pub fn summaries(&self) -> impl DoubleEndedIterator<Item = &'r Summary> + Clone {
        self.points.iter().map(|(_, point)| *point)
    }

    pub fn at(&self, place: f64) -> Option<&'r Summary> {
        self.points.iter().find(|(x, _)| *x == place).map(|(_, point)| *point)
    }
}

pub(in crate::report) struct Sweep<'r> {
    pub series: Vec<Series<'r>>,
    /// The points that have no place along the axis, or belong to no series: one in each.
    pub references: Vec<Series<'r>>,
}

/// Each scheme's style. It follows from the name, so it is the same in every figure, unless two would be alike.
/// The first three that the program has are solid, dashed and dotted.
fn styles_of(schemes: Vec<Field>, registered: &[&str]) -> Vec<(Field, Style)> {
    let first_three = &registered[..registered.len().min(3)];
    let mut taken: Vec<usize> = (0..first_three.len()).collect();
    let style = |scheme: Field| {
        let name = scheme.to_string();
        let index = first_three.iter().position(|known| *known == name).unwrap_or_else(|| {
            let spare = Style::COLOURS - first_three.len();
            let first = name.bytes().map(usize::from).sum::<usize>() + 2;
            let preferred = (first..first + spare).map(|turn| first_three.len() + turn % spare);
            preferred.chain(Style::COLOURS..).find(|index| !taken.contains(index)).unwrap_or_default()
        });
        taken.push(index);
        (scheme, Style::nth(index))
    };
    schemes.into_iter().map(style).collect()
}

impl<'r> Sweep<'r> {
    pub fn of(axis: &Axis, all: &[&'r Summary], manifest: &Manifest) -> Self {
        let registered: Vec<&str> = manifest.schemes.iter().map(|(name, _)| name.as_str()).collect();
        let swept: Vec<&Summary> = all.iter().copied().filter(|point| !point.point.extra).collect();
        let styles = styles_of(distinct(all, "scheme"), &registered);
        let mut sweep = Self { series: Vec::new(), references: Vec::new() };
        for &point in all {
            let stands_alone = point.point.extra && !axis.continues(point, &swept);
            let label = if stands_alone || axis.names_the_scheme() {
                name_of(point)
            } else {
                name_by(point, axis.series_columns.iter().map(String::as_str))
            };
            // A scheme to which the swept key does not apply is the same all along it.
            let is_reference = stands_alone || !axis.is_measured && axis.place(point).is_none();
            let Some(place) = axis.place(point).or(is_reference.then_some(0.0)) else { continue };
            let group = if is_reference { &mut sweep.references } else { &mut sweep.series };
            if let Some(series) = group.iter_mut().find(|series| series.label == label) {
                // For the same reason, a sweep can hold one point several times.
                if axis.is_measured || series.at(place).is_none() {
                    series.points.push((place, point));
                }
                continue;
            }
            let scheme = point.field("scheme");
            let own =
                styles.iter().find(|(name, _)| *name == scheme).map_or(Style::nth(0), |(_, style)| *style);
            let siblings = sweep.all().filter(|series| series.points[0].1.field("scheme") == scheme).count();
            // With one scheme in the figure, its variants can have colours of their own.
            let style = if styles.len() == 1 { own.nth_after(siblings) } else { own.variant(siblings) };
            let group = if is_reference { &mut sweep.references } else { &mut sweep.series };
            group.push(Series { label, style, points: vec![(place, point)] });
        }
        for series in sweep.series.iter_mut() {
            series.points.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        sweep
    }

    pub fn all(&self) -> impl Iterator<Item = &Series<'r>> {
        self.series.iter().chain(&self.references)
    }

    pub fn series_of(&self, point: &Summary) -> Option<&Series<'r>> {
        self.all().find(|series| series.summaries().any(|it| it.point.index == point.point.index))
    }

    /// The points of all series, with their places.
    pub fn placed(&self) -> impl Iterator<Item = (f64, &'r Summary)> {
        self.series.iter().flat_map(|series| series.points.iter().copied())
    }

    /// Every place at which a series has a point, from left to right.
    pub fn places(&self) -> Vec<f64> {
        self.placed().map(|(x, _)| x).sorted_by(f64::total_cmp).dedup().collect()
    }

    pub fn lines(&self, axis: &Axis, column: &str) -> Vec<Line> {
        let needs_no_label = axis.names_the_scheme() && axis.series_columns.is_empty();
        let line = |series: &Series| Line {
            label: if needs_no_label { String::new() } else { series.label.clone() },
            style: series.style,
            trace: axis.trace(),
            dots: series.points.iter().map(|(x, point)| dot(*x, point, column)).collect(),
        };
        // A scheme to which the column does not apply has no line.
        let applies = |point: &Summary| point.number("mean_ms").is_none() || point.number(column).is_some();
        self.series.iter().filter(|series| series.summaries().any(applies)).map(line).collect()
    }

    pub fn rules(&self, column: &str) -> Vec<Rule> {
        let rule = |Series { label, style, points }: &Series| {
            let point = points[0].1;
            let doubt = match point.status() {
                Status::Ok => String::new(),
                status => format!(", {status}"),
            };
            let level = Level::Y(dot(0.0, point, column).y?);
            Some(Rule { label: format!("reference: {label}{doubt}"), style: *style, level })
        };
        self.references.iter().filter_map(rule).collect()
    }
}

/// `None` for a limit that is far from all these values, and would only flatten their lines.
pub(super) fn limit_rule(requirement: &Requirement, mut values: impl Iterator<Item = f64>) -> Option<Rule> {
    let is_near = values.any(|value| (value / 100.0..=value.max(1.0) * 100.0).contains(&requirement.limit));
    let style = Style { colour: INK, dash: Dash::DASHED, ..Style::nth(0) };
    let label = format!("required: {}", requirement.in_words());
    is_near.then_some(Rule { label, style, level: Level::Y(requirement.limit) })
}

pub(super) fn dot(x: f64, point: &Summary, column: &str) -> Dot {
    let (point, column) = point.part(column);
    let y = point.number(column).filter(|_| point.status() != Status::Failed);
    let flag = match point.status() {
        _ if y.is_none() => Flag::Missing,
        Status::HarnessLimited => Flag::HarnessLimited,
        Status::Lossy => Flag::Lossy,
        Status::Crashed => Flag::Crashed,
        status if status.is_saturated() && grows_when_saturated(column) => Flag::LowerBound,
        status if status.is_saturated() => Flag::Saturated,
        _ => Flag::Sound,
    };
    Dot { x, y, interval: point.ci95(column).filter(|_| flag != Flag::LowerBound), flag }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::draw::Dash;

    fn styles<const N: usize>(schemes: [&str; N]) -> Vec<Style> {
        let styles = styles_of(schemes.map(Field::text).into(), &["aop", "server", "p2p", "vsm"]);
        styles.into_iter().map(|(_, style)| style).collect()
    }

    #[test]
    fn a_scheme_keeps_its_look_in_any_company_and_shares_it_with_none() {
        let all = styles(["p2p", "vsm", "server", "aop", "zones", "a", "e", "i"]);
        assert_eq!([all[3].dash, all[0].dash, all[2].dash], [Dash::SOLID, Dash::DOTTED, Dash::DASHED]);
        assert_eq!(styles(["zones", "aop", "vsm"]), [all[4], all[3], all[1]]);
        assert!(all.iter().enumerate().all(|(place, style)| !all[..place].contains(style)));
    }
}
