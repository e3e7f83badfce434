//! Tables of results, as CSV and for a terminal.

use std::path::Path;

use anyhow::Result;

use super::columns::{self, COLUMNS, Cell};
use super::requirement::Requirement;
use super::results::{Results, Run, Summary, column_of_key, point_cell};
use crate::measure::Unit;
use crate::store::{RUNS_TABLE, write_atomically};

pub(super) const SUMMARY: &str = "summary.csv";

pub(crate) struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A row for each point.
    pub fn of_summaries<'r>(summaries: impl IntoIterator<Item = &'r Summary>, columns: &[&str]) -> Self {
        let row = |summary: &Summary| columns.iter().map(|name| summary.cell(name)).collect();
        Self {
            header: columns.iter().map(|name| name.to_string()).collect(),
            rows: summaries.into_iter().map(row).collect(),
        }
    }

    /// With `decimal_comma`, numbers have a comma and fields are separated by semicolons.
    pub fn to_csv(&self, decimal_comma: bool) -> Result<Vec<u8>> {
        let mut csv = csv::WriterBuilder::new()
            .delimiter(if decimal_comma { b';' } else { b',' })
            .from_writer(Vec::new());
        csv.write_record(self.header.iter().map(|name| kept_as_text(name)))?;
        for row in &self.rows {
            csv.write_record(row.iter().map(|cell| match cell {
                Cell::Text(text) => kept_as_text(text),
                Cell::Number(_) if decimal_comma => cell.to_string().replace('.', ","),
                _ => cell.to_string(),
            }))?;
        }
        Ok(csv.into_inner()?)
    }

    pub fn write_csv(&self, path: &Path) -> Result<()> {
        write_atomically(path, &self.to_csv(false)?)
    }

    /// Text to the left, numbers to the right, and fractions with two decimals.
    pub fn aligned(&self) -> String {
        let mut lines = vec![String::new(); self.rows.len() + 1];
        for (place, name) in self.header.iter().enumerate() {
            let cells = || self.rows.iter().map(|row| &row[place]);
            let fractional =
                cells().filter_map(Cell::number).any(|number| number.fract() != 0.0) || is_time(name);
            let show = |cell: &Cell| match cell {
                Cell::Number(number) if *number > 0.0 && *number < 0.005 => "<0.01".into(),
                Cell::Number(number) if fractional => format!("{number:.2}"),
                Cell::Empty => "-".into(),
                _ => cell.to_string().replace(char::is_control, " "),
            };
            let texts: Vec<String> = [name.clone()].into_iter().chain(cells().map(show)).collect();
            let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
            let is_text = cells().any(|cell| matches!(cell, Cell::Text(_)));
            for (line, text) in lines.iter_mut().zip(texts) {
                *line += &if is_text { format!("{text:<width$}  ") } else { format!("{text:>width$}  ") };
            }
        }
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }
}

/// Times have decimals even where all are whole.
pub(super) fn is_time(name: &str) -> bool {
    columns::find(name).is_some_and(|column| column.unit == Unit::Milliseconds)
}

/// A spreadsheet would run a field that starts like a formula, unless an apostrophe comes first.
fn kept_as_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula { format!("'{text}") } else { text.into() }
}

fn header<'r>(results: &'r Results, repeat: &'static str) -> Vec<&'r str> {
    let measured = columns::names().map(|name| -> &'r str { name });
    results.point_columns().into_iter().chain([repeat, "status"]).chain(measured).chain(["note"]).collect()
}

/// summary.csv.
pub(crate) fn summary(results: &Results) -> Table {
    Table::of_summaries(&results.summaries, &header(results, "repeats"))
}

/// runs.csv.
pub(crate) fn runs(results: &Results) -> Table {
    let point_columns = results.point_columns();
    let row = |run: &Run| {
        let Run { record, cells } = run;
        let point = point_columns.iter().map(|name| point_cell(&record.point, name));
        point
            .chain([Cell::Number(record.repeat.into()), Cell::text(record.status())])
            .chain((0..COLUMNS.len()).map(|place| cells.get(place).cloned().unwrap_or_default()))
            .chain([run.note()])
            .collect()
    };
    let rows = results.summaries.iter().flat_map(|summary| &summary.runs).map(row).collect();
    Table { header: header(results, "repeat").into_iter().map(String::from).collect(), rows }
}

/// The columns that name a point, without a share inside the AoP that is the same for all.
pub(super) fn varied_columns(results: &Results) -> Vec<&str> {
    let is_shown = |name: &&str| {
        *name != "in_aop_pct" || results.manifest.swept.iter().any(|key| column_of_key(key) == *name)
    };
    results.point_columns().into_iter().filter(is_shown).collect()
}

/// The few columns that fit a terminal.
pub(super) fn brief(results: &Results) -> Table {
    let mut measured = vec![
        "status",
        "mean_ms",
        "p99_ms",
        "missed_pct",
        "via_server_pct",
        "server_datagrams_per_s",
        "server_cpu_pct",
        "double_owned",
        "objects_lost",
        "trades_torn",
    ];
    let requirements = Requirement::all_of(results);
    Requirement::add_columns(&requirements, &mut measured);
    let has_values = |name: &&str| results.summaries.iter().any(|summary| summary.cell(name) != Cell::Empty);
    let columns: Vec<&str> =
        varied_columns(results).into_iter().chain(measured.into_iter().filter(has_values)).collect();
    Table::of_summaries(&results.summaries, &columns)
}

pub(crate) fn write_tables(folder: &Path, results: &Results) -> Result<()> {
    runs(results).write_csv(&folder.join(RUNS_TABLE))?;
    summary(results).write_csv(&folder.join(SUMMARY))
}
