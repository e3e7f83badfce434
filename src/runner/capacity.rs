//! The search for the most peers that meet every requirement.

use anyhow::Result;

use super::bracket::Bracket;
use super::cutoff::Cutoff;
use super::engine::Job;
use super::{Ending, Session};
use crate::experiment::{BadInput, Experiment, SweepPoint};
use crate::measure::{Status, Trust};
use crate::report::{Gate, Lesson};
use crate::store::PROBES_PER_SEARCH;

/// One point's search.
struct Search {
    /// The point's place in the experiment.
    place: usize,
    bracket: Bracket,
    next: Option<u32>,
}

impl Search {
    /// The point to run next, if the search goes on.
    fn probe(&mut self, resized: impl Fn(u32) -> Result<Experiment, BadInput>) -> Option<SweepPoint> {
        loop {
            let peers = self.next?;
            // A size can be out of reach, as when fewer of a trace's tracks begin within the run.
            let point = resized(peers).ok().map(|mut resized| resized.points.swap_remove(self.place));
            let Some(mut point) = point.filter(|point| point.scenario.constants().peers == peers) else {
                self.next = self.bracket.after(peers, Lesson::Fails);
                continue;
            };
            point.index = self.place * PROBES_PER_SEARCH + peers as usize;
            point.assignments.push(("peers".into(), peers.into()));
            point.extra = false;
            return Some(point);
        }
    }
}

/// Searches for each point of `experiment`, starting from its own size. `resized` loads it with other `peers`.
///
/// The searches take their steps together, so that the simulator has a run for every core.
pub(crate) fn search_capacity(
    session: &mut Session,
    experiment: &Experiment,
    ceiling: u32,
    resized: impl Fn(u32) -> Result<Experiment, BadInput>,
) -> Result<Ending> {
    let gate = Gate::of(session.results());
    let start = |(place, point): (usize, &SweepPoint)| Search {
        place,
        bracket: Bracket::new(ceiling),
        next: Some(point.scenario.settings.peers.min(ceiling)),
    };
    let mut searches: Vec<Search> = experiment.points.iter().enumerate().map(start).collect();
    loop {
        let probes: Vec<(SweepPoint, &mut Search)> =
            searches.iter_mut().filter_map(|search| Some((search.probe(&resized)?, search))).collect();
        if probes.is_empty() {
            return Ok(Ending::Complete);
        }
        let repeats = probes.iter().flat_map(|(point, _)| {
            (0..point.scenario.settings.repeats).map(move |repeat| Job { point, repeat })
        });
        let jobs: Vec<Job<'_>> = repeats.filter(|job| session.lacks(*job)).collect();
        session.expect(jobs.iter().copied());
        match session.run(&jobs, &Cutoff::never())? {
            Ending::Complete => session.redraw()?,
            ending => return Ok(ending),
        }
        for (point, search) in probes {
            let probe = session.results().summary(point.index).expect("it has just been run");
            search.bracket.is_noisy |= probe.assessment.harness == Some(Trust::Limited);
            // Fewer bots will not mend a server that does not start, or a wrong password.
            let is_hopeless = probe.status() == Status::Failed && point.scenario.subject.target().is_some();
            search.next = search
                .bracket
                .after(point.scenario.settings.peers, Lesson::of(&gate, probe))
                .filter(|_| !is_hopeless);
        }
    }
}
