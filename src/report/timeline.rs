//! timeline.csv: a row for each run and second, in a table that is never all in memory.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use itertools::{Either, Itertools};

use super::columns::Field;
use super::csv_writer::CsvWriter;
use super::results::{Results, point_field};
use super::tables::Table;
use crate::measure::{DatedSecond, Second, TIMELINE_KEYS};
use crate::store::{Attempt, PointInfo, Record, StoredJournal, append, stream_atomically};
use crate::units::{Span, Time};

pub(crate) const TIMELINE: &str = "timeline.csv";
/// A spreadsheet takes ten times as many, but slowly.
pub(crate) const MOST_ROWS_IN_A_WORKBOOK: usize = 100_000;

pub(crate) struct TimelineTable<'r> {
    folder: &'r Path,
    results: &'r Results,
}

/// What the rows of one run share.
struct Head {
    /// The point's keys, and the repeat.
    keys: Vec<Field>,
    started: Option<jiff::Timestamp>,
    is_finished: bool,
}

impl<'r> TimelineTable<'r> {
    pub fn of(folder: &'r Path, results: &'r Results) -> Self {
        Self { folder, results }
    }

    /// Replaces the folder's own.
    pub fn publish(&self) -> Result<()> {
        stream_atomically(&self.folder.join(TIMELINE), |file| self.write(file, false))
    }

    pub fn write(&self, output: impl Write, decimal_comma: bool) -> Result<()> {
        let mut csv = CsvWriter::new(output, &self.header(), decimal_comma)?;
        self.for_each_row(|row| Ok(csv.write(&row)?))?;
        Ok(csv.finish()?)
    }

    /// Adds a second of the run that is going on to the folder's own.
    pub fn append(&self, attempt: &Attempt, moment: &DatedSecond) -> Result<()> {
        let mut line = Vec::new();
        let mut csv = CsvWriter::continuing(&mut line);
        csv.write(&self.row(&self.head_of(attempt), moment))?;
        csv.finish()?;
        append(&self.folder.join(TIMELINE), &line)
    }

    /// `None` where it is too long for a workbook.
    pub fn table(&self) -> Result<Option<Table>> {
        let (mut rows, mut count) = (Vec::new(), 0);
        self.for_each_row(|row| {
            count += 1;
            rows.extend((count <= MOST_ROWS_IN_A_WORKBOOK).then_some(row));
            Ok(())
        })?;
        Ok((count <= MOST_ROWS_IN_A_WORKBOOK).then(|| Table::new(&self.header(), rows)))
    }

    fn header(&self) -> Vec<&str> {
        let measured = Second::COLUMNS.iter().map(|column| column.0);
        let scraped = self.results.manifest.scraped.iter().map(String::as_str);
        let keys = self.results.point_columns().into_iter().chain(["repeat"]).chain(TIMELINE_KEYS);
        keys.chain(measured.map(|name| -> &str { name })).chain(scraped).collect()
    }

    /// By point and repeat, with the attempts at a run that did not finish before the one that did.
    fn for_each_row(&self, mut take: impl FnMut(Vec<Field>) -> Result<()>) -> Result<()> {
        let Self { folder, results } = self;
        let is_replaced = |Attempt { point, repeat, started }: &Attempt| {
            results
                .record(point.index, *repeat)
                .is_some_and(|it| it.failure.is_none() && it.started == Some(*started))
        };
        let journals = if results.manifest.is_simulated() {
            vec![]
        } else {
            StoredJournal::all_in(folder, &results.manifest)
        };
        let journals = journals.iter().filter(|it| !is_replaced(&it.attempt)).map(Either::Left);
        let place = |run: &Either<&StoredJournal, &Record>| {
            run.either(|it| (it.attempt.point.index, it.attempt.repeat), |it| (it.point.index, it.repeat))
        };
        for run in journals.merge_by(results.records().map(Either::Right), |a, b| place(a) <= place(b)) {
            let (head, mut moments) = match run {
                Either::Left(journal) => (self.head_of(&journal.attempt), Either::Left(journal.moments()?)),
                Either::Right(record) => {
                    let keys = self.keys(&record.point, record.repeat);
                    (
                        Head { keys, started: record.started, is_finished: true },
                        Either::Right(moments_of(record)),
                    )
                }
            };
            moments.try_for_each(|moment| take(self.row(&head, &moment)))?;
        }
        Ok(())
    }

    fn keys(&self, point: &PointInfo, repeat: u32) -> Vec<Field> {
        let keys = self.results.point_columns().into_iter().map(|name| point_field(point, name));
        keys.chain([Field::Number(repeat.into())]).collect()
    }

    fn head_of(&self, attempt: &Attempt) -> Head {
        Head {
            keys: self.keys(&attempt.point, attempt.repeat),
            started: Some(attempt.started),
            is_finished: false,
        }
    }

    fn row(&self, head: &Head, DatedSecond { start, phase, second }: &DatedSecond) -> Vec<Field> {
        let since_start = std::time::Duration::from(start.since_start());
        let utc = head.started.and_then(|started| started.checked_add(since_start).ok());
        let own: [Field; TIMELINE_KEYS.len()] = [
            Field::Number(start.since_start().as_secs_f64()),
            utc.map_or(Field::Empty, |utc| Field::Text(format!("{utc:.3}"))),
            Field::Number(u8::from(head.is_finished).into()),
            if phase.is_empty() { Field::Empty } else { Field::text(phase) },
            second.counts.map_or(Field::Empty, |counts| Field::Number(counts.online.into())),
        ];
        let scraped = self.results.manifest.scraped.iter().map(|name| second.metric(name));
        let values = Second::COLUMNS.iter().map(|(_, value)| value(second)).chain(scraped);
        // Most are counts, and rounding those too would take most of the time.
        let field = |value: Option<f64>| {
            value.filter(|it| it.fract() == 0.0).map_or_else(|| Field::measured(value), Field::Number)
        };
        head.keys.iter().cloned().chain(own).chain(values.map(field)).collect()
    }
}

fn moments_of(record: &Record) -> impl Iterator<Item = DatedSecond> {
    let warmup = record.point.setting("warmup").and_then(|it| it.as_str()?.parse().ok()).unwrap_or_default();
    let phases = record.measurements.iter().flat_map(|measured| &measured.phases);
    let is_target = record.point.setting("targets").is_some();
    (0..).zip(&record.seconds).map(move |(index, second)| {
        // Earlier releases stored 0 for a real server.
        let second = Second { server_busy: second.server_busy.filter(|_| !is_target), ..second.clone() };
        let phases = phases.clone().map(|it| (it.name.as_str(), &it.during, it.kind.is_some()));
        DatedSecond::new(Time::START + warmup + Span::from_secs(index), second, phases)
    })
}

/// The point's columns that have a value, each with that as the tables show it.
pub(crate) fn labels(results: &Results, point: &PointInfo) -> Vec<(String, String)> {
    let all =
        results.point_columns().into_iter().map(|name| (name.into(), point_field(point, name).to_string()));
    all.filter(|(_, value)| !value.is_empty()).collect()
}
