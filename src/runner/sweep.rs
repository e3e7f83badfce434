//! A whole sweep, pass by pass.

use anyhow::Result;

use super::cutoff::{Cutoff, Turn};
use super::engine::Job;
use super::{Ending, Session};
use crate::experiment::{Experiment, SweepPoint};

/// Runs every point once before any is repeated, so that a figure is there early and a slow drift of the
/// machine spreads over all points.
pub(crate) fn run_sweep(session: &mut Session, experiment: &Experiment) -> Result<Ending> {
    let cutoff = Cutoff::of(experiment);
    for record in session.results().records().filter(|record| record.measurements.is_some()) {
        cutoff.note(record.point.index, record.repeat, record.status());
    }
    let (is_live, points) = (session.is_live(), experiment.distinct_points());
    let repeats = |point: &SweepPoint| experiment.overall.repeats_at(&point.scenario.settings, !is_live);
    let jobs = points.iter().flat_map(|&point| (0..repeats(point)).map(move |repeat| Job { point, repeat }));
    let mut jobs: Vec<Job<'_>> = jobs.filter(|job| session.lacks(*job)).collect();
    jobs.sort_by_key(|job| job.repeat);
    // The simulator's threads need not wait for the end of a pass.
    let mut remaining = &jobs[..];
    for pass in jobs.chunk_by(|a, b| !is_live || a.repeat == b.repeat) {
        let is_wanted = |job: &Job<'_>| cutoff.turn(job.point.index) != Turn::Never;
        session.expect(remaining.iter().copied().filter(is_wanted));
        remaining = &remaining[pass.len()..];
        match session.run(&Vec::from_iter(pass.iter().copied().filter(is_wanted)), &cutoff)? {
            Ending::Complete if !remaining.is_empty() => session.redraw()?,
            ending => return Ok(ending),
        }
    }
    Ok(Ending::Complete)
}
