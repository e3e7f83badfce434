//! A folder's runs, pooled by point.

mod summary;

use std::collections::BTreeSet;
use std::path::Path;

pub(super) use self::summary::{FEWEST_DELIVERIES, IN_PHASE, NEVER, Reading, assessed_field, point_field};
pub(crate) use self::summary::{Run, Summary, column_of_key, title};
use crate::experiment::BadInput;
use crate::measure::{Column, Status};
use crate::store::{Contents, Manifest, Record};

pub(crate) struct Results {
    pub manifest: Manifest,
    /// By the points' indices.
    pub summaries: Vec<Summary>,
    /// Those of a sweep over several axes that had no run when the folder was read.
    pub(super) planned: Vec<Summary>,
    /// A message for each run that is left out, because its record is damaged, missing or from elsewhere.
    pub left_out: Vec<String>,
    /// A message for each other file that the folder lacks.
    pub lacking: Vec<String>,
}

impl Results {
    pub fn read(folder: &Path) -> Result<Self, BadInput> {
        let Contents { manifest, records, unrun, left_out, lacking } = Contents::read(folder)?;
        let planned = unrun.into_iter().map(Summary::new).collect();
        let mut results = Self { planned, left_out, lacking, ..Self::empty(manifest) };
        for record in records {
            results.add(record);
        }
        results.pool();
        Ok(results)
    }

    pub fn empty(manifest: Manifest) -> Self {
        Self {
            manifest,
            summaries: Vec::new(),
            planned: Vec::new(),
            left_out: Vec::new(),
            lacking: Vec::new(),
        }
    }

    /// Whether any point has a number in this column.
    pub(super) fn is_measured(&self, column: &str) -> bool {
        self.summaries.iter().any(|point| point.number(column).is_some())
    }

    pub(super) fn kept_up(&self) -> impl Iterator<Item = &Summary> {
        self.summaries.iter().filter(|point| point.status().kept_up())
    }

    /// How many points have such a status.
    pub(super) fn count(&self, is_such: impl Fn(Status) -> bool) -> usize {
        self.summaries.iter().filter(|point| is_such(point.status())).count()
    }

    /// The mean delay that sentences are about, and what they add to its name. It is the measuring node's where
    /// the figure begins with that.
    pub(super) fn main_delay(&self) -> (&'static str, &'static str) {
        match self.manifest.figure.y.iter().flatten().next().map(String::as_str) {
            Some("measuring_mean_ms") => ("measuring_mean_ms", " at the measuring node"),
            _ => ("mean_ms", ""),
        }
    }

    /// Of the points that kept up, the one that misses the largest share, with that in percent.
    pub(super) fn most_missed(&self) -> Option<(f64, &Summary)> {
        let shares = self.kept_up().filter_map(|point| Some((point.number("missed_pct")?, point)));
        shares.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    pub(super) fn has_targets(&self) -> bool {
        self.summaries.iter().any(Summary::is_target)
    }

    /// The points of a sweep over several axes that have no run.
    pub(super) fn unrun(&self) -> impl Iterator<Item = &Summary> {
        self.planned.iter().filter(|it| self.summary(it.point.index).is_none())
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.summaries.iter().flat_map(|summary| &summary.runs).map(|run| &run.record)
    }

    pub fn run_count(&self) -> usize {
        self.summaries.iter().map(|summary| summary.runs.len()).sum()
    }

    /// Brings the summaries up to date with the runs that were added.
    pub fn pool(&mut self) {
        self.summaries.iter_mut().filter(|it| it.runs_pooled < it.runs.len()).for_each(Summary::pool);
    }

    /// Adds a run, in place of an earlier attempt at it.
    pub fn add(&mut self, mut record: Record) {
        let (Ok(place) | Err(place)) = self.place_of(record.point.index);
        if let Some(neighbour) = self.summaries.get(place).or(self.summaries.last()) {
            record.point.settings.share_with(&neighbour.point.settings);
        }
        let place = self.place_of(record.point.index).unwrap_or_else(|place| {
            self.summaries.insert(place, Summary::new(record.point.clone()));
            place
        });
        self.summaries[place].add(Run::new(record));
    }

    fn place_of(&self, point: usize) -> Result<usize, usize> {
        self.summaries.binary_search_by_key(&point, |summary| summary.point.index)
    }

    pub fn summary(&self, point: usize) -> Option<&Summary> {
        self.place_of(point).ok().map(|place| &self.summaries[place])
    }

    pub fn record(&self, point: usize, repeat: u32) -> Option<&Record> {
        let summary = self.summary(point)?;
        Some(&summary.runs[summary.place_of(repeat).ok()?].record)
    }

    /// The declared metrics, and then any others.
    pub(super) fn metric_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.manifest.metrics.iter().map(|metric| metric.name.as_str()).collect();
        let tallies =
            self.summaries.iter().flat_map(|point| &point.pooled).flat_map(|pooled| &pooled.metrics.0);
        let others: BTreeSet<&str> =
            tallies.map(|it| it.metric.name.as_str()).filter(|it| !names.contains(it)).collect();
        names.extend(others);
        names
    }

    /// A measured column, or a metric that some point has.
    pub(super) fn column(&self, name: &str) -> Option<Column> {
        self.summaries.iter().find_map(|point| point.column(name))
    }

    /// The columns that name a point: the three that every table has, then every other swept key.
    pub fn point_columns(&self) -> Vec<&str> {
        let always = ["scheme", "peers", "in_aop_pct"];
        let swept = self.manifest.swept.iter().map(|key| column_of_key(key));
        always.into_iter().chain(swept.filter(|name| !always.contains(name) && *name != "repeats")).collect()
    }
}
