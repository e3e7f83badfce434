//! `peerbench check`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::options::ExperimentOptions;
use super::output;
use crate::experiment::{Experiment, SweepPoint};
use crate::registry::Registry;
use crate::report::title;
use crate::runner::expected_live_time;
use crate::store::PointInfo;
use crate::units::Span;
use crate::words::several;
use crate::workload::Replay;

/// Validates an experiment, and prints what its files hold, its points, derived values and expected time
#[derive(Args)]
#[command(after_help = "Example:\n  peerbench check fig4 --set network.uplink=64kbit/s")]
pub(super) struct Check {
    #[command(flatten)]
    experiment: ExperimentOptions,
}

impl Check {
    pub fn execute(self, registry: &Registry) -> Result<ExitCode> {
        let experiment = self.experiment.load(registry)?;
        output::print(&format!(
            "{}{}\n{}",
            files(&experiment),
            points(&experiment),
            expected_time(&experiment)
        ))?;
        let exposed = super::targets::exposed_passwords(&experiment, false);
        for warning in experiment.warnings().iter().chain(&experiment.doubts).chain(&exposed) {
            output::complain("warning", warning);
        }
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
    let titles: Vec<String> = experiment.points.iter().map(|point| title(&PointInfo::of(point))).collect();
    let width = titles.iter().map(|title| title.chars().count()).max().unwrap_or(0);
    titles
        .iter()
        .zip(&experiment.points)
        .map(|(title, point)| format!("{title:width$}  {}\n", derived(point)))
        .collect()
}

fn derived(point: &SweepPoint) -> String {
    let (scenario, constants) = (&point.scenario, point.scenario.constants());
    let mut parts = vec![format!("{} peers in a world of {}", constants.peers, constants.world_size)];
    parts.extend(scenario.replay.as_ref().map(Replay::summary));
    for peer in scenario.typical_peers() {
        let facts =
            scenario.scheme.describe(&peer).into_iter().map(|(name, value)| format!(", {name} {value}"));
        parts.push(format!("uplink {}{}", peer.uplink, facts.collect::<String>()));
    }
    parts.join("; ")
}

fn expected_time(experiment: &Experiment) -> String {
    let repeats = |point: &SweepPoint| u64::from(point.scenario.settings.repeats);
    let runs: u64 = experiment.points.iter().map(repeats).sum();
    let time = experiment
        .points
        .iter()
        .fold(Span::ZERO, |sum, point| sum + expected_live_time(&point.scenario) * repeats(point));
    let time = humantime::format_duration(Duration::from_secs(time.as_secs_f64().ceil() as u64));
    let about = if experiment.overall.stop_after_saturated.is_some() { "at most" } else { "about" };
    format!(
        "{}: {}, {}, {about} {time} on real processes\n",
        experiment.overall.name,
        several(experiment.points.len(), "point"),
        several(runs as usize, "run")
    )
}
