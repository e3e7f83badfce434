//! A limit's verdict on one point of a comparison, by the rule of every gate.

use std::fmt;

use super::limit::Allowance;
use super::pair::{Difference, Pair, Paired};
use crate::measure::{Status, Trust};
use crate::report::columns::{grows_when_saturated, is_delay};
use crate::report::gate::{Obstacle, Outcome};
use crate::report::results::{Reading, Summary};
use crate::words::rounded;

/// Two saturated sides' delays are of the same part of the deliveries where their misses differ by no more, in points.
const LIKE_MISSES_PCT: f64 = 1.0;

#[derive(PartialEq)]
pub(super) enum Judgement {
    /// The limit does not apply to the point.
    NotJudged(&'static str),
    Within,
    /// These two with the reason.
    Undecided(String),
    Beyond(String),
}

impl Judgement {
    pub fn outcome(&self) -> Option<Outcome> {
        match self {
            Self::NotJudged(_) => None,
            Self::Within => Some(Outcome::Met),
            Self::Undecided(_) => Some(Outcome::Undecided),
            Self::Beyond(_) => Some(Outcome::NotMet),
        }
    }

    /// The sentence about a subject that is not within the limit, or may not be.
    pub fn breach(&self, subject: &str, limit: &Allowance) -> Option<(Outcome, String)> {
        let (verb, reason) = match self {
            Self::Beyond(reason) => ("is not", reason),
            Self::Undecided(reason) => ("may or may not be", reason),
            _ => return None,
        };
        Some((self.outcome()?, format!("{subject} {verb} within {limit}: {reason}")))
    }

    fn of_obstacle(obstacle: Obstacle, side: &str, point: &Summary, column: &str) -> Self {
        let reason = format!("in {side}, {}", obstacle.in_words(point, column));
        if obstacle.outcome() == Outcome::Undecided { Self::Undecided(reason) } else { Self::Beyond(reason) }
    }
}

impl fmt::Display for Judgement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotJudged(reason) => write!(f, "not judged: {reason}"),
            Self::Within => f.write_str("within"),
            Self::Undecided(_) => f.write_str("undecided"),
            Self::Beyond(_) => f.write_str("beyond"),
        }
    }
}

fn statuses(pair: &Pair) -> Judgement {
    let [a, b] = pair.points.map(|point| point.map_or("missing".into(), |it| it.status().to_string()));
    Judgement::Beyond(format!("it is {a} in A and {b} in B"))
}

/// What the repeats say of a change, after a sentence that states it.
pub(super) fn noise_remark(difference: &Difference) -> Option<String> {
    let Paired { mean, ci95, .. } = difference.paired?;
    let (mean, ci95) = (rounded(mean), rounded(ci95));
    let side = if difference.is_noise()? { "within" } else { "beyond" };
    Some(format!("; run by run it changes by {mean} ± {ci95}, which is {side} the noise of the repeats"))
}

impl Allowance {
    /// `allowances` are all of the comparison's, of which some may limit a loss.
    pub(super) fn judge(&self, pair: &Pair, allowances: &[Allowance]) -> Judgement {
        if pair.is_probe && pair.both().is_none() {
            return Judgement::NotJudged("tried by one search only");
        } else if pair.points[0].is_none() {
            return Judgement::NotJudged("only in B");
        }
        let Some([a, b]) = pair.shared() else { return statuses(pair) };
        let obstacle =
            |point| Obstacle::in_assessment(point, |flaw| allowances.iter().any(|it| it.limits(flaw)));
        match (obstacle(a), obstacle(b)) {
            (Some(Obstacle::Status(Status::NoData)), Some(Obstacle::Status(Status::NoData)))
                if pair.is_probe =>
            {
                Judgement::NotJudged("empty in both searches")
            }
            (Some(open @ Obstacle::OpenVerdict(status)), of_b) if status.gave_out() || of_b.is_none() => {
                Judgement::of_obstacle(open, "A", a, &self.column)
            }
            (_, Some(Obstacle::Status(status))) if status.is_saturated() && a.status().is_saturated() => {
                self.judge_figures(pair, [a, b])
            }
            (_, Some(Obstacle::Status(_))) => statuses(pair),
            (_, Some(obstacle)) => Judgement::of_obstacle(obstacle, "B", b, &self.column),
            (_, None) => self.judge_figures(pair, [a, b]),
        }
    }

    fn judge_figures(&self, pair: &Pair, points @ [a, b]: [&Summary; 2]) -> Judgement {
        let column = self.column.as_str();
        // Never is later than any time.
        if b.was_never(column) {
            return Judgement::of_obstacle(Obstacle::NeverNormal, "B", b, column);
        } else if a.was_never(column) && b.number(column).is_some() && self.is_on_rise() {
            return Judgement::Within;
        } else if a.was_never(column) {
            return Judgement::of_obstacle(Obstacle::NeverNormal, "A", a, column);
        }
        let readings = match points.map(|point| point.reading(column)) {
            [Some(a), Some(b)] => [a, b],
            [None, None] => return Judgement::NotJudged("measured on neither side"),
            [None, _] => return Judgement::Beyond(format!("A has no {column}")),
            [_, None] => return Judgement::Beyond(format!("B has no {column} in the repeats of A")),
        };
        match self.outcome_of(points, readings) {
            Outcome::NotMet => return Judgement::Beyond(change(pair, column, readings)),
            Outcome::Undecided => {
                let [a, b] = readings.map(|reading| rounded(reading.own()));
                let change = change(pair, column, readings);
                return Judgement::Undecided(format!(
                    "{change}, and from {a} to {b} without what the harness may have added"
                ));
            }
            Outcome::Met => {}
        }
        match points.map(|point| point.status().gave_out() && grows_when_saturated(column)) {
            // A's true delay is above its bound, so a rise that passes against the bound passes all the more.
            [true, false] if !self.is_on_rise() => statuses(pair),
            [true, true] => {
                let [a, b] = points.map(|point| point.number("missed_pct").unwrap_or_default());
                let rise = if self.is_on_rise() { b - a } else { (b - a).abs() };
                let reason = || {
                    format!("both are saturated, and missed_pct goes from {} to {}", rounded(a), rounded(b))
                };
                if rise <= LIKE_MISSES_PCT { Judgement::Within } else { Judgement::Beyond(reason()) }
            }
            [a_gave_out, _] => {
                let [worst_a, worst_b] = readings.map(|it| it.with_unfinished.map(|[_, worst]| worst));
                let [value_a, value_b] = readings.map(|reading| reading.value);
                let unfinished = |side, point, value| {
                    Judgement::of_obstacle(Obstacle::unfinished(point, value), side, point, column)
                };
                if worst_b.is_some_and(|worst| worst != value_b && !self.admits(value_a, worst)) {
                    unfinished("B", b, value_b)
                } else if !a_gave_out
                    && worst_a.is_some_and(|worst| worst != value_a && !self.admits(worst, value_b))
                {
                    unfinished("A", a, value_a)
                } else {
                    Judgement::Within
                }
            }
        }
    }

    /// A sound harness knows its own part of each delay, and the delays are then judged without it.
    fn outcome_of(&self, points: [&Summary; 2], [a, b]: [Reading; 2]) -> Outcome {
        let (as_measured, on_their_own) = (self.admits(a.value, b.value), self.admits(a.own(), b.own()));
        let is_sound = points.iter().all(|point| point.assessment.harness == Some(Trust::Sound));
        let is_delay = is_delay(&self.column);
        // What holds up the bots holds up a real server too, where no one sees it.
        let unseen = if is_delay && points[1].is_target() { b.value - b.own() } else { 0.0 };
        let doubt = unseen + a.clock_error + b.clock_error;
        let is_all_the_harnesss = is_delay && [a, b].iter().any(|it| it.own() == 0.0 && it.value > 0.0);
        match (on_their_own, as_measured) {
            _ if is_all_the_harnesss => Outcome::Undecided,
            (true, _) if !self.admits(a.own(), b.own() + a.clock_error + b.clock_error) => Outcome::Undecided,
            (true, true) => Outcome::Met,
            (true, false) if is_sound && is_delay => Outcome::Met,
            (false, _) if self.admits(a.own(), b.own() - doubt) => Outcome::Undecided,
            (false, true) if is_sound && is_delay && !points[0].is_target() => Outcome::NotMet,
            (false, false) => Outcome::NotMet,
            _ => Outcome::Undecided,
        }
    }
}

fn change(pair: &Pair, column: &str, [a, b]: [Reading; 2]) -> String {
    let difference = pair.difference(column).unwrap_or(Difference { a: a.value, b: b.value, paired: None });
    let share = if a.value == 0.0 { String::new() } else { format!(" ({:+.2}%)", difference.rise_pct()) };
    let noise = noise_remark(&difference).unwrap_or_default();
    format!("{column} goes from {} to {}{share}{noise}", a.value, b.value)
}
