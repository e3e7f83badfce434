//! What a capacity search found, worked out from its stored probes.

use super::columns::Field;
use super::naming::name_by;
use super::requirement::Requirement;
use super::results::{FEWEST_DELIVERIES, Results, Summary};
use super::settling::Settling;
use super::tables::{Table, varied_columns};

use crate::measure::Status;
use crate::words::{counted, plain_number};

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
    /// Whether the scheme is known to fail at the next size.
    is_exact: bool,
}

impl Capacity<'_> {
    pub fn peers(&self) -> Option<f64> {
        self.best?.number("peers")
    }

    /// Such as `holds 266 peers`, or `holds at least 5,000 peers with 2% missed` where the search ended before the
    /// scheme did. `unit` follows the count.
    pub fn outcome(&self, unit: &str) -> String {
        let Some((best, peers)) = self.best.zip(self.peers()) else { return "never passed".into() };
        let bound = if self.is_exact { "" } else { "at least " };
        format!("holds {bound}{}{unit}{}", plain_number(peers), best.misses())
    }

    /// Why no size would do.
    pub fn shortfall(&self, requirements: &[Requirement]) -> String {
        let smallest = self.limit.unwrap_or(&self.probes[0]);
        let reason = match requirements.iter().find(|it| !it.is_met_by(smallest)) {
            Some(requirement) => requirement.breach_by(smallest),
            None => format!("is {}", smallest.status),
        };
        let peers = smallest.figure("peers");
        format!(
            "{} meets the requirements at no size that was tried. At {peers} peers it {reason}",
            self.label
        )
    }

    /// What the count alone would hide.
    pub fn doubts(&self, requirements: &[Requirement]) -> Vec<String> {
        let Some(best) = self.best else { return Vec::new() };
        let at = |probe: &Summary| format!("At {} peers, {}", probe.figure("peers"), self.label);
        let mut doubts = Vec::new();
        if best.number("missed") > Some(0.0) && !Requirement::limit_misses(requirements) {
            doubts.push(format!(
                "{} misses {}% of its deliveries, which count in no delay. To limit that, also require 'missed_pct < 1' or the like",
                at(best),
                best.figure("missed_pct")
            ));
        }
        if let Some(delivered) = best.number("delivered").filter(|count| *count < FEWEST_DELIVERIES) {
            let deliveries = counted(delivered, "delivery", "deliveries");
            doubts.push(format!(
                "{} made only {deliveries}, so it may have passed by chance. Raise duration or repeats",
                at(best)
            ));
        }
        if best.pooled.as_ref().is_some_and(|pooled| pooled.load.overdrawn_uplinks > 0) {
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
        if let Some(next) = self.limit.filter(|next| may_pass(requirements, next)) {
            let failed = requirements.iter().filter(|it| !it.is_met_by(next));
            doubts.extend(failed.map(|it| format!("{} {}. It may hold more", at(next), it.breach_by(next))));
        }
        doubts
    }
}

/// Whether a probe failed only through the way it was measured.
fn may_pass(requirements: &[Requirement], probe: &Summary) -> bool {
    requirements.iter().any(|it| !it.is_met_by(probe))
        && requirements.iter().all(|it| it.is_met_by(probe) || it.may_be_met_by(probe))
}

/// The columns that tell one search from another.
fn search_columns(results: &Results) -> Vec<&str> {
    varied_columns(results).into_iter().filter(|name| *name != "peers").collect()
}

/// `None` for a folder that holds a plain sweep.
pub(crate) fn capacities(results: &Results) -> Option<Vec<Capacity<'_>>> {
    let ceiling = f64::from(results.manifest.capacity_ceiling?);
    let (requirements, columns) = (Requirement::all_of(results), search_columns(results));
    let same_search = |a: &Summary, b: &Summary| columns.iter().all(|name| a.field(name) == b.field(name));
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
        let is_the_limit = |next: &Summary| {
            next.status.is_saturated()
                || next.status == Status::Ok && Settling::of(next).is_none() && !may_pass(&requirements, next)
        };
        let is_exact = results.manifest.finished.is_some() && limit.is_some_and(is_the_limit);
        Capacity { label, probes, best, limit, limited_by, is_exact }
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
    if results.has_targets() {
        at_capacity.retain(|name| {
            !["server_datagrams_per_s", "server_busy_pct"].contains(name) || results.is_measured(name)
        });
        at_capacity.extend(["server_memory_mb", "server_out_mbps", "bot_cpu_pct"]);
    } else if results.is_measured("age_mean_ms") {
        at_capacity.push("server_out_mbps");
    }
    let requirements = Requirement::all_of(results);
    Requirement::add_columns(&requirements, &mut at_capacity);
    let row = |Capacity { probes, best, limited_by, .. }: Capacity<'_>| {
        let at_best = |name: &str| best.map_or(Field::Empty, |best| best.field(name));
        let verdict = [probes[0].field("scheme"), at_best("peers"), Field::Text(limited_by)];
        verdict
            .into_iter()
            .chain(others.iter().map(|name| probes[0].field(name)))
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
