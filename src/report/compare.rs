//! Two result folders, point by point.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::columns::{self, Field};
use super::figures::{Axis, Sweep, caption, panel_of, reading_notes};
use super::plot::{Dot, Drawing, Figure, Flag, INK, Level, Line, Panel, Rule, Scale, Style, Titles};
use super::results::{Results, Summary, column_of_key};
use super::tables::{Table, varied_columns};
use crate::keys;
use crate::measure::{Delays, Status};
use crate::units::Span;
use crate::words::rounded;

const STEM: &str = "comparison";
/// The terminal leaves these to the CSV file.
const FURTHER_COLUMNS: [&str; 6] =
    ["p99_ms", "missed_pct", "server_datagrams_per_s", "repeats", "events", "expected"];

/// A folder's results, and what the user called it.
pub(crate) struct Side {
    pub name: String,
    pub results: Results,
}

pub(crate) struct Comparison<'r> {
    sides: &'r [Side; 2],
    /// The columns by which points are matched: all that either side sweeps.
    keys: Vec<&'r str>,
    pairs: Vec<Pair<'r>>,
    tolerance_pct: Option<f64>,
}

/// The same point in A and in B. At least one is there.
struct Pair<'r>([Option<&'r Summary>; 2]);

#[derive(PartialEq)]
enum Judgement {
    Within,
    Beyond(String),
    /// With the reason.
    NotJudged(&'static str),
}

impl<'r> Pair<'r> {
    fn either(&self) -> &'r Summary {
        self.0[0].or(self.0[1]).expect("a pair has a point")
    }

    fn both(&self) -> Option<(&'r Summary, &'r Summary)> {
        self.0[0].zip(self.0[1])
    }

    /// By how much B's mean is above A's, saturated or not, over the repeats that both have.
    fn rise_pct(&self) -> Option<f64> {
        let (a, b) = self.both().filter(|(a, b)| a.status != Status::Failed && b.status != Status::Failed)?;
        let mean = |side: usize| {
            let mut delays = Delays::default();
            for measured in a.shared_runs(b).filter_map(|runs| runs[side].record.measurements.as_ref()) {
                delays.merge(&measured.deliveries.reported().delays());
            }
            delays.mean().map(Span::as_millis_f64)
        };
        let (a, b) = (mean(0)?, mean(1)?);
        Some(if a == b { 0.0 } else { (b / a - 1.0) * 100.0 })
    }

    /// The same, where both have a mean.
    fn difference_pct(&self) -> Option<f64> {
        let is_steady = self.0.iter().flatten().all(|point| !point.status.is_saturated());
        self.rise_pct().filter(|rise| is_steady && rise.is_finite())
    }

    /// Whether `events` and `expected` agree in every repeat that both finished.
    fn same_workload(&self) -> Option<bool> {
        let (a, b) = self.both()?;
        let agreements = a
            .shared_runs(b)
            .map(|[a, b]| ["events", "expected"].iter().all(|it| a.number(it) == b.number(it)));
        agreements.reduce(|all, one| all && one)
    }

    /// A column that names the point. It can differ where neither side sweeps it.
    fn label(&self, name: &str) -> Field {
        match self.both().map(|(a, b)| (a.field(name), b.field(name))).filter(|(a, b)| a != b) {
            Some((a, b)) => Field::Text(format!("{a} in A, {b} in B")),
            None => self.either().field(name),
        }
    }

    fn judge(&self, tolerance_pct: f64) -> Judgement {
        let Some((a, b)) = self.both() else {
            return Judgement::NotJudged(if self.0[0].is_some() { "only in A" } else { "only in B" });
        };
        let statuses = || Judgement::Beyond(format!("it is {} in A and {} in B", a.status, b.status));
        let Some(rise) = self.rise_pct() else { return statuses() };
        // A saturated point has no mean, but its lower bound can already be too far above the other's.
        match (a.status.is_saturated(), b.status.is_saturated()) {
            (false, false) if rise.abs() <= tolerance_pct => Judgement::Within,
            (false, false) => Judgement::Beyond(format!("mean_ms differs by {rise:+.2}%")),
            (false, true) if rise > tolerance_pct => statuses(),
            (true, false) if -rise > tolerance_pct => statuses(),
            _ => Judgement::NotJudged("saturated"),
        }
    }
}

impl<'r> Comparison<'r> {
    pub fn new(sides: &'r [Side; 2], tolerance_pct: Option<f64>) -> Self {
        let mut keys: Vec<&str> = Vec::new();
        for key in sides.iter().flat_map(|side| &side.results.manifest.swept).map(|key| column_of_key(key)) {
            if !keys.contains(&key) && key != "repeats" {
                keys.push(key);
            }
        }
        // The probes of two searches meet only at the same size.
        if sides.iter().any(|side| side.results.manifest.capacity_ceiling.is_some())
            && !keys.contains(&"peers")
        {
            keys.push("peers");
        }
        let keyed = |point: &'r Summary| (keys.iter().map(|key| point.field(key)).collect::<Vec<_>>(), point);
        let mut unmatched: Vec<_> = sides[1].results.summaries.iter().map(keyed).collect();
        let pair = |(key, a)| {
            let place = unmatched.iter().position(|(other, _)| *other == key);
            Pair([Some(a), place.map(|place| unmatched.remove(place).1)])
        };
        let mut pairs: Vec<Pair> = sides[0].results.summaries.iter().map(keyed).map(pair).collect();
        pairs.extend(unmatched.into_iter().map(|(_, b)| Pair([None, Some(b)])));
        Self { sides, keys, pairs, tolerance_pct }
    }

    /// A sentence for each point beyond the tolerance. No data meets nothing.
    pub fn breaches(&self) -> Vec<String> {
        let Some(tolerance) = self.tolerance_pct else { return Vec::new() };
        let breach = |pair: &Pair| match pair.judge(tolerance) {
            Judgement::Beyond(how) => {
                Some(format!("{} is not within {tolerance}%: {how}", pair.either().title()))
            }
            _ => None,
        };
        let mut breaches: Vec<String> = self.pairs.iter().filter_map(breach).collect();
        breaches.extend(self.sides.iter().flat_map(|side| side.results.left_out.clone()));
        breaches.extend(self.unfinished());
        if breaches.is_empty() && self.pairs.iter().all(|pair| pair.judge(tolerance) != Judgement::Within) {
            breaches.push("no point has a mean delay in both folders, so nothing could be judged".into());
        }
        breaches
    }

    fn table(&self, further: &[&str]) -> Table {
        let mut names = varied_columns(&self.sides[0].results);
        names.extend(self.keys.iter().filter(|key| !names.contains(key)).collect::<Vec<_>>());
        let sided = |name: &&str| [format!("{name}_a"), format!("{name}_b")];
        let mut header: Vec<String> = names.iter().map(|name| name.to_string()).collect();
        header.extend(["status", "mean_ms"].iter().flat_map(sided));
        header.extend(["difference_pct", "same_workload"].map(String::from));
        header.extend(self.tolerance_pct.map(|_| "verdict".into()));
        header.extend(further.iter().flat_map(sided));
        let row = |pair: &Pair| {
            let sided =
                |name: &&str| pair.0.map(|point| point.map_or(Field::Empty, |point| point.field(name)));
            let mut row: Vec<Field> = names.iter().map(|name| pair.label(name)).collect();
            row.extend(["status", "mean_ms"].iter().flat_map(sided));
            row.push(Field::measured(pair.difference_pct()));
            row.push(
                pair.same_workload()
                    .map_or(Field::Empty, |same| Field::text(if same { "yes" } else { "no" })),
            );
            row.extend(self.tolerance_pct.map(|tolerance| match pair.judge(tolerance) {
                Judgement::Within => Field::text("within"),
                Judgement::Beyond(_) => Field::text("beyond"),
                Judgement::NotJudged(reason) => Field::text(format!("not judged: {reason}")),
            }));
            row.extend(further.iter().flat_map(sided));
            row
        };
        Table { rows: self.pairs.iter().map(row).collect(), header }
    }

    /// The self-reported metrics for which any point has a value.
    fn metrics(&self) -> Vec<&'r str> {
        let mut metrics = Vec::new();
        for Side { results, .. } in self.sides {
            let has_value = |name: &&str| results.is_measured(name);
            metrics.extend(results.metric_names().into_iter().filter(has_value));
        }
        metrics.sort_unstable();
        metrics.dedup();
        metrics
    }

    /// Where a metric differs most.
    fn metric_change(&self, name: &str) -> Option<String> {
        let changes = self.pairs.iter().filter_map(|pair| {
            let (a, b) = pair.both()?;
            Some(((b.number(name)? - a.number(name)?).abs(), a, b))
        });
        let (_, a, b) = changes.filter(|it| it.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(format!(
            "The self-reported {name} differs most at {}: {} in A and {} in B.",
            a.title(),
            a.figure(name),
            b.figure(name)
        ))
    }

    /// Who is who, what differs, and how far apart they are.
    fn sentences(&self) -> Vec<String> {
        let introduce = |(side, letter): (&Side, &str)| {
            format!("{letter} is {}. {}", side.name, caption::method(&side.results))
        };
        let mut sentences: Vec<String> = self.sides.iter().zip(["A", "B"]).map(introduce).collect();
        let mut changes = Vec::new();
        for (a, b) in self.pairs.iter().filter_map(Pair::both) {
            note_changes("", &a.point.settings.to_json(), &b.point.settings.to_json(), &mut changes);
        }
        if !changes.is_empty() {
            let changes: Vec<&str> = changes.iter().map(|(_, change)| change.as_str()).collect();
            sentences.push(format!("From A to B, {}.", changes.join(", ")));
        }
        if self.pairs.iter().filter_map(Pair::both).any(|(a, b)| a.runs.len() != b.runs.len()) {
            sentences.push(
                "Each repeat is a world of its own, so differences are over the repeats that both have."
                    .into(),
            );
        }
        let same: Vec<bool> = self.pairs.iter().filter_map(Pair::same_workload).collect();
        sentences.push(match (same.len(), same.iter().filter(|same| !**same).count()) {
            (0, _) => "They have no finished run in common.".into(),
            (all, 0) => {
                format!("Run by run, events and expected are identical at every shared point ({all}).")
            }
            (all, differing) => format!("Events or expected differ at {differing} of {all} shared points."),
        });
        let differences = self.pairs.iter().filter_map(|pair| Some((pair.difference_pct()?, pair.either())));
        if let Some((largest, point)) = differences.max_by(|a, b| a.0.abs().total_cmp(&b.0.abs())) {
            sentences.push(match largest {
                0.0 => "The mean delays of the unsaturated points are identical.".into(),
                _ => format!("The largest difference in mean delay is {largest:+.2}%, at {}.", point.title()),
            });
        }
        // A mean is over what arrived, so equal means can hide a loss.
        let misses = self.pairs.iter().filter_map(|pair| {
            let (a, b) = pair.both().filter(|_| pair.difference_pct().is_some())?;
            Some(((b.number("missed_pct")? - a.number("missed_pct")?).abs(), a, b))
        });
        if let Some((_, a, b)) = misses.filter(|it| it.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0)) {
            let [in_a, in_b] = [a, b].map(|point| point.figure("missed_pct"));
            sentences.push(format!("Misses differ most at {}: {in_a}% in A and {in_b}% in B.", a.title()));
        }
        sentences.extend(self.metrics().into_iter().filter_map(|name| self.metric_change(name)));
        sentences.extend(self.unfinished().map(|sentence| sentence + "."));
        sentences
    }

    fn unfinished(&self) -> impl Iterator<Item = String> {
        let sides = self.sides.iter().filter(|side| side.results.manifest.finished.is_none());
        sides.map(|side| format!("{} has not finished", side.name))
    }

    pub fn printout(&self) -> String {
        format!("{}\n{}\n", self.table(&[]).aligned(), self.sentences().join("\n"))
    }

    /// The files that [`save`](Self::save) writes.
    pub fn files() -> [String; 3] {
        ["csv", "png", "svg"].map(|extension| format!("{STEM}.{extension}"))
    }

    /// Writes comparison.csv, .png and .svg.
    pub fn save(&self, folder: &Path) -> Result<()> {
        self.table(&[&FURTHER_COLUMNS[..], &self.metrics()].concat())
            .write_csv(&folder.join(format!("{STEM}.csv")))?;
        self.figure().save(folder, STEM)
    }

    fn figure(&self) -> Figure {
        let points = self.sides.each_ref().map(|side| side.results.summaries.iter().collect::<Vec<_>>());
        let axis = Axis::choose(&points.concat(), &self.sides[0].results.manifest.figure);
        let sweeps = [0, 1].map(|side| Sweep::of(&axis, &points[side], &self.sides[side].results.manifest));
        let (mut lines, mut rules) = (Vec::new(), Vec::new());
        for (sweep, letter) in sweeps.iter().zip(["A", "B"]) {
            let style = |style: Style| if letter == "B" { style.variant(1).paler() } else { style };
            let label =
                |label: &str| if label.is_empty() { letter.into() } else { format!("{letter}: {label}") };
            let restyled = |it: Line| Line { label: label(&it.label), style: style(it.style), ..it };
            lines.extend(sweep.lines(&axis, "mean_ms").into_iter().map(restyled));
            let restyled = |it: Rule| Rule { label: label(&it.label), style: style(it.style), ..it };
            rules.extend(sweep.rules("mean_ms").into_iter().map(restyled));
        }
        let panels = vec![
            panel_of(columns::find("mean_ms").expect("it is a column"), &axis, lines, rules),
            self.differences(&axis, &sweeps[0]),
        ];
        let notes = self.sentences().into_iter().chain(reading_notes(&panels).map(String::from));
        let [a, b] = self.sides;
        let title = format!("{} (A) against {} (B)", a.name, b.name);
        Figure { titles: Titles { title, caption: notes.collect::<Vec<_>>().join(" ") }, panels }
    }

    fn differences(&self, axis: &Axis, sweep: &Sweep) -> Panel {
        let dot = |&(x, a): &(f64, &Summary)| {
            let pair =
                self.pairs.iter().find(|pair| pair.0[0].is_some_and(|it| it.point.index == a.point.index))?;
            let is_in_doubt = pair.0.iter().flatten().any(|point| point.status == Status::HarnessLimited);
            let flag = if is_in_doubt { Flag::HarnessLimited } else { Flag::Sound };
            Some(Dot { flag, ..Dot::at(x, pair.difference_pct()?) })
        };
        let lines = sweep.series.iter().map(|series| Line {
            label: String::new(),
            style: series.style,
            trace: axis.trace(),
            dots: series.points.iter().filter_map(dot).collect(),
        });
        let bounds =
            self.tolerance_pct.into_iter().flat_map(|tolerance| [tolerance, -tolerance]).map(|bound| Rule {
                label: format!("tolerance, ± {}%", rounded(bound.abs())),
                style: Style { colour: INK, ..Style::nth(1) },
                level: Level::Y(bound),
            });
        let scale = |values: &[f64]| Scale::around_zero("B against A (%)", values);
        Panel::new(
            "Difference at unsaturated points",
            axis.scale.clone(),
            lines.collect(),
            bounds.collect(),
            scale,
        )
    }
}

/// Notes each key that both sides have with different values, once.
fn note_changes(key: &str, a: &Value, b: &Value, changes: &mut Vec<(String, String)>) {
    if let (Value::Object(ours), Value::Object(theirs)) = (a, b) {
        for (name, (a, b)) in ours.iter().filter_map(|(name, a)| Some((name, (a, theirs.get(name)?)))) {
            note_changes(&keys::join(key, name), a, b, changes);
        }
    } else if a != b && changes.iter().all(|(noted, _)| noted != key) {
        let [a, b] =
            [a, b].map(|it| if it.is_null() { Field::text("unset") } else { Field::of_setting(Some(it)) });
        changes.push((key.into(), format!("{key} goes from {a} to {b}")));
    }
}
