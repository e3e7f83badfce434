//! capacity.csv, and the same in a terminal.

use super::capacity::{Capacity, capacities, search_columns};
use super::columns::Field;
use super::gate::Gate;
use super::naming::unique;
use super::requirement::Requirement;
use super::results::Results;
use super::tables::Table;
use super::wording::Voice;

/// Without the note.
pub(super) fn brief(results: &Results) -> Option<Table> {
    let mut table = table(results)?;
    table.header.pop();
    Some(table)
}

/// The table, and then each answer as a sentence.
pub(super) fn printout(results: &Results) -> Option<String> {
    let table = brief(results)?;
    let answers = capacities(results)?.into_iter().map(|capacity| format!("{}.\n", capacity.answer()));
    Some(format!("{}{}\n{}", table.aligned(), table.footnote(results), String::from_iter(answers)))
}

/// `None` for a plain sweep. The last column is the note.
pub(super) fn table(results: &Results) -> Option<Table> {
    let others: Vec<&str> = search_columns(results).into_iter().filter(|name| *name != "scheme").collect();
    let mut at_capacity = vec![
        "mean_ms",
        "p99_ms",
        "missed_pct",
        "server_datagrams_per_s",
        "server_busy_pct",
        "server_cpu_pct",
        "uplink_mean_kbps",
    ];
    if results.has_targets() {
        at_capacity.retain(|name| {
            !["server_datagrams_per_s", "server_busy_pct"].contains(name) || results.is_measured(name)
        });
        at_capacity.extend(["server_memory_mb", "server_out_mbps", "bot_cpu_pct"]);
    } else if results.is_measured("age_mean_ms") {
        at_capacity.push("server_out_mbps");
    }
    let gate = Gate::of(results);
    let required = Requirement::headings(&gate.requirements);
    let at_capacity = unique(at_capacity.into_iter().chain(required.iter().map(String::as_str)));
    let row = |capacity: Capacity<'_>| {
        let note = [vec![capacity.answer()], Voice::Console.doubts(&gate, &capacity)].concat().join(". ");
        let Capacity { probes, best, limited_by, low, high, .. } = capacity;
        let at_best = |name: &str| best.map_or(Field::Empty, |best| best.field(name));
        let verdict = [
            probes[0].field("scheme"),
            at_best("peers"),
            Field::Text(limited_by),
            Field::measured(low),
            Field::measured(high),
        ];
        verdict
            .into_iter()
            .chain(others.iter().map(|name| probes[0].field(name)))
            .chain(at_capacity.iter().copied().map(at_best))
            .chain([Field::Text(note)])
            .collect()
    };
    let verdict = ["scheme", "max_peers", "limited_by", "max_peers_low", "max_peers_high"];
    let header = [&verdict[..], &others, &at_capacity, &["note"]].concat();
    Some(Table::new(&header, capacities(results)?.into_iter().map(row)))
}
