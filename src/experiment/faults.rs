//! The `[[faults]]` tables.

use serde::{Deserialize, Serialize};
use toml::{Table, Value};
use unicode_normalization::char::is_combining_mark;

use crate::invalid::Invalid;
use crate::network::SiteName;
use crate::units::Span;
use crate::workload::FaultKind;

pub(super) const KEY: &str = "faults";
const LONGEST_NAME: usize = 40;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FaultSettings {
    pub(super) kind: FaultKind,
    pub(super) at: Span,
    pub(super) lasts: Option<Span>,
    pub(super) site: Option<SiteName>,
    pub(super) class: Option<String>,
    pub(super) share_pct: Option<f64>,
    pub(super) peers: Option<Vec<u32>>,
    pub(super) delay: Option<Span>,
    pub(super) jitter: Option<Span>,
    pub(super) loss_pct: Option<f64>,
    pub(super) words: Option<Vec<String>>,
    pub(super) instance: Option<usize>,
}

/// The name of a fault as it is written, which is by default its kind.
fn name_in(fault: &Table) -> Option<&str> {
    fault.get("name").or(fault.get("kind"))?.as_str()
}

/// Turns a list of faults into a table by their names, so that each key has a dotted name like any other.
pub(super) fn key_by_name(experiment: &mut Table) -> Result<(), Invalid> {
    let list = match experiment.get(KEY) {
        Some(Value::Array(list)) => list,
        Some(Value::Table(lone)) if lone.get("kind").is_some_and(Value::is_str) => {
            return Err(Invalid::new(KEY, "there can be several, so write [[faults]], with two brackets"));
        }
        _ => return Ok(()),
    };
    let mut named = Table::new();
    for (place, fault) in list.iter().enumerate() {
        let refuse = |reason: String| Invalid::new(format!("{KEY}[{place}]"), reason);
        let unnamed = || refuse("a fault is a table with a kind, and perhaps a name, each in quotes".into());
        let mut fault = fault.as_table().ok_or_else(unnamed)?.clone();
        let name = name_in(&fault).ok_or_else(unnamed)?.to_owned();
        check_name(&name).map_err(refuse)?;
        fault.remove("name");
        if named.insert(name.clone(), fault.into()).is_some() {
            return Err(refuse(format!("two faults are called {name:?}; give each a name of its own")));
        }
    }
    experiment.insert(KEY.into(), named.into());
    Ok(())
}

/// A phase's name stands in keys, in requirements and in the column `phase`.
pub(super) fn check_name(name: &str) -> Result<(), String> {
    let is_plain =
        |letter: char| letter.is_alphanumeric() || is_combining_mark(letter) || " -_".contains(letter);
    if name.trim() == name && (1..=LONGEST_NAME).contains(&name.chars().count()) && name.chars().all(is_plain)
    {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot name a phase; give up to {LONGEST_NAME} letters, digits, inner spaces, - and _"
    ))
}

impl FaultSettings {
    pub(super) fn is_restart(&self) -> bool {
        self.kind == FaultKind::Restart
    }

    pub(super) fn refuse_idle_keys(&self, key: &str) -> Result<(), Invalid> {
        let applies = |name: &str| match name {
            "site" | "class" | "share_pct" | "peers" => self.kind.chooses_peers(),
            "delay" | "jitter" | "loss_pct" => self.kind == FaultKind::Degrade,
            "instance" => !self.kind.chooses_peers(),
            "words" => self.kind == FaultKind::Command,
            _ => true,
        };
        let given = Table::try_from(self).expect("a fault is TOML");
        given.keys().find(|name| !applies(name)).map_or(Ok(()), |name| {
            Err(Invalid::new(
                format!("{key}.{name}"),
                format!("a fault of the kind {} has no such key", given["kind"]),
            ))
        })
    }
}
