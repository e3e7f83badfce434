//! What one size tells a capacity search, given the noise of its repeats.

use super::columns::BACK_TO_NORMAL;
use super::gate::{Breach, Gate, Obstacle, Outcome};
use super::requirement::Requirement;
use super::results::Summary;
use crate::measure::{Statistic, Status, ci95_half_width};

/// Repeats that are all so many times off a limit are clear of it, however much they differ.
const FAR_OFF: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lesson {
    /// The world is too thin to measure what is asked for, so the answer lies above.
    Empty,
    Holds,
    /// Other repeats could well go the other way.
    InTheNoise,
    /// By the harness, which more peers would not mend.
    Undecided,
    Fails,
}

impl Lesson {
    pub fn of(gate: &Gate, probe: &Summary) -> Self {
        let breaches = gate.breaches(probe);
        let has_no_one = |subject: &Summary| {
            let is_blameless = subject.pooled.as_ref().is_some_and(|it| it.unexplained.missed.all == 0);
            subject.status() == Status::NoData && is_blameless
        };
        let is_thin = |breach: &Breach| {
            let (subject, column) =
                (breach.subject(probe), breach.requirement.and_then(|it| probe.column(&it.column)));
            // More peers will not give a delay to a phase in which a fault takes every update.
            let lost_all = subject.phase.is_some() && subject.number("missed_pct") == Some(100.0);
            has_no_one(subject)
                || breach.obstacle == Obstacle::NotMeasured
                    && !lost_all
                    && column.is_none_or(|it| !it.is_live_only || probe.is_live())
        };
        if has_no_one(probe) || !breaches.is_empty() && breaches.iter().all(is_thin) {
            return Self::Empty;
        }
        let is_clear = |breach: &Breach| match (breach.obstacle, breach.requirement) {
            (Obstacle::Beyond(_), Some(requirement)) => is_clear_of(requirement, probe),
            (Obstacle::Status(status), _) if status.gave_out() => {
                breach.subject(probe).runs.iter().all(|run| run.record.status() != Status::Ok)
            }
            (Obstacle::NeverNormal, _) => {
                breach.subject(probe).runs.iter().all(|run| run.number(BACK_TO_NORMAL).is_none())
            }
            (obstacle, _) => obstacle.outcome() == Outcome::NotMet,
        };
        match gate.outcome(probe) {
            Outcome::Met if gate.requirements.iter().all(|it| is_clear_of(it, probe)) => Self::Holds,
            Outcome::NotMet if breaches.iter().any(is_clear) => Self::Fails,
            Outcome::Undecided => Self::Undecided,
            _ => Self::InTheNoise,
        }
    }
}

/// Whether the 95% interval over the repeats lies on one side of the limit.
fn is_clear_of(requirement: &Requirement, probe: &Summary) -> bool {
    let (probe, column, limit) = (requirement.subject(probe), &requirement.column, requirement.limit);
    let is_total = probe.column(column).is_some_and(|it| it.statistic == Statistic::Total);
    let scale = if is_total { probe.runs.len() as f64 } else { 1.0 };
    let values: Vec<f64> = probe.runs.iter().filter_map(|run| Some(run.number(column)? * scale)).collect();
    let Some((value, noise)) = probe.number(column).zip(ci95_half_width(&values)) else { return true };
    (value - limit).abs() >= noise
        || values.iter().all(|it| *it > limit * FAR_OFF)
        || values.iter().all(|it| *it < limit / FAR_OFF)
}
