//! `peerbench capacity`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::engine::EngineKind;
use super::options::RunOptions;
use super::output;
use crate::experiment::{Experiment, FigureSettings};
use crate::registry::Registry;
use crate::report::{Requirement, capacities};
use crate::runner::search_capacity;

const EXAMPLES: &str = "\
Examples:
  peerbench capacity fig4 --require 'p99_ms < 100'
  peerbench capacity mine.toml --require 'mean_ms < 30' --require 'missed_pct < 0.1'

A saturated or empty point meets nothing. With no --require, the search finds the most peers that \
saturate nothing. The exit code is 1 if a scheme meets the requirements at no size.";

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
        let swept = self.options.load(registry)?;
        let start = swept.points[swept.points.len() / 2].scenario.settings.peers;
        let (source, overrides) =
            (self.options.experiment.source()?, self.options.experiment.overrides.clone());
        self.options.experiment.overrides.push(format!("peers={start}"));
        let mut experiment = self.options.load(registry)?;
        experiment.overall.figure = FigureSettings::default();

        let resized = |peers| {
            Experiment::load(
                source.clone(),
                &[&overrides[..], &[format!("peers={peers}")]].concat(),
                registry,
            )
        };
        let search = |session: &mut _| search_capacity(session, &experiment, self.max_peers, resized);
        let finished =
            self.options.execute(&experiment, registry, EngineKind::Sim, Some(self.max_peers), search)?;
        Ok(finished.map_or_else(std::convert::identity, |results| {
            let requirements = Requirement::all_of(&results);
            let found = capacities(&results).unwrap_or_default();
            for capacity in &found {
                for doubt in capacity.doubts(&requirements).iter() {
                    output::complain("warning", doubt);
                }
                if capacity.best.is_none() {
                    output::complain("not met", &capacity.shortfall(&requirements));
                }
            }
            ExitCode::from(u8::from(found.iter().any(|capacity| capacity.best.is_none())))
        }))
    }
}
