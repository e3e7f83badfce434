//! `peerbench export`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::folders::{output_file, read_and_warn};
use super::output;
use crate::report;

const EXAMPLES: &str = "\
Examples:
  peerbench export results/fig4-20260101-120000 -o fig4.xlsx
  peerbench export results/fig4-20260101-120000 -o fig4.csv --decimal-comma
  peerbench export results/recorded --deliveries -o deliveries.csv";

/// Writes a result folder's tables for a spreadsheet
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Export {
    /// A result folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A .csv file with a row for each point, or an .xlsx workbook with every table and a chart
    #[arg(short, long, visible_alias = "out", value_name = "FILE")]
    output: PathBuf,
    /// Replaces FILE even if peerbench did not write it, or it has been changed since
    #[arg(long)]
    force: bool,
    /// In a .csv file, writes 1,5 for 1.5 and puts semicolons between fields
    #[arg(long)]
    decimal_comma: bool,
    /// In a .csv file, writes a row for each run
    #[arg(long)]
    runs: bool,
    /// In a .csv file, writes a row for each delivery and miss that `run --record deliveries` kept
    #[arg(long, conflicts_with = "runs")]
    deliveries: bool,
}

impl Export {
    pub fn execute(self) -> Result<ExitCode> {
        let Self { folder, output, decimal_comma, .. } = &self;
        let kinds = if self.deliveries { &["csv"][..] } else { &["csv", "xlsx"] };
        let (output, kind) = output_file(output, kinds, self.force)?;
        let results = read_and_warn(folder, true)?;
        if self.deliveries {
            if let Some(warning) = report::check_recorded(folder, &results)? {
                output::complain("warning", &warning);
            }
            output.stream(&results.manifest, |file| {
                report::write_deliveries(folder, &results, file, *decimal_comma)
            })?;
            return Ok(ExitCode::SUCCESS);
        }
        let bytes = match kind {
            "xlsx" => report::workbook(&results)?,
            _ if self.runs => report::runs(&results).to_csv(*decimal_comma)?,
            _ => report::summary(&results).to_csv(*decimal_comma)?,
        };
        output.write(&results.manifest, &bytes)?;
        Ok(ExitCode::SUCCESS)
    }
}
