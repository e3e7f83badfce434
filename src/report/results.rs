//! A folder's runs, pooled by point.

use std::path::Path;

use super::columns::{self, Cell, Sample};
use crate::experiment::BadInput;
use crate::measure::{Measurements, Second, Status, ci95_half_width};
use crate::store::{Contents, Manifest, PointInfo, Record};
use crate::units::Span;

/// The key behind the column `in_aop_pct`. Every other point column is named by its dotted key.
const IN_AOP_KEY: &str = "events.in_aop_pct";

/// The name of the column that shows this key.
pub(crate) fn column_of_key(key: &str) -> &str {
    if key == IN_AOP_KEY { "in_aop_pct" } else { key }
}

pub(crate) struct Run {
    pub record: Record,
    pub(super) cells: Vec<Cell>,
}

impl Run {
    /// The seconds of the measured window. Past it only the slowest deliveries are left.
    pub(super) fn window(&self) -> &[Second] {
        let seconds = &self.record.seconds;
        &seconds[..seconds.iter().take_while(|second| second.server_busy.is_some()).count()]
    }
}

/// A point, from its repeats' merged histograms.
pub(crate) struct Summary {
    pub point: PointInfo,
    /// By repeat.
    pub runs: Vec<Run>,
    /// Of the runs that finished.
    pub pooled: Option<Measurements>,
    pub status: Status,
    pub(super) cells: Vec<Cell>,
}

impl Summary {
    fn new(runs: Vec<Run>) -> Self {
        let mut finished = runs.iter().filter_map(|run| run.record.measurements.as_ref());
        let pooled = finished.next().cloned().map(|mut pooled| {
            finished.for_each(|other| pooled.merge(other));
            pooled
        });
        let all_finished = runs.iter().all(|run| run.record.measurements.is_some());
        let means =
            runs.iter().filter_map(|run| run.cells.get(columns::position("mean_ms")?)?.number()).collect();
        let wall = runs.iter().fold(Span::ZERO, |sum, run| sum + run.record.wall);
        Self {
            point: runs[0].record.point.clone(),
            status: pooled.as_ref().filter(|_| all_finished).map_or(Status::Failed, Measurements::status),
            cells: pooled.as_ref().map(|pooled| Sample::new(pooled, means, wall).cells()).unwrap_or_default(),
            pooled,
            runs,
        }
    }

    /// The value of any column of summary.csv, or of any dotted key.
    pub fn cell(&self, name: &str) -> Cell {
        match name {
            "status" => Cell::text(self.status),
            "repeats" => {
                Cell::Number(self.runs.iter().filter(|run| run.record.measurements.is_some()).count() as f64)
            }
            "note" => {
                Some(self.notes().join("; ")).filter(|note| !note.is_empty()).map_or(Cell::Empty, Cell::Text)
            }
            _ => match columns::position(name) {
                Some(place) => self.cells.get(place).cloned().unwrap_or_default(),
                None => point_cell(&self.point, name),
            },
        }
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.cell(name).number()
    }

    /// Half the width of the 95% interval over the repeats, for a column that is a mean, a share or a rate.
    /// A pooled percentile or a total is no mean of the repeats' own.
    pub fn ci95(&self, name: &str) -> Option<f64> {
        let is_mean =
            name.split('_').any(|word| ["mean", "pct", "per"].contains(&word)) && name != "mean_ci95_ms";
        let place = columns::position(name).filter(|_| is_mean)?;
        ci95_half_width(
            &self.runs.iter().filter_map(|run| run.cells.get(place)?.number()).collect::<Vec<_>>(),
        )
    }

    /// The repeats that both points finished, each in the same world: ours, and then theirs.
    pub fn shared_runs<'r>(&'r self, other: &'r Self) -> impl Iterator<Item = [&'r Measurements; 2]> {
        self.runs.iter().filter_map(|ours| {
            let theirs = other.runs.iter().find(|run| run.record.repeat == ours.record.repeat)?;
            Some([ours.record.measurements.as_ref()?, theirs.record.measurements.as_ref()?])
        })
    }

    /// Why it failed, and what to know before trusting it.
    pub fn notes(&self) -> Vec<String> {
        let mut notes: Vec<String> = self.runs.iter().filter_map(|run| run.record.failure.clone()).collect();
        notes.dedup();
        notes.extend(self.pooled.iter().flat_map(health_notes));
        notes
    }

    /// The point in a few words, such as `aop, peers 250`.
    pub fn title(&self) -> String {
        title(&self.point)
    }
}

pub(crate) fn title(point: &PointInfo) -> String {
    let keys = point.assigned.iter().filter(|key| *key != "scheme").map(|key| column_of_key(key));
    let values = keys.map(|name| format!(", {name} {}", point_cell(point, name)));
    format!("{}{}", point_cell(point, "scheme"), values.collect::<String>())
}

pub(super) fn point_cell(point: &PointInfo, name: &str) -> Cell {
    if column_of_key(name) != "in_aop_pct" {
        return Cell::of_setting(point.setting(name));
    }
    // The share plays no part in the other placements.
    let applies = point.setting("events.placement").is_some_and(|placement| placement == "by-aop");
    Cell::of_setting(
        point.setting(IN_AOP_KEY).filter(|_| applies || point.assigned.iter().any(|key| key == IN_AOP_KEY)),
    )
}

pub(super) fn health_notes(measured: &Measurements) -> Vec<String> {
    let mut notes = measured.caveats();
    if let Some(health) = measured.health.as_ref().filter(|_| measured.status() == Status::HarnessLimited) {
        let host = health.worst_host().map_or(String::new(), |host| {
            format!(", worst on host {} at {:.0}% CPU", host.name, host.cpu_pct)
        });
        let (late, drops) = (
            measured.harness_lateness().unwrap_or_default().as_millis_f64(),
            health.kernel_drops.unwrap_or(0),
        );
        notes.push(format!(
            "the harness added {late:.2} ms a delivery and the kernel dropped {drops} datagrams{host}: stop other programs, add hosts, raise live.peers_per_process, or on a virtual machine set live.keep_cores_awake"
        ));
    }
    notes.extend(measured.network_doubts());
    if measured.negative_delays > 0 {
        notes.push(format!(
            "{} delays were negative and are recorded as 0: the hosts' clocks disagree",
            measured.negative_delays
        ));
    }
    notes
}

pub(crate) struct Results {
    pub manifest: Manifest,
    /// By the points' indices.
    pub summaries: Vec<Summary>,
    /// A message for each record that could not be read.
    pub damaged: Vec<String>,
}

impl Results {
    pub fn read(folder: &Path) -> Result<Self, BadInput> {
        let Contents { manifest, records, damaged } = Contents::read(folder)?;
        let mut results = Self { manifest, summaries: Vec::new(), damaged };
        records.into_iter().for_each(|record| results.add(record));
        Ok(results)
    }

    /// Adds a run, in place of an earlier attempt at it.
    pub fn add(&mut self, record: Record) {
        let cells = record
            .measurements
            .as_ref()
            .map(|measured| Sample::new(measured, Vec::new(), record.wall).cells());
        let (place, mut runs) = match self.place_of(record.point.index) {
            Ok(place) => (place, self.summaries.remove(place).runs),
            Err(place) => (place, Vec::new()),
        };
        runs.retain(|run| run.record.repeat != record.repeat);
        runs.push(Run { record, cells: cells.unwrap_or_default() });
        runs.sort_by_key(|run| run.record.repeat);
        self.summaries.insert(place, Summary::new(runs));
    }

    fn place_of(&self, point: usize) -> Result<usize, usize> {
        self.summaries.binary_search_by_key(&point, |summary| summary.point.index)
    }

    pub fn summary(&self, point: usize) -> Option<&Summary> {
        self.place_of(point).ok().map(|place| &self.summaries[place])
    }

    pub fn record(&self, point: usize, repeat: u32) -> Option<&Record> {
        self.summary(point)?.runs.iter().map(|run| &run.record).find(|record| record.repeat == repeat)
    }

    /// The columns that name a point: the three that every table has, then every other swept key.
    pub fn point_columns(&self) -> Vec<&str> {
        let always = ["scheme", "peers", "in_aop_pct"];
        let swept = self.manifest.swept.iter().map(|key| column_of_key(key));
        always.into_iter().chain(swept.filter(|name| !always.contains(name) && *name != "repeats")).collect()
    }

    /// Doubts about the experiment, damaged records, failed runs and doubts about the harness's health.
    pub fn warnings(&self) -> Vec<String> {
        let notes = self.summaries.iter().flat_map(|summary| {
            summary.notes().into_iter().map(|note| format!("{}: {note}", summary.title()))
        });
        self.manifest.warnings.iter().chain(&self.damaged).cloned().chain(notes).collect()
    }
}
