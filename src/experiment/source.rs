//! The text of a TOML file, for errors that point into it.

use std::io::Read;
use std::path::{Path, PathBuf};

use toml::Table;
use toml::de::{DeTable, DeValue};

use super::built_in::BuiltIn;
use super::faults;
use crate::input::decode;
use crate::invalid::Invalid;
use crate::keys;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Input that is refused before anything has started.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BadInput(pub String);

#[derive(Clone, Debug)]
pub(crate) struct Source {
    /// As the user gave it. Paths in the file are relative to its folder.
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    /// The file at this path, or else the built-in experiment of this name.
    pub fn of_experiment(path: &Path) -> Result<Self, BadInput> {
        let name = path.to_string_lossy();
        match BuiltIn::named(&name) {
            Some(built_in) if !path.is_file() => {
                match built_in.companions().find(|it| !Path::new(it.0).exists()) {
                    Some((file, _)) => Err(BadInput(format!(
                        "{name} needs {file}; `peerbench init {name}` writes all its files"
                    ))),
                    None => Ok(Self { path: format!("{name}.toml").into(), text: built_in.text.into() }),
                }
            }
            None if !path.exists() && path.extension().is_none() => {
                let names = BuiltIn::names();
                Err(BadInput(format!(
                    "there is no file {name}, and it is an {}",
                    keys::unknown("built-in experiment", &name, names)
                )))
            }
            _ => Self::read(path),
        }
    }

    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let refuse = |reason: String| BadInput(format!("{}: {reason}", path.display()));
        let mut bytes = Vec::new();
        let read =
            std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| refuse(format!("cannot read it: {error}")))? as u64 > MAX_FILE_BYTES {
            return Err(refuse("it is larger than the limit of 1 MiB; is it the right file?".into()));
        }
        let text = decode(bytes).ok_or_else(|| refuse("it is not UTF-8 text; save it as UTF-8".into()))?;
        Ok(Self { path: path.into(), text })
    }

    pub fn parse(&self) -> Result<Table, BadInput> {
        self.text.parse().map_err(|error: toml::de::Error| {
            let line = error.span().map_or(1, |span| self.line_at(span.start));
            let quoted: String = self.text.lines().nth(line - 1).unwrap_or_default().trim().chars().take(100).collect();
            let remedy = if quoted.contains('\\') {
                "a backslash starts an escape between double quotes, so write a path with forward slashes"
            } else {
                "TOML has `key = value` lines, with texts and units in straight quotes, as in delay = \"20ms\""
            };
            BadInput(format!("{}:{line}: {} in `{}`; {remedy}", self.path.display(), error.message(), quoted.escape_debug().to_string().replace("\\\"", "\"")))
        })
    }

    /// Puts the file and the line of the key before the complaint.
    pub fn locate(&self, invalid: &Invalid) -> BadInput {
        self.locate_under(&[""], invalid)
    }

    /// Looks for the key under each of these prefixes in turn, and failing that, for the table that it is in.
    pub(super) fn locate_under(&self, prefixes: &[&str], invalid: &Invalid) -> BadInput {
        let mut offsets = Vec::new();
        if let Ok(table) = DeTable::parse(&self.text) {
            collect_offsets("", table.get_ref(), &mut offsets);
        }
        let mut ancestors = std::iter::successors(Some(invalid.key.as_str()), |key| {
            key.rfind(['.', '[']).map(|end| &key[..end])
        });
        let offset = ancestors.find_map(|key| {
            prefixes
                .iter()
                .find_map(|prefix| offsets.iter().find(|(known, _)| *known == keys::join(prefix, key)))
        });
        let line = offset.map_or(String::new(), |(_, offset)| format!(":{}", self.line_at(*offset)));
        BadInput(format!("{}{line}: {invalid}", self.path.display()))
    }

    fn line_at(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }
}

fn collect_offsets(prefix: &str, table: &DeTable<'_>, offsets: &mut Vec<(String, usize)>) {
    for (key, value) in table {
        let path = keys::join(prefix, key.get_ref());
        offsets.push((path.clone(), key.span().start));
        match value.get_ref() {
            DeValue::Table(inner) => collect_offsets(&path, inner, offsets),
            DeValue::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    if let DeValue::Table(inner) = item.get_ref() {
                        let path = format!("{path}[{index}]");
                        offsets.push((path.clone(), item.span().start));
                        collect_offsets(&path, inner, offsets);
                        // A fault's keys also go by its name.
                        let name =
                            ["name", "kind"].into_iter().find_map(|key| inner.get(key)?.get_ref().as_str());
                        if let Some(name) = name.filter(|_| key.get_ref() == faults::KEY) {
                            let path = keys::join(faults::KEY, name);
                            offsets.push((path.clone(), item.span().start));
                            collect_offsets(&path, inner, offsets);
                        }
                    }
                }
            }
            _ => {}
        }
    }
}
