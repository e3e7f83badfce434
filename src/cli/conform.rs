//! `peerbench conform`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use super::conformance::{WORLDS, faults_at_rates_of};
use super::options::ExperimentOptions;
use super::{output, signals, targets};
use crate::experiment::Scenario;
use crate::registry::Registry;
use crate::report::title;
use crate::store::PointInfo;

const EXAMPLES: &str = "\
Examples:
  peerbench conform python.toml
  peerbench conform fig4 --set scheme=aop --set events.rate=20

Among static peers every interested peer must get each update exactly once. With movement, loss or churn, at least \
half must arrive. Two runs from one seed must be alike. The exit code is 1 where a scheme fails.";

/// Simulates each of an experiment's schemes in nine small worlds, at the experiment's rates
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Conform {
    #[command(flatten)]
    experiment: ExperimentOptions,
}

/// What the check takes from a point.
fn subject(Scenario { settings, .. }: &Scenario) -> serde_json::Value {
    let (events, positions) = (&settings.events, &settings.positions);
    serde_json::json!([settings.schemes, settings.programs, events.rate, events.bytes, positions])
}

impl Conform {
    pub fn execute(self, registry: &Registry) -> Result<ExitCode> {
        let (experiment, interrupted) = (self.experiment.load(registry)?, signals::watch()?);
        targets::refuse_to_simulate(&experiment, "`peerbench run` judges its deliveries")?;
        let mut all_conform = true;
        for point in experiment.points.iter().unique_by(|point| subject(&point.scenario)) {
            let mut info = PointInfo::of(point);
            let matters = ["schemes.", "programs.", "positions.", "events.rate", "events.bytes"];
            let applies = |key: &&String| {
                matters.iter().any(|prefix| key.starts_with(prefix)) && info.setting(key).is_some()
            };
            info.assigned = info.assigned.iter().filter(applies).cloned().collect();
            let faults = faults_at_rates_of(&point.scenario, registry, interrupted)?;
            all_conform &= faults.is_empty();
            let verdict = match &faults[..] {
                [] => format!("conforms in all {} worlds", WORLDS.len()),
                faults => format!("does not conform:\n  {}", faults.join("\n  ")),
            };
            output::print(&format!("{} {verdict}\n", title(&info)))?;
        }
        Ok(ExitCode::from(u8::from(!all_conform)))
    }
}
