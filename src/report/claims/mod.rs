//! Verdicts on the papers' claims, computed from the stored runs. A paper has a file and a line in `PAPERS`.

pub(super) mod aop;
#[cfg(test)]
mod tests;
mod vsm;

use super::columns::Cell;
use super::plot::rounded;
use super::results::{Results, Summary};
use super::tables::Table;
use crate::invalid::Invalid;
use crate::keys;
use crate::measure::Status;

const PAPERS: &[&[Claim]] = &[aop::CLAIMS, vsm::CLAIMS];

struct Claim {
    name: &'static str,
    /// What the paper says.
    statement: &'static str,
    basis: Basis,
    judge: fn(&Results) -> Result<Finding, Gap>,
}

const fn claim(
    name: &'static str,
    statement: &'static str,
    basis: Basis,
    judge: fn(&Results) -> Result<Finding, Gap>,
) -> Claim {
    Claim { name, statement, basis, judge }
}

/// How much a verdict is worth.
#[derive(Clone, Copy)]
enum Basis {
    /// This key was fitted to the claim. Where it is switched off, the verdict is a prediction.
    Calibrated(&'static str),
    ByConstruction,
    Predicted,
}

struct Finding {
    holds: bool,
    /// The figures that decided it, and the rule.
    evidence: String,
}

/// Holds where every part does.
fn every(parts: Vec<Finding>, rule: &str) -> Finding {
    let evidence: Vec<&str> = parts.iter().map(|part| part.evidence.as_str()).collect();
    Finding {
        holds: parts.iter().all(|part| part.holds),
        evidence: format!("{}; {rule}", evidence.join("; ")),
    }
}

/// Why the runs cannot decide a claim.
struct Gap(String);

pub(super) struct Verdict {
    pub claim: &'static str,
    pub statement: &'static str,
    pub verdict: &'static str,
    pub basis: &'static str,
    pub evidence: String,
}

fn all() -> impl Iterator<Item = &'static Claim> {
    PAPERS.iter().copied().flatten()
}

pub(super) fn validate(names: &[String]) -> Result<(), Invalid> {
    match names.iter().find(|name| all().all(|claim| claim.name != *name)) {
        Some(name) => {
            Err(Invalid::new("claims", keys::unknown("claim", name, all().map(|claim| claim.name))))
        }
        None => Ok(()),
    }
}

/// On each claim that the experiment lists.
pub(super) fn verdicts(results: &Results) -> Vec<Verdict> {
    // A capacity search does not visit the points that the claims are about.
    let listed = results.manifest.claims.iter().filter(|_| results.manifest.capacity_ceiling.is_none());
    let listed = listed.filter_map(|name| all().find(|claim| claim.name == name));
    let verdict = |claim: &Claim| {
        let (verdict, evidence) = match (claim.judge)(results) {
            Ok(Finding { holds, evidence }) => {
                let is_aops = aop::CLAIMS.iter().any(|it| it.name == claim.name);
                let departures = aop::departures(results).filter(|_| is_aops).unwrap_or_default();
                (if holds { "reproduced" } else { "not-reproduced" }, evidence + &departures)
            }
            Err(Gap(reason)) => ("inconclusive", reason),
        };
        let is_off = |key| {
            let is_off_at = |point: &Summary| ["off", "0s"].contains(&point.cell(key).to_string().as_str());
            !results.summaries.is_empty() && results.summaries.iter().all(is_off_at)
        };
        let basis = match claim.basis {
            Basis::Calibrated(key) if !is_off(key) => "calibrated",
            Basis::ByConstruction => "by-construction",
            Basis::Calibrated(_) | Basis::Predicted => "predicted",
        };
        Verdict { claim: claim.name, statement: claim.statement, verdict, basis, evidence }
    };
    listed.map(verdict).collect()
}

/// claims.csv.
pub(super) fn table(verdicts: &[Verdict]) -> Table {
    let row =
        |it: &Verdict| [it.claim, it.statement, it.verdict, it.basis, &it.evidence].map(Cell::text).into();
    let header = ["claim", "statement", "verdict", "basis", "evidence"];
    Table { header: header.map(String::from).into(), rows: verdicts.iter().map(row).collect() }
}

/// For a terminal.
pub(super) fn printout(verdicts: &[Verdict]) -> String {
    let lines = |Verdict { claim, statement, verdict, basis, evidence }: &Verdict| {
        format!("{claim}  {verdict} ({basis}): {statement}\n    {evidence}\n")
    };
    verdicts.iter().map(lines).collect()
}

fn of_scheme<'r>(results: &'r Results, scheme: &str) -> impl Iterator<Item = &'r Summary> + use<'r> {
    let scheme = Cell::text(scheme);
    results.summaries.iter().filter(move |point| point.cell("scheme") == scheme)
}

/// The scheme's only point with this value in this column, if its figures can be trusted.
fn point_at<'r>(results: &'r Results, scheme: &str, column: &str, value: f64) -> Result<&'r Summary, Gap> {
    let found = of_scheme(results, scheme).filter(|point| point.number(column) == Some(value));
    only(found, &format!("{scheme} with {column} {value}"))
}

/// The one candidate, if its figures can be trusted. `wanted` says what was looked for.
fn only<'r>(mut candidates: impl Iterator<Item = &'r Summary>, wanted: &str) -> Result<&'r Summary, Gap> {
    match (candidates.next(), candidates.next()) {
        (Some(point), None) => trusted(point),
        (None, _) => Err(Gap(format!("there is no run of {wanted}"))),
        _ => Err(Gap(format!("several points are {wanted}, and the claim needs one"))),
    }
}

/// Saturation is a result. A failed, empty or harness-limited point is none.
fn trusted(point: &Summary) -> Result<&Summary, Gap> {
    if point.status == Status::Ok || point.status.is_saturated() {
        Ok(point)
    } else {
        Err(Gap(format!("{} is {}", point.title(), point.status)))
    }
}

fn measured(point: &Summary, column: &str) -> Result<f64, Gap> {
    point.number(column).ok_or_else(|| Gap(format!("{column} was not measured for {}", point.title())))
}

/// The mean delay in words. At a saturated point it is a lower bound.
pub(super) fn delay_of(point: &Summary) -> String {
    let bound = if point.status.is_saturated() { "at least " } else { "" };
    point.number("mean_ms").map_or("no delay".into(), |mean| format!("{bound}{} ms", rounded(mean)))
}
