//! Hands runs to an engine, and passes on what becomes of them.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use super::cutoff::{Cutoff, Turn};
use crate::engine::Stopped;
use crate::engine::live::{LiveEngine, LiveNews};
use crate::engine::sim::{Finished, Pool, RunNews};
use crate::experiment::{Scenario, Settings, SweepPoint};
use crate::measure::{Machine, PairFile, RunOutput};
use crate::units::Span;

/// Starting the processes, and collecting the records.
const LIVE_OVERHEAD: Span = Span::from_millis(700);

/// A drain ends once nothing is owed. After a loss or a crash that is never.
pub(crate) fn expected_live_time(scenario: &Scenario) -> Span {
    let Settings { warmup, duration, drain, network, churn, .. } = &scenario.settings;
    let is_lossy =
        network.loss_pct > 0.0 || network.all_classes().iter().any(|class| class.access.loss.pct > 0.0);
    let has_misses = is_lossy || churn.mean_session.0.is_some() || scenario.settings.objects.are_on();
    *warmup + *duration + if has_misses { *drain } else { Span::ZERO } + LIVE_OVERHEAD
}

#[derive(Clone, Copy)]
pub(super) struct Job<'p> {
    pub point: &'p SweepPoint,
    pub repeat: u32,
}

pub(super) struct Outcome {
    pub result: Result<RunOutput, Stopped>,
    pub wall: Span,
    pub server_log: Option<String>,
    pub pairs: Option<PairFile>,
}

pub(super) enum Step {
    /// It lies past the end of its series.
    Skipped,
    /// So much of it is done, from 0 to 1.
    Progress(f64),
    /// This stops no run.
    Live(Box<LiveNews>),
    Finished(Box<Outcome>),
}

impl Job<'_> {
    /// Its share of the time, in seconds for a live run and in no unit for a simulated one.
    pub fn weight(self, is_live: bool) -> f64 {
        let scenario = &self.point.scenario;
        expected_live_time(scenario).as_secs_f64()
            * if is_live { 1.0 } else { scenario.settings.peers.into() }
    }
}

pub(crate) enum Engine {
    Sim(Box<Pool>),
    Live(Box<LiveEngine>),
}

impl Engine {
    pub fn machines(&self) -> Vec<Machine> {
        match self {
            Self::Sim(pool) => pool.machines.clone(),
            Self::Live(live) => live.machines(),
        }
    }

    pub fn far_hosts(&self) -> Option<[String; 2]> {
        if let Self::Live(live) = self { live.far_hosts() } else { None }
    }

    /// Has each run write its deliveries to a file in this folder, if there is one.
    pub(super) fn record_deliveries_in(&mut self, folder: Option<PathBuf>) {
        match self {
            Self::Sim(pool) => pool.deliveries_folder = folder,
            Self::Live(live) => live.deliveries_folder = folder,
        }
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self, Self::Live(_))
    }

    /// Starts the jobs in their order, and gives `accept` each step as it happens. That must tell `cutoff` of each outcome.
    pub(super) fn run_all<'p, Stop>(
        &mut self,
        jobs: &[Job<'p>],
        cutoff: &Cutoff,
        mut accept: impl FnMut(Job<'p>, Step) -> ControlFlow<Stop>,
    ) -> ControlFlow<Stop> {
        let live = match self {
            Self::Sim(pool) => return simulate_all(pool, jobs, cutoff, accept),
            Self::Live(live) => live,
        };
        jobs.iter().try_for_each(|&job| {
            if cutoff.turn(job.point.index) == Turn::Never {
                return accept(job, Step::Skipped);
            }
            let mut tell = |news| _ = accept(job, Step::Live(Box::new(news)));
            let (started, result) = (Instant::now(), live.run(&job.point.scenario, job.repeat, &mut tell));
            let (server_log, pairs) = (live.server_log.take(), live.pairs.take());
            let outcome = Outcome { result, wall: started.elapsed().into(), server_log, pairs };
            accept(job, Step::Finished(Box::new(outcome)))
        })
    }
}

fn simulate_all<'p, Stop>(
    pool: &mut Pool,
    jobs: &[Job<'p>],
    cutoff: &Cutoff,
    mut accept: impl FnMut(Job<'p>, Step) -> ControlFlow<Stop>,
) -> ControlFlow<Stop> {
    let mut queue: VecDeque<usize> = (0..jobs.len()).collect();
    let mut last_step = None;
    loop {
        let (mut starting, mut place) = (Vec::new(), 0);
        while starting.len() < pool.room()
            && let Some(&id) = queue.get(place)
        {
            let Job { point: SweepPoint { index, scenario, .. }, repeat } = jobs[id];
            match cutoff.turn(*index) {
                Turn::Later => {
                    place += 1;
                    continue;
                }
                Turn::Never => accept(jobs[id], Step::Skipped)?,
                Turn::Now => starting.push((id, pool.packer.pack(scenario), repeat)),
            }
            queue.remove(place);
        }
        pool.submit(starting);
        // Only now, so that the threads have work while a run is stored.
        if let Some((job, step)) = last_step.take() {
            accept(job, step)?;
            continue;
        }
        let failed = |stopped| {
            Step::Finished(Box::new(Outcome {
                result: Err(stopped),
                wall: Span::ZERO,
                server_log: None,
                pairs: None,
            }))
        };
        if pool.is_idle() {
            let no_host = || failed(Stopped::GaveUp("no host is left".into()));
            return queue.front().map_or(ControlFlow::Continue(()), |id| accept(jobs[*id], no_host()));
        }
        match pool.next() {
            Ok(RunNews::Progress(id, share)) => accept(jobs[id], Step::Progress(share))?,
            Ok(RunNews::Finished(id, finished)) => {
                let Finished { result, wall, pairs } = *finished;
                last_step = Some((
                    jobs[id],
                    Step::Finished(Box::new(Outcome { result, wall, server_log: None, pairs })),
                ));
            }
            Err(stopped) => return accept(jobs[0], failed(stopped)),
        }
    }
}
