//! `peerbench capacity`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::engine::EngineKind;
use super::options::RunOptions;
use super::output;
use crate::experiment::{Experiment, FigureSettings};
use crate::registry::Registry;
use crate::report::{Gate, Outcome, Results, Voice, capacities};
use crate::runner::search_capacity;

const EXAMPLES: &str = "\
Examples:
  peerbench capacity fig4 --require 'p99_ms < 100'
  peerbench capacity mine.toml --require 'mean_ms < 30' --require 'missed_pct < 0.1'

With no --require, the search finds the most peers that are ok. Each size has 3 repeats, unless the experiment sets \
repeats. The exit code is 1 if a scheme passes at no size, and 3 if the harness gave out before it did.";

/// The fewest that show the noise of a size.
const USUAL_REPEATS: u32 = 3;

/// Finds the most peers at which each scheme meets every --require
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Capacity {
    #[command(flatten)]
    options: RunOptions,
    /// The search goes no higher
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = clap::value_parser!(u32).range(2..=1_000_000))]
    max_peers: u32,
}

impl Capacity {
    pub fn execute(mut self, registry: &Registry) -> Result<ExitCode> {
        // The search takes the place of any axis over peers, and starts in the middle of it.
        let swept = self.options.load(registry, true)?;
        let start = swept.points[swept.points.len() / 2].scenario.settings.peers;
        if !swept.sets("repeats") {
            self.options.experiment.overrides.push(format!("repeats={USUAL_REPEATS}"));
        }
        let source = self.options.experiment.source()?;
        let overrides = self.options.experiment.overrides.clone();
        self.options.experiment.overrides.push(format!("peers={start}"));
        let mut experiment = self.options.load(registry, true)?;
        experiment.overall.figure = FigureSettings::default();

        let resized = |peers| {
            let overrides = [&overrides[..], &[format!("peers={peers}")]].concat();
            Experiment::load(source.clone(), &overrides, registry)
        };
        let search = |session: &mut _| search_capacity(session, &experiment, self.max_peers, resized);
        self.options.execute(&experiment, registry, EngineKind::Sim, Some(self.max_peers), search, judge)
    }
}

fn judge(results: &Results) -> ExitCode {
    let (gate, found) = (Gate::of(results), capacities(results).unwrap_or_default());
    output::warn(found.iter().flat_map(|capacity| Voice::Console.doubts(&gate, capacity)));
    let short = found.iter().filter(|capacity| capacity.outcome != Outcome::Met);
    output::close_gate(short.map(|it| (it.outcome, Voice::Console.shortfall(&gate, it))))
}
