//! The limits that a comparison can be held to.

use std::fmt;
use std::str::FromStr;

use super::pair::Difference;
use crate::measure::Flaw;
use crate::report::gate::limits;

/// So that a change of just the limit passes, whatever the last bits of a subtraction.
const ROUNDING: f64 = 1e-9;

/// How far one column may move one way from A to B, such as `p99_ms=+5%`.
#[derive(Clone, Debug)]
pub(crate) struct Allowance {
    pub column: String,
    limits_rise: bool,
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
            limits_rise: change.starts_with('+'),
            size: size.ok_or(malformed)?,
            is_relative: change.ends_with('%'),
        })
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, unit) =
            (if self.limits_rise { '+' } else { '-' }, if self.is_relative { "%" } else { "" });
        write!(f, "{}={sign}{}{unit}", self.column, self.size)
    }
}

impl Allowance {
    /// With its sign, if it is of this kind.
    pub(super) fn bound(&self, is_relative: bool) -> Option<f64> {
        (self.is_relative == is_relative).then_some(if self.limits_rise { self.size } else { -self.size })
    }

    /// Whether it is about what two capacity searches found, and not about their probes.
    pub fn limits_capacity(&self) -> bool {
        self.column == "max_peers"
    }

    pub(super) fn admits(&self, difference: &Difference) -> bool {
        let change = if self.is_relative { difference.rise_pct() } else { difference.rise() };
        (if self.limits_rise { change } else { -change }) <= self.size + ROUNDING
    }

    pub(super) fn limits(&self, flaw: Flaw) -> bool {
        limits(flaw, &self.column, self.limits_rise)
    }
}

/// One of a comparison's limits.
#[derive(Clone, Copy)]
pub(super) enum Limit<'a> {
    Allowed(&'a Allowance),
    /// The mean delay's, either way and in percent of A's.
    Tolerance(f64),
}

impl<'a> Limit<'a> {
    pub fn column(self) -> &'a str {
        if let Self::Allowed(allowance) = self { &allowance.column } else { "mean_ms" }
    }

    /// Whether a higher value in A can only help.
    pub fn is_on_rise(self) -> bool {
        matches!(self, Self::Allowed(Allowance { limits_rise: true, .. }))
    }

    pub fn admits(self, a: f64, b: f64) -> bool {
        let difference = Difference { a, b, paired: None };
        match self {
            Self::Allowed(allowance) => allowance.admits(&difference),
            Self::Tolerance(percent) => difference.rise_pct().abs() <= percent + ROUNDING,
        }
    }
}

impl fmt::Display for Limit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allowed(allowance) => allowance.fmt(f),
            Self::Tolerance(percent) => write!(f, "{percent}%"),
        }
    }
}
