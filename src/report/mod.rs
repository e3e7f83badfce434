//! Tables, figures, verdicts and pages, all computed from the stored runs.

mod capacity;
mod columns;
mod requirement;
mod results;
mod tables;

use std::path::Path;

use anyhow::Result;

pub(crate) use self::capacity::capacities;
pub(crate) use self::requirement::Requirement;
pub(crate) use self::results::{Results, title};
pub(crate) use self::tables::write_tables;
use crate::experiment::Experiment;
use crate::invalid::Invalid;

/// Refuses what the experiment asks of its report and cannot have, before anything runs.
pub(crate) fn validate(experiment: &Experiment) -> Result<(), Invalid> {
    let parse = |text: &String| {
        text.parse::<Requirement>().map(drop).map_err(|reason| Invalid::new("require", reason))
    };
    experiment.outline.require.iter().try_for_each(parse)
}

/// Writes everything in the folder that follows from its runs.
pub(crate) fn publish(folder: &Path, results: &Results) -> Result<()> {
    write_tables(folder, results)?;
    if let Some(table) = capacity::table(results) {
        table.write_csv(&folder.join("capacity.csv"))?;
    }
    Ok(())
}

/// The results as a terminal shows them.
pub(crate) fn printout(results: &Results) -> String {
    capacity::table(results).unwrap_or_else(|| tables::brief(results)).aligned()
}
