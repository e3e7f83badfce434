//! What a claim is, and what judging one gives.

use itertools::Itertools;

use super::selection::{Gap, Selection};
use crate::report::results::Results;

pub(super) struct Paper {
    pub claims: &'static [Claim],
    /// What to add to the evidence of each.
    pub aside: fn(&Selection<'_>) -> Option<String>,
    /// What a caption says of a key with this value, if that was fitted to the paper.
    pub calibration: fn(&Results, &str, &str) -> Option<&'static str>,
}

pub(super) struct Claim {
    pub name: &'static str,
    /// What the paper says.
    pub statement: &'static str,
    pub basis: Basis,
    /// The columns whose values it judges together. Each value of any other swept key gets its own verdict.
    pub ranges_over: &'static [&'static str],
    pub judge: Judge,
}

type Judge = fn(&Selection<'_>) -> Result<Ruling, Gap>;

pub(super) const fn claim(
    name: &'static str,
    statement: &'static str,
    basis: Basis,
    ranges_over: &'static [&'static str],
    judge: Judge,
) -> Claim {
    Claim { name, statement, basis, ranges_over, judge }
}

/// How much a verdict is worth. Where its key is otherwise, the verdict is a prediction.
#[derive(Clone, Copy)]
pub(super) enum Basis {
    /// This key was fitted to the claim, unless it is switched off.
    Calibrated(&'static str),
    /// It follows from how the workload is made, where this key has this value.
    ByConstruction(&'static str, &'static str),
    /// The model lacks the paper's cause, as these words say, unless a key has a value that supplies it.
    Untested(&'static str, Option<(&'static str, &'static str)>),
    Predicted,
}

pub(super) struct Ruling {
    /// `None` where the samples cannot tell.
    pub holds: Option<bool>,
    /// The figures that decided it, and the rule.
    pub evidence: String,
}

/// One part that fails decides, whatever the others.
pub(super) fn all_hold(parts: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let parts: Vec<_> = parts.into_iter().collect();
    if parts.contains(&Some(false)) { Some(false) } else { (!parts.contains(&None)).then_some(true) }
}

/// Holds where every part does.
pub(super) fn every(parts: Vec<Ruling>, rule: &str) -> Ruling {
    let evidence = parts.iter().map(|part| part.evidence.as_str()).chain([rule]).join("; ");
    Ruling { holds: all_hold(parts.iter().map(|part| part.holds)), evidence }
}
