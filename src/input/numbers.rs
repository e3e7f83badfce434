//! Numbers with a decimal point or a decimal comma, but never both in one file.

use super::quoted;

/// Whether some file could mean a number by this.
pub(crate) fn is_number(cell: &str) -> bool {
    cell.ends_with(|last: char| last.is_ascii_digit())
        && cell.trim_start_matches('−').replace(',', ".").parse::<f64>().is_ok()
}

/// Reads the numbers of one file.
pub(crate) struct Numbers {
    separator: u8,
    /// The file's decimal mark, and the first number that had it.
    mark: Option<(u8, String)>,
    /// Whether every mark so far could also separate thousands.
    may_be_thousands: bool,
    scratch: String,
}

impl Numbers {
    pub(super) fn new(separator: u8) -> Self {
        Self { separator, mark: None, may_be_thousands: true, scratch: String::new() }
    }

    /// For the formats that programs write, which know no decimal comma.
    pub fn with_points() -> Self {
        Self::new(b',')
    }

    /// The error says why the cell is no number.
    pub fn read(&mut self, cell: &str) -> Result<f64, String> {
        let mark = cell.bytes().find(|byte| matches!(byte, b'.' | b','));
        let decimal_comma = mark == Some(b',') && self.separator != b',';
        // Spreadsheets write a typographic minus in some languages.
        let number = if decimal_comma || cell.starts_with('−') {
            self.scratch.clear();
            self.scratch.extend(cell.chars().map(|letter| match letter {
                ',' if decimal_comma => '.',
                '−' => '-',
                other => other,
            }));
            self.scratch.parse::<f64>()
        } else {
            cell.parse()
        };
        let Some(number) = number.ok().filter(|number| number.is_finite()) else {
            return Err(match cell {
                "" => "the cell is empty; fill it in, or delete the row".into(),
                _ => format!(
                    "{} is not a number; write it like -1234.5, with no unit and no thousands separator",
                    quoted(cell)
                ),
            });
        };
        if let Some(mark) = mark {
            let (known, first) = self.mark.get_or_insert_with(|| (mark, cell.into()));
            if *known != mark {
                return Err(format!(
                    "{} and the earlier {} have different decimal marks; use one, and no thousands separator",
                    quoted(cell),
                    quoted(first)
                ));
            }
            self.may_be_thousands = self.may_be_thousands && looks_grouped(cell);
        }
        Ok(number)
    }

    /// A warning, where the mark is not the one that goes with the separator and never proved to be decimal.
    pub fn doubt(&self) -> Option<String> {
        let (mark, first) = self.mark.as_ref()?;
        let usual = if self.separator == b';' { b',' } else { b'.' };
        (self.may_be_thousands && *mark != usual).then(|| {
            format!("{} was read as a fraction; if its mark separates thousands, remove it", quoted(first))
        })
    }
}

fn looks_grouped(cell: &str) -> bool {
    cell.trim_start_matches('-')
        .split_once(['.', ','])
        .is_some_and(|(whole, rest)| rest.len() == 3 && matches!(whole.len(), 1..=3) && whole != "0")
}
