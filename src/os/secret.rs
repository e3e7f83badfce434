//! A password from the environment.

use serde::{Deserialize, Serialize};

use super::escapes::Decoded;

/// So much of a password in a row is no coincidence.
pub(super) const TELLING_BYTES: usize = 8;

/// It has no `Debug` and no `Display`, so that no message can hold it by mistake.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Secret {
    pub variable: String,
    value: String,
}

impl Secret {
    /// `None` where the variable is not set, or is empty.
    pub fn read(variable: &str) -> Option<Self> {
        let value = std::env::var(variable).ok().filter(|value| !value.is_empty())?;
        Some(Self { variable: variable.into(), value })
    }

    pub fn expose(&self) -> &str {
        &self.value
    }

    /// Whether the text holds all of it, plain or escaped.
    pub fn stands_in(&self, text: &str) -> bool {
        Decoded::all_of(text.as_bytes()).iter().any(|decoded| self.is_plain_in(&decoded.bytes))
    }

    /// A short one counts only where it is no part of a longer word.
    pub fn is_plain_in(&self, text: &[u8]) -> bool {
        let text = String::from_utf8_lossy(text);
        text.match_indices(&self.value).any(|(start, found)| {
            let is_in_word = text[..start].ends_with(char::is_alphanumeric)
                || text[start + found.len()..].starts_with(char::is_alphanumeric);
            found.len() >= TELLING_BYTES || !is_in_word
        })
    }

    #[cfg(test)]
    pub(super) fn of(value: &str) -> Self {
        Self { variable: String::new(), value: value.into() }
    }
}
