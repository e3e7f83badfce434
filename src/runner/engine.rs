//! Hands runs to an engine, and their outcomes back in order.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Instant;

use crate::engine::live::LiveEngine;
use crate::engine::{Stopped, sim};
use crate::experiment::{Scenario, SweepPoint};
use crate::measure::{Machine, RunOutput};
use crate::units::Span;

/// Starting the processes, the drain and collecting the records.
const LIVE_OVERHEAD: Span = Span::from_millis(700);

pub(crate) fn expected_live_time(scenario: &Scenario) -> Span {
    scenario.settings.warmup + scenario.settings.duration + LIVE_OVERHEAD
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
}

impl Outcome {
    fn of(run: impl FnOnce() -> Result<RunOutput, Stopped>) -> Self {
        let started = Instant::now();
        Self { result: run(), wall: started.elapsed().into(), server_log: None }
    }
}

pub(crate) enum Engine {
    Sim { threads: usize },
    Live(Box<LiveEngine>),
}

impl Engine {
    pub fn machines(&self) -> Vec<Machine> {
        match self {
            Self::Sim { .. } => vec![Machine::this_one("local")],
            Self::Live(live) => live.machines(),
        }
    }

    pub fn far_hosts(&self) -> Option<[String; 2]> {
        if let Self::Live(live) = self { live.far_hosts() } else { None }
    }

    /// A run's share of the time, in seconds for a live run and in no unit for a simulated one.
    pub(super) fn weight(&self, scenario: &Scenario) -> f64 {
        match self {
            Self::Sim { .. } => {
                expected_live_time(scenario).as_secs_f64() * f64::from(scenario.settings.peers)
            }
            Self::Live(_) => expected_live_time(scenario).as_secs_f64(),
        }
    }

    pub(super) fn is_live(&self) -> bool {
        !matches!(self, Self::Sim { .. })
    }

    /// Runs the jobs that are still `wanted` when their turn comes, and gives `accept` their outcomes in the
    /// jobs' order, so that what is stored does not depend on the number of threads.
    pub(super) fn run_all<'p, Stop>(
        &mut self,
        jobs: &[Job<'p>],
        interrupted: &AtomicBool,
        wanted: &(impl Fn(Job<'p>) -> bool + Sync),
        mut accept: impl FnMut(Job<'p>, Option<Outcome>) -> ControlFlow<Stop>,
    ) -> ControlFlow<Stop> {
        match self {
            Self::Sim { threads } => {
                let run = |job: Job<'p>| {
                    wanted(job).then(|| {
                        Outcome::of(|| {
                            sim::simulate(
                                &job.point.scenario,
                                job.repeat,
                                sim::Options {
                                    threads: std::env::var("TH").map_or(1, |it| it.parse().unwrap()),
                                    on_progress: &|_| !interrupted.load(Ordering::Relaxed),
                                    ..Default::default()
                                },
                            )
                        })
                    })
                };
                in_parallel(jobs, *threads, run, |job, outcome| accept(job, outcome.filter(|_| wanted(job))))
            }
            Self::Live(live) => jobs.iter().try_for_each(|&job| {
                let outcome = wanted(job).then(|| Outcome::of(|| live.run(&job.point.scenario, job.repeat)));
                accept(job, outcome.map(|outcome| Outcome { server_log: live.server_log.take(), ..outcome }))
            }),
        }
    }
}

fn in_parallel<J: Copy + Sync, T: Send, Stop>(
    jobs: &[J],
    threads: usize,
    run: impl Fn(J) -> T + Sync,
    mut accept: impl FnMut(J, T) -> ControlFlow<Stop>,
) -> ControlFlow<Stop> {
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(threads);
        for _ in 0..threads.min(jobs.len()) {
            let (sender, next, run) = (sender.clone(), &next, &run);
            scope.spawn(move || {
                loop {
                    let number = next.fetch_add(1, Ordering::Relaxed);
                    if jobs.get(number).is_none_or(|job| sender.send((number, run(*job))).is_err()) {
                        return;
                    }
                }
            });
        }
        drop(sender);
        let (mut early, mut accepted) = (BTreeMap::new(), 0);
        for (number, outcome) in receiver {
            early.insert(number, outcome);
            while let Some(outcome) = early.remove(&accepted) {
                accept(jobs[accepted], outcome)?;
                accepted += 1;
            }
        }
        ControlFlow::Continue(())
    })
}
