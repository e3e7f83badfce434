//! Making, resuming and filling a result folder.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::contents::LEFT_OUT;
use super::files::{EXPERIMENT, RUNS, cannot_write, is_partial, replace, write_atomically};
use super::lock::{LOCK, Lock};
use super::manifest::{self, MANIFEST, Manifest};
use super::record::{self, DELIVERIES, DETAILS, PROGRAM_LOG, Record};
use super::sequel::Sequel;
use crate::experiment::{BadInput, COPIES, InputCopy, Resolved};
use crate::input::{STAND_IN, files_below};
use crate::measure::{PairFile, RunOutput};
use crate::units::Span;

/// A quicker run costs less to repeat after a power cut than to wait for the disk.
const WORTH_SYNCING: Span = Span::from_millis(100);

/// The one process that writes a folder.
pub(crate) struct Writer {
    pub folder: PathBuf,
    pub manifest: Manifest,
    pub lock: Lock,
}

impl Writer {
    /// Refuses a folder that [`open`](Self::open) would refuse, without touching it.
    pub fn check(
        folder: &Path,
        sequel: Option<Sequel>,
        manifest: &Manifest,
        experiment: &Resolved,
    ) -> Result<(), BadInput> {
        Lock::share(folder)?;
        let refuse = |reason: &str| Err(BadInput(format!("{} {reason}", folder.display())));
        match (is_vacant(folder)?, sequel) {
            (true, Some(Sequel::Extend)) => refuse("holds no sweep to extend; check --out, or drop --extend"),
            (true, _) => Ok(()),
            (false, None) => refuse(
                "is not empty; choose another --out, or add --resume to finish its sweep, or --extend to add to it",
            ),
            (false, Some(sequel)) => {
                let stored = Manifest::read(folder).map_err(|error| BadInput(format!("{error:#}")))?;
                sequel.admit(folder, &stored, manifest, experiment).map(drop)
            }
        }
    }

    /// Makes the folder, or takes up the one that is there.
    pub fn open(
        folder: &Path,
        sequel: Option<Sequel>,
        mut manifest: Manifest,
        experiment: &Resolved,
    ) -> Result<Self> {
        fs::create_dir_all(folder)
            .map_err(|error| BadInput(format!("cannot make {}: {error}", folder.display())))?;
        Self::check(folder, sequel, &manifest, experiment)?;
        let lock = Lock::take(folder)?;
        let text = toml::to_string(&experiment.table)?;
        let mut uncopied = manifest.inputs.clone();
        // Another process may have come and gone between the check and the lock.
        match (Manifest::read(folder), sequel) {
            (Ok(stored), Some(sequel)) => {
                uncopied.retain(|input| stored.inputs.iter().all(|it| it.copy != input.copy));
                manifest.numbers = sequel.admit(folder, &stored, &manifest, experiment)?;
                manifest.resume(stored).map_err(|change| sequel.refusal(folder, &change))?
            }
            (Ok(_), None) => {
                bail!(BadInput(format!("{} is not empty; choose another --out", folder.display())))
            }
            (Err(_), _) => {}
        }
        manifest.experiment_sha256 = Some(manifest.fingerprint(&text));
        uncopied.iter().try_for_each(|input| copy_input(input, folder))?;
        remove_partial_files(folder)?;
        if !manifest.numbers.is_empty() {
            let announcing = Manifest { next_experiment: Some(text.clone()), ..manifest.clone() };
            write_atomically(&folder.join(MANIFEST), pretty(&announcing)?.as_bytes())?;
        }
        write_atomically(&folder.join(EXPERIMENT), text.as_bytes())?;
        write_atomically(&folder.join(MANIFEST), pretty(&manifest)?.as_bytes())?;
        fs::create_dir_all(folder.join(RUNS))
            .with_context(|| format!("cannot make {}", folder.join(RUNS).display()))?;
        Ok(Self { folder: folder.into(), manifest, lock })
    }

    /// Moves a run's files, if it has a record, out of the way of its next attempt.
    pub fn set_aside(&self, point: usize, repeat: u32) -> Result<()> {
        let names = ["hlog", "scene.json", "json", "server.log", DELIVERIES, DETAILS, PROGRAM_LOG]
            .map(|extension| record::file_name(self.manifest.number_of(point), repeat, extension));
        let runs = self.folder.join(RUNS);
        if !runs.join(&names[2]).exists() {
            return Ok(());
        }
        let mut places = (1..).map(|number| self.folder.join(format!("{LEFT_OUT}-{number}")));
        let place = places.find(|place| !place.join(&names[2]).exists()).unwrap_or_default();
        for name in names.iter().filter(|name| runs.join(name).exists()) {
            fs::create_dir_all(&place)
                .and_then(|()| fs::rename(runs.join(name), place.join(name)))
                .with_context(|| format!("cannot move {name} to {}", place.display()))?;
        }
        Ok(())
    }

    /// Where engines are to write the deliveries, if those are recorded.
    pub fn deliveries_folder(&self) -> Option<PathBuf> {
        self.manifest.records_deliveries.then(|| self.folder.join(RUNS))
    }

    pub fn store_server_log(&self, point: usize, repeat: u32, log: &str) -> Result<()> {
        write_atomically(&self.manifest.run_file(&self.folder, point, repeat, "server.log"), log.as_bytes())
    }

    pub fn store_deliveries(&self, point: usize, repeat: u32, pairs: PairFile) -> Result<()> {
        let path = self.manifest.run_file(&self.folder, point, repeat, DELIVERIES);
        pairs.keep_as(&path).map_err(|error| cannot_write(&path, &error))
    }

    /// The record goes last, so that one that exists has the other files of its `output`.
    pub fn store(&self, record: &Record, output: Option<&RunOutput>) -> Result<()> {
        let write = |extension, bytes: &[u8]| {
            let path = self.manifest.run_file(&self.folder, record.point.index, record.repeat, extension);
            replace(&path, record.wall >= WORTH_SYNCING, |file| Ok(file.write_all(bytes)?))
        };
        if let Some(RunOutput { log, scene, details, program_log, .. }) = output {
            write("hlog", log)?;
            write(DETAILS, details)?;
            if let Some(scene) = scene {
                write("scene.json", &serde_json::to_vec(scene)?)?;
            }
            if !program_log.is_empty() {
                write(PROGRAM_LOG, program_log.as_bytes())?;
            }
        }
        let mut numbered = record.clone();
        numbered.point.index = self.manifest.number_of(record.point.index);
        write("json", pretty(&numbered)?.as_bytes())
    }

    pub fn finish(&mut self, runs: usize) -> Result<()> {
        (self.manifest.finished, self.manifest.runs) = (Some(manifest::now()), Some(runs));
        write_atomically(&self.folder.join(MANIFEST), pretty(&self.manifest)?.as_bytes())
    }
}

fn remove_partial_files(folder: &Path) -> Result<()> {
    for entry in [folder.into(), folder.join(RUNS)].iter().flat_map(fs::read_dir).flatten() {
        let path = entry?.path();
        if is_partial(&path) {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

fn copy_input(input: &InputCopy, folder: &Path) -> Result<()> {
    let copy = folder.join(&input.copy);
    // Copying a file onto itself would empty it.
    if copy.canonicalize().is_ok_and(|copy| copy == input.original) {
        return Ok(());
    }
    for file in files_below(&input.original)? {
        let target = if file == input.original {
            copy.clone()
        } else {
            copy.join(file.strip_prefix(&input.original)?)
        };
        fs::create_dir_all(target.parent().unwrap_or(folder))
            .and_then(|()| match input.private.contains(&file) {
                true => fs::write(&target, STAND_IN),
                false => fs::copy(&file, &target).map(drop),
            })
            .with_context(|| format!("cannot copy {} to {}", file.display(), target.display()))?;
    }
    Ok(())
}

fn pretty(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

/// Whether it holds nothing, or only what a writer makes before its manifest.
fn is_vacant(folder: &Path) -> Result<bool, BadInput> {
    let is_unfinished_start = |path: &Path| {
        folder.join(LOCK).exists()
            && (is_partial(path) || [LOCK, COPIES, EXPERIMENT].iter().any(|it| path.ends_with(it)))
    };
    match fs::read_dir(folder) {
        Ok(entries) => Ok(entries.flatten().all(|entry| is_unfinished_start(&entry.path()))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(true),
        Err(error) => Err(BadInput(format!("cannot use {} as a result folder: {error}", folder.display()))),
    }
}
