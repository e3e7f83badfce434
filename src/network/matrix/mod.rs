//! Measured delays between sites, from a square table, a `from,to,value` list or JSON.

mod cells;
mod inline;
mod json;
mod list;
mod settings;
mod square;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;

use self::cells::{Cells, FORMS};
use self::settings::KEYS;
pub(crate) use self::settings::{MatrixSettings, SiteName};
use self::table::Table;
use crate::input::{self, Numbers, Reading, Rules, Sheet, TextReader, Unreadable, folded, quoted};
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
    /// The sites in the order in which they were given.
    numbered: Vec<usize>,
    pub shortest: Span,
    pub median: Span,
    pub longest: Span,
    pub reading: Reading,
}

fn read_sheet(sheet: &Sheet<'_>, cells: &mut Cells<'_>, reading: &mut Reading) -> Result<Table, Unreadable> {
    let (head, settings) = (sheet.head()?, cells.settings);
    match list::Layout::find(&head, settings)? {
        Some(layout) => layout.read(sheet, cells, reading),
        None if settings.column.is_some() || settings.site_columns.is_some() => {
            let reason =
                format!("found no header with from, to and the delays; check {KEYS}.column and site_columns");
            Err(Unreadable::new(sheet.path, reason))
        }
        None => square::read(sheet, cells, reading).map_err(|error| list::or_a_list(error, &head)),
    }
}

/// Also returns whether the unit was assumed.
fn read_file(
    path: &Path,
    settings: &MatrixSettings,
    reading: &mut Reading,
) -> Result<(Table, bool), Unreadable> {
    let mut reader = TextReader::new(path, &[path.into()], MAX_MIB, settings.rules)?;
    if input::extension(path) == "json" {
        let mut cells = Cells::new(settings, Numbers::with_points());
        return Ok((json::read(path, &reader.read(path)?, &mut cells, reading)?, cells.scale.is_assumed));
    }
    let table =
        reader.read(path).and_then(|text| Sheet::new(path, text, settings.dialect())).and_then(|sheet| {
            let mut cells = Cells::new(settings, sheet.numbers());
            let table =
                read_sheet(&sheet, &mut cells, reading).map_err(|error| sheet.or_other_separator(error))?;
            Ok((table, cells.scale.is_assumed))
        });
    table.map_err(|error| error.or_other_form(path, FORMS))
}

impl Matrix {
    pub fn read(settings: &MatrixSettings) -> Result<Self, Unreadable> {
        let (path, mut reading) = (Path::new(&settings.file), Reading::default());
        let (mut table, is_unit_assumed) = read_file(path, settings, &mut reading)?;
        let numbered = (settings.rules == Rules::Current).then(|| table.sort());
        reading.doubts.extend(table.lookalikes(settings));
        let mut matrix =
            Self::filled(table, settings, reading).ok_or_else(|| Unreadable::new(path, NO_DELAY))?;
        if let Some(numbered) = numbered {
            matrix.numbered = numbered;
        }
        if is_unit_assumed && !PLAUSIBLE.contains(&matrix.median) {
            let median = significant(matrix.median.as_millis_f64());
            matrix.reading.doubts.push(format!(
                "in milliseconds, the median delay would be {median} ms one way; set {KEYS}.unit to \"s\", \"ms\", \"us\" or \"ns\""
            ));
        }
        matrix.reading.refuse_doubts(path, settings.rules)?;
        Ok(matrix)
    }

    /// `None` where the settings hold no delays of their own.
    pub fn inline(settings: &MatrixSettings) -> Option<Result<Self, Invalid>> {
        let refuse = |reason: &str| Invalid::new("network.latency_matrix.delays", reason);
        let Some(delays) = &settings.delays else {
            return settings
                .sites
                .as_ref()
                .map(|_| Err(refuse("sites needs it: a row of delays for each site")));
        };
        Some(inline::read(settings, delays).and_then(|table| {
            let mut matrix =
                Self::filled(table, settings, Reading::default()).ok_or_else(|| refuse(NO_DELAY))?;
            match matrix.reading.doubts.pop() {
                Some(doubt) if settings.rules == Rules::Current => Err(refuse(&doubt)),
                _ => Ok(matrix),
            }
        }))
    }

    fn filled(table: Table, settings: &MatrixSettings, mut reading: Reading) -> Option<Self> {
        let sites = table.rows.len();
        let mut halves = (0..sites).flat_map(|from| (from + 1..sites).map(move |to| (from, to)));
        let first_unknown = halves.find(|&(from, to)| table.is_unknown(from, to));
        let Table { mut rows, labels } = table;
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
        ]);
        let filling = (gaps > 0)
            .then(|| format!(": {} from the reverse direction, {unknown} the median", gaps - unknown));
        reading.facts.push(("gaps", format!("{gaps}{}", filling.unwrap_or_default())));
        let numbered = (0..sites).collect();
        let mut matrix = Self { rows, diagonal, labels, numbered, shortest, median, longest, reading };
        // Whoever names the mark of a gap knows that there are some.
        if let Some(pair) = first_unknown.filter(|_| settings.fill.is_none() && settings.gap.is_none()) {
            let [from, to] = [pair.0, pair.1].map(|site| quoted(&matrix.name(site)));
            matrix.reading.doubts.push(format!(
                "it has no delay in either direction for {} of sites, such as {from} and {to}; add those, or set {KEYS}.fill = \"median\"",
                several(unknown / 2, "pair")
            ));
        }
        Some(matrix)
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
        let numbered = name.parse::<usize>().ok().filter(|number| (1..=self.sites()).contains(number));
        let found = labels().position(|label| label == name);
        let found = found.or_else(|| labels().position(|label| folded(label) == folded(name)));
        found.or(numbered.map(|number| self.numbered[number - 1])).ok_or_else(|| {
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
