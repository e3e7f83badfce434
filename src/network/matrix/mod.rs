//! Measured delays between sites, from a square table, a `from,to,value` list or JSON.

mod cells;
mod inline;
mod json;
mod list;
mod settings;
mod square;
#[cfg(test)]
mod tests;

use std::path::Path;

use self::cells::{Cells, FORMS, Table};
pub(crate) use self::settings::MatrixSettings;
use crate::input::{self, Reading, Sheet, TextReader, Unreadable};
use crate::invalid::Invalid;
use crate::keys;
use crate::units::Span;
use crate::words::{several, significant};

const MAX_MIB: u64 = 256;

/// A median one-way delay outside this suggests a wrong unit.
const PLAUSIBLE: std::ops::RangeInclusive<Span> = Span::from_nanos(500_000)..=Span::from_secs(1);

/// A message lists the labels only where there are no more.
const MOST_LISTED: usize = 30;
const NO_DELAY: &str = "it gives no delay between two different sites";

pub(crate) struct Matrix {
    /// One way, from each site to each. A site's delay to itself is the smallest in its row.
    rows: Vec<Vec<Span>>,
    /// As it was given.
    diagonal: Vec<Span>,
    labels: Vec<String>,
    pub shortest: Span,
    pub median: Span,
    pub longest: Span,
    pub reading: Reading,
}

fn read_sheet(
    sheet: &Sheet<'_>,
    settings: &MatrixSettings,
    reading: &mut Reading,
) -> Result<Table, Unreadable> {
    let mut cells = Cells { numbers: sheet.numbers(), settings };
    let head = sheet.head()?;
    let table = match list::Layout::find(&head, settings)? {
        Some(layout) => layout.read(sheet, &mut cells, reading)?,
        None if settings.column.is_some() || settings.site_columns.is_some() => {
            let reason = "found no header with from, to and the delays; check network.latency_matrix.column and site_columns";
            return Err(Unreadable::new(sheet.path, reason));
        }
        None => square::read(sheet, &mut cells, reading).map_err(|error| list::or_a_list(error, &head))?,
    };
    reading.warnings.extend(cells.numbers.doubt());
    Ok(table)
}

impl Matrix {
    pub fn read(settings: &MatrixSettings) -> Result<Self, Unreadable> {
        let path = Path::new(&settings.file);
        let (mut reader, mut reading) = (TextReader::new(path, &[path.into()], MAX_MIB)?, Reading::default());
        let table = if input::extension(path) == "json" {
            json::read(path, &reader.read(path)?, settings, &mut reading)?
        } else {
            let sheet = reader.read(path).and_then(|text| Sheet::new(path, text));
            let table = sheet.and_then(|sheet| read_sheet(&sheet, settings, &mut reading));
            table.map_err(|error| error.or_other_form(path, FORMS))?
        };
        let values = if settings.round_trip { "round trips, which are halved" } else { "one way" };
        reading.facts.push(("values", values.into()));
        Self::filled(table, reading).ok_or_else(|| Unreadable::new(path, NO_DELAY))
    }

    /// `None` where the settings hold no delays of their own.
    pub fn inline(settings: &MatrixSettings) -> Option<Result<Self, Invalid>> {
        let refuse = |reason| Invalid::new("network.latency_matrix.delays", reason);
        let Some(delays) = &settings.delays else {
            return settings
                .sites
                .as_ref()
                .map(|_| Err(refuse("sites needs it: a row of delays for each site")));
        };
        let table = inline::read(settings, delays);
        Some(table.and_then(|table| Self::filled(table, Reading::default()).ok_or_else(|| refuse(NO_DELAY))))
    }

    fn filled(Table { mut rows, labels }: Table, mut reading: Reading) -> Option<Self> {
        let sites = rows.len();
        let diagonal = (0..sites).map(|site| rows[site][site]).collect();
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
            let warning = format!(
                "a median delay of {usual} ms one way is implausible; check network.latency_matrix.unit"
            );
            reading.warnings.push(warning);
        }
        Some(Self { rows, diagonal, labels, shortest, median, longest, reading })
    }

    pub fn sites(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn delay(&self, from: usize, to: usize) -> Span {
        self.rows[from][to]
    }

    /// Between two nodes at one site, where the diagonal gives it.
    pub(super) fn delay_within(&self, site: usize) -> Option<Span> {
        Some(self.diagonal[site]).filter(|delay| *delay > Span::ZERO)
    }

    pub(super) fn name(&self, site: usize) -> String {
        self.labels.get(site).cloned().unwrap_or_else(|| (site + 1).to_string())
    }

    /// The site with this label, in any case, or else with this number. An error says which there are.
    pub(super) fn find(&self, name: &str) -> Result<usize, String> {
        let (labels, name) = (|| self.labels.iter().map(String::as_str), name.trim());
        let numbered = name.parse().ok().filter(|number| (1..=self.sites()).contains(number));
        let found = labels().position(|label| label == name);
        let found = found.or_else(|| labels().position(|label| label.to_lowercase() == name.to_lowercase()));
        found.or(numbered.map(|number| number - 1)).ok_or_else(|| {
            let numbers = format!("a number from 1 to {}", self.sites());
            match self.labels.len() {
                0 => format!("unknown site {name:?}; the matrix has no labels, so give {numbers}"),
                1..=MOST_LISTED => format!("{}, or {numbers}", keys::unknown("site", name, labels())),
                _ => {
                    format!("unknown site {name:?};{} give a label or {numbers}", keys::hint(name, labels()))
                }
            }
        })
    }
}
