//! Reading a result folder, and finding what it lacks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::files::{EXPERIMENT, RUNS, read_json, vacant_path, write_atomically};
use super::manifest::{MANIFEST, Manifest};
use super::record::{DELIVERIES, DETAILS, PROGRAM_LOG, PointInfo, Record, file_name};
use super::{membership, migration};
use crate::experiment::{BadInput, COPIES, Plan};
use crate::measure::Second;
use crate::measure::{Details, RecordedPair, Scene, read_pairs};
use crate::words::{listed, several};

pub(crate) const RUNS_TABLE: &str = "runs.csv";
/// How the names of two kinds of folder begin, which keep what would otherwise be replaced.
pub(crate) const LEFT_OUT: &str = "left-out";
const EARLIER_REPORT: &str = "report-of";
const MOST_FILES_NAMED: usize = 5;

#[derive(Default)]
pub(crate) struct Contents {
    pub manifest: Manifest,
    /// By point, then by repeat.
    pub records: Vec<Record>,
    /// The points that have none, in a sweep over several axes.
    pub unrun: Vec<PointInfo>,
    /// A message for each run that is not among them, which names its file where it can.
    pub left_out: Vec<String>,
    /// The same for the other files that the folder should have.
    pub lacking: Vec<String>,
}

impl Contents {
    pub fn read(folder: &Path) -> Result<Self, BadInput> {
        let manifest = Manifest::read(folder).map_err(|error| BadInput(format!("{error:#}")))?;
        // Before the records, since a sweep that is still going on stores a run before it lists it.
        let had = tabled_runs(folder).max(manifest.runs.unwrap_or(0));
        let entries = fs::read_dir(folder.join(RUNS)).into_iter().flatten().flatten();
        let names: BTreeSet<String> =
            entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();

        let mut contents = Self { manifest, ..Self::default() };
        let text = contents.manifest.experiment(folder);
        // The file may have been edited since the manifest was written.
        let fingerprint = contents.manifest.fingerprint(text.as_deref().unwrap_or_default());
        let plan = text.and_then(|text| Plan::of_stored(&text));
        if let Err(error) = &plan {
            contents
                .lacking
                .push(format!("records from elsewhere cannot be told from the folder's own: {error}"));
        }
        for name in names.iter().filter(|name| stem_of(name, "json").is_some()) {
            match contents.read_record(&folder.join(RUNS).join(name), &fingerprint, plan.as_ref().ok()) {
                Ok(mut record) => {
                    if let Some(last) = contents.records.last() {
                        record.point.settings.share_with(&last.point.settings);
                    }
                    contents.records.push(record);
                }
                Err(error) => contents.left_out.push(format!("{error:#}")),
            }
        }
        contents.records.sort_by_key(|record| (record.point.index, record.repeat));
        contents.note_missing_files(folder, &names, had);
        if let Some(plan) = plan.ok().filter(|plan| plan.axis_count() > 1) {
            contents.note_unrun_points(&plan);
        }
        Ok(contents)
    }

    fn read_record(&self, path: &Path, fingerprint: &str, plan: Option<&Plan>) -> Result<Record> {
        /// A long run's seconds are nearly all of its record, and are read many times faster as what they are.
        #[derive(Deserialize)]
        struct Stored {
            seconds: Vec<Second>,
            #[serde(flatten)]
            json: Value,
        }
        let Stored { seconds, mut json } = read_json(path)?;
        json["seconds"] = Value::Array(Vec::new());
        migration::upgrade_record(&mut json);
        let mut record: Record =
            serde_json::from_value(json).with_context(|| format!("{} is damaged", path.display()))?;
        record.seconds = seconds;
        let own_name = file_name(record.point.index, record.repeat, "json");
        record.point.index = self.manifest.point_numbered(record.point.index);
        let objection = if !path.ends_with(&own_name) {
            Some(format!("it holds the run that {own_name} is for"))
        } else if record.experiment_sha256.as_deref() == Some(fingerprint) {
            None
        } else {
            if let Some(plan) = plan.filter(|_| !self.manifest.numbers.is_empty()) {
                record.point.take_role_in(plan);
            }
            plan.and_then(|plan| membership::objection(&record, &self.manifest, plan))
        };
        match objection {
            Some(reason) => {
                anyhow::bail!("{} does not belong to this folder, and is left out: {reason}", path.display())
            }
            None => Ok(record),
        }
    }

    fn note_unrun_points(&mut self, plan: &Plan) {
        let places = (0..plan.point_count()).filter(|_| self.manifest.capacity_ceiling.is_none());
        for place in
            places.filter(|place| self.records.binary_search_by_key(place, |it| it.point.index).is_err())
        {
            let Some(mut point) = PointInfo::planned(plan, place) else { continue };
            if let Some(last) = self.unrun.last() {
                point.settings.share_with(&last.settings);
            }
            self.unrun.push(point);
        }
    }

    fn note_missing_files(&mut self, folder: &Path, names: &BTreeSet<String>, had: usize) {
        let lacks = |name: &String| !names.contains(name);
        let of_logs =
            names.iter().filter_map(|name| stem_of(name, "hlog")).map(|stem| format!("{stem}.json"));
        if self.records.len() + self.left_out.len() < had {
            let known = named(of_logs.filter(lacks).collect())
                .map_or(String::new(), |files| format!("; it lacks {files}"));
            let (runs, found) = (folder.join(RUNS), self.records.len() + self.left_out.len());
            self.left_out.push(format!(
                "{} has records of only {found} of the folder's {}{known}",
                runs.display(),
                several(had, "run")
            ));
        }
        let finished = self.records.iter().filter(|record| record.measurements.is_some());
        let companions = finished.flat_map(|record| {
            let kinds = [
                ("hlog", true),
                ("scene.json", record.repeat == 0),
                (DELIVERIES, record.has_deliveries),
                (DETAILS, record.has_evidence()),
            ];
            let number = self.manifest.number_of(record.point.index);
            kinds.into_iter().filter(|kind| kind.1).map(move |kind| file_name(number, record.repeat, kind.0))
        });
        if let Some(files) = named(companions.filter(lacks).collect()) {
            self.lacking.push(format!(
                "{} lacks {files}; the tables do not depend on that",
                folder.join(RUNS).display()
            ));
        }
    }
}

fn stem_of<'n>(name: &'n str, extension: &str) -> Option<&'n str> {
    name.split_once('.')
        .filter(|(stem, rest)| stem.starts_with("point-") && *rest == extension)
        .map(|it| it.0)
}

fn named(mut files: Vec<String>) -> Option<String> {
    if files.len() > MOST_FILES_NAMED {
        let more = files.split_off(MOST_FILES_NAMED).len();
        files.push(format!("{more} more"));
    }
    (!files.is_empty()).then(|| listed(files))
}

/// How many runs the folder's tables and figures were made from.
fn tabled_runs(folder: &Path) -> usize {
    csv::Reader::from_path(folder.join(RUNS_TABLE)).map_or(0, |table| table.into_byte_records().count())
}

/// Where tables and figures are about to be made from fewer runs than the present ones, keeps a copy of those.
/// Returns what to tell the user.
pub(crate) fn keep_fuller_report(folder: &Path, runs: usize) -> Result<Option<String>> {
    let had = tabled_runs(folder);
    if had <= runs {
        return Ok(None);
    }
    let copy = vacant_path(&folder.join(format!("{EARLIER_REPORT}-{had}-runs")));
    fs::create_dir_all(&copy).with_context(|| format!("cannot make {}", copy.display()))?;
    for entry in fs::read_dir(folder)? {
        let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
        if path
            .extension()
            .is_some_and(|it| ["csv", "png", "svg", "html", "md"].iter().any(|kind| it == *kind))
        {
            write_atomically(&copy.join(name), &fs::read(&path)?)?;
        }
    }
    Ok(Some(format!(
        "the tables and figures were made from {}, and only {runs} can be read now; the earlier ones are kept in {}",
        several(had, "run"),
        copy.display()
    )))
}

/// Whether a result folder keeps the file, among its inputs, its runs or what it has set aside.
pub(super) fn is_kept(file: &Path) -> bool {
    let is_store = |inner: &Path| {
        let name = inner.file_name().unwrap_or_default().to_string_lossy();
        [COPIES, RUNS, LEFT_OUT, EARLIER_REPORT].iter().any(|start| name.starts_with(start))
            && [MANIFEST, EXPERIMENT].iter().all(|own| inner.with_file_name(own).exists())
    };
    file.canonicalize().is_ok_and(|file| file.ancestors().skip(1).any(is_store))
}

/// The picture of a point's first repeat.
pub(crate) fn read_scene(folder: &Path, manifest: &Manifest, point: usize) -> Result<Scene> {
    read_json(&manifest.run_file(folder, point, 0, "scene.json"))
}

pub(crate) fn read_details(folder: &Path, manifest: &Manifest, record: &Record) -> Result<Details> {
    let path = manifest.run_file(folder, record.point.index, record.repeat, DETAILS);
    let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Details::from_bytes(&bytes).with_context(|| format!("{} is damaged", path.display()))
}

/// Empty where it wrote none.
pub(crate) fn read_program_log(folder: &Path, manifest: &Manifest, record: &Record) -> String {
    fs::read_to_string(manifest.run_file(folder, record.point.index, record.repeat, PROGRAM_LOG))
        .unwrap_or_default()
}

/// Gives `take` each recorded pair of a run, and fails unless they are as many as the run expected.
pub(crate) fn read_deliveries(
    folder: &Path,
    manifest: &Manifest,
    record: &Record,
    mut take: impl FnMut(RecordedPair) -> Result<()>,
) -> Result<()> {
    let path = manifest.run_file(folder, record.point.index, record.repeat, DELIVERIES);
    let remedy = "run the sweep again with --resume";
    let file = fs::File::open(&path)
        .map_err(|it| BadInput(format!("cannot read {}: {it}; {remedy}", path.display())))?;
    let found =
        read_pairs(file, record.has_evidence()).try_fold(0, |count, pair| take(pair).map(|()| count + 1))?;
    let expected = record.measurements.as_ref().map_or(0, |measured| measured.deliveries.expected);
    anyhow::ensure!(
        found == expected,
        BadInput(format!(
            "{} is damaged: it has {found} of its run's {expected} rows; {remedy}",
            path.display()
        ))
    );
    Ok(())
}

/// One of a finished run's other files that is cut short, or its deliveries if they are gone.
pub(crate) fn damaged_companion(folder: &Path, manifest: &Manifest, record: &Record) -> Option<PathBuf> {
    let [log, scene, deliveries, details] = ["hlog", "scene.json", DELIVERIES, DETAILS]
        .map(|extension| manifest.run_file(folder, record.point.index, record.repeat, extension));
    if record.has_deliveries && read_deliveries(folder, manifest, record, |_| Ok(())).is_err() {
        Some(deliveries)
    } else if details.exists() && read_details(folder, manifest, record).is_err() {
        Some(details)
    } else if fs::read(&log).is_ok_and(|bytes| !bytes.ends_with(b"\n")) {
        Some(log)
    } else {
        (scene.exists() && read_json::<IgnoredAny>(&scene).is_err()).then_some(scene)
    }
}
