//! A result folder that is being filled, with its tables and figures kept up to date.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::engine::{Job, Outcome};
use crate::engine::Stopped;
use crate::experiment::Scenario;
use crate::measure::DatedSecond;
use crate::report::{self, Results, TimelineTable};
use crate::store::{
    Attempt, Journal, LEFT_OUT, PointInfo, Record, Writer, damaged_companion, keep_fuller_report,
};

/// After writing tables or figures, a simulated sweep runs for so many times as long before it writes them again.
/// Its time thus stays linear in its runs.
const RUNNING_PER_WRITING: u32 = 20;
/// Simulated passes can end faster than their figures are worth drawing.
const SHORTEST_REDRAW: Duration = Duration::from_secs(5);

pub(super) struct Folder {
    writer: Writer,
    pub results: Results,
    /// By point and repeat, a damaged file of each stored run that has one. Such a run counts until it is repeated.
    damaged: BTreeMap<(usize, u32), PathBuf>,
    is_live: bool,
    /// Of the live run that is going on.
    journal: Option<Journal>,
    tables_due: Instant,
    figures_due: Instant,
}

impl Folder {
    pub fn new(writer: Writer, is_live: bool) -> Result<Self> {
        let (results, now) = (Results::read(&writer.folder)?, Instant::now());
        let mut damaged = BTreeMap::new();
        for record in results.records().filter(|record| record.measurements.is_some()) {
            let file = damaged_companion(&writer.folder, &writer.manifest, record);
            damaged.extend(file.map(|file| ((record.point.index, record.repeat), file)));
        }
        Ok(Self {
            writer,
            results,
            damaged,
            is_live,
            journal: None,
            tables_due: now,
            figures_due: now + SHORTEST_REDRAW,
        })
    }

    /// Whether the run is missing, damaged or failed.
    pub fn lacks(&self, Job { point, repeat }: Job<'_>) -> bool {
        self.damaged.contains_key(&(point.index, repeat))
            || self.results.record(point.index, repeat).is_none_or(|record| record.measurements.is_none())
    }

    /// What to tell the user before a resumed folder is written to.
    pub fn prepare(&self) -> Result<Vec<String>> {
        let kept = keep_fuller_report(&self.writer.folder, self.results.run_count())?;
        // Seconds are about to be appended, and the table may be missing, or have other columns.
        if self.is_live {
            self.timeline().publish()?;
        }
        let mut warnings = self.results.left_out.clone();
        warnings
            .extend(self.damaged.values().map(|file| format!("{} is damaged or missing", file.display())));
        if !warnings.is_empty() {
            warnings.push(format!(
                "what there is of such a run goes to a folder {LEFT_OUT}-N, and it is repeated"
            ));
        }
        warnings.extend(self.writer.lock.warning.clone().into_iter().chain(kept));
        Ok(warnings)
    }

    /// Each run starts a program anew from the user's own files, which must still be those that the folder keeps.
    pub fn ensure_unedited(&self, scenario: &Scenario) -> Result<(), Stopped> {
        let mut own =
            self.writer.manifest.inputs.iter().filter(|input| input.is_of_program(scenario.subject.name()));
        own.find(|input| input.has_changed()).map_or(Ok(()), |input| {
            Err(Stopped::GaveUp(format!("{} was changed during the sweep", input.original.display())))
        })
    }

    fn timeline(&self) -> TimelineTable<'_> {
        TimelineTable::of(&self.writer.folder, &self.results)
    }

    pub fn begin(&mut self, Job { point, repeat }: Job<'_>, started: jiff::Timestamp) {
        let attempt = Attempt { point: PointInfo::of(point), repeat, started };
        self.journal = Some(Journal::new(&self.writer.folder, &self.writer.manifest, attempt));
    }

    /// Stores a second of the run that has begun, where it outlasts any end of that.
    pub fn keep(&mut self, moment: &DatedSecond) -> Result<()> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        journal.add(moment)?;
        TimelineTable::of(&self.writer.folder, &self.results).append(&journal.attempt, moment)
    }

    pub fn store(
        &mut self,
        job: Job<'_>,
        Outcome { result, wall, server_log, pairs }: Outcome,
    ) -> Result<Record> {
        let (writer, Job { point, repeat }) = (&self.writer, job);
        let was_damaged = self.damaged.remove(&(point.index, repeat)).is_some();
        if was_damaged || self.results.record(point.index, repeat).is_none() {
            writer.set_aside(point.index, repeat)?;
        }
        if let Some(log) = server_log {
            writer.store_server_log(point.index, repeat, &log)?;
        }
        let journal = self.journal.take();
        let mut record = Record {
            experiment_sha256: writer.manifest.experiment_sha256.clone(),
            point: PointInfo::of(point),
            repeat,
            started: journal.as_ref().map(|journal| journal.attempt.started),
            wall,
            failure: None,
            measurements: None,
            seconds: Vec::new(),
            has_deliveries: false,
        };
        match result {
            Ok(mut output) => {
                (record.measurements, record.seconds) =
                    (Some(take(&mut output.measurements)), take(&mut output.seconds));
                if let Some(pairs) = pairs {
                    writer.store_deliveries(point.index, repeat, pairs)?;
                    record.has_deliveries = true;
                }
                writer.store(&record, Some(&output))?;
                journal.into_iter().for_each(Journal::discard);
            }
            Err(stopped) => {
                record.failure = Some(stopped.to_string());
                writer.store(&record, None)?;
            }
        }
        Ok(record)
    }

    /// Takes a stored run into the tables, and once the first pass is over into the figures.
    pub fn add(&mut self, record: Record) -> Result<()> {
        let (is_repeat, started) = (record.repeat > 0, Instant::now());
        self.results.add(record);
        if self.is_live || started >= self.tables_due {
            self.results.pool();
            report::write_tables(&self.writer.folder, &self.results)?;
            self.tables_due = Instant::now() + started.elapsed() * RUNNING_PER_WRITING;
        }
        // The simulator's timeline is many times as long as its other tables, and waits for the figures.
        match (self.is_live, is_repeat) {
            (true, _) => self.timeline().publish(),
            (false, true) => self.redraw(),
            (false, false) => Ok(()),
        }
    }

    pub fn redraw(&mut self) -> Result<()> {
        let started = Instant::now();
        if self.is_live || started >= self.figures_due {
            self.results.pool();
            report::publish(&self.writer.folder, &self.results)?;
            self.figures_due = Instant::now() + SHORTEST_REDRAW.max(started.elapsed() * RUNNING_PER_WRITING);
        }
        Ok(())
    }

    pub fn close(self, is_complete: bool) -> Result<Results> {
        let Self { mut writer, mut results, .. } = self;
        if is_complete {
            writer.finish(results.run_count())?;
            results.manifest = writer.manifest.clone();
        }
        // What the folder lacked at the start may have been run again.
        if !results.left_out.is_empty() || !results.lacking.is_empty() {
            results = Results::read(&writer.folder)?;
        }
        if !results.summaries.is_empty() {
            report::publish(&writer.folder, &results)?;
        }
        Ok(results)
    }
}
