//! `peerbench report`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::folders::read_and_warn;
use super::output;
use crate::report;
use crate::store::{Lock, keep_fuller_report};

/// Rebuilds a result folder's tables, figures and report.html from its stored runs
#[derive(Args)]
#[command(after_help = "Example:\n  peerbench report results/fig4-20260101-120000")]
pub(super) struct Report {
    /// A result folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Report {
    pub fn execute(self) -> Result<()> {
        let _lock = Lock::share(&self.folder)?;
        let results = read_and_warn(&self.folder, true)?;
        output::warn(keep_fuller_report(&self.folder, results.run_count())?);
        report::publish(&self.folder, &results)?;
        let page = self.folder.join(report::PAGE);
        output::print(&format!("{}\nReport: {}\n", report::printout(&results), page.display()))?;
        Ok(())
    }
}
