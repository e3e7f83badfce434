//! The folders that commands read and write.

use std::fs;
use std::path::{Path, PathBuf};

use super::output;
use crate::experiment::BadInput;
use crate::report::Results;
use crate::store::{MANIFEST, file_stem_for};

/// Reads a folder that has runs, and tells of those that are left out, and with `all` of doubtful ones too.
pub(super) fn read_and_warn(folder: &Path, all: bool) -> Result<Results, BadInput> {
    let results = Results::read(folder)?;
    for warning in if all { results.warnings() } else { results.left_out.clone() } {
        output::complain("warning", &warning);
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
    let name =
        format!("results/{}-{}", file_stem_for(name), jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let candidates = (1..)
        .map(|number| PathBuf::from(if number == 1 { name.clone() } else { format!("{name}-{number}") }));
    candidates.into_iter().find(|folder| !folder.exists()).unwrap_or_default()
}

/// Makes the folder of `--out`, or else a new one, for files that must replace none.
pub(super) fn make_output_folder(
    out: Option<PathBuf>,
    name: &str,
    files: &[String],
) -> Result<PathBuf, BadInput> {
    let out = out.unwrap_or_else(|| new_folder(name));
    if out.join(MANIFEST).exists() {
        return Err(BadInput(format!("{} is a result folder; choose another --out", out.display())));
    }
    if let Some(file) = files.iter().find(|file| out.join(file).exists()) {
        return Err(BadInput(format!("{} holds a {file} already; choose another --out", out.display())));
    }
    fs::create_dir_all(&out).map_err(|error| BadInput(format!("cannot make {}: {error}", out.display())))?;
    Ok(out)
}
