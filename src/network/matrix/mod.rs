//! Measured delays between sites, from a square table or a `from,to,value` list.

mod cells;
mod list;
mod square;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::cells::Cells;
use crate::input::{self, Reading, Sheet, Unreadable};
use crate::random::Rng;
use crate::units::Span;
use crate::words::{several, significant};

const MAX_MIB: u64 = 256;

/// A median one-way delay outside this suggests a wrong unit.
const PLAUSIBLE: std::ops::RangeInclusive<Span> = Span::from_nanos(500_000)..=Span::from_secs(1);

/// `network.latency_matrix`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MatrixSettings {
    pub file: String,
    unit: Unit,
    round_trip: bool,
}

impl Default for MatrixSettings {
    fn default() -> Self {
        Self { file: String::new(), unit: Unit::Ms, round_trip: true }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Unit {
    S,
    Ms,
    #[serde(alias = "µs")]
    Us,
    Ns,
}

impl Unit {
    fn seconds(self) -> f64 {
        match self {
            Self::S => 1.0,
            Self::Ms => 1e-3,
            Self::Us => 1e-6,
            Self::Ns => 1e-9,
        }
    }
}

pub(crate) struct Matrix {
    /// One way, from each site to each. A site's delay to itself is the smallest in its row.
    rows: Vec<Vec<Span>>,
    shortest: Span,
    median: Span,
    pub reading: Reading,
}

impl Matrix {
    pub fn read(settings: &MatrixSettings) -> Result<Self, Unreadable> {
        let path = Path::new(&settings.file);
        input::limit_size(path, &[path.into()], MAX_MIB)?;
        let (sheet, mut reading) = (Sheet::read(path)?, Reading::default());
        let legs = if settings.round_trip { 2.0 } else { 1.0 };
        let mut cells = Cells { numbers: sheet.numbers(), seconds_per_unit: settings.unit.seconds() / legs };
        let rows = match list::Layout::find(&sheet.head()?)? {
            Some(layout) => {
                reading.warnings.extend(layout.other_unit(settings.unit.seconds()));
                layout.read(&sheet, &mut cells, &mut reading)?
            }
            None => square::read(&sheet, &mut cells, &mut reading)?,
        };
        reading.warnings.extend(cells.numbers.doubt());
        Self::filled(rows, reading)
            .ok_or_else(|| Unreadable::new(path, "it gives no delay between two different sites"))
    }

    fn filled(mut rows: Vec<Vec<Span>>, mut reading: Reading) -> Option<Self> {
        let sites = rows.len();
        let pairs =
            || (0..sites).flat_map(|from| (0..sites).map(move |to| (from, to))).filter(|it| it.0 != it.1);
        let mut given: Vec<Span> =
            pairs().map(|(from, to)| rows[from][to]).filter(|it| *it > Span::ZERO).collect();
        let (shortest, longest, middle) = (*given.iter().min()?, *given.iter().max()?, given.len() / 2);
        let upper = *given.select_nth_unstable(middle).1;
        let median = match given[..middle].iter().max() {
            Some(&lower) if given.len().is_multiple_of(2) => (lower + upper) / 2,
            _ => upper,
        };
        let gaps = sites * (sites - 1) - given.len();
        let unknown = pairs().filter(|&(from, to)| rows[from][to].max(rows[to][from]) == Span::ZERO).count();
        for (from, to) in pairs() {
            if rows[from][to] == Span::ZERO {
                rows[from][to] = Some(rows[to][from]).filter(|back| *back > Span::ZERO).unwrap_or(median);
            }
        }
        for (site, row) in rows.iter_mut().enumerate() {
            row[site] = row.iter().copied().filter(|delay| *delay > Span::ZERO).min()?;
        }
        let [least, usual, most] =
            [shortest, median, longest].map(|delay| significant(delay.as_millis_f64()));
        reading.facts.extend([
            ("sites", sites.to_string()),
            ("one-way delay", format!("median {usual} ms, from {least} to {most} ms")),
            ("gaps", gaps.to_string()),
        ]);
        if gaps > 0 {
            reading.warnings.push(format!(
                "{} empty or zero: {} took the reverse direction's value, and {unknown} the median",
                several(gaps, "cell") + if gaps == 1 { " is" } else { " are" },
                gaps - unknown
            ));
        }
        if !PLAUSIBLE.contains(&median) {
            let warning = format!("a median delay of {usual} ms one way is implausible; check the unit");
            reading.warnings.push(warning);
        }
        Some(Self { rows, shortest, median, reading })
    }

    pub fn sites(&self) -> usize {
        self.rows.len()
    }

    pub fn shortest(&self) -> Span {
        self.shortest
    }

    pub fn median(&self) -> Span {
        self.median
    }

    /// The delays between at most `count` sites, drawn in a random order that does not depend on `count`.
    pub(super) fn draw(&self, count: usize, rng: &mut Rng) -> Vec<Arc<[Span]>> {
        let mut sites = rng.permutation(self.rows.len());
        sites.truncate(count);
        sites.iter().map(|from| sites.iter().map(|to| self.rows[*from][*to]).collect()).collect()
    }
}
