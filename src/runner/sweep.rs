//! A whole sweep, pass by pass.

use anyhow::Result;

use super::cutoff::Cutoff;
use super::engine::Job;
use super::{Ending, Session};
use crate::experiment::{Experiment, SweepPoint};

/// Runs every point once before any is repeated, so that a figure is there early and a slow drift of the
/// machine spreads over all points.
pub(crate) fn run_sweep(session: &mut Session, experiment: &Experiment) -> Result<Ending> {
    let cutoff = Cutoff::of(experiment);
    for run in session.results.summaries.iter().flat_map(|summary| &summary.runs) {
        cutoff.note(run.record.point.index, run.record.repeat, run.record.status());
    }
    let is_simulated = !session.is_live();
    let repeats = |point: &SweepPoint| experiment.overall.repeats_at(&point.scenario.settings, is_simulated);
    let passes = experiment.points.iter().map(repeats).max().unwrap_or(0);
    let missing = |session: &Session, repeat: u32| -> Vec<Job<'_>> {
        let points = experiment
            .points
            .iter()
            .filter(|point| repeat < repeats(point) && !cutoff.is_past_the_end(point.index));
        points.map(|point| Job { point, repeat }).filter(|job| session.lacks(*job)).collect()
    };
    for pass in 0..passes {
        let remaining: Vec<Job<'_>> = (pass..passes).flat_map(|repeat| missing(session, repeat)).collect();
        session.expect(remaining.into_iter());
        match session.run(&missing(session, pass), &cutoff)? {
            Ending::Complete if pass + 1 < passes => session.redraw()?,
            ending => return Ok(ending),
        }
    }
    Ok(Ending::Complete)
}
