//! The folders that commands read and write.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::output;
use crate::experiment::BadInput;
use crate::report::{Results, TABLES, TIMELINE, Voice};
use crate::store::{MANIFEST, OutputFile, StoredJournal, Unfinished, file_stem_for, vacant_path};

/// Reads a folder that has runs, and tells of those that are left out, and with `all` of doubtful ones too.
pub(super) fn read_and_warn(folder: &Path, all: bool) -> Result<Results, BadInput> {
    let results = Results::read(folder)?;
    output::warn(if all { Voice::Console.warnings(&results) } else { results.left_out.clone() });
    if results.summaries.is_empty() && !StoredJournal::all_in(folder, &results.manifest).is_empty() {
        return Err(BadInput(format!(
            "{} has no stored run, since none has finished, and nothing was written; the seconds that did run are in {}",
            folder.display(),
            folder.join(TIMELINE).display()
        )));
    }
    if results.summaries.is_empty() {
        return Err(BadInput(format!(
            "{} has no stored run in runs/, so nothing can be made of it, and nothing was written; copy runs/ along with the folder, or run its experiment.toml again",
            folder.display()
        )));
    }
    Ok(results)
}

/// A folder under results/ that does not exist yet.
pub(super) fn new_folder(name: &str) -> PathBuf {
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    vacant_path(format!("results/{}-{now}", file_stem_for(name)).as_ref())
}

/// Has `save` write these files into the folder of `--out`, or else a new one. They replace none, and all or none stay.
pub(super) fn fill_output_folder(
    out: Option<PathBuf>,
    name: &str,
    files: &[String],
    save: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let out = out.unwrap_or_else(|| new_folder(name));
    let refusal = |reason: String| BadInput(format!("{} {reason}; choose another --out", out.display()));
    anyhow::ensure!(!out.join(MANIFEST).exists(), refusal("is a result folder".into()));
    fs::create_dir_all(&out).map_err(|error| BadInput(format!("cannot make {}: {error}", out.display())))?;
    let mut claimed = Vec::new();
    for file in files {
        let (unfinished, _) = Unfinished::create(&out.join(file)).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => refusal(format!("holds a {file} already")),
            _ => refusal(format!("cannot take a {file} ({error})")),
        })?;
        claimed.push(unfinished);
    }
    save(&out)?;
    claimed.into_iter().for_each(Unfinished::keep);
    Ok(out)
}

// For a command that makes one file from a result folder. Each command has its own help for `output`.
#[derive(Args)]
pub(super) struct FileOptions {
    /// A result folder
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    #[arg(short, long, visible_alias = "out", value_name = "FILE")]
    output: PathBuf,
    /// Replaces FILE even if peerbench did not write it, or it has been changed since
    #[arg(long)]
    force: bool,
}

impl FileOptions {
    /// The file of `-o`, and which of these extensions it has.
    pub fn output_file<'k>(&self, kinds: &[&'k str]) -> Result<(OutputFile, &'k str), BadInput> {
        let file = &self.output;
        let kind = kinds.iter().find(|kind| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(kind)));
        let kind = kind.ok_or_else(|| {
            BadInput(format!("-o {}: give a name that ends in .{}", file.display(), kinds.join(" or .")))
        })?;
        Ok((OutputFile::new(file, &TABLES, self.force)?, kind))
    }
}
