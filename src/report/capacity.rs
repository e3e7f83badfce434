//! What a capacity search found, worked out from its stored probes.

use super::columns::Cell;
use super::requirement::Requirement;
use super::results::{Results, Summary};
use super::tables::Table;

/// One scheme's result, or one combination's where more is swept.
pub(crate) struct Capacity<'r> {
    /// In order of peers.
    pub probes: Vec<&'r Summary>,
    /// The largest probe that met every requirement.
    pub best: Option<&'r Summary>,
    pub limited_by: String,
}

/// The columns that tell one search from another.
fn search_columns(results: &Results) -> Vec<&str> {
    let is_swept =
        |name: &str| name != "in_aop_pct" || results.manifest.swept.iter().any(|key| key.ends_with(name));
    results.point_columns().into_iter().filter(|name| *name != "peers" && is_swept(name)).collect()
}

/// `None` for a folder that holds a plain sweep.
pub(crate) fn capacities(results: &Results) -> Option<Vec<Capacity<'_>>> {
    let ceiling = f64::from(results.manifest.capacity_ceiling?);
    let (requirements, columns) = (Requirement::all_of(results), search_columns(results));
    let same_search = |a: &Summary, b: &Summary| columns.iter().all(|name| a.cell(name) == b.cell(name));
    let capacity = |probes: &'_ [Summary]| {
        let best = probes.iter().rposition(|probe| Requirement::obstacle(&requirements, probe).is_none());
        let limited_by = match probes.get(best.map_or(0, |best| best + 1)) {
            Some(next) => Requirement::obstacle(&requirements, next).unwrap_or_default(),
            None if probes[probes.len() - 1].number("peers") >= Some(ceiling) => "max-peers".into(),
            None => "end of the search".into(),
        };
        (best, limited_by)
    };
    let searches = results.summaries.chunk_by(same_search).map(|probes| {
        // The smallest worlds deliver nothing, which says nothing about what limits a scheme.
        let telling =
            probes.iter().position(|probe| probe.status != crate::measure::Status::NoData).unwrap_or(0);
        let (best, limited_by) = capacity(&probes[telling..]);
        Capacity {
            probes: probes.iter().collect(),
            best: best.map(|best| &probes[telling + best]),
            limited_by,
        }
    });
    Some(searches.collect())
}

/// capacity.csv.
pub(super) fn table(results: &Results) -> Option<Table> {
    let others: Vec<&str> = search_columns(results).into_iter().filter(|name| *name != "scheme").collect();
    let at_capacity = [
        "mean_ms",
        "p99_ms",
        "server_datagrams_per_s",
        "server_busy_pct",
        "server_cpu_pct",
        "uplink_mean_kbps",
    ];
    let row = |Capacity { probes, best, limited_by }: Capacity<'_>| {
        let at_best = |name: &str| best.map_or(Cell::Empty, |best| best.cell(name));
        let verdict = [probes[0].cell("scheme"), at_best("peers"), Cell::Text(limited_by)];
        verdict
            .into_iter()
            .chain(others.iter().map(|name| probes[0].cell(name)))
            .chain(at_capacity.map(at_best))
            .collect()
    };
    let header = ["scheme", "max_peers", "limited_by"]
        .iter()
        .chain(&others)
        .chain(&at_capacity)
        .map(|name| name.to_string());
    Some(Table { header: header.collect(), rows: capacities(results)?.into_iter().map(row).collect() })
}
