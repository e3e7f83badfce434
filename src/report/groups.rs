//! groups.csv: a point's results for each class of peers, each site, and each instance and service of a real server.

use super::columns::{self, Field};
use super::results::{Results, Summary};
use super::tables::Table;
use crate::measure::{Group, Grouping, Measurements};
use crate::units::Span;

/// What a group has of the measured columns.
const COLUMNS: [&str; 22] = [
    "expected",
    "delivered",
    "missed",
    "missed_pct",
    "mean_ms",
    "p50_ms",
    "p90_ms",
    "p99_ms",
    "p999_ms",
    "max_ms",
    "age_mean_ms",
    "age_p99_ms",
    "age_near_p99_ms",
    "age_far_p99_ms",
    "pop_in_p99_ms",
    "drift_m",
    "unseen_pct",
    "ghost_pct",
    "uplink_mean_kbps",
    "uplink_max_kbps",
    "downlink_mean_kbps",
    "downlink_max_kbps",
];

/// Only a table with instances or services has these.
const OF_PROCESSES: [&str; 2] = ["server_cpu_pct", "server_memory_mb"];

/// One group of one point, over its repeats.
pub(super) struct GroupSummary<'r> {
    pub point: &'r Summary,
    pub by: Grouping,
    pub name: String,
    /// How many were there, on average.
    peers: f64,
    /// Its [`OF_PROCESSES`].
    process: Option<[Option<f64>; 2]>,
    fields: Vec<Field>,
}

impl<'r> GroupSummary<'r> {
    /// In the order of [`Grouping`].
    pub fn all_of(point: &'r Summary) -> Vec<Self> {
        let runs = point.runs.iter().filter_map(|run| run.record.measurements.as_ref());
        let mut groups: Vec<(usize, &Group)> = runs.flat_map(|run| run.groups.iter().enumerate()).collect();
        groups.sort_by_key(|(place, group)| (group.by, &group.name, *place));
        let mut pools: Vec<&[(usize, &Group)]> =
            groups.chunk_by(|a, b| (a.1.by, &a.1.name) == (b.1.by, &b.1.name)).collect();
        pools.sort_by_key(|pool| (pool[0].1.by, pool[0].0));
        let summary = |pool: &[(usize, &Group)]| {
            let group = Group::pool(pool.iter().map(|it| it.1))?;
            let (by, name) = (group.by, group.name.clone());
            let window_s = point.pooled.as_ref()?.load.window.as_secs_f64();
            let peers = group.links.peer_seconds / window_s;
            let process = group.process.map(|it| {
                [
                    it.cpu.map(|cpu| cpu.as_secs_f64() * 100.0 / window_s),
                    it.memory_bytes.map(|bytes| bytes as f64 / 1e6),
                ]
            });
            let fields = columns::fields(&Measurements::of_group(group), Span::ZERO);
            Some(Self { point, by, name, peers, process, fields })
        };
        pools.into_iter().filter_map(summary).collect()
    }

    pub fn field(&self, name: &str) -> Field {
        match name {
            "by" => Field::text(self.by.name()),
            "group" => Field::text(&self.name),
            "group_peers" => Field::measured(Some(self.peers)),
            "server_cpu_pct" => Field::measured(self.process.and_then(|it| it[0])),
            "server_memory_mb" => Field::measured(self.process.and_then(|it| it[1])),
            _ if COLUMNS.contains(&name) && self.by == Grouping::Service => Field::default(),
            _ if COLUMNS.contains(&name) => {
                columns::position(name).map(|it| self.fields[it].clone()).unwrap_or_default()
            }
            _ => self.point.field(name),
        }
    }
}

/// `None` where no point has groups.
pub(super) fn table(results: &Results) -> Option<Table> {
    let groups = Vec::from_iter(results.summaries.iter().flat_map(GroupSummary::all_of));
    let mut header = results.point_columns();
    header.extend(["status", "by", "group", "group_peers"].into_iter().chain(COLUMNS));
    header.extend(groups.iter().find_map(|group| group.process).into_iter().flat_map(|_| OF_PROCESSES));
    let rows: Vec<_> =
        groups.iter().map(|group| header.iter().map(|name| group.field(name)).collect()).collect();
    (!rows.is_empty()).then(|| Table::new(&header, rows))
}
