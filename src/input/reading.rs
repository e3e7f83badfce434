//! What was understood of a file, and by which rules.

use std::path::Path;

use super::Unreadable;

/// The experiment's `input_rules`.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Rules {
    /// Those that stored experiments without the key were run by, so that they repeat their workloads.
    First = 1,
    #[default]
    Current = 2,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    /// For `check`.
    pub facts: Vec<(&'static str, String)>,
    /// What a user may not expect of a file that was read as it is.
    pub warnings: Vec<String>,
    /// Why the reading may be wrong, each with what settles it.
    pub doubts: Vec<String>,
}

impl Reading {
    pub fn tell(&mut self, name: &'static str, fact: impl Into<String>) {
        self.facts.push((name, fact.into()));
    }

    pub fn refuse_doubts(&mut self, path: &Path, rules: Rules) -> Result<(), Unreadable> {
        match (self.doubts.first(), rules) {
            (Some(doubt), Rules::Current) => return Err(Unreadable::new(path, doubt)),
            // A folder's files tend to share their doubts.
            _ => self.warnings.extend(self.doubts.drain(..).take(5)),
        }
        Ok(())
    }
}
