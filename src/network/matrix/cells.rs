//! What every form of a matrix is read with.

use crate::input::{Numbers, Row, Unreadable};
use crate::units::Span;

/// A run's copy of the delays then takes 72 MB.
pub(super) const MAX_SITES: usize = 3000;
const LONGEST_DELAY: Span = Span::from_secs(24 * 3600);

/// A matrix as it was given, with zero for a gap.
pub(super) struct Table {
    pub rows: Vec<Vec<Span>>,
    /// Empty where it has none.
    pub labels: Vec<String>,
}

/// Reads a file's cells as one-way delays, with zero for a gap.
pub(super) struct Cells {
    pub numbers: Numbers,
    pub seconds_per_unit: f64,
}

impl Cells {
    pub fn delay(&mut self, row: &Row<'_>, column: usize) -> Result<Span, Unreadable> {
        if row.cell(column).is_empty() {
            return Ok(Span::ZERO);
        }
        let refuse = |why| row.refuse(column, format!("{why}, or leave the cell empty"));
        let value = self.numbers.read(row.cell(column)).map_err(refuse)?;
        one_way(value, self.seconds_per_unit).map_err(|why| refuse(why.into()))
    }
}

pub(super) fn one_way(value: f64, seconds_per_unit: f64) -> Result<Span, &'static str> {
    match Span::from_secs_f64(value * seconds_per_unit) {
        _ if value.is_nan() => Err("a delay must be a number; mend it"),
        _ if value < 0.0 => Err("a delay cannot be negative; mend it"),
        delay if delay > LONGEST_DELAY => Err("this is over a day; check the unit"),
        delay => Ok(delay),
    }
}

pub(super) fn too_many_sites(row: &Row<'_>) -> Unreadable {
    row.refuse(0, format!("there are more sites than the limit of {MAX_SITES}; give a part of them"))
}
