//! `peerbench compare`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::folders::{make_output_folder, read_and_warn};
use super::output;
use crate::report::{Comparison, Side};

const EXAMPLES: &str = "\
Examples:
  peerbench compare results/sim results/live --tolerance-pct 3
  peerbench compare results/before results/after --out results/change

Points are matched by their swept keys. A saturated point has no mean, so it is shown and not judged, unless the \
other side kept up and is faster by more than the tolerance. A failed, empty or damaged point is beyond any \
tolerance, and so is a sweep that has not finished.";

/// Shows how two result folders differ, point by point, as a table and a figure
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Compare {
    /// The baseline
    #[arg(value_name = "DIR_A")]
    a: PathBuf,
    /// What is held against it
    #[arg(value_name = "DIR_B")]
    b: PathBuf,
    /// Exits with 1 where mean_ms differs by more than this share of A's
    #[arg(long, value_name = "X", value_parser = tolerance, allow_negative_numbers = true)]
    tolerance_pct: Option<f64>,
    /// Where comparison.csv, .png and .svg go [default: a new results/compare-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|percent| (0.0..=1e9).contains(percent)).ok_or("give a percentage of 0 or more, as in 2.5")
}

impl Compare {
    pub fn execute(self) -> Result<ExitCode> {
        // Short names fit a figure's title, but two that are alike need their paths.
        let is_alike = self.a.file_name() == self.b.file_name();
        let side = |folder: &Path| {
            let name = folder.file_name().filter(|_| !is_alike).unwrap_or(folder.as_os_str());
            read_and_warn(folder, true).map(|results| Side { name: name.to_string_lossy().into(), results })
        };
        let sides = [side(&self.a)?, side(&self.b)?];
        let out = make_output_folder(self.out, "compare", &Comparison::files())?;
        let comparison = Comparison::new(&sides, self.tolerance_pct);
        comparison.save(&out)?;
        output::print(&format!("{}\nComparison: {}\n", comparison.printout(), out.display()))?;
        let breaches = comparison.breaches();
        for breach in breaches.iter() {
            output::complain("not met", breach);
        }
        Ok(ExitCode::from(u8::from(!breaches.is_empty())))
    }
}
