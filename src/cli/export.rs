//! `peerbench export`.

use anyhow::Result;
use clap::Args;

use super::folders::{FileOptions, read_and_warn};
use super::output;
use crate::report::{self, MOST_ROWS_IN_A_WORKBOOK, Results, TimelineTable, Voice};

const EXAMPLES: &str = "\
Examples:
  peerbench export results/fig4-20260101-120000 -o fig4.xlsx
  peerbench export results/fig4-20260101-120000 -o fig4.csv --decimal-comma
  peerbench export results/soak --timeline -o seconds.csv
  peerbench export results/recorded --deliveries -o deliveries.csv";
const OUTPUT: &str =
    "A .csv file with a row for each point, or an .xlsx workbook with every table and a chart";

/// Writes a result folder's tables for a spreadsheet
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("output", |arg| arg.help(OUTPUT)))]
pub(super) struct Export {
    #[command(flatten)]
    file: FileOptions,
    /// In a .csv file, writes 1,5 for 1.5 and puts semicolons between fields
    #[arg(long)]
    decimal_comma: bool,
    /// In a .csv file, writes a row for each run
    #[arg(long)]
    runs: bool,
    /// In a .csv file, writes a row for each delivery and miss that `run --record deliveries` kept
    #[arg(long, conflicts_with = "runs")]
    deliveries: bool,
    /// In a .csv file, writes a row for each run and second
    #[arg(long, conflicts_with_all = ["runs", "deliveries"])]
    timeline: bool,
}

impl Export {
    pub fn execute(self) -> Result<()> {
        let (folder, decimal_comma) = (&self.file.folder, self.decimal_comma);
        let kinds = if self.deliveries { &["csv"][..] } else { &["csv", "xlsx"] };
        let (output, kind) = self.file.output_file(kinds)?;
        if self.timeline && kind == "csv" {
            // A soak that was killed has seconds, and no stored run.
            let results = Results::read(folder)?;
            output::warn(Voice::Console.warnings(&results));
            let timeline = TimelineTable::of(folder, &results);
            return output.stream(&results.manifest, |file| timeline.write(file, decimal_comma));
        }
        let results = read_and_warn(folder, true)?;
        if self.deliveries {
            output::warn(report::check_recorded(folder, &results)?);
            return output.stream(&results.manifest, |file| {
                report::write_deliveries(folder, &results, file, decimal_comma)
            });
        }
        let bytes = match kind {
            "xlsx" => {
                let timeline = TimelineTable::of(folder, &results).table()?;
                output::warn(timeline.is_none().then(|| {
                    format!("the timeline has over {MOST_ROWS_IN_A_WORKBOOK} rows, and is left out; export it with --timeline to a .csv file")
                }));
                report::workbook(&results, timeline)?
            }
            _ if self.runs => report::runs(&results).to_csv(decimal_comma)?,
            _ => report::summary(&results).to_csv(decimal_comma)?,
        };
        output.write(&results.manifest, &bytes)
    }
}
