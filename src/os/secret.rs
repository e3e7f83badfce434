//! A password from the environment.

use serde::{Deserialize, Serialize};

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

    /// Other than as a part of a longer word.
    pub fn stands_in(&self, text: &str) -> bool {
        text.match_indices(&self.value).any(|(start, found)| {
            !text[..start].ends_with(char::is_alphanumeric)
                && !text[start + found.len()..].starts_with(char::is_alphanumeric)
        })
    }
}

/// What another program wrote, fit to be stored or shown.
pub(crate) fn without(secret: Option<&Secret>, output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output).into_owned();
    let Some(Secret { value, .. }) = secret else { return text };
    let json = serde_json::Value::from(value.as_str()).to_string();
    let text = text.replace(value, "***").replace(&json[1..json.len() - 1], "***");
    if !text.contains(['%', '+']) {
        return text;
    }
    let (mut rest, mut kept) = (text.as_str(), String::new());
    while let Some(first) = rest.chars().next() {
        let (shown, after) = rest.split_at(first.len_utf8());
        let (shown, after) = after_in_a_url(value, rest).map_or((shown, after), |after| ("***", after));
        kept += shown;
        rest = after;
    }
    kept
}

/// What follows `value` at the start of `text`. Clients differ in which characters they escape.
fn after_in_a_url<'t>(value: &str, text: &'t str) -> Option<&'t str> {
    let rest = value.bytes().try_fold(text.as_bytes(), |rest, byte| match rest {
        [b'%', high, low, after @ ..]
            if format!("{byte:02x}").as_bytes().eq_ignore_ascii_case(&[*high, *low]) =>
        {
            Some(after)
        }
        [first, after @ ..] if *first == byte || (*first, byte) == (b'+', b' ') => Some(after),
        _ => None,
    })?;
    text.get(text.len() - rest.len()..)
}

#[test]
fn a_secret_is_blotted_out_of_json_and_of_urls() {
    let secret = Secret { variable: String::new(), value: "a\"é @/z".into() };
    for form in ["a\"é @/z", "a\\\"é @/z", "a%22%C3%A9%20%40%2Fz", "a%22%c3%a9+%40/z", "a%22é%20@/z"] {
        assert_eq!(without(Some(&secret), format!("é 5% ?pw={form}&a").as_bytes()), "é 5% ?pw=***&a");
    }
}
