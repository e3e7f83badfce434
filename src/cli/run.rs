//! `peerbench run`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::engine::EngineKind;
use super::options::RunOptions;
use super::output;
use crate::registry::Registry;
use crate::report::{Results, Voice};
use crate::runner::run_sweep;

const EXAMPLES: &str = "\
Examples:
  peerbench run fig4 --set repeats=1
  peerbench run fig4 --engine sim --set network.delay=35ms --set 'sweep.peers=[50,200]'
  peerbench run fig4 --cluster lab.toml --out results/lab --resume
  peerbench run fig4 --set repeats=5 --out results/lab --extend
  peerbench run mine.toml --require 'p99_ms < 100' --require 'missed_pct <= 0.1'";

/// Runs every point of a sweep, stores it and draws the figures
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Run {
    #[command(flatten)]
    options: RunOptions,
    /// Adds repeats or points to the sweep in the folder of --out, and runs only those
    #[arg(long, requires = "out")]
    extend: bool,
}

impl Run {
    pub fn execute(mut self, registry: &Registry) -> Result<ExitCode> {
        self.options.extend = self.extend;
        let experiment = self.options.load(registry, false)?;
        let sweep = |session: &mut _| run_sweep(session, &experiment);
        self.options.execute(&experiment, registry, EngineKind::Live, None, sweep, judge)
    }
}

fn judge(results: &Results) -> ExitCode {
    output::warn(Voice::Console.hollow_passes(results));
    let breaches = Voice::Console.breaches(results).into_iter();
    output::close_gate(breaches.map(|(obstacle, sentence)| (obstacle.outcome(), sentence)))
}
