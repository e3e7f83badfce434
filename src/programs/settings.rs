//! The `[programs.NAME]` table.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::invalid::Invalid;
use crate::keys;
use crate::protocol::Metric;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ProgramSettings {
    pub command: Vec<String>,
    pub params: Table,
    pub files: Vec<String>,
    /// Where the command runs and the files are, from the experiment's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, Metric>,
}

impl ProgramSettings {
    /// All but its command. `table` is `programs` or `targets`.
    pub fn validate(&self, table: &str, name: &str) -> Result<(), Invalid> {
        let refuse = |key: &str, reason: String| Err(Invalid::new(format!("{table}.{name}{key}"), reason));
        if !is_plain_name(name) {
            return refuse("", "a name has only letters, digits, hyphens and underscores".into());
        }
        if let Some((key, _)) = keys::flatten(&self.params).iter().find(|(_, value)| !is_json(value)) {
            return refuse(
                &format!(".params.{key}"),
                "JSON has no inf, nan or date; give a number, or a text in quotes".into(),
            );
        }
        match self.files.iter().find(|file| !is_inside_folder(file)) {
            Some(file) => refuse(
                ".files",
                format!(
                    "{file} is outside the program's folder; set `folder` to one that holds all its files"
                ),
            ),
            None => Ok(()),
        }
    }

    pub fn declared_metrics(&self) -> Vec<Metric> {
        self.metrics.iter().map(|(name, metric)| Metric { name: name.clone(), ..metric.clone() }).collect()
    }
}

/// That of a program, a target or a service.
pub(crate) fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
}

pub(crate) fn is_inside_folder(file: &str) -> bool {
    Path::new(file).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Of a command, which is the value of `key`.
pub(crate) fn validate_words(key: &str, words: &[String]) -> Result<(), Invalid> {
    match words {
        [] => Err(Invalid::new(key, r#"give its words, as in ["python3", "mine.py"]"#)),
        [only]
            if only.contains(' ')
                && (!only.contains('/') || [" ./", " /", " -"].iter().any(|it| only.contains(it))) =>
        {
            let words: Vec<&str> = only.split_whitespace().collect();
            Err(Invalid::new(key, format!("no shell splits it, so give each word by itself: {words:?}")))
        }
        _ => Ok(()),
    }
}

/// For a message.
pub(crate) fn command_line(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
}

fn is_json(value: &Value) -> bool {
    match value {
        Value::Float(number) => number.is_finite(),
        Value::Datetime(_) => false,
        Value::Array(items) => items.iter().all(is_json),
        Value::Table(table) => table.values().all(is_json),
        _ => true,
    }
}

/// A program that is ready to be started.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Program {
    pub name: String,
    pub settings: ProgramSettings,
    /// Where its command runs.
    pub folder: PathBuf,
}
