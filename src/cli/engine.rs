//! The options that choose an engine, and starting it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::targets;
use crate::engine::live::LiveEngine;
use crate::engine::sim::Pool;
use crate::experiment::{BadInput, Experiment};
use crate::os;
use crate::runner::Engine;

/// Besides those that simulate: the worker's own two, its agent's, and one that draws the progress bar.
const OTHER_THREADS: usize = 4;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum EngineKind {
    /// Real processes and sockets
    Live,
    /// The deterministic simulator
    Sim,
}

#[derive(Args)]
pub(super) struct EngineOptions {
    /// What runs the peers [default: live; for capacity, sim unless there is a target]
    #[arg(long)]
    engine: Option<EngineKind>,
    /// Spreads the peers over the hosts in this file, or with --engine sim the runs
    #[arg(long, value_name = "FILE")]
    pub cluster: Option<PathBuf>,
    /// The simulator's threads in all. With fewer runs than that, one run uses several [default: all cores]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl EngineOptions {
    pub fn is_named(&self) -> bool {
        self.engine.is_some() || self.cluster.is_some()
    }

    pub fn kind(&self, experiment: &Experiment, default: EngineKind) -> Result<EngineKind, BadInput> {
        if self.engine == Some(EngineKind::Sim) {
            targets::refuse_to_simulate(experiment, "drop --engine sim")?;
        }
        let needs_live = self.cluster.is_some() || experiment.targets().next().is_some();
        Ok(self.engine.unwrap_or(if needs_live { EngineKind::Live } else { default }))
    }

    /// Refuses whatever would keep the experiment from running.
    pub fn start(
        &self,
        kind: EngineKind,
        experiment: &Experiment,
        interrupted: &'static AtomicBool,
    ) -> Result<Engine> {
        let (cluster, jobs) = (self.cluster.as_deref(), self.jobs.map(NonZeroUsize::get));
        if kind == EngineKind::Live {
            let scenarios: Vec<_> = experiment.points.iter().map(|point| &point.scenario).collect();
            return Ok(Engine::Live(Box::new(LiveEngine::start(cluster, &scenarios, interrupted)?)));
        }
        let cores = std::thread::available_parallelism()?.get();
        let here = if cluster.is_some() { 0 } else { jobs.unwrap_or(cores).min(cores) };
        os::ensure_room_for_threads(here + OTHER_THREADS)
            .map_err(|error| BadInput(format!("{error}, or lower --jobs")))?;
        Ok(Engine::Sim(Box::new(Pool::start(experiment, cluster, jobs, interrupted)?)))
    }
}
