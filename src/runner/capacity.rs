//! The search for the most peers that meet every requirement.

use anyhow::Result;

use super::cutoff::Cutoff;
use super::engine::Job;
use super::{Ending, Session};
use crate::experiment::{BadInput, Experiment, SweepPoint};
use crate::measure::Status;
use crate::report::Requirement;
use crate::store::PROBES_PER_SEARCH;

const FEWEST_PEERS: u32 = 2;
/// The search ends when it has the answer to within this share.
const PRECISION_DIVISOR: u32 = 100;

/// Doubles until a size fails, then halves the gap. It assumes that what fails at one size fails at all larger ones.
struct Bracket {
    holds: u32,
    fails: Option<u32>,
    ceiling: u32,
}

impl Bracket {
    fn new(ceiling: u32) -> Self {
        Self { holds: FEWEST_PEERS - 1, fails: None, ceiling }
    }

    /// Notes a probe's result, and returns the size to try next.
    fn after(&mut self, peers: u32, held: bool) -> Option<u32> {
        if held {
            self.holds = peers;
        } else {
            self.fails = Some(peers);
        }
        match self.fails {
            None => (self.holds < self.ceiling).then(|| (self.holds * 2).min(self.ceiling)),
            Some(fails) => (fails - self.holds > (self.holds / PRECISION_DIVISOR).max(1))
                .then(|| self.holds.midpoint(fails)),
        }
    }
}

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
                self.next = self.bracket.after(peers, false);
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
    let requirements = Requirement::all_of(session.results());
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
            // A world too empty to deliver anything meets nothing, but the answer lies above it.
            let too_few = probe.status == Status::NoData && probe.number("expected") == Some(0.0);
            let held = too_few || Requirement::obstacle(&requirements, probe).is_none();
            // Fewer bots will not mend a server that does not start, or a wrong password.
            let is_hopeless = probe.status == Status::Failed && point.scenario.target().is_some();
            search.next = search.bracket.after(point.scenario.settings.peers, held).filter(|_| !is_hopeless);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_any_threshold_to_within_a_percent_in_few_probes() {
        for threshold in [0, 2, 3, 49, 250, 267, 3001, 9999, 10_000, 50_000] {
            let (mut bracket, mut next, mut probes) = (Bracket::new(10_000), Some(250), 0);
            while let Some(peers) = next {
                next = bracket.after(peers, peers <= threshold);
                probes += 1;
            }
            let answer = threshold.clamp(1, 10_000);
            assert!(
                (answer - answer / 100..=answer).contains(&bracket.holds),
                "{} for {threshold}",
                bracket.holds
            );
            assert!(probes <= 13, "{probes} probes for {threshold}");
        }
    }
}
