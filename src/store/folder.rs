//! Making, resuming and reading a result folder.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::manifest::{self, FORMAT};
use super::{Manifest, Record, record, write_atomically};
use crate::experiment::{BadInput, InputCopy, Source};
use crate::input::files_at;
use crate::keys;
use crate::measure::Scene;

pub(crate) const MANIFEST: &str = "manifest.json";
pub(crate) const EXPERIMENT: &str = "experiment.toml";
const RUNS: &str = "runs";
const LOCK: &str = ".lock";

/// What a folder holds.
pub(crate) struct Contents {
    pub manifest: Manifest,
    /// By point, then by repeat.
    pub records: Vec<Record>,
    /// A message for each record that could not be read, which names its file.
    pub damaged: Vec<String>,
}

impl Contents {
    pub fn read(folder: &Path) -> Result<Self, BadInput> {
        let manifest = read_manifest(folder).map_err(|error| BadInput(format!("{error:#}")))?;
        let (mut records, mut damaged) = (Vec::<Record>::new(), Vec::new());
        let mut paths: Vec<PathBuf> = fs::read_dir(folder.join(RUNS))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        paths.sort();
        for path in paths.iter().filter(|path| is_record(path)) {
            match read_json(path) {
                Ok(record) => records.push(record),
                Err(error) => damaged.push(format!("{error:#}")),
            }
        }
        Ok(Self { manifest, records, damaged })
    }
}

fn is_record(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("point-") && name.split_once('.').is_some_and(|(_, extension)| extension == "json")
}

/// The picture of a point's first repeat.
pub(crate) fn read_scene(folder: &Path, point: usize) -> Result<Scene> {
    read_json(&folder.join(RUNS).join(record::file_name(point, 0, "scene.json")))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))
}

fn read_manifest(folder: &Path) -> Result<Manifest> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let path = folder.join(MANIFEST);
    if !path.exists() {
        bail!("{} is no result folder: there is no {}", folder.display(), path.display());
    }
    let Version { format } = read_json(&path)?;
    if format > FORMAT {
        bail!(
            "{} has format {format}, and this peerbench reads up to {FORMAT}; install a newer one",
            path.display()
        );
    }
    read_json(&path)
}

/// The one process that writes a folder.
pub(crate) struct Writer {
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// The system releases it however this process ends.
    _lock: File,
}

impl Writer {
    /// Refuses a folder that [`open`](Self::open) would refuse, without touching it.
    pub fn check(
        folder: &Path,
        resume: bool,
        manifest: &Manifest,
        experiment: &Table,
    ) -> Result<(), BadInput> {
        if is_vacant(folder)? {
            return Ok(());
        }
        lock(folder, false)?;
        if !resume {
            return Err(BadInput(format!(
                "{} is not empty; choose another --out, or add --resume to finish its sweep",
                folder.display()
            )));
        }
        let stored = read_manifest(folder).map_err(|error| BadInput(format!("{error:#}")))?;
        let change = first_difference(&Source::read(&folder.join(EXPERIMENT))?.parse()?, experiment);
        change
            .or_else(|| manifest.change_since(&stored))
            .map_or(Ok(()), |change| Err(cannot_resume(folder, &change)))
    }

    /// Makes the folder, or with `resume` takes up the same experiment's. `experiment` is the resolved one.
    pub fn open(folder: &Path, resume: bool, mut manifest: Manifest, experiment: &Table) -> Result<Self> {
        fs::create_dir_all(folder)
            .map_err(|error| BadInput(format!("cannot make {}: {error}", folder.display())))?;
        Self::check(folder, resume, &manifest, experiment)?;
        let lock = lock(folder, true)?.expect("it was asked to make the file");
        // Another process may have come and gone between the check and the lock.
        match read_manifest(folder) {
            Ok(stored) if resume => {
                manifest.resume(stored).map_err(|change| cannot_resume(folder, &change))?
            }
            Ok(_) => bail!(BadInput(format!("{} is not empty; choose another --out", folder.display()))),
            Err(_) => {
                manifest.inputs.iter().try_for_each(|input| copy_input(input, folder))?;
                write_atomically(&folder.join(EXPERIMENT), toml::to_string(experiment)?.as_bytes())?;
            }
        }
        write_json(&folder.join(MANIFEST), &manifest)?;
        fs::create_dir_all(folder.join(RUNS))
            .with_context(|| format!("cannot make {}", folder.join(RUNS).display()))?;
        Ok(Self { folder: folder.into(), manifest, _lock: lock })
    }

    /// The record goes last, so that one that exists has its log and its picture.
    pub fn store(&self, record: &Record, log: Option<&[u8]>, scene: Option<&Scene>) -> Result<()> {
        let path = |extension| {
            self.folder.join(RUNS).join(record::file_name(record.point.index, record.repeat, extension))
        };
        if let Some(log) = log {
            write_atomically(&path("hlog"), log)?;
        }
        if let Some(scene) = scene {
            write_atomically(&path("scene.json"), &serde_json::to_vec(scene)?)?;
        }
        write_json(&path("json"), record)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.manifest.finished = Some(manifest::now());
        write_json(&self.folder.join(MANIFEST), &self.manifest)
    }
}

fn cannot_resume(folder: &Path, change: &str) -> BadInput {
    BadInput(format!(
        "cannot resume {}: {change}; undo the change, or choose another --out",
        folder.display()
    ))
}

fn copy_input(input: &InputCopy, folder: &Path) -> Result<()> {
    let copy = folder.join(&input.copy);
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

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

fn is_vacant(folder: &Path) -> Result<bool, BadInput> {
    match fs::read_dir(folder) {
        Ok(entries) => Ok(entries.flatten().all(|entry| entry.file_name() == LOCK)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(true),
        Err(error) => Err(BadInput(format!("cannot use {} as a result folder: {error}", folder.display()))),
    }
}

/// `None` where there is no lock file and none was to be made.
fn lock(folder: &Path, make: bool) -> Result<Option<File>, BadInput> {
    let refuse = |error| BadInput(format!("cannot write in {}: {error}", folder.display()));
    let file = match File::options().append(true).create(make).open(folder.join(LOCK)) {
        Err(error) if !make && error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(refuse)?,
    };
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Err(BadInput(format!(
            "another peerbench is writing {}; wait for it, or choose another --out",
            folder.display()
        ))),
        Err(TryLockError::Error(error)) => Err(refuse(error)),
    }
}

fn first_difference(stored: &Table, wanted: &Table) -> Option<String> {
    let (stored, wanted) = (keys::flatten(stored), keys::flatten(wanted));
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
