//! A setting that makes no sense.

use std::fmt::Display;
use std::ops::RangeInclusive;

/// Why a setting was refused. The harness adds the file and the line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {reason}")]
pub struct Invalid {
    pub(crate) key: String,
    pub(crate) reason: String,
}

impl Invalid {
    /// `key` is the setting's full dotted name, such as `schemes.zones.size`. `reason` says what to do instead.
    pub fn new(key: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { key: key.into(), reason: reason.into() }
    }

    /// Refuses a value outside `allowed`, and so `nan` as well.
    pub fn unless_within<T: PartialOrd + Display>(
        key: &str,
        value: T,
        allowed: RangeInclusive<T>,
    ) -> Result<(), Self> {
        if allowed.contains(&value) {
            return Ok(());
        }
        Err(Self::new(key, format!("{value} is out of range; give {} to {}", allowed.start(), allowed.end())))
    }
}
