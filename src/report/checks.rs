//! A gate's answer part by part, for a CI system.

use super::capacity::{Capacity, capacities};
use super::gate::{Gate, Outcome};
use super::requirement::Requirement;
use super::results::{Results, Summary};
use super::wording::Voice;
use crate::measure::Status;

/// One requirement or limit, at one point.
pub(crate) struct Check {
    pub subject: String,
    pub name: String,
    pub outcome: Outcome,
    /// A whole sentence. Empty for one that is met.
    pub reason: String,
}

impl Check {
    /// `breach` is `None` for one that is met.
    pub(super) fn new(subject: &str, name: impl ToString, breach: Option<(Outcome, String)>) -> Self {
        let (outcome, reason) = breach.unwrap_or_default();
        Self { subject: subject.into(), name: name.to_string(), outcome, reason }
    }

    /// Those of a sweep or a search. They are all met just where its exit code is 0.
    pub fn all_of(results: &Results) -> Vec<Self> {
        let gate = Gate::of(results);
        let failed = results.summaries.iter().filter(|point| point.status() == Status::Failed);
        let mut checks: Vec<Self> = match capacities(results) {
            Some(found) => found.iter().flat_map(|it| of_search(&gate, it)).chain(failed.map(runs)).collect(),
            None if gate.requirements.is_empty() => results.summaries.iter().map(runs).collect(),
            None => results.summaries.iter().flat_map(|point| of_point(&gate, point)).collect(),
        };
        if results.manifest.finished.is_none() {
            let name = &results.manifest.name;
            checks.push(Self::new(
                name,
                "finishes",
                Some((Outcome::NotMet, format!("{name} has not finished"))),
            ));
        }
        checks
    }
}

fn runs(point: &Summary) -> Check {
    let failure = || (Outcome::NotMet, format!("{} failed: {}", point.title(), point.field("note")));
    Check::new(&point.title(), "runs", (point.status() == Status::Failed).then(failure))
}

/// The outcome and the sentence, where the point does not pass that requirement.
fn breach_of(gate: &Gate, point: &Summary, requirement: &Requirement) -> Option<(Outcome, String)> {
    let breach = gate
        .breaches(point)
        .into_iter()
        .find(|it| it.requirement.is_some_and(|it| std::ptr::eq(it, requirement)))?;
    Some((breach.obstacle.outcome(), format!("{} {}", point.title(), Voice::Console.breach(point, &breach))))
}

fn of_point(gate: &Gate, point: &Summary) -> Vec<Check> {
    gate.requirements.iter().map(|it| Check::new(&point.title(), it, breach_of(gate, point, it))).collect()
}

/// A search passes where some size does, so the probes beyond its answer fail nothing.
fn of_search(gate: &Gate, capacity: &Capacity) -> Vec<Check> {
    let shortfall = (capacity.outcome != Outcome::Met)
        .then(|| (capacity.outcome, Voice::Console.shortfall(gate, capacity)));
    let probe = capacity.limit.unwrap_or(&capacity.probes[0]);
    let check = |requirement: &Requirement| {
        let is_at_fault = gate.is_met_by(probe) || breach_of(gate, probe, requirement).is_some();
        Check::new(&capacity.label, requirement, shortfall.clone().filter(|_| is_at_fault))
    };
    match &gate.requirements[..] {
        [] => vec![Check::new(&capacity.label, "is ok at some size", shortfall.clone())],
        requirements => requirements.iter().map(check).collect(),
    }
}
