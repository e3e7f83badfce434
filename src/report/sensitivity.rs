//! In which range of each swept assumption each claim holds.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use plotters::style::Color;

use super::charts::caption;
use super::claims::{Outcome, Verdict, verdicts};
use super::columns::Field;
use super::draw::{Align, Canvas, INK, MUTED, Pixel, Style, Titles, Type};
use super::naming::{grouped, sort_by_size, title_of, typeset, unique};
use super::results::Results;
use super::tables::Table;
use crate::experiment::BadInput;
use crate::words::listed;

const STEM: &str = "sensitivity";
const BLOCK_WIDTH: f64 = 1000.0;
const ROW: f64 = 44.0;
const LABELS_WIDTH: f64 = 90.0;
const LEGEND_HEIGHT: f64 = 60.0;

/// One key, with a row of verdicts for each claim.
struct Assumption {
    key: String,
    /// In rising order, where they have one.
    values: Vec<Field>,
    verdicts: Vec<Verdict>,
}

impl Assumption {
    fn new(key: String, verdicts: Vec<Verdict>) -> Self {
        let mut values = unique(verdicts.iter().map(|verdict| verdict.values[0].1.clone()));
        sort_by_size(&mut values);
        Self { key, values, verdicts }
    }

    fn outcome(&self, claim: &str, value: &Field) -> Option<Outcome> {
        let found = self.verdicts.iter().find(|it| it.claim == claim && it.values[0].1 == *value);
        found.map(|verdict| verdict.outcome)
    }

    /// The values with this outcome, such as `0 to 62, 3,000`.
    fn ranges(&self, claim: &str, outcome: Outcome) -> Field {
        let stretches = self.values.split(|value| self.outcome(claim, value) != Some(outcome));
        let range = |stretch: &[Field]| match stretch {
            [] => None,
            [only] => Some(only.to_string()),
            [first, .., last] => Some(format!("{first} to {last}")),
        };
        let ranges: Vec<String> = stretches.filter_map(range).collect();
        if ranges.is_empty() { Field::Empty } else { Field::Text(ranges.join(", ")) }
    }
}

pub(crate) struct Sensitivity {
    claims: Vec<(&'static str, &'static str)>,
    assumptions: Vec<Assumption>,
    titles: Titles,
}

impl Sensitivity {
    /// Each folder, given with its name, must sweep one key that its claims do not range over.
    pub fn of(folders: &[(String, Results)]) -> Result<Self, BadInput> {
        let mut all: Vec<Verdict> = Vec::new();
        for (name, results) in folders {
            let verdicts = verdicts(results);
            if verdicts.is_empty() || verdicts.iter().any(|verdict| verdict.values.len() != 1) {
                return Err(BadInput(format!(
                    "{name} must list claims, and sweep exactly one key that they do not range over, as with --set 'sweep.seed=[1,2,3]'"
                )));
            }
            for verdict in verdicts {
                if all.iter().any(|it| it.claim == verdict.claim && it.values == verdict.values) {
                    let (claim, setting) = (verdict.claim, verdict.setting());
                    return Err(BadInput(format!(
                        "{name} judges {claim} with {setting} a second time; leave one folder out"
                    )));
                }
                all.push(verdict);
            }
        }
        let claims: Vec<_> = all.iter().map(|it| (it.claim, it.statement)).sorted().dedup().collect();
        let by_key = grouped(all, |verdict| verdict.values[0].0.clone());
        let assumptions = by_key.into_iter().map(|(key, verdicts)| Assumption::new(key, verdicts)).collect();
        let titles = titles(folders, &claims);
        Ok(Self { claims, assumptions, titles })
    }

    fn table(&self) -> Table {
        let mut rows = Vec::new();
        for ((claim, _), assumption) in self.claims.iter().cartesian_product(&self.assumptions) {
            if assumption.verdicts.iter().any(|it| it.claim == *claim) {
                let ranges = Outcome::ALL.map(|outcome| assumption.ranges(claim, outcome));
                rows.push([&[Field::text(claim), Field::text(&assumption.key)][..], &ranges].concat());
            }
        }
        Table::new(&["claim", "key", "reproduced", "not_reproduced", "inconclusive"], rows)
    }

    pub fn printout(&self) -> String {
        self.table().aligned()
    }

    /// The files that [`save`](Self::save) writes.
    pub fn files() -> [String; 3] {
        ["csv", "png", "svg"].map(|extension| format!("{STEM}.{extension}"))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        self.table().write_csv(&folder.join(format!("{STEM}.csv")))?;
        self.draw().save(folder, STEM)
    }

    fn block_height(&self) -> f64 {
        (self.claims.len() as f64 + 4.0) * ROW
    }

    fn draw(&self) -> Canvas {
        let (columns, rows) =
            (self.assumptions.len().min(2) as f64, self.assumptions.len().div_ceil(2) as f64);
        let mut canvas = Canvas::new(columns * BLOCK_WIDTH, LEGEND_HEIGHT + rows * self.block_height());
        for (place, outcome) in Outcome::ALL.into_iter().enumerate() {
            let (x, y) = (Titles::MARGIN + 30.0 + place as f64 * 335.0, ROW / 2.0);
            draw_outcome(&mut canvas, (x, y), 60.0, outcome);
            canvas.text(&outcome.name().replace('-', " "), (x + 40.0, y + 2.0), Align::Left, Type::LABEL);
        }
        for (place, assumption) in self.assumptions.iter().enumerate() {
            let top = LEGEND_HEIGHT + (place / 2) as f64 * self.block_height();
            self.draw_block(&mut canvas, assumption, ((place % 2) as f64 * BLOCK_WIDTH, top));
        }
        self.titles.around(canvas)
    }

    fn draw_block(&self, canvas: &mut Canvas, assumption: &Assumption, (left, top): Pixel) {
        let (left, room) = (left + Titles::MARGIN, BLOCK_WIDTH - 2.0 * Titles::MARGIN - LABELS_WIDTH);
        canvas.text(&title_of(&assumption.key), (left, top + ROW / 2.0), Align::Left, Type::HEADING);
        let step = room / assumption.values.len() as f64;
        let across = |place: usize| left + LABELS_WIDTH + (place as f64 + 0.5) * step;
        for (place, value) in assumption.values.iter().enumerate() {
            let label = Type::NOTE.wrap(&typeset(value).replace('\u{a0}', " "), step);
            let top = top + 3.0 * ROW - Type::NOTE.height(&label[..label.len().min(2)]);
            canvas.paragraph(&label[..label.len().min(2)], (across(place), top), Align::Center, Type::NOTE);
        }
        for (row, (claim, _)) in self.claims.iter().enumerate() {
            let y = top + (row as f64 + 3.5) * ROW;
            canvas.text(claim, (left + 10.0, y), Align::Left, Type::LABEL);
            for (place, value) in assumption.values.iter().enumerate() {
                if let Some(outcome) = assumption.outcome(claim, value) {
                    draw_outcome(canvas, (across(place), y), step - 4.0, outcome);
                }
            }
        }
    }
}

fn titles(folders: &[(String, Results)], claims: &[(&str, &str)]) -> Titles {
    let methods = folders.iter().map(|(_, it)| format!("{}: {}", it.manifest.name, caption::method(it)));
    let statements = listed(claims.iter().map(|(claim, statement)| format!("{claim}, \"{statement}\"")));
    let caption = format!(
        "Each block varies one key, and leaves the others as their experiment has them. Columns are the values that were run, evenly spaced. Each folder's claims.csv says why a verdict is inconclusive. {} The claims are {statements}.",
        methods.sorted().dedup().join(" ")
    );
    Titles { title: "Where each claim holds".into(), caption }
}

/// A tile with a sign, so that it reads without colour too.
fn draw_outcome(canvas: &mut Canvas, (x, y): Pixel, width: f64, outcome: Outcome) {
    let colour = match outcome {
        Outcome::Reproduced => Style::nth(0).colour,
        Outcome::NotReproduced => Style::nth(1).colour,
        Outcome::Inconclusive => MUTED,
    };
    let (dx, dy) = (width / 2.0, ROW / 2.0 - 2.0);
    let opacity = if outcome == Outcome::Inconclusive { 0.08 } else { 0.3 };
    canvas.rectangle((x - dx, y - dy), (x + dx, y + dy), colour.mix(opacity));
    match outcome {
        Outcome::Reproduced => {
            canvas.stroke(&[(x - 10.0, y), (x - 3.0, y + 8.0), (x + 10.0, y - 9.0)], INK, 4.0)
        }
        Outcome::NotReproduced => canvas.cross((x, y), INK),
        Outcome::Inconclusive => canvas.text("?", (x, y + 2.0), Align::Center, Type::NOTE),
    }
}
