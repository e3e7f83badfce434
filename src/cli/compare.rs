//! `peerbench compare`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::folders::{fill_output_folder, read_and_warn};
use super::junit::JunitOption;
use super::{explain, output};
use crate::experiment::{BadInput, KeyValue};
use crate::report::{Allowance, Comparison, Outcome, Results, Side, check_column};
use crate::words::listed;

const EXAMPLES: &str = "\
Examples:
  peerbench compare results/before results/after --allow 'p99_ms=+5%' --allow 'missed_pct=+0.5'
  peerbench compare results/fig4 --where-a scheme=server --where-b scheme=aop
  peerbench compare results/sim results/live --tolerance-pct 3

Points are matched by their swept keys. The exit code is 0 only where each of A's points was measured in B and is \
within every limit, 1 where one is not, and 3 where only the harness keeps that open.";

/// Shows how two result folders, or two parts of one, differ point by point
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Compare {
    /// The baseline
    #[arg(value_name = "DIR_A")]
    a: PathBuf,
    /// What is held against it [default: DIR_A, with --where-a and --where-b]
    #[arg(value_name = "DIR_B", required_unless_present_all = ["where_a", "where_b"])]
    b: Option<PathBuf>,
    /// Exits with 1 where B is above A by more, as in 'p99_ms=+5%' or, in the column's unit, 'missed_pct=+0.5'. With -
    /// it limits a fall
    #[arg(long, value_name = "COLUMN=CHANGE")]
    allow: Vec<Allowance>,
    /// Exits with 1 where mean_ms differs, either way, by more than this share of A's
    #[arg(long, value_name = "X", value_parser = tolerance, allow_negative_numbers = true)]
    tolerance_pct: Option<f64>,
    /// Compares only the points with this value, or with one of several, as in peers=100,200
    #[arg(long = "where", value_name = "KEY=VALUE")]
    conditions: Vec<KeyValue>,
    /// Takes A from the points with this value, as in scheme=server. Points are then not matched by that key
    #[arg(long, value_name = "KEY=VALUE")]
    where_a: Vec<KeyValue>,
    /// The same for B
    #[arg(long, value_name = "KEY=VALUE")]
    where_b: Vec<KeyValue>,
    /// Where the tables and the figure go [default: a new results/compare-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    junit: JunitOption,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|percent| (0.0..=1e9).contains(percent)).ok_or("give a percentage of 0 or more, as in 2.5")
}

impl Compare {
    fn side(&self, folder: &Path, results: &Results, own: &[KeyValue]) -> Result<Side, BadInput> {
        let refuse = |reason: String| BadInput(format!("--where: in {}, {reason}", folder.display()));
        let results = results.select(&[&self.conditions, own].concat()).map_err(refuse)?;
        if let Some(key) =
            self.where_a.iter().chain(&self.where_b).map(|it| &it.key).find(|key| results.varies(key))
        {
            return Err(refuse(format!("a side has several values of {key}; give each side one")));
        }
        // Short names fit a figure's title, but two that are alike need their paths.
        let is_alike = self.b.as_ref().is_some_and(|b| self.a.file_name() == b.file_name() && self.a != *b);
        let name = folder.file_name().filter(|_| !is_alike).unwrap_or(folder.as_os_str()).to_string_lossy();
        let name = if own.is_empty() { name.into() } else { format!("{name} with {}", listed(own)) };
        Ok(Side { name, results, own_keys: own.iter().map(|it| it.key.clone()).collect() })
    }

    fn sides(&self) -> Result<[Side; 2], BadInput> {
        let (a, b) = (&self.a, self.b.as_ref().unwrap_or(&self.a));
        let first = read_and_warn(a, true)?;
        let second = if a == b { &first } else { &read_and_warn(b, true)? };
        Ok([self.side(a, &first, &self.where_a)?, self.side(b, second, &self.where_b)?])
    }

    pub fn execute(self) -> Result<ExitCode> {
        self.junit.check()?;
        let sides = self.sides()?;
        let are_searches = sides.iter().all(|side| side.results.manifest.capacity_ceiling.is_some());
        for allowance in self.allow.iter().filter(|it| !(are_searches && it.limits_capacity())) {
            check_column(sides.iter().map(|side| &side.results), &allowance.column)
                .map_err(|reason| BadInput(format!("--allow '{allowance}': {reason}")))?;
        }
        if let Some(objection) = Comparison::objection(&sides, &self.allow) {
            return Err(BadInput(objection).into());
        }
        let comparison = Comparison::new(&sides, self.tolerance_pct, &self.allow);
        let out = fill_output_folder(self.out, "compare", &Comparison::files(), |out| comparison.save(out))?;
        output::print(&format!("{}\nComparison: {}\n", comparison.printout(), out.display()))?;
        output::warn(comparison.warnings());
        self.junit.write(&sides[1].results, || comparison.checks())?;
        let unmet = comparison.checks().into_iter().filter(|check| check.outcome != Outcome::Met);
        let code = output::close_gate(unmet.map(|check| (check.outcome, check.reason)));
        explain::first_lines(self.b.as_ref().unwrap_or(&self.a), &sides[1].results, |point| {
            comparison.is_beyond(point)
        });
        Ok(code)
    }
}
