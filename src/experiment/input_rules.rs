//! The key `input_rules`, by which a stored experiment reads its traces and matrices as it did when it ran.

use std::cell::RefCell;
use std::fmt::Display;
use std::path::Path;

use toml::{Table, Value};

use super::inputs::{COPIES, rename_files};
use crate::input::Rules;
use crate::invalid::Invalid;

pub(super) const KEY: &str = "input_rules";

/// A stored experiment has all of these, since every default is filled in.
const ALWAYS_STORED: [&str; 9] =
    ["name", "seed", "world", "events", "positions", "network", "server", "churn", "sweep"];

/// What an experiment of the first rules has where nothing sets it.
const USUAL: [(&str, &str); 5] = [
    (KEY, "1"),
    ("movement.trace.seconds_per_unit", "1.0"),
    ("movement.trace.metres_per_unit", "1.0"),
    ("network.latency_matrix.unit", "\"ms\""),
    ("network.latency_matrix.round_trip", "true"),
];

/// Removes the key from the table of an experiment in this folder.
pub(super) fn take(table: &mut Table, folder: &Path) -> Result<Rules, Invalid> {
    match table.remove(KEY) {
        Some(Value::Integer(1)) => Ok(Rules::First),
        Some(Value::Integer(2)) => Ok(Rules::Current),
        Some(other) => Err(Invalid::new(KEY, format!("found {other}; write 1 or 2, or leave it out"))),
        None if is_stored(table, folder) => Ok(Rules::First),
        None => Ok(Rules::Current),
    }
}

/// Whether it is a result folder's, and still names that folder's copies.
fn is_stored(table: &mut Table, folder: &Path) -> bool {
    let files = RefCell::new(Vec::new());
    rename_files(table, &|file| {
        files.borrow_mut().push(file.to_owned());
        file.into()
    });
    let (files, copies) = (files.into_inner(), folder.join(COPIES));
    ALWAYS_STORED.iter().all(|key| table.contains_key(*key))
        && (!files.is_empty() || table.to_string().contains("latency_matrix"))
        && files.iter().all(|file| Path::new(file).starts_with(&copies))
}

/// Whether this entry, in TOML or JSON, makes no difference between two experiments that can both be read.
pub(crate) fn goes_without_saying(key: &str, value: &impl Display) -> bool {
    USUAL.iter().any(|usual| usual.0 == key && usual.1 == value.to_string())
}
