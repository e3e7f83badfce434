//! Tables, figures, verdicts and pages, all computed from the stored runs.

mod capacity;
mod capacity_table;
mod charts;
mod checks;
mod claims;
mod columns;
mod compare;
mod course;
mod csv_writer;
mod deliveries;
mod draw;
mod explain;
mod gate;
mod groups;
mod junit;
mod markdown;
mod moments;
mod naming;
mod page;
mod phase_info;
mod phases;
mod probe;
mod requirement;
mod results;
mod selection;
mod sensitivity;
mod tables;
mod timeline;
mod validation;
pub(crate) mod wording;
mod workbook;
mod world;

use std::path::Path;

use anyhow::Result;

pub(crate) use self::capacity::capacities;
pub(crate) use self::charts::settings::{goes_with, unit_of};
use self::charts::{Draft, Layout};
pub(crate) use self::checks::Check;
pub(crate) use self::compare::{Allowance, Comparison, Side};
pub(crate) use self::deliveries::{check_recorded, write_deliveries};
pub(crate) use self::explain::{Explanation, save as save_explanation};
pub(crate) use self::gate::{Gate, Outcome};
pub(crate) use self::junit::{JUNIT_MARK, junit};
pub(crate) use self::probe::Lesson;
pub(crate) use self::requirement::Requirement;
pub(crate) use self::results::{Results, Summary, title};
pub(crate) use self::sensitivity::Sensitivity;
pub(crate) use self::tables::{runs, summary, write_tables};
pub(crate) use self::timeline::{MOST_ROWS_IN_A_WORKBOOK, TIMELINE, TimelineTable, labels};
pub(crate) use self::validation::{check_column, check_varied, validate, validate_figure};
use self::wording::Story;
pub(crate) use self::wording::Voice;
pub(crate) use self::workbook::workbook;

use crate::store::{RUNS_TABLE, file_stem_for, write_atomically};

pub(crate) const PAGE: &str = "report.html";

const CLAIMS: &str = "claims.csv";
const CAPACITY: &str = "capacity.csv";
const GROUPS: &str = "groups.csv";
pub(crate) const TABLES: [&str; 9] = [
    RUNS_TABLE,
    TIMELINE,
    tables::SUMMARY,
    CLAIMS,
    CAPACITY,
    GROUPS,
    phases::FILE,
    explain::CAUSES,
    explain::PEERS,
];

/// Writes everything in the folder that follows from its runs.
pub(crate) fn publish(folder: &Path, results: &Results) -> Result<()> {
    write_tables(folder, results)?;
    TimelineTable::of(folder, results).publish()?;
    let verdicts = claims::verdicts(results);
    let further = [
        (CAPACITY, capacity_table::table(results)),
        (GROUPS, groups::table(results)),
        (phases::FILE, phases::table(results)),
        (CLAIMS, claims::table(&verdicts)),
    ];
    for (name, table) in further {
        if let Some(table) = table {
            table.write_csv(&folder.join(name))?;
        }
    }
    write_atomically(&folder.join(markdown::FILE), summary_for_review(results).as_bytes())?;
    // Those of an earlier `explain` must not go stale.
    if folder.join(explain::CAUSES).exists() {
        explain::save(folder, results, results)?;
    }
    let (layout, stem) = (Layout::of(results), file_stem_for(&results.manifest.name));
    let (draft, heat_map) = (Draft::of(results), Draft::heat_map_of(results));
    draft.draw().save(folder, &stem)?;
    if let Some(heat_map) = &heat_map {
        heat_map.draw().save(folder, &format!("{stem}-heatmap"))?;
    }
    let worlds = world::of(folder, &layout);
    if let Some(world) = worlds.first() {
        write_atomically(&folder.join(format!("{stem}-world.png")), &world.still().png()?)?;
    }
    let figures: Vec<_> = [draft.figure].into_iter().chain(heat_map).collect();
    let page = page::render(folder, &layout, &figures, &verdicts, &worlds)?;
    write_atomically(&folder.join(PAGE), page.as_bytes())
}

fn summary_for_review(results: &Results) -> String {
    let manifest = &results.manifest;
    let table = capacity_table::brief(results).unwrap_or_else(|| tables::brief(results));
    let is_gate = !manifest.require.is_empty() || manifest.capacity_ceiling.is_some();
    let evidence = Voice::Console.account(results).text(|_| None);
    markdown::summary(&manifest.name, &Check::all_of(results), is_gate, &table, &evidence)
}

/// The manifest's figure in the format of this extension, and a warning for each way in which it is not as asked.
/// Stored labels may name what `--set` or `--where` left out, so only new ones are warned of.
pub(crate) fn plot(
    results: &Results,
    extension: &str,
    has_new_labels: bool,
) -> Result<(Vec<u8>, Vec<String>)> {
    let draft = Draft::of(results);
    let (canvas, mut warnings) = (draft.draw(), draft.omissions);
    warnings.extend(draft.idle_labels.into_iter().filter(|_| has_new_labels));
    let lacking = String::from_iter(canvas.lacking_letters());
    if !lacking.is_empty() && extension != "svg" {
        warnings.push(format!(
            "The font, DejaVu Sans, lacks {lacking}, and shows boxes; an SVG leaves the font to its viewer."
        ));
    }
    Ok((canvas.encode(extension)?, warnings))
}

/// The results as a terminal shows them.
pub(crate) fn printout(results: &Results) -> String {
    let table = capacity_table::printout(results).unwrap_or_else(|| {
        let saturates = results.summaries.iter().any(|summary| summary.status().is_saturated());
        let bounds = if saturates { "A saturated point's delays are lower bounds.\n" } else { "" };
        let table = tables::brief(results);
        format!("{}{bounds}{}", table.aligned(), table.footnote(results))
    });
    let Story { leading, further } = Voice::Console.story(results);
    let story = leading.into_iter().chain(further).map(|sentence| sentence + "\n").collect();
    let further =
        [phases::printout(results).unwrap_or_default(), story, claims::printout(&claims::verdicts(results))];
    further.into_iter().filter(|part| !part.is_empty()).fold(table, |all, part| format!("{all}\n{part}"))
}
