//! Verdicts on the papers' claims, computed from the stored runs. A paper has a file and a line in `PAPERS`.

mod aop;
mod claim;
mod estimate;
mod selection;
#[cfg(test)]
mod tests;
mod vsm;

use self::claim::{Basis, Claim, Paper, Ruling};
use self::selection::{Gap, Selection};
use super::columns::Field;
use super::naming::{in_words, unique};
use super::results::Results;
use super::tables::Table;
use crate::invalid::Invalid;
use crate::keys;
use crate::words::listed;

const PAPERS: [&Paper; 2] = [&aop::PAPER, &vsm::PAPER];
const UNTESTED: &str = "untested";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    Reproduced,
    NotReproduced,
    Inconclusive,
}

impl Outcome {
    pub const ALL: [Self; 3] = [Self::Reproduced, Self::NotReproduced, Self::Inconclusive];

    pub fn name(self) -> &'static str {
        match self {
            Self::Reproduced => "reproduced",
            Self::NotReproduced => "not-reproduced",
            Self::Inconclusive => "inconclusive",
        }
    }
}

pub(super) struct Verdict {
    pub claim: &'static str,
    pub statement: &'static str,
    /// Of the swept keys that the claim does not range over, by their columns.
    pub values: Vec<(String, Field)>,
    pub outcome: Outcome,
    pub basis: &'static str,
    pub evidence: String,
}

impl Verdict {
    /// Whether the model lacks its cause, so that no run could decide it.
    pub fn is_untested(&self) -> bool {
        self.basis == UNTESTED
    }

    /// Its values in words.
    pub fn setting(&self) -> String {
        listed(self.values.iter().map(|(column, value)| in_words(column, value)))
    }
}

fn all() -> impl Iterator<Item = (&'static Paper, &'static Claim)> {
    PAPERS.into_iter().flat_map(|paper| paper.claims.iter().map(move |claim| (paper, claim)))
}

pub(super) fn validate(names: &[String]) -> Result<(), Invalid> {
    let known = || all().map(|(_, claim)| claim.name);
    match names.iter().find(|name| known().all(|known| known != *name)) {
        Some(name) => Err(Invalid::new("claims", keys::unknown("claim", name, known()))),
        None => Ok(()),
    }
}

/// What a caption says of a key with this value, if that was fitted to any paper.
pub(super) fn calibration(results: &Results, key: &str, value: &str) -> Option<&'static str> {
    PAPERS.iter().find_map(|paper| (paper.calibration)(results, key, value))
}

/// On each claim that the experiment lists, for each value of the swept keys that it does not range over.
pub(super) fn verdicts(results: &Results) -> Vec<Verdict> {
    // A capacity search does not visit the points that the claims are about.
    let listed = results.manifest.claims.iter().filter(|_| results.manifest.capacity_ceiling.is_none());
    let listed = listed.filter_map(|name| all().find(|(_, claim)| claim.name == name));
    let mut verdicts = Vec::new();
    for (paper, claim) in listed {
        let selections = Selection::split(results, claim.ranges_over);
        verdicts.extend(selections.into_iter().map(|points| judge(paper, claim, points)));
    }
    verdicts
}

fn judge(paper: &Paper, claim: &Claim, points: Selection<'_>) -> Verdict {
    let has = |key, value| points.all().any(|point| point.field(key) == Field::text(value));
    let is_on =
        |key| points.all().any(|point| !["off", "0s"].contains(&point.field(key).to_string().as_str()));
    let (basis, lacking_cause) = match claim.basis {
        Basis::Calibrated(key) if is_on(key) => ("calibrated", None),
        Basis::ByConstruction(key, value) if has(key, value) => ("by-construction", None),
        Basis::Untested(why, unless) if !unless.is_some_and(|(key, value)| has(key, value)) => {
            (UNTESTED, Some(why))
        }
        _ => ("predicted", None),
    };
    let aside = || (paper.aside)(&points).unwrap_or_default();
    let (outcome, evidence) = match ((claim.judge)(&points), lacking_cause) {
        (Err(Gap(reason)), None) => (Outcome::Inconclusive, reason),
        (Err(_), Some(why)) => (Outcome::Inconclusive, why.into()),
        (Ok(Ruling { evidence, .. }), Some(why)) => {
            (Outcome::Inconclusive, format!("{why}. Without that, {evidence}{}", aside()))
        }
        (Ok(Ruling { holds, evidence }), None) => match holds {
            Some(true) => (Outcome::Reproduced, evidence + &aside()),
            Some(false) => (Outcome::NotReproduced, evidence + &aside()),
            None => (
                Outcome::Inconclusive,
                format!("the samples cannot tell, so raise repeats: {evidence}{}", aside()),
            ),
        },
    };
    Verdict { claim: claim.name, statement: claim.statement, values: points.values, outcome, basis, evidence }
}

/// claims.csv. `None` where there is no verdict.
pub(super) fn table(verdicts: &[Verdict]) -> Option<Table> {
    let swept = unique(verdicts.iter().flat_map(|it| &it.values).map(|(column, _)| column.as_str()));
    let header = [&["claim", "statement", "verdict", "basis", "evidence"], &swept[..]].concat();
    let row = |it: &Verdict| {
        let value = |name: &&str| it.values.iter().find(|(column, _)| column == name).map(|it| it.1.clone());
        let texts = [it.claim, it.statement, it.outcome.name(), it.basis, &it.evidence].map(Field::text);
        texts.into_iter().chain(swept.iter().map(|name| value(name).unwrap_or_default())).collect()
    };
    (!verdicts.is_empty()).then(|| Table::new(&header, verdicts.iter().map(row)))
}

/// For a terminal.
pub(super) fn printout(verdicts: &[Verdict]) -> String {
    let lines = |it: &Verdict| {
        let setting = if it.values.is_empty() { String::new() } else { format!(" with {}", it.setting()) };
        let Verdict { claim, statement, basis, evidence, .. } = it;
        format!("{claim}  {} ({basis}){setting}: {statement}\n    {evidence}\n", it.outcome.name())
    };
    verdicts.iter().map(lines).collect()
}
