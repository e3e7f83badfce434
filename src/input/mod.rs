//! Reading the data files that users bring: their text, their rows and their numbers.

mod dialect;
mod header;
mod names;
mod numbers;
mod private_key;
mod reading;
mod scale;
mod sheet;
mod text;
mod unit;

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

pub(crate) use dialect::{DecimalMark, Dialect, Separator};
pub(crate) use header::{Heading, Titles};
pub(crate) use names::{folded, lookalikes, one_or_two, plain_id};
pub(crate) use numbers::{Numbers, is_number};
pub(crate) use private_key::{STAND_IN, holds_private_key, private_files};
pub(crate) use reading::{Reading, Rules};
pub(crate) use scale::{Measure, Scale};
pub(crate) use sheet::{Row, Sheet};
pub(crate) use text::{TextReader, decode, extension, plain_name};
pub(crate) use unit::{Unit, words};

const MIB: u64 = 1 << 20;

/// What is wrong with a file, with its place and its remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unreadable(String);

impl Unreadable {
    pub fn new(path: &Path, reason: impl Display) -> Self {
        Self(format!("{}: {reason}", path.display()))
    }

    pub fn cannot_read(path: &Path, error: std::io::Error) -> Self {
        Self::new(path, format!("cannot read it: {error}"))
    }

    pub fn adding(self, remark: impl Display) -> Self {
        Self(format!("{}; {remark}", self.0))
    }

    /// Lines and columns count from 1.
    pub fn at(path: &Path, line: usize, column: usize, reason: impl Display) -> Self {
        Self(format!("{}, line {line}, column {column}: {reason}", path.display()))
    }
}

/// The file itself, or the files of a folder in order of their names, without the hidden ones.
pub(crate) fn files_at(path: &Path) -> Result<Vec<PathBuf>, Unreadable> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files: Vec<PathBuf> = fs::read_dir(path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(|error| Unreadable::cannot_read(path, error))?;
    files.retain(|file| !file.file_name().unwrap_or_default().to_string_lossy().starts_with('.'));
    files.sort();
    Ok(files)
}

/// The same with the folders within it.
pub(crate) fn files_below(path: &Path) -> Result<Vec<PathBuf>, Unreadable> {
    let is_wanted =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let entries =
        WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let refuse = |error: walkdir::Error| {
        let cause = error.io_error().map_or("its links lead in a circle".into(), ToString::to_string);
        Unreadable::new(error.path().unwrap_or(path), format!("cannot read it: {cause}"))
    };
    entries
        .filter_ok(|entry| !entry.file_type().is_dir())
        .map_ok(DirEntry::into_path)
        .try_collect()
        .map_err(refuse)
}

/// Refuses files that are too large together, without reading them. `whole` is what the user named.
pub(crate) fn limit_size(whole: &Path, files: &[PathBuf], limit_mib: u64) -> Result<(), Unreadable> {
    let mut bytes = 0;
    for file in files {
        let metadata = fs::metadata(file).map_err(|error| Unreadable::cannot_read(file, error))?;
        if metadata.is_dir() && file != whole {
            return Err(Unreadable::new(
                file,
                "it is a folder within the folder; put the files side by side",
            ));
        }
        if !metadata.is_file() {
            return Err(Unreadable::new(file, "it is not a plain file; only files can be read here"));
        }
        bytes += metadata.len();
    }
    if bytes > limit_mib * MIB {
        let size = bytes.div_ceil(MIB);
        let reason = format!("it has {size} MiB, and the limit is {limit_mib} MiB; give a part of it");
        return Err(Unreadable::new(whole, reason));
    }
    Ok(())
}

/// Of a script or a certificate.
pub(crate) fn read_small_text(path: &Path) -> Result<String, Unreadable> {
    limit_size(path, &[path.into()], 16)?;
    let bytes = fs::read(path).map_err(|error| Unreadable::cannot_read(path, error))?;
    decode(bytes).ok_or_else(|| Unreadable::new(path, "it is not UTF-8 text; save it as that"))
}

/// The SHA-256 of a file, or of a folder's names and files, in hexadecimal.
pub(crate) fn digest(path: &Path) -> Result<String, Unreadable> {
    let mut hasher = Sha256::new();
    for file in files_below(path)? {
        hasher.update(file.strip_prefix(path).unwrap_or(&file).as_os_str().as_encoded_bytes());
        hasher.update(fs::read(&file).map_err(|error| Unreadable::cannot_read(&file, error))?);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// A user's text in quotes, cut short and with nothing in it that a terminal would obey.
pub(crate) fn quoted(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}

/// Names from a file for the user to choose from. It says how many it leaves out.
pub(crate) fn choices<'n>(mut names: impl Iterator<Item = &'n str>) -> String {
    let listed = names.by_ref().take(100).map(quoted).join(", ");
    match names.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
