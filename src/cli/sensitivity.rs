//! `peerbench sensitivity`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::folders::{fill_output_folder, read_and_warn};
use super::output;
use crate::report;

const EXAMPLES: &str = "\
Example:
  peerbench run fig4 --engine sim --set 'sweep.network.delay=[5ms,20ms,80ms]' --out delays
  peerbench run fig4 --engine sim --set 'sweep.seed=[1,2,3]' --out seeds
  peerbench sensitivity delays seeds

`make sensitivity` does this for five assumptions of Figures 4 and 5.";

/// Shows in which range of each swept key each claim holds, as a table and a figure
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Sensitivity {
    /// Result folders, each with claims and one further swept key
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Where sensitivity.csv, .png and .svg go [default: a new results/sensitivity-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Sensitivity {
    pub fn execute(self) -> Result<()> {
        let read = |folder: &PathBuf| Ok((folder.display().to_string(), read_and_warn(folder, false)?));
        let folders = self.folders.iter().map(read).collect::<Result<Vec<_>>>()?;
        let sensitivity = report::Sensitivity::of(&folders)?;
        let files = report::Sensitivity::files();
        let out = fill_output_folder(self.out, "sensitivity", &files, |out| sensitivity.save(out))?;
        output::print(&format!("{}\nSensitivity: {}\n", sensitivity.printout(), out.display()))?;
        Ok(())
    }
}
