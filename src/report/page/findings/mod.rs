//! What the results say, in plain sentences.

mod answer;
mod capacity;
mod ranking;
mod series;
mod state;

pub(super) use self::answer::{answer, what_was_tested};
use self::series::{MOST_SERIES, course};
use super::health;
use crate::report::charts::Layout;
use crate::report::claims::{Outcome, Verdict};
use crate::report::gate::Obstacle;
use crate::report::naming::name_of;
use crate::report::results::{Results, Summary};
use crate::report::wording::Voice;
use crate::words::{counted, listed, plain_number, several};

/// Those that follow the opening's answer.
pub(super) fn of(layout: &Layout, verdicts: &[Verdict]) -> Vec<String> {
    let results = layout.results;
    let mut findings =
        layout.capacities.as_ref().map_or_else(|| of_sweep(layout), |it| capacity::details(&layout.gate, it));
    if let more @ 1.. = (layout.sweep.all().count() + layout.left_out).saturating_sub(MOST_SERIES) {
        findings.push(format!("The table of all points has {more} more series."));
    }
    findings.extend([delivery(results), state::of(results), claims(verdicts)].into_iter().flatten());
    findings.extend(health::doubts(results));
    findings
}

fn of_sweep(layout: &Layout) -> Vec<String> {
    // The table shows the others.
    let breaches = Voice::Page.breaches(layout.results).into_iter();
    let breaches =
        breaches.filter(|(obstacle, _)| !matches!(obstacle, Obstacle::Beyond(_) | Obstacle::Status(_)));
    let hollow_passes = Voice::Page.hollow_passes(layout.results).into_iter().take(MOST_SERIES);
    let of_gate = breaches.map(|(_, sentence)| sentence).take(MOST_SERIES).chain(hollow_passes);
    let mut findings: Vec<String> = of_gate.map(|sentence| sentence + ".").collect();
    // The best of some series is not the best of all.
    if layout.left_out == 0 {
        findings.extend(ranking::survivor(layout));
        findings.extend(ranking::contest(layout).into_iter().flatten());
    }
    findings.extend(layout.sweep.all().take(MOST_SERIES).map(|series| course(layout, series).join(" ")));
    findings
}

fn delivery(results: &Results) -> Option<String> {
    let total = |column| results.kept_up().filter_map(|point| point.number(column)).sum::<f64>();
    let share = |point: &&Summary| point.number("missed_pct").unwrap_or(0.0);
    let worst = results.kept_up().max_by(|a, b| share(a).total_cmp(&share(b)))?;
    let expected = plain_number(total("expected"));
    let (arrived, worst) = match total("missed") {
        0.0 => (format!("all {expected} expected deliveries arrived"), String::new()),
        missed => (
            format!("{} of {expected} expected deliveries were missed", plain_number(missed)),
            format!(" The worst is {}, which misses {}%.", name_of(worst), worst.figure("missed_pct")),
        ),
    };
    Some(format!(
        "At the {} that kept up, {arrived}, with {} and {}.{worst}",
        several(results.kept_up().count(), "point"),
        counted(total("duplicates"), "duplicate", "duplicates"),
        counted(total("unneeded"), "unneeded copy", "unneeded copies")
    ))
}

/// How many have each verdict, and the words of those that fail.
fn claims(verdicts: &[Verdict]) -> Option<String> {
    let by_claim = || verdicts.chunk_by(|a, b| a.claim == b.claim);
    let common =
        |all: &[Verdict]| Some(all[0].outcome).filter(|first| all.iter().all(|it| it.outcome == *first));
    let group = |outcome: Option<Outcome>| {
        let own: Vec<&Verdict> = by_claim().filter(|all| common(all) == outcome).map(|all| &all[0]).collect();
        let (count, assumed) = (own.len(), own.iter().filter(|it| it.basis != "predicted").count());
        let untested = own.iter().filter(|it| it.is_untested()).count();
        let subject = counted(count as f64, "is", "are");
        let text = match outcome {
            None => counted(count as f64, "depends", "depend") + " on the swept values",
            Some(Outcome::Reproduced) if assumed > 0 => {
                format!(
                    "{subject} reproduced ({assumed} of them by calibration or by construction, which tests nothing)"
                )
            }
            Some(Outcome::Inconclusive) if untested > 0 => {
                format!(
                    "{subject} inconclusive ({untested} of them untested, since the model lacks the paper's cause)"
                )
            }
            Some(Outcome::NotReproduced) => {
                let statements = listed(own.iter().map(|it| format!("“{}”", it.statement)));
                format!("{subject} not reproduced: {statements}")
            }
            Some(outcome) => format!("{subject} {}", outcome.name()),
        };
        (count > 0).then_some(text)
    };
    let groups: Vec<String> = Outcome::ALL.map(Some).into_iter().chain([None]).filter_map(group).collect();
    (!groups.is_empty()).then(|| format!("Of the published claims, {}.", groups.join("; ")))
}
