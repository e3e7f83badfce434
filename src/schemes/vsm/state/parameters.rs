//! The `[schemes.vsm.objects]` table.

use serde::{Deserialize, Serialize};

use crate::{Invalid, Span};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ObjectParameters {
    /// An owner and its backup give each other up after so long a silence.
    pub takeover_after: SpanOrAuto,
    pub trade_timeout: SpanOrAuto,
    pub backups: usize,
    /// Without it the gateway grants every take-over, as if a backup acted on its own word, as in the paper.
    pub fencing: bool,
    /// The paper's rule: each message of a trade is sent once, and a side that misses the next one goes back.
    pub undo_on_timeout: bool,
}

/// `None` follows the round trip.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct SpanOrAuto(pub Option<Span>);

impl TryFrom<String> for SpanOrAuto {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("auto") {
            return Ok(Self(None));
        }
        text.parse().map(|span| Self(Some(span))).map_err(|reason| format!("{reason}, or \"auto\""))
    }
}

impl From<SpanOrAuto> for String {
    fn from(value: SpanOrAuto) -> Self {
        value.0.map_or("auto".into(), |span| span.to_string())
    }
}

impl Default for ObjectParameters {
    fn default() -> Self {
        let auto = SpanOrAuto(None);
        Self { takeover_after: auto, trade_timeout: auto, backups: 1, fencing: true, undo_on_timeout: false }
    }
}

impl ObjectParameters {
    pub fn validate(&self) -> Result<(), Invalid> {
        for (key, value, most_seconds) in
            [("takeover_after", self.takeover_after, 5), ("trade_timeout", self.trade_timeout, 60)]
        {
            let (key, allowed) = (
                format!("schemes.vsm.objects.{key}"),
                Span::from_millis(500)..=Span::from_secs(most_seconds),
            );
            value.0.map_or(Ok(()), |span| Invalid::unless_within(&key, span, allowed))?;
        }
        Invalid::unless_within("schemes.vsm.objects.backups", self.backups, 1..=2)
    }
}
