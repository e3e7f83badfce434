//! Numbers with a decimal point or a decimal comma, but never both in one file.

use super::unit::split_quantity;
use super::{DecimalMark, Dialect, quoted};

/// Whether some file could mean a number by this, with or without a unit.
pub(crate) fn is_number(cell: &str) -> bool {
    let cell = split_quantity(cell).0;
    cell.ends_with(|last: char| last.is_ascii_digit())
        && cell.trim_start_matches('−').replace(',', ".").parse::<f64>().is_ok()
}

/// Reads the numbers of one file.
pub(crate) struct Numbers {
    separator: u8,
    /// Only tables have one.
    dialect: Option<Dialect>,
    /// The file's decimal mark, and the first number that had it.
    mark: Option<(u8, String)>,
    /// Whether every mark so far could also separate thousands.
    may_be_thousands: bool,
    /// Whether a marked number is 10 or more. Between semicolons, `12,345` is a decimal comma as a rule.
    has_tens: bool,
}

impl Numbers {
    pub(super) fn new(separator: u8, dialect: Option<Dialect>) -> Self {
        Self { separator, dialect, mark: None, may_be_thousands: true, has_tens: false }
    }

    /// For the formats that programs write, which know no decimal comma.
    pub fn with_points() -> Self {
        Self::new(b',', None)
    }

    /// The error says why the cell is no number.
    pub fn read(&mut self, cell: &str) -> Result<f64, String> {
        if let Some(decimal) = self.dialect.and_then(|it| it.decimal) {
            let number = ungrouped(cell, decimal).and_then(|plain| parse(&plain, true));
            return number.ok_or_else(|| self.no_number(cell));
        }
        let mark = cell.bytes().find(|byte| matches!(byte, b'.' | b','));
        let number =
            parse(cell, mark == Some(b',') && self.separator != b',').ok_or_else(|| self.no_number(cell))?;
        let Some(mark) = mark else { return Ok(number) };
        let (known, first) = self.mark.get_or_insert_with(|| (mark, cell.into()));
        if *known != mark {
            let (cell, first) = (quoted(cell), quoted(first));
            return Err(format!("{cell} and the earlier {first} have different marks; {}", self.remedy()));
        }
        self.may_be_thousands = self.may_be_thousands && looks_grouped(cell);
        self.has_tens |= number.abs() >= 10.0;
        Ok(number)
    }

    fn no_number(&self, cell: &str) -> String {
        let is_digits = parse(&cell.replace(GROUPING, "").replace(['.', ','], ""), true).is_some();
        match self.dialect.filter(|_| is_digits) {
            _ if cell.is_empty() => "the cell is empty; fill it in, or delete the row".into(),
            Some(Dialect { decimal: Some(_), keys, .. }) => {
                format!("{} is no number with the mark that {keys}.decimal gives; mend one", quoted(cell))
            }
            Some(_) => format!("{} is not a number; {}", quoted(cell), self.remedy()),
            None => format!("{} is not a number; write it like -1234.5", quoted(cell)),
        }
    }

    fn remedy(&self) -> String {
        let keys = self.dialect.map_or("", |it| it.keys);
        format!("set {keys}.decimal to the decimal mark, \".\" or \",\", and any other separates thousands")
    }

    /// Where the mark never proved to be decimal, and something speaks against it.
    pub fn doubt(&self) -> Option<String> {
        let (mark, first) = self.mark.as_ref().filter(|_| self.may_be_thousands)?;
        let is_doubtful = match (self.separator, mark) {
            (b';', b',') => !self.has_tens,
            (b';', _) | (_, b',') => true,
            _ => false,
        };
        is_doubtful.then(|| format!("{} may be a fraction or thousands; {}", quoted(first), self.remedy()))
    }
}

/// Spreadsheets write a typographic minus in some languages.
#[inline]
fn parse(cell: &str, has_comma: bool) -> Option<f64> {
    let number = if has_comma || cell.starts_with('−') {
        cell.replace('−', "-").replace(',', if has_comma { "." } else { "," }).parse::<f64>()
    } else {
        cell.parse()
    };
    number.ok().filter(|number| number.is_finite())
}

/// What separates thousands, besides the mark that is not the decimal one.
const GROUPING: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// `None` unless the separators stand before groups of three digits.
fn ungrouped(cell: &str, decimal: DecimalMark) -> Option<String> {
    let (mark, other) = if decimal == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = cell.split_at(cell.find(mark).unwrap_or(cell.len()));
    let groups: Vec<&str> = whole.split(|it| it == other || GROUPING.contains(&it)).collect();
    let is_grouped = groups[1..].iter().all(|group| group.len() == 3) && !groups[0].starts_with('0');
    (groups.len() == 1 || is_grouped).then(|| groups.concat() + fraction)
}

fn looks_grouped(cell: &str) -> bool {
    cell.trim_start_matches(['-', '−'])
        .split_once(['.', ','])
        .is_some_and(|(whole, rest)| rest.len() == 3 && matches!(whole.len(), 1..=3) && whole != "0")
}
