//! A file that the user names for a command to write. It replaces nothing of the user's unless it is forced to.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::contents::is_kept;
use super::files::{replace, write_atomically};
use super::lock::Lock;
use super::manifest::{MANIFEST, Manifest};
use super::mark;
use crate::experiment::BadInput;

pub(crate) struct OutputFile {
    /// As the user gave it.
    named: PathBuf,
    /// Where that leads, if it is a link.
    path: PathBuf,
    is_forced: bool,
    /// That of the result folder that it lies in.
    _lock: Option<Lock>,
}

impl OutputFile {
    /// Refuses what not even force may write, such as the `tables` of a result folder.
    pub fn new(named: &Path, tables: &[&str], is_forced: bool) -> Result<Self, BadInput> {
        let path = named.canonicalize().unwrap_or_else(|_| named.into());
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
        if !folder.is_dir() {
            return Err(refusal(named, &format!("there is no folder {}; make it first", folder.display())));
        }
        let is_in_results = folder.join(MANIFEST).exists();
        if is_kept(&path) || is_in_results && tables.iter().any(|table| path.ends_with(table)) {
            return Err(refusal(named, "that is one of a result folder's own files; choose another name"));
        }
        if path.exists() && !path.is_file() {
            return Err(refusal(named, "that is no plain file; choose another name"));
        }
        let lock = if is_in_results { Lock::share(folder)? } else { None };
        Ok(Self { named: named.into(), path, is_forced, _lock: lock })
    }

    /// `source` is the manifest of the results that the bytes were made from.
    pub fn write(&self, source: &Manifest, bytes: &[u8]) -> Result<()> {
        self.refuse_users_file(source, Some(mark::digest_of(bytes)?))?;
        self.fill(|file| Ok(file.write_all(bytes)?))
    }

    /// The same for a file that is too large to hold in memory.
    pub fn stream(&self, source: &Manifest, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        self.refuse_users_file(source, None)?;
        self.fill(|file| {
            fill(file)?;
            // That may have taken minutes.
            Ok(self.refuse_users_file(source, None)?)
        })
    }

    fn fill(&self, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        let mut unattached = None;
        replace(&self.path, true, |file| {
            fill(file)?;
            file.rewind()?;
            let digest = mark::digest_of(&*file)?;
            unattached = mark::attach(file, &digest).is_err().then_some(digest);
            Ok(())
        })?;
        unattached
            .map_or(Ok(()), |digest| write_atomically(&mark::path_beside(&self.path), digest.as_bytes()))
    }

    /// A file that has the `new_digest` already loses nothing, whoever wrote it.
    fn refuse_users_file(&self, source: &Manifest, new_digest: Option<String>) -> Result<(), BadInput> {
        if self.is_forced || fs::symlink_metadata(&self.path).is_err() {
            return Ok(());
        }
        let found = File::open(&self.path).and_then(mark::digest_of).ok();
        let reason = match mark::read(&self.path) {
            _ if found.is_some() && found == new_digest => return Ok(()),
            _ if source.inputs.iter().any(|input| found.as_ref() == Some(&input.sha256)) => {
                "that is one of the experiment's inputs"
            }
            None => "it exists, and has no mark that peerbench wrote it",
            Some(marked) if found.as_ref() == Some(&marked) => return Ok(()),
            Some(_) => "it has been changed since peerbench wrote it",
        };
        Err(refusal(&self.named, &format!("{reason}; choose another name, or add --force to replace it")))
    }
}

fn refusal(named: &Path, reason: &str) -> BadInput {
    BadInput(format!("-o {}: {reason}", named.display()))
}
