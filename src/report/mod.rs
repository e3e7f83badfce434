//! Tables, figures, verdicts and pages, all computed from the stored runs.

mod capacity;
mod claims;
mod columns;
mod compare;
mod csv_writer;
mod deliveries;
mod figures;
mod groups;
mod naming;
pub(crate) mod notes;
mod page;
mod picture;
mod plot;
mod requirement;
mod results;
mod sensitivity;
mod settling;
mod tables;
mod target_notes;

mod validation;
mod workbook;
mod worlds;

use std::path::Path;

use anyhow::Result;

pub(crate) use self::capacity::capacities;
pub(crate) use self::compare::{Comparison, Side};
pub(crate) use self::deliveries::{check_recorded, write_deliveries};
use self::figures::Layout;
use self::plot::Drawing;
pub(crate) use self::requirement::Requirement;
pub(crate) use self::results::{Results, title};
pub(crate) use self::sensitivity::Sensitivity;
pub(crate) use self::tables::{runs, summary, write_tables};
pub(crate) use self::validation::validate;
pub(crate) use self::workbook::workbook;

use crate::store::{RUNS_TABLE, file_stem_for, write_atomically};

pub(crate) const PAGE: &str = "report.html";

const CLAIMS: &str = "claims.csv";
const CAPACITY: &str = "capacity.csv";
const GROUPS: &str = "groups.csv";
pub(crate) const TABLES: [&str; 5] = [RUNS_TABLE, tables::SUMMARY, CLAIMS, CAPACITY, GROUPS];

/// Writes everything in the folder that follows from its runs.
pub(crate) fn publish(folder: &Path, results: &Results) -> Result<()> {
    write_tables(folder, results)?;
    if let Some(table) = capacity::table(results) {
        table.write_csv(&folder.join(CAPACITY))?;
    }
    if let Some(table) = groups::table(results) {
        table.write_csv(&folder.join(GROUPS))?;
    }
    let verdicts = claims::verdicts(results);
    if !verdicts.is_empty() {
        claims::table(&verdicts).write_csv(&folder.join(CLAIMS))?;
    }
    let (layout, stem) = (Layout::of(results), file_stem_for(&results.manifest.name));
    let figure = layout.figure();
    figure.save(folder, &stem)?;
    let worlds = worlds::of(folder, &layout);
    if let Some(world) = worlds.first() {
        world.still().save_png(&folder.join(format!("{stem}-world.png")))?;
    }
    write_atomically(
        &folder.join(PAGE),
        page::render(folder, &layout, &figure, &verdicts, &worlds)?.as_bytes(),
    )
}

/// The results as a terminal shows them.
pub(crate) fn printout(results: &Results) -> String {
    let saturates = results.summaries.iter().any(|summary| summary.status.is_saturated());
    let search = capacity::table(results);
    let bounds =
        if saturates && search.is_none() { "A saturated point's delays are lower bounds.\n" } else { "" };
    let table = search.unwrap_or_else(|| tables::brief(results));
    let table = format!("{}{bounds}{}", table.aligned(), table.footnote(results));
    match claims::printout(&claims::verdicts(results)) {
        verdicts if verdicts.is_empty() => table,
        verdicts => format!("{table}\n{verdicts}"),
    }
}
