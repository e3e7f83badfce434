//! What a capacity search found, worked out from its stored probes.

use super::columns::Cell;
use super::figures::name_by;
use super::plot::plain_number;
use super::requirement::Requirement;
use super::results::{Results, Summary};
use super::settling::Settling;
use super::tables::{Table, varied_columns};
use super::words::{counted, figure};
use crate::measure::Status;

/// With fewer, a 99th percentile rests on under ten deliveries.
const FEWEST_DELIVERIES: f64 = 1000.0;

/// One scheme's result, or one combination's where more is swept.
pub(crate) struct Capacity<'r> {
    pub label: String,
    /// In order of peers.
    pub probes: &'r [Summary],
    /// The largest probe that met every requirement.
    pub best: Option<&'r Summary>,
    /// The probe after it, or the smallest that delivered anything where none met them.
    pub limit: Option<&'r Summary>,
    pub limited_by: String,
    is_finished: bool,
}

impl Capacity<'_> {
    pub fn peers(&self) -> Option<f64> {
        self.best?.number("peers")
    }

    /// Such as `holds 266`, or `holds at least 5,000` where the search ended before the scheme did.
    pub fn outcome(&self) -> String {
        let is_the_limit = |next: &Summary| {
            next.status == Status::Ok && Settling::of(next).is_none() || next.status.is_saturated()
        };
        match self.peers().map(plain_number) {
            None => "never passed".into(),
            Some(peers) if self.is_finished && self.limit.is_some_and(is_the_limit) => {
                format!("holds {peers}")
            }
            Some(peers) => format!("holds at least {peers}"),
        }
    }

    /// Why no size would do.
    pub fn shortfall(&self, requirements: &[Requirement]) -> String {
        let smallest = self.limit.unwrap_or(&self.probes[0]);
        let reason = match requirements.iter().find(|it| !it.is_met_by(smallest)) {
            Some(requirement) => requirement.breach_by(smallest),
            None => format!("is {}", smallest.status),
        };
        let peers = figure(smallest, "peers");
        format!(
            "{} meets the requirements at no size that was tried. At {peers} peers it {reason}",
            self.label
        )
    }

    /// What the count alone would hide.
    pub fn doubts(&self, requirements: &[Requirement]) -> Vec<String> {
        let Some(best) = self.best else { return Vec::new() };
        let at = |probe| format!("At {} peers, {}", figure(probe, "peers"), self.label);
        let mut doubts = Vec::new();
        if best.number("missed") > Some(0.0) && !requirements.iter().any(|it| it.column.starts_with("missed"))
        {
            doubts.push(format!(
                "{} misses {}% of its deliveries, which count in no delay. To limit that, also require 'missed_pct < 1' or the like",
                at(best),
                figure(best, "missed_pct")
            ));
        }
        if let Some(delivered) = best.number("delivered").filter(|count| *count < FEWEST_DELIVERIES) {
            let deliveries = counted(delivered, "delivery", "deliveries");
            doubts.push(format!(
                "{} made only {deliveries}, so it may have passed by chance. Raise duration or repeats",
                at(best)
            ));
        }
        if best.pooled.as_ref().is_some_and(|pooled| pooled.overdrawn_uplinks > 0) {
            doubts.push(format!(
                "{} sends more than some uplinks' rate, out of their burst allowance. It may hold fewer over a longer duration",
                at(best)
            ));
        }
        if let Some((next, settling)) = self.limit.and_then(|next| Some((next, Settling::of(next)?))) {
            doubts.push(format!(
                "{} was still recovering from its start, with {settling}. It may hold more after a longer warmup",
                at(next)
            ));
        }
        doubts
    }
}

/// The columns that tell one search from another.
fn search_columns(results: &Results) -> Vec<&str> {
    varied_columns(results).into_iter().filter(|name| *name != "peers").collect()
}

/// `None` for a folder that holds a plain sweep.
pub(crate) fn capacities(results: &Results) -> Option<Vec<Capacity<'_>>> {
    let ceiling = f64::from(results.manifest.capacity_ceiling?);
    let (requirements, columns) = (Requirement::all_of(results), search_columns(results));
    let same_search = |a: &Summary, b: &Summary| columns.iter().all(|name| a.cell(name) == b.cell(name));
    let searches = results.summaries.chunk_by(same_search).map(|probes| {
        let best = probes.iter().rposition(|probe| Requirement::obstacle(&requirements, probe).is_none());
        // The smallest worlds deliver nothing, which says nothing about what limits a scheme.
        let first_telling = || probes.iter().position(|probe| probe.status != Status::NoData).unwrap_or(0);
        let limit = probes.get(best.map_or_else(first_telling, |best| best + 1));
        let best = best.map(|best| &probes[best]);
        let limited_by = match limit {
            Some(next) => Requirement::obstacle(&requirements, next).unwrap_or_default(),
            None if best.and_then(|best| best.number("peers")) >= Some(ceiling) => "max-peers".into(),
            None => "end of the search".into(),
        };
        let label = name_by(&probes[0], columns.iter().copied());
        Capacity { label, probes, best, limit, limited_by, is_finished: results.manifest.finished.is_some() }
    });
    Some(searches.collect())
}

/// capacity.csv.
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
    let requirements = Requirement::all_of(results);
    Requirement::add_columns(&requirements, &mut at_capacity);
    let row = |Capacity { probes, best, limited_by, .. }: Capacity<'_>| {
        let at_best = |name: &str| best.map_or(Cell::Empty, |best| best.cell(name));
        let verdict = [probes[0].cell("scheme"), at_best("peers"), Cell::Text(limited_by)];
        verdict
            .into_iter()
            .chain(others.iter().map(|name| probes[0].cell(name)))
            .chain(at_capacity.iter().copied().map(at_best))
            .collect()
    };
    let header = ["scheme", "max_peers", "limited_by"]
        .iter()
        .chain(&others)
        .chain(&at_capacity)
        .map(|name| name.to_string());
    Some(Table { header: header.collect(), rows: capacities(results)?.into_iter().map(row).collect() })
}
