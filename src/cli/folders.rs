//! The folders that commands read and write.

use std::fs;
use std::path::{Path, PathBuf};

use super::output;
use crate::experiment::BadInput;
use crate::report::{Results, TABLES, Voice};
use crate::store::{MANIFEST, file_stem_for, is_kept};

/// Reads a folder that has runs, and tells of those that are left out, and with `all` of doubtful ones too.
pub(super) fn read_and_warn(folder: &Path, all: bool) -> Result<Results, BadInput> {
    let results = Results::read(folder)?;
    for warning in if all { Voice::Console.warnings(&results) } else { results.left_out.clone() } {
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

/// Returns which of these extensions the file of `-o` has, unless it cannot be written or is a result folder's own.
pub(super) fn check_output_file<'k>(file: &Path, kinds: &[&'k str]) -> Result<&'k str, BadInput> {
    let refuse = |reason: String| Err(BadInput(format!("-o {}: {reason}", file.display())));
    let Some(kind) =
        kinds.iter().find(|kind| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(kind)))
    else {
        return refuse(format!("give a name that ends in .{}", kinds.join(" or .")));
    };
    if let Some(folder) = file.parent().filter(|it| !it.as_os_str().is_empty() && !it.is_dir()) {
        return refuse(format!("there is no folder {}; make it first", folder.display()));
    }
    let is_own_table =
        file.with_file_name(MANIFEST).exists() && TABLES.iter().any(|table| file.ends_with(table));
    if is_own_table || is_kept(file) {
        return refuse("that is one of a result folder's own files; choose another name".into());
    }
    Ok(kind)
}
