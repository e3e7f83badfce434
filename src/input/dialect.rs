//! The keys that say how a table is written, where that cannot be found from the file.

use serde::{Deserialize, Serialize};

/// What stands between a row's cells.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Separator(pub(super) u8);

impl TryFrom<String> for Separator {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        match text.as_bytes() {
            b"tab" | b"\t" | b"\\t" => Ok(Self(b'\t')),
            b"space" | b" " => Ok(Self(b' ')),
            b"comma" => Ok(Self(b',')),
            b"semicolon" => Ok(Self(b';')),
            &[mark] if mark.is_ascii_punctuation() && mark != b'"' => Ok(Self(mark)),
            _ => Err(format!("found {text:?}; write \"tab\", \"space\" or one mark, such as \";\" or \"|\"")),
        }
    }
}

impl From<Separator> for String {
    fn from(Separator(mark): Separator) -> Self {
        match mark {
            b'\t' => "tab".into(),
            b' ' => "space".into(),
            _ => char::from(mark).into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    /// The table of the experiment that has the keys.
    pub keys: &'static str,
    pub separator: Option<Separator>,
    pub decimal: Option<DecimalMark>,
}
