//! `peerbench report`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::output;
use crate::experiment::BadInput;
use crate::report::{self, Results};

/// Rebuilds a result folder's tables, figures and report.html from its stored runs
#[derive(Args)]
#[command(after_help = "Example:\n  peerbench report results/fig4-20260101-120000")]
pub(super) struct Report {
    /// A result folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Report {
    pub fn execute(self) -> Result<ExitCode> {
        let results = read_and_warn(&self.folder)?;
        report::publish(&self.folder, &results)?;
        let page = self.folder.join(report::PAGE);
        output::print(&format!("{}\nReport: {}\n", report::printout(&results), page.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Reads a folder, and tells of damaged records and doubtful runs.
pub(super) fn read_and_warn(folder: &Path) -> Result<Results, BadInput> {
    let results = Results::read(folder)?;
    results.warnings().iter().for_each(|warning| output::complain("warning", warning));
    Ok(results)
}
