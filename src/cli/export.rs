//! `peerbench export`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

use super::folders::read_and_warn;
use crate::experiment::BadInput;
use crate::report;
use crate::store::{MANIFEST, is_kept, write_atomically};

const EXAMPLES: &str = "\
Examples:
  peerbench export results/fig4-20260101-120000 -o fig4.xlsx
  peerbench export results/fig4-20260101-120000 -o fig4.csv --decimal-comma";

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
    /// In a .csv file, writes 1,5 for 1.5 and puts semicolons between fields
    #[arg(long)]
    decimal_comma: bool,
    /// In a .csv file, writes a row for each run
    #[arg(long)]
    runs: bool,
}

impl Export {
    pub fn execute(self) -> Result<ExitCode> {
        let results = read_and_warn(&self.folder, true)?;
        let extension = self.output.extension().unwrap_or_default().to_ascii_lowercase();
        let bytes = match extension.to_str() {
            Some("csv") if self.runs => report::runs(&results).to_csv(self.decimal_comma)?,
            Some("csv") => report::summary(&results).to_csv(self.decimal_comma)?,
            Some("xlsx") => report::workbook(&results)?,
            _ => bail!(BadInput(format!(
                "-o {}: give a name that ends in .csv or .xlsx",
                self.output.display()
            ))),
        };
        if let Some(folder) = self.output.parent().filter(|it| !it.as_os_str().is_empty() && !it.is_dir()) {
            bail!(BadInput(format!(
                "-o {}: there is no folder {}; make it first",
                self.output.display(),
                folder.display()
            )));
        }
        let is_own_table = self.output.with_file_name(MANIFEST).exists()
            && self.output.file_name().is_some_and(|name| report::TABLES.iter().any(|table| name == *table));
        if is_own_table || is_kept(&self.output) {
            bail!(BadInput(format!(
                "-o {}: that is one of a result folder's own files; choose another name",
                self.output.display()
            )));
        }
        write_atomically(&self.output, &bytes)?;
        Ok(ExitCode::SUCCESS)
    }
}
