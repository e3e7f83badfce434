//! CSV that a spreadsheet reads as it was meant.

use std::io::{self, Write};

use super::columns::Field;

pub(super) struct CsvWriter<W: Write> {
    csv: csv::Writer<W>,
    decimal_comma: bool,
}

impl<W: Write> CsvWriter<W> {
    /// With `decimal_comma`, numbers have a comma and fields are separated by semicolons.
    pub fn new(output: W, header: &[impl AsRef<str>], decimal_comma: bool) -> io::Result<Self> {
        let delimiter = if decimal_comma { b';' } else { b',' };
        let mut csv = csv::WriterBuilder::new().delimiter(delimiter).from_writer(output);
        csv.write_record(header.iter().map(|name| kept_as_text(name.as_ref())))?;
        Ok(Self { csv, decimal_comma })
    }

    /// For more rows of a plain table that has its header.
    pub fn continuing(output: W) -> Self {
        Self { csv: csv::Writer::from_writer(output), decimal_comma: false }
    }

    pub fn write<'f>(&mut self, row: impl IntoIterator<Item = &'f Field>) -> io::Result<()> {
        Ok(self.csv.write_record(row.into_iter().map(|field| match field {
            Field::Text(text) => kept_as_text(text),
            Field::Number(_) if self.decimal_comma => field.to_string().replace('.', ","),
            _ => field.to_string(),
        }))?)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.csv.flush()
    }
}

/// A spreadsheet would run a field that starts like a formula, unless an apostrophe comes first.
fn kept_as_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula { format!("'{text}") } else { text.into() }
}
