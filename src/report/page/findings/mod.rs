//! What the results say, in plain sentences.

mod answer;
mod capacity;
mod groups;
mod ranking;
mod series;
mod state;

pub(super) use self::answer::{answer, what_was_tested};
use self::series::{MOST_SERIES, course, requirements};
use super::health;
use crate::measure::Status;
use crate::report::capacity::capacities;
use crate::report::claims::{Outcome, Verdict};
use crate::report::figures::Layout;
use crate::report::naming::name_of;
use crate::report::requirement::Requirement;
use crate::report::results::{Results, Summary};
use crate::words::{counted, listed, plain_number, several};

pub(super) fn of(layout: &Layout, verdicts: &[Verdict]) -> Vec<String> {
    let results = layout.results;

    let mut findings = capacities(results).map_or_else(|| of_sweep(layout), |it| capacity::of(results, it));
    if let more @ 1.. = (layout.sweep.all().count() + layout.left_out).saturating_sub(MOST_SERIES) {
        findings.push(format!("The table of all points has {more} more series."));
    }
    findings.extend(
        [delivery(results), groups::of(results), state::of(results), claims(verdicts)].into_iter().flatten(),
    );
    findings.extend(health::doubts(results));
    findings.iter().map(|finding| in_plain_words(results, finding)).collect()
}

/// A sentence that a terminal gets too, with words in place of the keys of its point and of the requirements.
pub(super) fn in_plain_words(results: &Results, sentence: &str) -> String {
    let titled = results.summaries.iter().map(|point| (point.title(), point));
    let own = titled
        .filter(|(title, _)| title.contains(',') && sentence.starts_with(title))
        .max_by_key(|it| it.0.len());
    let sentence = own.map_or(sentence.into(), |(title, point)| name_of(point) + &sentence[title.len()..]);
    let mut requirements = Requirement::all_of(results);
    requirements.sort_by_key(|it| std::cmp::Reverse(it.to_string().len()));
    requirements
        .iter()
        .fold(sentence, |text, it| text.replace(&it.to_string(), &format!("“{}”", it.in_words())))
}

fn of_sweep(layout: &Layout) -> Vec<String> {
    let mut findings: Vec<String> = requirements(layout).into_iter().collect();
    let hollow_passes = Requirement::hollow_passes(layout.results).into_iter().take(MOST_SERIES);
    let doubtful = Requirement::doubtful_breaches(layout.results).into_iter().take(MOST_SERIES);
    findings.extend(doubtful.chain(hollow_passes).map(|warning| warning + "."));
    // The best of some series is not the best of all.
    if layout.left_out == 0 {
        findings.extend(
            ranking::survivor(layout).into_iter().chain(ranking::contest(layout).into_iter().flatten()),
        );
    }
    findings.extend(layout.sweep.all().take(MOST_SERIES).map(|series| course(layout, series)));
    findings
}

fn sound(results: &Results) -> impl Iterator<Item = &Summary> {
    results.summaries.iter().filter(|point| point.status == Status::Ok)
}

fn delivery(results: &Results) -> Option<String> {
    let total = |column| sound(results).filter_map(|point| point.number(column)).sum::<f64>();
    let share = |point: &&Summary| point.number("missed_pct").unwrap_or(0.0);
    let worst = sound(results).max_by(|a, b| share(a).total_cmp(&share(b)))?;
    let expected = plain_number(total("expected"));
    let (arrived, worst) = match total("missed") {
        0.0 => (format!("all {expected} expected deliveries arrived"), String::new()),
        missed => (
            format!("{} of {expected} expected deliveries were missed", plain_number(missed)),
            format!(" The worst is {}, which misses {}%.", name_of(worst), worst.figure("missed_pct")),
        ),
    };
    Some(format!(
        "At the {} with the status ok, {arrived}, with {} and {}.{worst}",
        several(sound(results).count(), "point"),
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
        let subject = counted(count as f64, "is", "are");
        let text = match outcome {
            None => counted(count as f64, "depends", "depend") + " on the swept values",
            Some(Outcome::Reproduced) if assumed > 0 => {
                format!(
                    "{subject} reproduced ({assumed} of them by calibration or by construction, which tests nothing)"
                )
            }
            Some(Outcome::NotReproduced) => {
                format!(
                    "{subject} not reproduced: {}",
                    listed(own.iter().map(|it| format!("“{}”", it.statement)))
                )
            }
            Some(outcome) => format!("{subject} {}", outcome.name()),
        };
        (count > 0).then_some(text)
    };
    let groups: Vec<String> = Outcome::ALL.map(Some).into_iter().chain([None]).filter_map(group).collect();
    (!groups.is_empty()).then(|| format!("Of the published claims, {}.", groups.join("; ")))
}
