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
use crate::input::{self, Numbers, Reading, Rules, Sheet, TextReader, Unreadable, folded};
use crate::invalid::Invalid;
use crate::keys;
use crate::units::Span;
use crate::words::significant;

const MAX_MIB: u64 = 256;

/// A median one-way delay outside this suggests a wrong unit.
const PLAUSIBLE: std::ops::RangeInclusive<Span> = Span::from_nanos(500_000)..=Span::from_secs(1);

/// A message lists the labels only where there are no more.
const MOST_LISTED: usize = 30;
const NO_DELAY: &str = "it gives no delay between two different sites";

pub(crate) struct Matrix {
    /// One way, with no gaps. A site's delay to itself is the smallest in its row.
    table: Table,
    /// As it was given.
    diagonal: Vec<Span>,
    /// The sites in the order in which they were given.
    numbered: Vec<usize>,
    pub shortest: Span,
    pub median: Span,
    pub longest: Span,
    pub reading: Reading,
}

fn read_sheet(sheet: &Sheet<'_>, cells: &mut Cells<'_>) -> Result<Table, Unreadable> {
    let (head, settings) = (sheet.head()?, cells.settings);
    match list::Layout::find(&head, settings)? {
        Some(layout) => layout.read(sheet, cells),
        None if settings.names_columns() => {
            let reason =
                format!("found no header with from, to and the delays; check {KEYS}.column and site_columns");
            Err(Unreadable::new(sheet.path, reason))
        }
        None => square::read(sheet, cells).map_err(|error| list::or_a_list(error, &head)),
    }
}

fn read_file<'m>(path: &Path, settings: &'m MatrixSettings) -> Result<(Table, Cells<'m>), Unreadable> {
    let mut reader = TextReader::new(path, &[path.into()], MAX_MIB, settings.rules)?;
    if input::extension(path) == "json" {
        let mut cells = Cells::new(settings, Numbers::with_points());
        return Ok((json::read(path, &reader.read(path)?, &mut cells)?, cells));
    }
    let or_other_form = |error: Unreadable| error.or_other_form(path, FORMS);
    let text = reader.read(path).map_err(or_other_form)?;
    let sheet = Sheet::new(path, text, settings.dialect()).map_err(or_other_form)?;
    let mut cells = Cells::new(settings, sheet.numbers());
    let table = read_sheet(&sheet, &mut cells).map_err(|it| or_other_form(sheet.or_other_separator(it)))?;
    Ok((table, cells))
}

impl Matrix {
    pub fn read(settings: &MatrixSettings) -> Result<Self, Unreadable> {
        let path = Path::new(&settings.file);
        let (mut table, Cells { scale, mut reading, .. }) = read_file(path, settings)?;
        let numbered = (settings.rules == Rules::Current).then(|| table.sort());
        reading.doubts.extend(table.lookalikes(settings).into_iter().chain(table.unmeasured(settings)));
        let mut matrix = Self::filled(table, reading).ok_or_else(|| Unreadable::new(path, NO_DELAY))?;
        matrix.numbered = numbered.unwrap_or(matrix.numbered);
        if scale.is_assumed && !PLAUSIBLE.contains(&matrix.median) {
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
            let lacking = refuse("sites needs it: a row of delays for each site");
            return settings.sites.is_some().then_some(Err(lacking));
        };
        Some(inline::read(settings, delays).and_then(|table| {
            let doubt = table.unmeasured(settings).filter(|_| settings.rules == Rules::Current);
            let matrix = Self::filled(table, Reading::default()).ok_or_else(|| refuse(NO_DELAY))?;
            doubt.map_or(Ok(matrix), |doubt| Err(refuse(&doubt)))
        }))
    }

    /// `None` where the table has nothing but gaps.
    fn filled(mut table: Table, mut reading: Reading) -> Option<Self> {
        let (sites, is_given) = (table.rows.len(), |delay: &Span| *delay > Span::ZERO);
        let diagonal = (0..sites).map(|site| table.rows[site][site]).collect();
        let mut given: Vec<Span> =
            table.pairs().map(|(from, to)| table.rows[from][to]).filter(is_given).collect();
        let (last, gaps) = (given.len().checked_sub(1)?, sites * (sites - 1) - given.len());
        let mut ranked = |rank: usize| *given.select_nth_unstable(rank).1;
        let (shortest, longest) = (ranked(0), ranked(last));
        let median = (ranked(last / 2) + ranked(last.div_ceil(2))) / 2;
        let unknown = table.pairs().filter(|&(from, to)| table.is_unknown(from, to)).count();
        for (from, to) in table.pairs() {
            let both_ways = [table.rows[from][to], table.rows[to][from]];
            table.rows[from][to] = both_ways.into_iter().find(is_given).unwrap_or(median);
        }
        for (site, row) in table.rows.iter_mut().enumerate() {
            row[site] = row.iter().copied().filter(is_given).min()?;
        }
        let [least, usual, most] = [shortest, median, longest].map(|it| significant(it.as_millis_f64()));
        reading.tell("sites", sites.to_string());
        reading.tell("one-way delay", format!("median {usual} ms, from {least} to {most} ms"));
        let filling = format!("{gaps}: {} from the reverse direction, {unknown} the median", gaps - unknown);
        reading.tell("gaps", if gaps > 0 { &filling } else { "0" });
        Some(Self { table, diagonal, numbered: (0..sites).collect(), shortest, median, longest, reading })
    }

    pub fn sites(&self) -> usize {
        self.table.rows.len()
    }

    pub(super) fn delay(&self, from: usize, to: usize) -> Span {
        self.table.rows[from][to]
    }

    /// Between two nodes at one site, where the diagonal gives it.
    pub(super) fn delay_within(&self, site: usize) -> Option<Span> {
        Some(self.diagonal[site]).filter(|delay| *delay > Span::ZERO)
    }

    pub(super) fn name(&self, site: usize) -> String {
        self.table.name(site)
    }

    /// The site with this label, in any case, or else with this number. An error says which there are.
    pub(super) fn find(&self, name: &str) -> Result<usize, String> {
        let (labels, name) = (|| self.table.labels.iter().map(String::as_str), name.trim());
        let numbered = name.parse::<usize>().ok().filter(|number| (1..=self.sites()).contains(number));
        let found = labels().position(|label| label == name);
        let found = found.or_else(|| labels().position(|label| folded(label) == folded(name)));
        found.or(numbered.map(|number| self.numbered[number - 1])).ok_or_else(|| {
            let numbers = format!("a number from 1 to {}", self.sites());
            match self.table.labels.len() {
                0 => format!("unknown site {name:?}; the matrix has no labels, so give {numbers}"),
                1..=MOST_LISTED => format!("{}, or {numbers}", keys::unknown("site", name, labels())),
                _ => {
                    format!("unknown site {name:?};{} give a label or {numbers}", keys::hint(name, labels()))
                }
            }
        })
    }
}
