//! A row as the names of columns, with their units.

use csv::StringRecord;

use super::{Row, Unreadable, quoted};

/// With their sizes in seconds or metres.
const UNITS: [(&[&str], f64); 10] = [
    (&["s", "sec", "secs", "second", "seconds", "m", "metre", "metres", "meter", "meters"], 1.0),
    (&["ms", "msec", "millis", "milliseconds", "mm"], 1e-3),
    (&["us", "µs", "usec", "microseconds"], 1e-6),
    (&["ns", "nanoseconds"], 1e-9),
    (&["min", "minutes"], 60.0),
    (&["h", "hours"], 3600.0),
    (&["cm"], 0.01),
    (&["km"], 1000.0),
    (&["ft", "feet"], 0.3048),
    (&["yd", "yards"], 0.9144),
];
const DEGREES: [&str; 6] = ["deg", "degree", "degrees", "°", "degrees_east", "degrees_north"];
const OF_NO_SIZE: [&str; 7] = ["px", "pixel", "pixels", "frame", "frames", "tick", "ticks"];
const BRACKETS: [char; 4] = ['(', ')', '[', ']'];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    /// So many seconds or metres.
    Sized(f64),
    Degrees,
    /// Such as pixels or frames.
    Unknown,
}

impl Unit {
    fn named(word: &str) -> Option<Self> {
        let word = word.trim_matches(BRACKETS).trim().to_lowercase();
        let size = UNITS.iter().find(|(names, _)| names.contains(&word.as_str())).map(|it| Self::Sized(it.1));
        let others = [(&DEGREES[..], Self::Degrees), (&OF_NO_SIZE, Self::Unknown)];
        size.or(others.into_iter().find(|(names, _)| names.contains(&word.as_str())).map(|it| it.1))
    }
}

/// A column's name, and the unit that ends it, as in `x_m`, `x/m` or `RTT (ms)`.
fn split_unit(cell: &str) -> (&str, Option<Unit>) {
    let cell = cell.trim_start_matches('#');
    if let Some((name, unit)) = cell.split_once(['(', '[', '/']) {
        return (name.trim_end_matches([' ', '_']), Some(Unit::named(unit).unwrap_or(Unit::Unknown)));
    }
    // `rtt_min` is the least, and not in minutes.
    let ending =
        cell.rsplit_once([' ', '_']).filter(|(name, unit)| *unit != "min" || name.starts_with(['t', 'T']));
    ending.and_then(|(name, unit)| Some((name, Some(Unit::named(unit)?)))).unwrap_or((cell, None))
}

impl Row<'_> {
    /// The row as a header. NumPy and gnuplot write that behind a `#`, often with other separators than the rows'.
    pub fn as_header(&self) -> Self {
        if !self.is_comment() && self.width() > 1 {
            return self.clone();
        }
        let mut cells: Vec<&str> = self.cells.iter().collect();
        cells[0] = cells[0].trim_start_matches(['#', '%', ' ']);
        // In a file with spaces between its cells, the mark is a cell of its own.
        let is_spaced = cells[0].is_empty() && !self.cells.as_slice().contains(' ');
        if self.width() > 1 && !is_spaced {
            return Self { cells: cells.into_iter().collect(), ..*self };
        }
        let line = cells.join(" ");
        let mut names: Vec<String> = Vec::new();
        let separators = if line.contains([',', ';', '\t']) { &[',', ';', '\t'][..] } else { &[' '] };
        for word in line.split(separators).map(str::trim).filter(|word| !word.is_empty()) {
            match names.last_mut().filter(|_| word.starts_with(['(', '['])) {
                Some(name) => *name += &format!(" {word}"),
                None => names.push(word.into()),
            }
        }
        Self { cells: StringRecord::from(names), ..*self }
    }

    /// The header with the units of the row beneath it, if that is a row of units.
    pub fn with_units(&self, beneath: &Self) -> Option<Self> {
        let units = beneath.as_header();
        let is_units = !beneath.has_number() && units.cells().any(|cell| Unit::named(cell).is_some());
        let name = |column: usize| match units.cell(column).trim_matches(BRACKETS) {
            "" | "-" => self.cell(column).into(),
            unit => format!("{} ({unit})", split_unit(self.cell(column)).0),
        };
        // Where a separator is left out with an empty unit, the others may have slipped.
        let is_aligned = !beneath.is_comment() || units.width() == self.width();
        (is_units && is_aligned)
            .then(|| Self { cells: (0..self.len()).map(name).collect::<Vec<String>>().into(), ..*self })
    }

    /// The column with the first of these names that the row has, in any case and with or without a unit.
    pub fn column_named(&self, names: &[&str]) -> Result<Option<usize>, Unreadable> {
        let found: Vec<String> = self.cells().map(str::to_lowercase).collect();
        for name in names.iter().map(|name| name.trim().to_lowercase()) {
            let is_exact = found.contains(&name);
            let is_it = |cell: &str| name == if is_exact { cell } else { split_unit(cell).0 };
            let mut columns = (0..found.len()).filter(|column| is_it(&found[*column]));
            match (columns.next(), columns.next()) {
                (_, Some(second)) => {
                    let reason = format!("two columns are called {}; rename one", quoted(&name));
                    return Err(self.refuse(second, reason));
                }
                (Some(column), None) => return Ok(Some(column)),
                (None, None) => {}
            }
        }
        Ok(None)
    }

    /// Whether a column has one of these names, in any case and with or without a unit.
    pub fn is_named(&self, column: usize, names: &[&str]) -> bool {
        names.contains(&split_unit(&self.cell(column).to_lowercase()).0)
    }

    pub fn unit_of(&self, column: usize) -> Option<Unit> {
        split_unit(self.cell(column)).1
    }
}
