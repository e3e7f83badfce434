//! A row as the names of columns, with their units.

use csv::StringRecord;
use itertools::Itertools;

use super::unit::{BRACKETS, Unit, split_unit, units_in_prose, words};
use super::{Row, Unreadable, folded, quoted};

/// The titles and comments above a table.
pub(crate) struct Titles {
    pub text: String,
    /// Those that they mention, for no column in particular.
    pub units: Vec<Unit>,
    /// For `check`, unless they are all comments.
    pub skipped: Option<(&'static str, String)>,
}

impl Titles {
    pub fn of(rows: &[Row<'_>]) -> Self {
        let text = |row: &Row<'_>| row.cells().join(" ");
        let mut titles = rows.iter().filter(|row| !row.is_comment());
        let skipped = titles.next().map(|first| {
            let more = Some(titles.count()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
            let (line, more) = (first.line, more.unwrap_or_default());
            ("title", format!("skipped line {line} ({}){more}", quoted(&text(first))))
        });
        let text = rows.iter().map(text).join(" ");
        Self { units: units_in_prose(&text), text, skipped }
    }
}

/// How a table begins.
pub(crate) struct Heading<'s> {
    /// The header, or else the first row. All rows must be as wide.
    pub model: Row<'s>,
    /// The header with any row of units joined to it.
    pub names: Option<Row<'s>>,
    pub first_line: usize,
    pub titles: Titles,
}

impl<'s> Heading<'s> {
    /// `head` is the file's first rows, and the table begins with `head[start]`.
    pub fn at(head: &[Row<'s>], start: usize, has_header: bool) -> Self {
        let mut titles = Titles::of(&head[..start]);
        if !has_header {
            return Self { model: head[start].clone(), names: None, first_line: head[start].line, titles };
        }
        let model = head[start].as_header();
        let units = head.get(start + 1).filter(|row| row.is_units());
        let with_units = units.and_then(|row| model.with_units(row));
        if let Some(slipped) = units.filter(|_| with_units.is_none()) {
            titles.units.extend(slipped.as_header().cells().filter_map(Unit::named));
        }
        let first_line = units.unwrap_or(&model).line + 1;
        Self { names: with_units.or(Some(model.clone())), model, first_line, titles }
    }
}

/// So that `pos_x`, `pos x` and `posX` are one.
fn without_breaks(name: &str) -> String {
    folded(&name.replace(['_', ' ', '.', '-'], ""))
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

    fn is_units(&self) -> bool {
        let is_unitless = self.cells().all(|cell| matches!(cell.trim_matches(BRACKETS), "" | "-"));
        is_unitless || !self.has_number() && self.as_header().cells().any(|cell| Unit::named(cell).is_some())
    }

    /// The header with the units of the row beneath it, if that is a row of units.
    pub fn with_units(&self, beneath: &Self) -> Option<Self> {
        let units = beneath.as_header();
        let name = |column: usize| match units.cell(column).trim_matches(BRACKETS) {
            "" | "-" => self.cell(column).into(),
            unit => format!("{} ({unit})", split_unit(self.cell(column)).0),
        };
        // Where a separator is left out with an empty unit, the others may have slipped.
        let is_aligned = !beneath.is_comment() || units.width() == self.width();
        (beneath.is_units() && is_aligned)
            .then(|| Self { cells: (0..self.len()).map(name).collect::<Vec<String>>().into(), ..*self })
    }

    /// The column with the first of these names that the row has, in any case and with or without a unit.
    pub fn column_named(&self, names: &[&str]) -> Result<Option<usize>, Unreadable> {
        let found: Vec<String> = self.cells().map(folded).collect();
        let bare: Vec<String> = self.cells().map(|cell| without_breaks(split_unit(cell).0)).collect();
        for name in names.iter().map(|name| folded(name)) {
            let (cells, wanted) =
                if found.contains(&name) { (&found, name.clone()) } else { (&bare, without_breaks(&name)) };
            let mut columns = cells.iter().positions(|cell| *cell == wanted);
            let Some(column) = columns.next() else { continue };
            return match columns.next() {
                Some(second) => {
                    Err(self.refuse(second, format!("two columns are called {}; rename one", quoted(&name))))
                }
                None => Ok(Some(column)),
            };
        }
        Ok(None)
    }

    /// Whether one of these is a word of a column's name, as `lat` is of `gps_lat` and of `startLat`.
    pub fn has_word(&self, column: usize, wanted: &[&str]) -> bool {
        words(split_unit(self.cell(column)).0).iter().any(|word| wanted.contains(&&*word.to_lowercase()))
    }

    pub fn unit_of(&self, column: usize) -> Option<Unit> {
        Unit::of_name(self.cell(column))
    }
}
