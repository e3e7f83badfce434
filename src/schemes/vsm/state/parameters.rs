//! The `[schemes.vsm.objects]` table.

use serde::{Deserialize, Serialize};

use crate::{Invalid, Span};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ObjectParameters {
    /// An owner and its backup give each other up after so long a silence.
    pub takeover_after: Span,
    pub trade_timeout: Span,
    /// Without it a backup takes over on its own word, as in the paper.
    pub fencing: bool,
    /// The paper's rule: each message of a trade is sent once, and a side that misses the next one goes back.
    pub undo_on_timeout: bool,
}

impl Default for ObjectParameters {
    fn default() -> Self {
        let second = Span::from_secs(1);
        Self { takeover_after: second, trade_timeout: second, fencing: true, undo_on_timeout: false }
    }
}

impl ObjectParameters {
    pub fn validate(&self) -> Result<(), Invalid> {
        let allowed = Span::from_millis(500)..=Span::from_secs(5);
        Invalid::unless_within("schemes.vsm.objects.takeover_after", self.takeover_after, allowed.clone())?;
        Invalid::unless_within("schemes.vsm.objects.trade_timeout", self.trade_timeout, allowed)
    }
}
