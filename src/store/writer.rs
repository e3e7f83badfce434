//! Making, resuming and filling a result folder.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use toml::Table;

use super::contents::{EXPERIMENT, LEFT_OUT, RUNS};
use super::files::{is_partial, replace, write_atomically};
use super::manifest::{self, MANIFEST, Manifest};
use super::record::{self, Record};
use crate::experiment::{BadInput, COPIES, InputCopy, Resolved, Source};
use crate::input::files_at;
use crate::keys;
use crate::measure::Scene;
use crate::units::Span;

const LOCK: &str = ".lock";
/// A quicker run costs less to repeat after a power cut than to wait for the disk.
const WORTH_SYNCING: Span = Span::from_millis(100);

/// The one process that writes a folder.
pub(crate) struct Writer {
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// Why nothing keeps a second writer out, where the file system has no locks.
    pub unlocked: Option<String>,
    /// The system releases it however this process ends.
    _lock: File,
}

impl Writer {
    /// Refuses a folder that [`open`](Self::open) would refuse, without touching it.
    pub fn check(
        folder: &Path,
        resume: bool,
        manifest: &Manifest,
        experiment: &Resolved,
    ) -> Result<(), BadInput> {
        if let Ok(file) = File::options().append(true).open(folder.join(LOCK)) {
            lock(&file, folder)?;
        }
        if is_vacant(folder)? {
            return Ok(());
        }
        if !resume {
            return Err(BadInput(format!(
                "{} is not empty; choose another --out, or add --resume to finish its sweep",
                folder.display()
            )));
        }
        let stored = Manifest::read(folder).map_err(|error| BadInput(format!("{error:#}")))?;
        let change = first_difference(&Source::read(&folder.join(EXPERIMENT))?.parse()?, experiment);
        change
            .or_else(|| manifest.change_since(&stored))
            .map_or(Ok(()), |change| Err(cannot_resume(folder, &change)))
    }

    /// Makes the folder, or with `resume` takes up the same experiment's.
    pub fn open(folder: &Path, resume: bool, mut manifest: Manifest, experiment: &Resolved) -> Result<Self> {
        fs::create_dir_all(folder)
            .map_err(|error| BadInput(format!("cannot make {}: {error}", folder.display())))?;
        Self::check(folder, resume, &manifest, experiment)?;
        let lock_file = File::options().append(true).create(true).open(folder.join(LOCK));
        let lock_file =
            lock_file.map_err(|error| BadInput(format!("cannot write in {}: {error}", folder.display())))?;
        let unlocked = lock(&lock_file, folder)?;
        let text = toml::to_string(&experiment.table)?;
        manifest.experiment_sha256 = Some(manifest.fingerprint(&text));
        // Another process may have come and gone between the check and the lock.
        match Manifest::read(folder) {
            Ok(stored) if resume => {
                manifest.resume(stored).map_err(|change| cannot_resume(folder, &change))?
            }
            Ok(_) => bail!(BadInput(format!("{} is not empty; choose another --out", folder.display()))),
            Err(_) => manifest.inputs.iter().try_for_each(|input| copy_input(input, folder))?,
        }
        remove_partial_files(folder)?;
        write_atomically(&folder.join(EXPERIMENT), text.as_bytes())?;
        write_atomically(&folder.join(MANIFEST), pretty(&manifest)?.as_bytes())?;
        fs::create_dir_all(folder.join(RUNS))
            .with_context(|| format!("cannot make {}", folder.join(RUNS).display()))?;
        Ok(Self { folder: folder.into(), manifest, unlocked, _lock: lock_file })
    }

    /// Moves a run's files, if it has a record, out of the way of its next attempt.
    pub fn set_aside(&self, point: usize, repeat: u32) -> Result<()> {
        let names = ["hlog", "scene.json", "json", "server.log"]
            .map(|extension| record::file_name(point, repeat, extension));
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

    pub fn store_server_log(&self, point: usize, repeat: u32, log: &str) -> Result<()> {
        write_atomically(
            &self.folder.join(RUNS).join(record::file_name(point, repeat, "server.log")),
            log.as_bytes(),
        )
    }

    /// The record goes last, so that one that exists has its log and its picture.
    pub fn store(&self, record: &Record, log: Option<&[u8]>, scene: Option<&Scene>) -> Result<()> {
        let write = |extension, bytes: &[u8]| {
            let name = record::file_name(record.point.index, record.repeat, extension);
            replace(&self.folder.join(RUNS).join(name), bytes, record.wall >= WORTH_SYNCING)
        };
        if let Some(log) = log {
            write("hlog", log)?;
        }
        if let Some(scene) = scene {
            write("scene.json", &serde_json::to_vec(scene)?)?;
        }
        write("json", pretty(record)?.as_bytes())
    }

    pub fn finish(&mut self, runs: usize) -> Result<()> {
        (self.manifest.finished, self.manifest.runs) = (Some(manifest::now()), Some(runs));
        write_atomically(&self.folder.join(MANIFEST), pretty(&self.manifest)?.as_bytes())
    }
}

fn cannot_resume(folder: &Path, change: &str) -> BadInput {
    BadInput(format!(
        "cannot resume {}: {change}; undo the change, or choose another --out",
        folder.display()
    ))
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
    for file in files_at(&input.original)? {
        let target = if file == input.original {
            copy.clone()
        } else {
            copy.join(file.strip_prefix(&input.original)?)
        };
        fs::create_dir_all(target.parent().unwrap_or(folder))
            .and_then(|()| fs::copy(&file, &target))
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

/// Returns a warning where the file system cannot lock, as on some cluster mounts.
fn lock(file: &File, folder: &Path) -> Result<Option<String>, BadInput> {
    match file.try_lock() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => Err(BadInput(format!(
            "another peerbench is writing {}; wait for it, or choose another --out",
            folder.display()
        ))),
        Err(TryLockError::Error(error)) => Ok(Some(format!(
            "the file system of {} cannot lock ({error}), so see to it that no second peerbench writes there",
            folder.display()
        ))),
    }
}

fn first_difference(stored: &Table, Resolved { table, defaults }: &Resolved) -> Option<String> {
    let mut wanted = table.clone();
    // It only adds repeats, and a built-in experiment may have gained it since.
    wanted.retain(|key, _| key != "small_worlds" || stored.contains_key(key));
    let mut wanted = keys::flatten(&wanted);
    // An earlier release did not have every key.
    wanted.retain(|(key, value)| keys::get(stored, key).is_some() || keys::get(defaults, key) != Some(value));
    let stored = keys::flatten(stored);
    let show = |entries: &[(String, toml::Value)], key: &str| {
        entries.iter().find(|entry| entry.0 == key).map_or("not set".into(), |entry| entry.1.to_string())
    };
    let changed =
        stored.iter().chain(&wanted).map(|(key, _)| key).find(|key| show(&stored, key) != show(&wanted, key));
    // The order of the axes numbers the points.
    let axes = |entries: &[(String, toml::Value)]| {
        entries
            .iter()
            .map(|entry| entry.0.clone())
            .filter(|key| key.starts_with("sweep."))
            .collect::<Vec<_>>()
    };
    match changed {
        Some(key) => Some(format!("{key} was {} and is now {}", show(&stored, key), show(&wanted, key))),
        None => (axes(&stored) != axes(&wanted)).then(|| "the axes of sweep are in another order".into()),
    }
}
