//! phases.csv: a point's results in each stage and fault.

use itertools::Itertools;

use super::capacity::telling_points;
use super::columns::{BACK_TO_NORMAL, Field};
use super::requirement::Requirement;
use super::results::{Results, Summary};
use super::tables::{Table, varied_columns};
use crate::measure::Second;
use crate::words::several;

pub(super) const FILE: &str = "phases.csv";
/// What only a fault has.
pub(super) const OF_FAULTS: [&str; 2] = [BACK_TO_NORMAL, "peers_never_back"];
const MOST_PRINTED: usize = 40;

/// What a phase has of the measured columns.
pub(super) fn columns() -> impl Iterator<Item = &'static str> {
    let further =
        ["newcomer_missed_pct", "p90_ms", OF_FAULTS[0], OF_FAULTS[1], "disconnects", "connect_p99_ms"];
    Second::COLUMNS.iter().map(|(name, _)| *name).chain(further).unique()
}

/// `None` where no point has stages or faults.
pub(super) fn table(results: &Results) -> Option<Table> {
    let own = ["phase", "from_s", "to_s", "status", "kind", "chosen_peers"];
    let mut header = [&results.point_columns()[..], &own].concat();
    header.extend(columns().map(|name| -> &str { name }).chain(["note"]));
    let table = Table::of_summaries(results.summaries.iter().flat_map(Summary::phases), &header);
    (!table.rows.is_empty()).then_some(table)
}

/// Those that a reader is shown.
pub(super) fn telling(results: &Results) -> Vec<&Summary> {
    telling_points(results).into_iter().flat_map(Summary::phases).collect()
}

/// The few columns of these phases that fit a terminal.
pub(super) fn brief_columns(results: &Results, phases: &[&Summary]) -> Vec<&'static str> {
    let has = |name: &&str| phases.iter().any(|phase| phase.shown(name) != Field::Empty);
    let befell = |name: &&str| phases.iter().any(|phase| phase.positive(name).is_some());
    let requirements = Requirement::all_of(results);
    let is_required = |name: &&str| requirements.iter().any(|it| it.phase.is_some() && it.column == *name);
    let usual =
        ["from_s", "to_s", "status", "p99_ms", "missed_pct", BACK_TO_NORMAL, "age_p99_ms", "unseen_pct"];
    let incidents = ["peers_never_back", "disconnects"].into_iter().filter(befell);
    usual.into_iter().filter(has).chain(incidents).chain(columns().filter(is_required)).unique().collect()
}

/// What to say of the rows beyond the first `shown`.
pub(super) fn remainder(phases: &[&Summary], shown: usize) -> Option<String> {
    (phases.len() > shown).then(|| format!("{FILE} has {}.", several(phases.len() - shown, "more row")))
}

pub(super) fn printout(results: &Results) -> Option<String> {
    let phases = Some(telling(results)).filter(|phases| !phases.is_empty())?;
    let mut header = varied_columns(results);
    header.retain(|name| results.varies(name));
    header.push("phase");
    header.extend(brief_columns(results, &phases));
    let table = Table::for_reading(phases.iter().copied().take(MOST_PRINTED), &header);
    Some(table.aligned() + &remainder(&phases, MOST_PRINTED).map(|it| it + "\n").unwrap_or_default())
}
