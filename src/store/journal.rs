//! The seconds of a live run, stored as it goes. Only the record of a finished run replaces them.
//!
//! A journal is a line of JSON that says whose it is, and then a line for each second.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::files::{RUNS, cannot_write};
use super::manifest::Manifest;
use super::record::PointInfo;
use crate::measure::DatedSecond;

const EXTENSION: &str = "seconds";

/// One try at a run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub point: PointInfo,
    pub repeat: u32,
    pub started: Timestamp,
}

pub(crate) struct Journal {
    pub attempt: Attempt,
    path: PathBuf,
    /// Until the first second has been written.
    head: Option<Attempt>,
}

impl Journal {
    pub fn new(folder: &Path, manifest: &Manifest, attempt: Attempt) -> Self {
        let extension = format!("{}.{EXTENSION}", attempt.started.as_millisecond());
        let path = manifest.run_file(folder, attempt.point.index, attempt.repeat, &extension);
        let mut head = attempt.clone();
        head.point.index = manifest.number_of(attempt.point.index);
        Self { attempt, path, head: Some(head) }
    }

    pub fn add(&mut self, moment: &DatedSecond) -> Result<()> {
        let head = self.head.as_ref().map(serde_json::to_string).transpose()?.unwrap_or_default();
        // A line begins with its break, so that one that a full disk cut short spoils no other.
        append(&self.path, format!("{head}\n{}", serde_json::to_string(moment)?).as_bytes())?;
        self.head = None;
        Ok(())
    }

    /// One that stays does no harm, since its run's record has the same start.
    pub fn discard(self) {
        _ = fs::remove_file(self.path);
    }
}

/// In one write, so that a process that is killed leaves whole lines.
pub(crate) fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    let file = File::options().append(true).create(true).open(path);
    file.and_then(|mut file| file.write_all(bytes)).map_err(|error| cannot_write(path, &error))
}

/// A journal that is still in a folder.
pub(crate) struct StoredJournal {
    pub attempt: Attempt,
    path: PathBuf,
}

impl StoredJournal {
    /// By point, repeat and start.
    pub fn all_in(folder: &Path, manifest: &Manifest) -> Vec<Self> {
        let read = |path: PathBuf| {
            let head = BufReader::new(File::open(&path).ok()?).lines().next()?.ok()?;
            let mut attempt: Attempt = serde_json::from_str(&head).ok()?;
            attempt.point.index = manifest.point_numbered(attempt.point.index);
            Some(Self { attempt, path })
        };
        let paths = fs::read_dir(folder.join(RUNS)).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut all = Vec::from_iter(
            paths.filter(|it| it.extension().is_some_and(|it| it == EXTENSION)).filter_map(read),
        );
        all.sort_by_key(|Self { attempt, .. }| (attempt.point.index, attempt.repeat, attempt.started));
        all
    }

    /// Without any whose line is damaged.
    pub fn moments(&self) -> Result<impl Iterator<Item = DatedSecond>> {
        let file = File::open(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok).skip(1);
        Ok(lines.filter_map(|line| serde_json::from_slice(&line).ok()))
    }
}
