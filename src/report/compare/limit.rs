//! The limits that a comparison can be held to.

use std::fmt;
use std::str::FromStr;

use super::pair::Difference;
use crate::measure::Flaw;
use crate::report::gate::limits;

/// So that a change of just the limit passes, whatever the last bits of a subtraction.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Rise,
    Fall,
    Either,
}

/// How far one column may move from A to B, such as `p99_ms=+5%`.
#[derive(Clone, Debug)]
pub(crate) struct Allowance {
    pub column: String,
    way: Way,
    size: f64,
    /// Whether the size is in percent of A's value, and not in the column's unit.
    is_relative: bool,
}

impl FromStr for Allowance {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let malformed = "write a column, + for a rise or - for a fall, and a share of A's value or an amount in the \
            column's unit, as in p99_ms=+5% or missed_pct=+0.5";
        let (column, change) = text.split_once('=').ok_or(malformed)?;
        let change = change.trim();
        let size = change.strip_prefix(['+', '-', '−']).ok_or(malformed)?.trim_end_matches('%').trim();
        let size = size.parse().ok().filter(|size: &f64| size.is_finite() && size.is_sign_positive());
        Ok(Self {
            column: column.trim().into(),
            way: if change.starts_with('+') { Way::Rise } else { Way::Fall },
            size: size.ok_or(malformed)?,
            is_relative: change.ends_with('%'),
        })
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { column, size, .. } = self;
        let unit = if self.is_relative { "%" } else { "" };
        match self.way {
            Way::Rise => write!(f, "{column}=+{size}{unit}"),
            Way::Fall => write!(f, "{column}=-{size}{unit}"),
            Way::Either => write!(f, "{size}{unit}"),
        }
    }
}

impl Allowance {
    /// The mean delay's, either way and in percent of A's.
    pub(super) fn tolerance(percent: f64) -> Self {
        Self { column: "mean_ms".into(), way: Way::Either, size: percent, is_relative: true }
    }

    /// Whether a higher value in A can only help.
    pub(super) fn is_on_rise(&self) -> bool {
        self.way == Way::Rise
    }

    /// With its sign, if it is of this kind.
    pub(super) fn bound(&self, is_relative: bool) -> Option<f64> {
        (self.is_relative == is_relative).then_some(if self.is_on_rise() { self.size } else { -self.size })
    }

    /// Whether it is about what two capacity searches found, and not about their probes.
    pub fn limits_capacity(&self) -> bool {
        self.column == "max_peers"
    }

    pub(super) fn admits(&self, a: f64, b: f64) -> bool {
        let difference = Difference { a, b, paired: None };
        let rise = if self.is_relative { difference.rise_pct() } else { difference.rise() };
        let change = match self.way {
            Way::Rise => rise,
            Way::Fall => -rise,
            Way::Either => rise.abs(),
        };
        change <= self.size + ROUNDING
    }

    pub(super) fn limits(&self, flaw: Flaw) -> bool {
        limits(flaw, &self.column, self.is_on_rise())
    }
}
