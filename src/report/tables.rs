//! Tables of results, as CSV and for a terminal.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::columns::{self, BACK_TO_NORMAL, Field};
use super::csv_writer::CsvWriter;
use super::requirement::Requirement;
use super::results::{NEVER, Results, Run, Summary, assessed_field, column_of_key, point_field};
use crate::measure::{Status, Trust, Unit};
use crate::store::{RUNS_TABLE, write_atomically};
use crate::words::listed;

pub(super) const SUMMARY: &str = "summary.csv";

pub(crate) struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<Field>>,
}

impl Table {
    pub(super) fn new(header: &[&str], rows: impl IntoIterator<Item = Vec<Field>>) -> Self {
        Self {
            header: header.iter().map(|name| name.to_string()).collect(),
            rows: rows.into_iter().collect(),
        }
    }

    /// A row for each point.
    pub fn of_summaries<'r>(summaries: impl IntoIterator<Item = &'r Summary>, columns: &[&str]) -> Self {
        let row = |summary: &Summary| columns.iter().map(|name| summary.field(name)).collect();
        Self::new(columns, summaries.into_iter().map(row))
    }

    /// The same for a reader, and not for a program.
    pub(super) fn for_reading<'r>(
        summaries: impl IntoIterator<Item = &'r Summary>,
        columns: &[&str],
    ) -> Self {
        let row = |summary: &Summary| columns.iter().map(|name| summary.shown(name)).collect();
        Self::new(columns, summaries.into_iter().map(row))
    }

    pub fn to_csv(&self, decimal_comma: bool) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut csv = CsvWriter::new(&mut bytes, &self.header, decimal_comma)?;
        self.rows.iter().try_for_each(|row| csv.write(row))?;
        csv.finish()?;
        Ok(bytes)
    }

    pub fn write_csv(&self, path: &Path) -> Result<()> {
        write_atomically(path, &self.to_csv(false)?)
    }

    /// A line that names its self-reported columns, if it has any.
    pub fn footnote(&self, results: &Results) -> String {
        let metrics =
            self.header.iter().filter(|name| results.column(name).is_some_and(|it| it.is_self_reported));
        match listed(metrics) {
            metrics if metrics.is_empty() => metrics,
            metrics => format!("Self-reported, and not checked by the harness: {metrics}.\n"),
        }
    }

    /// Each column's heading and cells, with fractions in two decimals, and whether it is one of text.
    pub(super) fn columns_for_reading(&self) -> Vec<(Vec<String>, bool)> {
        let column = |(place, name): (usize, &String)| {
            let fields = || self.rows.iter().map(|row| &row[place]);
            let fractional =
                fields().filter_map(Field::number).any(|number| number.fract() != 0.0) || is_time(name);
            let show = |field: &Field| match field {
                // A setting is shown as it was given.
                Field::Number(_) if name.contains('.') => field.to_string(),
                Field::Number(number) if *number > 0.0 && *number < 0.005 => "<0.01".into(),
                Field::Number(number) if fractional => format!("{number:.2}"),
                Field::Empty => "-".into(),
                _ => field.to_string().replace(char::is_control, " "),
            };
            ([name.clone()].into_iter().chain(fields().map(show)).collect(), fields().any(is_text))
        };
        self.header.iter().enumerate().map(column).collect()
    }

    /// Text to the left, and numbers to the right.
    pub fn aligned(&self) -> String {
        let mut lines = vec![String::new(); self.rows.len() + 1];
        for (texts, is_text) in self.columns_for_reading() {
            let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
            for (line, text) in lines.iter_mut().zip(texts) {
                *line += &if is_text { format!("{text:<width$}  ") } else { format!("{text:>width$}  ") };
            }
        }
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }
}

/// Whether it is text, and stands for no number.
pub(super) fn is_text(field: &Field) -> bool {
    matches!(field, Field::Text(text) if text != NEVER)
}

/// Times have decimals even where all are whole.
pub(super) fn is_time(name: &str) -> bool {
    columns::find(name).is_some_and(|column| column.unit == Unit::Milliseconds)
}

fn measured_names(results: &Results) -> Vec<&str> {
    columns::names().map(|name| -> &str { name }).chain(results.metric_names()).collect()
}

pub(super) fn header<'r>(results: &'r Results, repeat: &'static str) -> Vec<&'r str> {
    [results.point_columns(), vec![repeat, "status", "harness"], measured_names(results), vec!["note"]]
        .concat()
}

/// summary.csv.
pub(crate) fn summary(results: &Results) -> Table {
    Table::of_summaries(&results.summaries, &header(results, "repeats"))
}

/// runs.csv.
pub(crate) fn runs(results: &Results) -> Table {
    let (point_columns, measured) = (results.point_columns(), measured_names(results));
    let row = |run: &Run| {
        let record = &run.record;
        let point = point_columns.iter().map(|name| point_field(&record.point, name));
        let assessment = record.assess();
        let assessed = |name| assessed_field(&assessment, name).unwrap_or_default();
        point
            .chain([Field::Number(record.repeat.into()), assessed("status"), assessed("harness")])
            .chain(measured.iter().map(|name| run.number(name).map_or(Field::Empty, Field::Number)))
            .chain([assessed("note")])
            .collect()
    };
    Table::new(
        &header(results, "repeat"),
        results.summaries.iter().flat_map(|summary| &summary.runs).map(row),
    )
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
    let mut measured = vec!["status", "mean_ms", "p99_ms", "missed_pct"];
    if !measured.contains(&results.main_delay().0) {
        measured.insert(1, results.main_delay().0);
    }
    // Beside any other status, that would not show.
    let hides_lateness =
        |it: &Summary| it.assessment.harness == Some(Trust::Limited) && it.status() != Status::HarnessLimited;
    if results.summaries.iter().any(hides_lateness) {
        measured.insert(1, "harness");
    }
    if results.summaries.iter().any(|point| point.faults().next().is_some()) {
        measured.extend([BACK_TO_NORMAL, "missed_in_faults"]);
    }
    if results.is_measured("age_mean_ms") || results.is_measured("unseen_pct") {
        measured.extend(["age_mean_ms", "age_p99_ms", "unseen_pct", "server_out_mbps", "uplink_max_kbps"]);
    } else {
        measured.extend(["via_server_pct", "server_datagrams_per_s"]);
    }
    measured.extend(["server_cpu_pct", "server_memory_mb"]);
    if results.has_targets() {
        measured.push("server_out_mbps");
    }
    measured.extend(["bot_cpu_pct", "correction_m_per_s", "double_owned", "objects_lost", "trades_torn"]);
    // The table of the phases has the others.
    let requirements =
        Vec::from_iter(Requirement::all_of(results).into_iter().filter(|it| it.phase.is_none()));
    let required = Requirement::headings(&requirements);
    measured.extend(required.iter().map(String::as_str));
    let is_drawn = |name: &&str| results.manifest.figure.y.iter().flatten().any(|drawn| drawn == name);
    measured.extend(results.metric_names().into_iter().filter(is_drawn));
    let has_values =
        |name: &&str| results.summaries.iter().any(|summary| summary.shown(name) != Field::Empty);
    let columns: Vec<&str> =
        varied_columns(results).into_iter().chain(measured.into_iter().unique().filter(has_values)).collect();
    Table::for_reading(&results.summaries, &columns)
}

pub(crate) fn write_tables(folder: &Path, results: &Results) -> Result<()> {
    runs(results).write_csv(&folder.join(RUNS_TABLE))?;
    summary(results).write_csv(&folder.join(SUMMARY))
}
