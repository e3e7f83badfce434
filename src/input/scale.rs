//! The size of a column's numbers. What the file states holds, a key must agree with that, and else the key or the
//! usual unit does.

use super::unit::split_quantity;
use super::{Numbers, Unit, quoted};

/// What a column measures.
pub(crate) struct Measure {
    /// The key that gives the unit of bare numbers.
    pub key: &'static str,
    pub usual: Unit,
    /// `None` for a unit of something else.
    pub size: fn(Unit) -> Option<f64>,
}

pub(crate) struct Scale {
    measure: &'static Measure,
    /// By the key.
    pub given: Option<f64>,
    /// The column's name, and the unit in that.
    name: Option<(String, Unit)>,
    /// The first that the file stated for a number.
    pub applied: Option<Unit>,
    /// Whether a number other than 0 had a unit from neither the file nor the key.
    pub is_assumed: bool,
}

impl Scale {
    pub fn new(measure: &'static Measure, given: Option<f64>) -> Self {
        Self { measure, given, name: None, applied: None, is_assumed: false }
    }

    pub fn name(&mut self, name: &str, unit: Option<Unit>) {
        self.name = unit.map(|unit| (name.into(), unit));
    }

    /// The cell's number, and the size of its unit. `beside` is a unit that its row gives.
    #[inline]
    pub fn read(
        &mut self,
        cell: &str,
        beside: Option<Unit>,
        numbers: &mut Numbers,
    ) -> Result<(f64, f64), String> {
        let Measure { key, usual, size } = *self.measure;
        let (digits, own) = split_quantity(cell);
        let number = numbers.read(digits)?;
        if own.is_some_and(|unit| size(unit).is_none()) {
            return Err(format!(
                "{} cannot be converted to {usual}; is this the right column?",
                quoted(cell)
            ));
        }
        let units = [own, beside, self.name.as_ref().map(|it| it.1)];
        let Some((unit, stated)) = units.into_iter().flatten().find_map(|it| Some((it, size(it)?))) else {
            self.is_assumed |= self.given.is_none() && number != 0.0;
            return Ok((number, self.given.or(size(usual)).unwrap_or(1.0)));
        };
        self.applied.get_or_insert(unit);
        match self.given {
            // A factor may be typed with fewer digits, as 0.3048 or 1609.34.
            Some(given) if (given / stated - 1.0).abs() > 1e-4 => {
                Err(format!("the file gives this in {unit}, and {key} says otherwise; leave that key out"))
            }
            given => Ok((number, given.unwrap_or(stated))),
        }
    }

    /// Where the usual unit was assumed against a hint. `mentioned` are the units in the file's titles.
    pub fn doubt(&self, mentioned: &[Unit]) -> Option<String> {
        let Measure { key, usual, size } = *self.measure;
        let is_other = |unit: &Unit| size(*unit).is_some() && *unit != usual;
        if !self.is_assumed {
            None
        } else if let Some((name, _)) = &self.name {
            Some(format!("the file does not say how {} converts to {usual}; set {key}", quoted(name)))
        } else if let Some(unit) = self.applied.filter(is_other) {
            Some(format!("some numbers are in {unit}, and others have no unit; set {key}, or give each one"))
        } else {
            let unit = mentioned.iter().copied().find(is_other)?;
            Some(format!("a line above the rows mentions {unit}, but not for which column; set {key}"))
        }
    }
}
