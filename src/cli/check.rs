//! `peerbench check`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::engine::{EngineKind, EngineOptions};
use super::options::ExperimentOptions;
use super::{output, signals, targets};
use crate::engine::live::LiveEngine;
use crate::engine::sim::Pool;
use crate::experiment::{Experiment, Scenario, SweepPoint};
use crate::registry::Registry;
use crate::report::title;
use crate::runner::{Engine, expected_live_time};
use crate::store::PointInfo;
use crate::units::Span;
use crate::words::{rounded, several};
use crate::workload::Replay;

/// Calibrated on Linux: a live run's process, and a peer that shares one.
const PROCESS_BYTES: f64 = 0.7e6;
const PEER_BYTES: f64 = 5e3;
const ORCHESTRATOR_BYTES: f64 = 30e6;

/// Validates an experiment, and prints its files, points and derived values, and a live sweep's time and memory
///
/// It starts no process that the experiment names. With --engine or --cluster it refuses whatever `run` would.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  peerbench check fig4 --set network.uplink=64kbit/s\n  peerbench check scale --engine sim"
)]
pub(super) struct Check {
    #[command(flatten)]
    experiment: ExperimentOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Check {
    pub fn execute(self, registry: &Registry) -> Result<ExitCode> {
        let experiment = self.experiment.load(registry)?;
        let kind = self.engine.kind(&experiment, EngineKind::Live)?;
        experiment.refuse_private_keys(registry)?;
        targets::refuse_cleartext_passwords(&experiment, self.engine.cluster.is_some())?;
        output::print(&format!("{}{}\n", files(&experiment), points(&experiment)))?;
        let interrupted = signals::watch()?;
        targets::try_out_scripts(&experiment)?;
        let engine = targets::require_passwords(&experiment)
            .map_err(Into::into)
            .and_then(|()| self.engine.start(kind, &experiment, interrupted));
        let cost = match engine {
            Ok(Engine::Sim(pool)) => simulated_work(&experiment, &pool),
            Ok(Engine::Live(live)) => live_cost(&experiment, &live),
            // The file may be meant for the simulator, or for another machine.
            Err(refusal) if !self.engine.is_named() => format!("which `run` would refuse here: {refusal:#}"),
            Err(refusal) => return Err(refusal),
        };
        output::print(&format!("{}: {}, {cost}\n", experiment.overall.name, counts(&experiment, kind)))?;
        output::warn(experiment.warnings().iter().chain(&experiment.doubts));
        Ok(ExitCode::SUCCESS)
    }
}

fn files(experiment: &Experiment) -> String {
    let described = experiment.inputs.readings().map(|(kind, file, reading)| {
        let facts = reading.facts.iter().map(|(name, value)| format!("  {name:14} {value}\n"));
        format!("{kind} {file}\n{}\n", facts.collect::<String>())
    });
    described.collect()
}

fn points(experiment: &Experiment) -> String {
    let points = experiment.distinct_points();
    let titles: Vec<String> = points.iter().map(|point| title(&PointInfo::of(point))).collect();
    let width = titles.iter().map(|title| title.chars().count()).max().unwrap_or(0);
    titles.iter().zip(points).map(|(title, point)| format!("{title:width$}  {}\n", derived(point))).collect()
}

fn derived(point: &SweepPoint) -> String {
    let (scenario, constants) = (&point.scenario, point.scenario.constants());
    let mut parts = vec![format!("{} peers in a world of {}", constants.peers, constants.world_size)];
    parts.extend(scenario.replay.as_ref().map(Replay::summary));
    for peer in scenario.typical_peers() {
        let facts =
            scenario.subject.describe(&peer).into_iter().map(|(name, value)| format!(", {name} {value}"));
        parts.push(format!("uplink {}{}", peer.uplink, facts.collect::<String>()));
    }
    parts.join("; ")
}

fn counts(experiment: &Experiment, kind: EngineKind) -> String {
    let points = experiment.distinct_points();
    let repeats = |point: &&SweepPoint| {
        experiment.overall.repeats_at(&point.scenario.settings, kind == EngineKind::Sim) as usize
    };
    format!("{}, {}", several(points.len(), "point"), several(points.iter().map(repeats).sum(), "run"))
}

fn time_in_words(experiment: &Experiment, time: Span) -> String {
    // An estimate counts the points that a series may never reach.
    let about = if experiment.overall.stop_after_saturated.is_some() { "at most" } else { "about" };
    format!("{about} {}", humantime::format_duration(Duration::from_secs(time.as_secs_f64().ceil() as u64)))
}

fn bytes_in_words(bytes: f64) -> String {
    if bytes < 1e9 { format!("{:.0} MB", bytes / 1e6) } else { format!("{} GB", rounded(bytes / 1e9)) }
}

fn live_cost(experiment: &Experiment, live: &LiveEngine) -> String {
    let scenarios = || experiment.distinct_points().into_iter().map(|point| &point.scenario);
    let total = |of: fn(&Scenario) -> Span| {
        scenarios().fold(Span::ZERO, |sum, it| sum + of(it) * it.settings.repeats.into())
    };
    let (time, longest) =
        (total(expected_live_time), total(|it| it.settings.window().drained().since_start()));
    let peers = scenarios().map(|it| it.settings.peers).max().unwrap_or(0);
    let memory = bytes_in_words(
        live.most_processes as f64 * PROCESS_BYTES + f64::from(peers) * PEER_BYTES + ORCHESTRATOR_BYTES,
    );
    let mut cost = format!("{} on real processes, in about {memory}", time_in_words(experiment, time));
    if longest * 2 > time * 3 {
        let longest = time_in_words(experiment, longest);
        cost += &format!("; {longest} if updates are missed, since a run then waits out its drain");
    }
    cost
}

/// How long that takes depends on the scheme, which only running it would tell.
fn simulated_work(experiment: &Experiment, pool: &Pool) -> String {
    let threads = pool.room().min(pool.machines.iter().map(|machine| machine.cores).sum());
    let mut time = Span::ZERO;
    for point in experiment.distinct_points() {
        let settings = &point.scenario.settings;
        let repeats = experiment.overall.repeats_at(settings, true);
        time += (settings.warmup + settings.duration) * repeats.into();
    }
    format!("{} of play, simulated on {}", time_in_words(experiment, time), several(threads, "thread"))
}
