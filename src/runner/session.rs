//! One engine writing one result folder.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::cutoff::Cutoff;
use super::engine::{Engine, Job, Step};
use super::folder::Folder;
use super::progress::Progress;
use super::prometheus::Exporter;
use crate::engine::Stopped;
use crate::engine::live::LiveNews;
use crate::report::{self, Results};
use crate::store::{PointInfo, Writer};

/// How a sweep or a search ended.
pub(crate) enum Ending {
    Complete,
    Interrupted,
    /// The engine can start no more runs.
    GaveUp,
}

pub(crate) struct Session {
    engine: Engine,
    progress: Progress,
    exporter: Option<Exporter>,
    interrupted: &'static AtomicBool,
    folder: Folder,
}

impl Session {
    pub fn new(
        mut engine: Engine,
        writer: Writer,
        interrupted: &'static AtomicBool,
        quiet: bool,
        exporter: Option<Exporter>,
    ) -> Result<Self> {
        engine.record_deliveries_in(writer.deliveries_folder());
        let progress = Progress::new(quiet, engine.is_live());
        Ok(Self { folder: Folder::new(writer, engine.is_live())?, engine, progress, exporter, interrupted })
    }

    /// What to tell the user before a resumed folder is written to.
    pub fn prepare(&self) -> Result<Vec<String>> {
        self.folder.prepare()
    }

    pub(super) fn is_live(&self) -> bool {
        self.engine.is_live()
    }

    pub(super) fn results(&self) -> &Results {
        &self.folder.results
    }

    pub(super) fn lacks(&self, job: Job<'_>) -> bool {
        self.folder.lacks(job)
    }

    pub(super) fn expect<'p>(&mut self, jobs: impl Iterator<Item = Job<'p>>) {
        let weights: Vec<f64> = jobs.map(|job| job.weight(self.is_live())).collect();
        self.progress.expect(weights.len(), weights.iter().sum());
    }

    /// Runs the jobs and stores each as it ends, leaving out those that come to lie past the end of their series.
    pub(super) fn run(&mut self, jobs: &[Job<'_>], cutoff: &Cutoff) -> Result<Ending> {
        let Self { engine, folder, progress, exporter, interrupted } = self;
        let mut accept = |job: Job<'_>, step| -> Result<Option<Ending>> {
            let mut outcome = match step {
                Step::Skipped => {
                    progress.skip(job);
                    return Ok(None);
                }
                Step::Progress(share) => {
                    progress.advance(job, share);
                    return Ok(None);
                }
                Step::Live(news) => {
                    follow(job, *news, folder, progress, exporter.as_ref());
                    return Ok(None);
                }
                Step::Finished(outcome) => *outcome,
            };
            exporter.iter().for_each(Exporter::clear);
            outcome.result = folder.ensure_unedited(&job.point.scenario).and(outcome.result);
            // Ctrl-C reaches a terminal's other processes too, and their end is no failure.
            if outcome.result.is_err() && interrupted.load(Ordering::Relaxed) {
                return Ok(Some(Ending::Interrupted));
            }
            let gave_up = matches!(outcome.result, Err(Stopped::GaveUp(_)));
            let record = folder.store(job, outcome)?;
            cutoff.note(job.point.index, job.repeat, record.status());
            progress.finish(job, &record);
            folder.add(record)?;
            Ok(gave_up.then_some(Ending::GaveUp))
        };
        let flow = engine.run_all(jobs, cutoff, |job, step| {
            accept(job, step).transpose().map_or(ControlFlow::Continue(()), ControlFlow::Break)
        });
        folder.results.pool();
        flow.break_value().unwrap_or(Ok(Ending::Complete))
    }

    /// Draws what there is so far, unless it has only just done so.
    pub(super) fn redraw(&mut self) -> Result<()> {
        self.folder.redraw()
    }

    /// Stops the engine, and writes the report, also of a sweep that was cut short.
    pub fn close(self, ending: &Ending) -> Result<Results> {
        drop((self.engine, self.progress));
        self.folder.close(matches!(ending, Ending::Complete))
    }
}

/// Passes the news of a live run on to all that watch it.
fn follow(
    job: Job<'_>,
    news: LiveNews,
    folder: &mut Folder,
    progress: &mut Progress,
    exporter: Option<&Exporter>,
) {
    match news {
        LiveNews::Started(started) => {
            folder.begin(job, started);
            progress.begin(job);
        }
        LiveNews::Current(glance) => {
            progress.show(job, &glance);
            if let Some(exporter) = exporter {
                let mut labels = report::labels(&folder.results, &PointInfo::of(job.point));
                labels.push(("repeat".into(), job.repeat.to_string()));
                exporter.show(labels, &glance);
            }
        }
        // A soak is worth more than its timeline, and the disk may have room again by its end.
        LiveNews::Past(moment) => {
            if let Err(error) = folder.keep(&moment) {
                progress.warn_once(&format!(
                    "{error:#}. The run goes on, but timeline.csv lacks seconds until it has finished"
                ));
            }
        }
    }
}
