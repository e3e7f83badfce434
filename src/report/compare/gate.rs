//! The limits that a comparison can be held to, and their verdicts on a point.

use std::fmt;
use std::str::FromStr;

use super::pair::{Difference, Pair};
use crate::measure::Status;
use crate::words::rounded;

/// So that a change of just the limit passes, whatever the last bits of a subtraction.
const ROUNDING: f64 = 1e-9;

#[derive(PartialEq)]
pub(super) enum Judgement {
    Within,
    /// With the reason.
    Beyond(String),
    NotJudged(&'static str),
}

impl fmt::Display for Judgement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Within => f.write_str("within"),
            Self::Beyond(_) => f.write_str("beyond"),
            Self::NotJudged(reason) => write!(f, "not judged: {reason}"),
        }
    }
}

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

fn statuses(pair: &Pair) -> Judgement {
    let [a, b] = pair.points.map(|point| point.map_or("missing".into(), |it| it.status.to_string()));
    Judgement::Beyond(format!("it is {a} in A and {b} in B"))
}

/// What the repeats say of a change, after a sentence that states it.
pub(super) fn noise_remark(difference: &Difference) -> String {
    match difference.paired.zip(difference.is_noise()) {
        Some((paired, is_noise)) => format!(
            "; run by run it changes by {} ± {}, which is {} the noise of the repeats",
            rounded(paired.mean),
            rounded(paired.ci95),
            if is_noise { "within" } else { "beyond" }
        ),
        None => String::new(),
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

    pub(super) fn judge(&self, pair: &Pair) -> Judgement {
        if pair.is_lone_probe {
            return Judgement::NotJudged("tried by one search only");
        }
        let Some(a) = pair.points[0] else { return Judgement::NotJudged("only in B") };
        let has_collapsed =
            |b: Status| b == Status::NoData && a.status != b || pair.is_saturated() == [false, true];
        let Some(b) = pair.points[1].filter(|b| !has_collapsed(b.status)) else { return statuses(pair) };
        let Some(difference) = pair.difference(&self.column) else {
            return match a.number(&self.column) {
                _ if a.status == Status::Failed || b.status == Status::Failed => statuses(pair),
                Some(_) => Judgement::Beyond(format!("B has no {} in the repeats of A", self.column)),
                None => Judgement::NotJudged("not measured in A"),
            };
        };
        let is_within = self.admits(&difference);
        // A's true delay is above its bound, so a rise that passes against the bound passes all the more.
        let is_sure = self.limits_rise && is_within && pair.is_saturated() == [true, false];
        if pair.has_bound_in(&self.column) && !is_sure {
            return Judgement::NotJudged("saturated");
        } else if is_within {
            return Judgement::Within;
        }
        let Difference { a, b, .. } = difference;
        let share = if a == 0.0 { String::new() } else { format!(" ({:+.2}%)", difference.rise_pct()) };
        Judgement::Beyond(format!("it goes from {a} to {b}{share}{}", noise_remark(&difference)))
    }
}

/// Holds the mean delay to a share of A's, either way.
pub(super) fn judge_tolerance(pair: &Pair, tolerance_pct: f64) -> Judgement {
    if pair.both().is_none() {
        return Judgement::NotJudged(if pair.points[0].is_some() { "only in A" } else { "only in B" });
    }
    let Some(difference) = pair.difference("mean_ms") else { return statuses(pair) };
    let rise = difference.rise_pct();
    // A saturated point has no mean, but its lower bound can already be too far above the other's.
    match pair.is_saturated() {
        [false, false] if rise.abs() <= tolerance_pct + ROUNDING => Judgement::Within,
        [false, false] => {
            Judgement::Beyond(format!("mean_ms differs by {rise:+.2}%{}", noise_remark(&difference)))
        }
        [false, true] if rise > tolerance_pct => statuses(pair),
        [true, false] if -rise > tolerance_pct => statuses(pair),
        _ => Judgement::NotJudged("saturated"),
    }
}
