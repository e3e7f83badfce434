//! The names of players and sites. They are compared exactly, since `Ann` and `ann` may be two.

use rustc_hash::FxHashMap;

use super::quoted;

/// `7.0` is the same as `7`.
pub(crate) fn plain_id(id: &str) -> &str {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match id.split_once(['.', ',']) {
        Some((whole, zeros)) if digits(whole) && zeros.bytes().all(|byte| byte == b'0') => whole,
        _ => id,
    }
}

/// A warning of the first two names that differ only in case or in punctuation at the end.
pub(crate) fn lookalikes<'n>(mut names: impl Iterator<Item = &'n str>) -> Option<String> {
    let mut seen = FxHashMap::default();
    names.find_map(|name| {
        let other =
            seen.insert(name.trim_end_matches(|last: char| !last.is_alphanumeric()).to_lowercase(), name)?;
        Some(format!(
            "{} and {} were taken to be two; if they are one, spell them alike",
            quoted(other),
            quoted(name)
        ))
    })
}
