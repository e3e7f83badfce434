//! A text file as rows of cells, whether commas, semicolons, tabs or spaces separate them.

use std::fmt::Display;
use std::path::Path;

use csv::{ReaderBuilder, StringRecord};

use super::{Dialect, Numbers, Separator, Unreadable, is_number};
use crate::words::several;

/// A header must come within this many rows, and the separator is chosen from as many lines.
const HEAD_ROWS: usize = 100;
const LONGEST_LINE_BYTES: usize = 1 << 20;

pub(crate) struct Sheet<'p> {
    pub path: &'p Path,
    text: String,
    separator: u8,
    dialect: Dialect,
    pub lines: usize,
}

impl<'p> Sheet<'p> {
    pub fn new(path: &'p Path, mut text: String, dialect: Dialect) -> Result<Self, Unreadable> {
        if let Some((_, form)) = [("<", "XML"), ("{", "JSON")].iter().find(|it| begins_document(&text, it.0))
        {
            let reason = format!(
                "it begins like {form}, and is no table; if it is {form}, end its name in .{}",
                form.to_lowercase()
            );
            return Err(Unreadable::new(path, reason));
        }
        let mut lines = 0;
        for line in text.lines() {
            lines += 1;
            if line.len() > LONGEST_LINE_BYTES {
                return Err(Unreadable::at(path, lines, 1, "the line is over 1 MiB long; is this a table?"));
            }
        }
        // Excel obeys a first line like `sep=;`.
        let stated = || Separator::try_from(text.lines().next()?.strip_prefix("sep=")?.to_owned()).ok();
        let separator = dialect.separator.or_else(stated).map_or_else(|| separator_of(&text), |it| it.0);
        if separator == b' ' && text.contains('\t') {
            text = text.replace('\t', " ");
        }
        Ok(Self { path, text, separator, dialect, lines })
    }

    /// Names the key where the cells may not have been told apart.
    pub fn or_other_separator(&self, error: Unreadable) -> Unreadable {
        let has_marks =
            |row: &Row<'_>| row.cells().any(|cell| cell.matches(['|', ';', ',', '\t']).count() > 1);
        let is_undivided = |row: &Row<'_>| has_marks(row) || row.width() == 1 && !row.has_number();
        match self.head() {
            Ok(head) if head.iter().filter(|row| is_undivided(row)).count() * 2 > head.len() => {
                let (found, keys) = (String::from(Separator(self.separator)), self.dialect.keys);
                error.adding(format!("if {found:?} does not separate the cells, set {keys}.separator"))
            }
            _ => error,
        }
    }

    pub fn numbers(&self) -> Numbers {
        Numbers::new(self.separator, Some(self.dialect))
    }

    /// The rows that hold anything, comments included.
    pub fn rows(&self) -> Rows<'_> {
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(self.separator)
            .from_reader(self.text.as_bytes());
        let row = Row { path: self.path, line: 0, cells: StringRecord::new() };
        Rows { sheet: self, reader, row, spaced: StringRecord::new() }
    }

    /// The first rows, among which are the title and the header. There is at least one.
    pub fn head(&self) -> Result<Vec<Row<'_>>, Unreadable> {
        let (mut rows, mut head) = (self.rows(), Vec::new());
        while head.len() < HEAD_ROWS
            && let Some(row) = rows.next()?
        {
            head.push(row.clone());
        }
        if head.is_empty() { Err(Unreadable::new(self.path, "it is empty")) } else { Ok(head) }
    }
}

/// A header may begin with a bracket too, as in `<time> <id>`.
fn begins_document(text: &str, bracket: &str) -> bool {
    let has_numbers_in_rows =
        text.lines().skip(1).take(HEAD_ROWS).any(|line| line.starts_with(|it: char| it.is_ascii_digit()));
    text.trim_start().starts_with(bracket) && !has_numbers_in_rows
}

/// The separator that uncovers the most numbers. Names have spaces in them too, so spaces come last.
fn separator_of(text: &str) -> u8 {
    let sample = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(['#', '%']));
    let sample: Vec<&str> = sample.take(HEAD_ROWS).collect();
    let numbers_and_lines = |separators: &[char]| {
        let per_line = sample.iter().filter(|line| line.contains(separators)).map(|line| {
            // A stray thousands separator must not make the decimal comma win.
            let is_numeric = |cell: &str| {
                is_number(cell)
                    || !separators.contains(&' ')
                        && is_number(&cell.replacen(['.', '\u{a0}', '\u{202f}'], "", 1))
            };
            line.split(separators).filter(|cell| is_numeric(cell.trim().trim_matches('"'))).count()
        });
        per_line.fold((0, 0), |(numbers, lines), found| (numbers + found, lines + found.min(1)))
    };
    let scores = [b',', b'\t', b';'].map(|separator| (numbers_and_lines(&[separator.into()]), separator));
    let ((_, lines), best) = scores.into_iter().max_by_key(|(score, _)| *score).expect("there are three");
    if lines * 2 < numbers_and_lines(&[' ', '\t']).1 {
        b' '
    } else if lines == 0 {
        [b';', b'\t', b','].into_iter().find(|it| text.as_bytes().contains(it)).unwrap_or(b' ')
    } else {
        best
    }
}

pub(crate) struct Rows<'s> {
    sheet: &'s Sheet<'s>,
    reader: csv::Reader<&'s [u8]>,
    row: Row<'s>,
    spaced: StringRecord,
}

impl<'s> Rows<'s> {
    pub fn next(&mut self) -> Result<Option<&Row<'s>>, Unreadable> {
        let Self { sheet, reader, row, spaced } = self;
        loop {
            let before = reader.position();
            let ahead = &sheet.text.as_bytes()[before.byte() as usize..];
            row.line = before.line() as usize + ahead.iter().take_while(|byte| **byte == b'\n').count();
            let record = if sheet.separator == b' ' { &mut *spaced } else { &mut row.cells };
            if !reader.read_record(record).map_err(|error| Unreadable::new(sheet.path, error))? {
                return Ok(None);
            }
            if sheet.separator == b' ' {
                row.cells.clear();
                row.cells.extend(spaced.iter().filter(|cell| !cell.is_empty()));
            }
            // A stray quote would swallow the rows after it.
            if row.cells.as_slice().contains('\n') {
                let column = row.cells.iter().position(|cell| cell.contains('\n')).unwrap_or_default();
                return Err(row.refuse(column, "a quote opens here and does not close on this line"));
            }
            if row.width() > 0 {
                return Ok(Some(row));
            }
        }
    }

    /// The next row from `line` on that is no comment.
    pub fn next_from(&mut self, line: usize) -> Result<Option<&Row<'s>>, Unreadable> {
        while let Some(row) = self.next()? {
            if row.line >= line && !row.is_comment() {
                return Ok(Some(&self.row));
            }
        }
        Ok(None)
    }
}

/// Columns count from 0 here, and from 1 in messages.
#[derive(Clone)]
pub(crate) struct Row<'s> {
    pub(super) path: &'s Path,
    pub line: usize,
    pub(super) cells: StringRecord,
}

impl Row<'_> {
    /// Without its padding, and empty past the row's end.
    #[inline]
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default().trim().trim_matches('"')
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|column| self.cell(column))
    }

    /// How many cells it has, with the empty ones at its end.
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// How many cells it has, up to the last that holds anything.
    pub fn width(&self) -> usize {
        (0..self.len()).rfind(|column| !self.cell(*column).is_empty()).map_or(0, |last| last + 1)
    }

    pub fn has_number(&self) -> bool {
        self.cells().any(is_number)
    }

    /// Whether the cells after the first `skip` are the whole numbers from `start` on.
    pub fn counts_from(&self, start: u32, skip: usize) -> bool {
        self.cells().skip(skip).zip(start..).all(|(cell, number)| cell.parse() == Ok(number))
    }

    /// A `#` or a `%` counts only as a word of its own, since `#N/A` and `#12` are cells. A code fence counts too.
    pub fn is_comment(&self) -> bool {
        let first = self.cell(0);
        let after_marks = first.trim_start_matches(['#', '%']);
        first.starts_with("```")
            || (after_marks.len() < first.len() && (after_marks.is_empty() || after_marks.starts_with(' ')))
    }

    /// Refuses a row whose cells may have slipped into other columns than those of `model`.
    #[inline]
    pub fn match_width(&self, model: &Row<'_>) -> Result<(), Unreadable> {
        if self.len() == model.len() || (self.len() >= model.width() && self.width() <= model.len()) {
            return Ok(());
        }
        let (cells, line, wanted) = (several(self.len(), "cell"), model.line, model.width());
        let hint = if self.len() > wanted { "; quote a cell with the separator in it" } else { "" };
        let reason = format!("this row has {cells}, and line {line} has {wanted}{hint}");
        Err(self.refuse(self.len().min(wanted), reason))
    }

    pub fn refuse(&self, column: usize, reason: impl Display) -> Unreadable {
        Unreadable::at(self.path, self.line, column + 1, reason)
    }
}
