//! The names of players and sites. They are compared exactly, since `Ann` and `ann` may be two.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::quoted;

/// `7.0` is the same as `7`.
pub(crate) fn plain_id(id: &str) -> &str {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match id.split_once(['.', ',']) {
        Some((whole, zeros)) if digits(whole) && zeros.bytes().all(|byte| byte == b'0') => whole,
        _ => id,
    }
}

/// With each accented letter as one character, where macOS writes two.
pub(super) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

/// For a name in the experiment, which finds the file's in any case and Unicode form.
pub(crate) fn folded(name: &str) -> String {
    composed(name.trim()).to_lowercase()
}

/// The places of names that differ only in case, in width or in punctuation at the end.
pub(crate) fn lookalikes<'n>(names: impl Iterator<Item = &'n str>) -> impl Iterator<Item = [usize; 2]> {
    let mut seen = FxHashMap::default();
    names.enumerate().filter_map(move |(place, name)| {
        let letters = name.trim_end_matches(|last: char| !last.is_alphanumeric());
        let plain = Some(letters).filter(|it| !it.is_empty())?.nfkc().collect::<String>().to_lowercase();
        Some([seen.insert(plain, place)?, place])
    })
}

/// `keys` is the table of the experiment that names the file.
pub(crate) fn one_or_two([one, other]: [&str; 2], keys: &str) -> String {
    let (one, other) = (quoted(one), quoted(other));
    format!(
        "{one} and {other} may be one; if so, spell them alike, and if not, set {keys}.exact_names = true"
    )
}
