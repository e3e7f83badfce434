//! Reading files, and writing them so that a crash or a full disk damages none.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

use super::mark;
use super::unfinished::Unfinished;

pub(crate) const EXPERIMENT: &str = "experiment.toml";
pub(super) const RUNS: &str = "runs";

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))
}

/// Whether the file is what a killed process left of an atomic write.
pub(super) fn is_partial(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') && name.ends_with(".partial")
}

/// Replaces the file in one step, or leaves it as it was.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, true, |file| {
        file.write_all(bytes)?;
        // Without the mark, `-o` needs --force to replace the file.
        _ = mark::attach(file, &mark::digest_of(bytes)?);
        Ok(())
    })
}

/// The same for a file that is too large to hold in memory.
pub(crate) fn stream_atomically(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    replace(path, true, fill)
}

/// Without `sync`, a power cut may still damage the new file.
pub(super) fn replace(path: &Path, sync: bool, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let partial = path.with_file_name(format!(".{name}.{}.partial", std::process::id()));
    let write = || -> Result<()> {
        // A killed process may have had this one's id.
        _ = fs::remove_file(&partial);
        let (unfinished, mut file) = Unfinished::create(&partial)?;
        fill(&mut file)?;
        if sync {
            file.sync_data()?;
        }
        fs::rename(&partial, path)?;
        unfinished.keep();
        Ok(())
    };
    write().map_err(|error| error.downcast().map_or_else(|other| other, |error| cannot_write(path, &error)))
}

pub(super) fn cannot_write(path: &Path, error: &io::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; the stored runs are intact, so free some space and run again, a sweep with --resume"
        }
        _ => "",
    };
    anyhow!("cannot write {}: {error}{remedy}", path.display())
}

/// The path itself if nothing has that name, or else with `-2`, `-3` and so on.
pub(crate) fn vacant_path(wanted: &Path) -> PathBuf {
    let (mut path, mut number) = (wanted.to_owned(), 1);
    while path.symlink_metadata().is_ok() {
        number += 1;
        path = wanted.into();
        path.as_mut_os_string().push(format!("-{number}"));
    }
    path
}

/// An experiment's name as a part of a file name, which cannot lead out of its folder or look like an option.
pub(crate) fn file_stem_for(name: &str) -> String {
    let safe =
        name.chars().map(|letter| if letter.is_alphanumeric() || letter == '_' { letter } else { '-' });
    match safe.take(50).collect::<String>().trim_matches('-') {
        "" => "experiment".into(),
        stem => stem.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_lead_out_of_its_folder() {
        let stems = ["fig4-stated", "../x", "=1+1", "<script>", "/", "größe"].map(file_stem_for);
        assert_eq!(stems, ["fig4-stated", "x", "1-1", "script", "experiment", "größe"]);
    }
}
