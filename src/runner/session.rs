//! One engine writing one result folder.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::cutoff::Cutoff;
use super::engine::{Engine, Job, Outcome};
use super::progress::Progress;
use crate::engine::Stopped;
use crate::experiment::{InputCopy, Scenario};
use crate::measure::RunOutput;
use crate::report::{self, Results};
use crate::store::{LEFT_OUT, PointInfo, Record, Writer, keep_fuller_report};

/// Simulated passes can end faster than their figures are worth drawing.
const SHORTEST_REDRAW: Duration = Duration::from_secs(5);

/// After writing tables that took over this long, a sweep runs for twenty times that before it writes them again.
const QUICK_TABLES: Duration = Duration::from_millis(10);

/// How a sweep or a search ended.
pub(crate) enum Ending {
    Complete,
    Interrupted,
    /// The engine can start no more runs.
    GaveUp,
}

pub(crate) struct Session {
    engine: Engine,
    writer: Writer,
    interrupted: &'static AtomicBool,
    progress: Progress,
    last_drawn: Instant,
    /// When the tables are worth writing again.
    tables_due: Instant,
    pub(super) results: Results,
}

impl Session {
    pub fn new(
        engine: Engine,
        writer: Writer,
        interrupted: &'static AtomicBool,
        quiet: bool,
    ) -> Result<Self> {
        let results = Results::read(&writer.folder)?;
        let (progress, now) = (Progress::new(quiet, engine.is_live()), Instant::now());
        Ok(Self { engine, writer, interrupted, progress, last_drawn: now, tables_due: now, results })
    }

    /// What to tell the user before a resumed folder is written to.
    pub fn prepare(&self) -> Result<Vec<String>> {
        let kept = keep_fuller_report(&self.writer.folder, self.results.run_count())?;
        let moved = (!self.results.left_out.is_empty()).then(|| {
            format!("a record that is left out goes to a folder {LEFT_OUT}-N before its run is repeated")
        });
        Ok(self
            .results
            .left_out
            .iter()
            .chain(&self.writer.unlocked)
            .cloned()
            .chain(moved)
            .chain(kept)
            .collect())
    }

    pub(super) fn is_live(&self) -> bool {
        self.engine.is_live()
    }

    /// Whether the run is missing or failed.
    pub(super) fn lacks(&self, job: Job<'_>) -> bool {
        self.results.record(job.point.index, job.repeat).is_none_or(|record| record.measurements.is_none())
    }

    pub(super) fn expect<'p>(&mut self, jobs: impl Iterator<Item = Job<'p>>) {
        let weights: Vec<f64> = jobs.map(|job| self.engine.weight(&job.point.scenario)).collect();
        self.progress.expect(weights.len(), weights.iter().sum());
    }

    /// Runs and stores the jobs, leaving out those that come to lie past the end of their series.
    pub(super) fn run(&mut self, jobs: &[Job<'_>], cutoff: &Cutoff) -> Result<Ending> {
        let Self { engine, writer, progress, results, interrupted, tables_due, .. } = self;
        let is_live = engine.is_live();
        let mut weights =
            jobs.iter().map(|job| engine.weight(&job.point.scenario)).collect::<Vec<_>>().into_iter();
        let wanted = |job: Job<'_>| !cutoff.is_past_the_end(job.point.index);
        let flow = engine.run_all(jobs, interrupted, &wanted, |job, outcome| {
            let weight = weights.next().unwrap_or_default();
            let Some(Outcome { result, wall, server_log }) = outcome else {
                progress.skip(weight);
                return ControlFlow::Continue(());
            };
            let result = ensure_unedited(&job.point.scenario, &writer.manifest.inputs).and(result);
            if results.record(job.point.index, job.repeat).is_none()
                && let Err(error) = writer.set_aside(job.point.index, job.repeat)
            {
                return ControlFlow::Break(Err(error));
            }
            if let Some(Err(error)) =
                server_log.map(|log| writer.store_server_log(job.point.index, job.repeat, &log))
            {
                return ControlFlow::Break(Err(error));
            }
            let gave_up = matches!(result, Err(Stopped::GaveUp(_)));
            let mut record = Record {
                experiment_sha256: writer.manifest.experiment_sha256.clone(),
                point: PointInfo::of(job.point),
                repeat: job.repeat,
                wall,
                failure: None,
                measurements: None,
                seconds: Vec::new(),
            };
            let stored = match result {
                Ok(RunOutput { measurements, seconds, log, scene }) => {
                    (record.measurements, record.seconds) = (Some(measurements), seconds);
                    writer.store(&record, Some(&log), scene.as_ref())
                }
                // Ctrl-C reaches a terminal's other processes too, and their end is no failure.
                Err(_) if interrupted.load(Ordering::Relaxed) => {
                    return ControlFlow::Break(Ok(Ending::Interrupted));
                }
                Err(stopped) => {
                    record.failure = Some(stopped.to_string());
                    writer.store(&record, None, None)
                }
            };
            let tabled = stored.and_then(|()| {
                cutoff.note(job.point.index, job.repeat, record.status());
                progress.finished(&record, weight);
                results.add(record);
                let started = Instant::now();
                if is_live || started >= *tables_due {
                    report::write_tables(&writer.folder, results)?;
                    let took = started.elapsed();
                    *tables_due = if took > QUICK_TABLES { Instant::now() + took * 20 } else { started };
                }
                Ok(())
            });
            match tabled {
                Ok(()) if !gave_up => ControlFlow::Continue(()),
                outcome => ControlFlow::Break(outcome.map(|()| Ending::GaveUp)),
            }
        });
        flow.break_value().unwrap_or(Ok(Ending::Complete))
    }

    /// Draws what there is so far.
    pub(super) fn redraw(&mut self) -> Result<()> {
        if self.engine.is_live() || self.last_drawn.elapsed() >= SHORTEST_REDRAW {
            report::publish(&self.writer.folder, &self.results)?;
            self.last_drawn = Instant::now();
        }
        Ok(())
    }

    /// Stops the engine, and writes the report, also of a sweep that was cut short.
    pub fn close(self, ending: &Ending) -> Result<Results> {
        let Self { engine, mut writer, progress, mut results, .. } = self;
        drop((engine, progress));
        if matches!(ending, Ending::Complete) {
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

/// Each run starts a program anew from the user's own files, which must still be those that the folder keeps.
fn ensure_unedited(scenario: &Scenario, inputs: &[InputCopy]) -> Result<(), Stopped> {
    match inputs.iter().find(|input| input.is_of_program(scenario.scheme.name()) && input.has_changed()) {
        Some(input) => {
            Err(Stopped::GaveUp(format!("{} was changed during the sweep", input.original.display())))
        }
        None => Ok(()),
    }
}
