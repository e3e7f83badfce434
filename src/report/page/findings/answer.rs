//! The sentences that open a report: what was tested, what came of it, and the worst that was found.

use itertools::Itertools;

use super::series::{course, giving_out, requirements};
use super::{capacity, ranking};
use crate::measure::{Fact, Harm, MOST_LOSS_PCT, Status};
use crate::report::capacity::telling_points;
use crate::report::charts::{Layout, Series, caption};
use crate::report::columns::Field;
use crate::report::gate::Gate;
use crate::report::naming::{distinct, name_and_unit, name_of, sort_by_size, typeset};
use crate::report::results::{Results, Summary};
use crate::report::wording;
use crate::words::{listed, several};

/// More would not fit a phone's first screen.
const MOST_NAMED: usize = 5;

/// Such as `10 to 400`, where the values have an order.
fn span(mut values: Vec<Field>) -> String {
    sort_by_size(&mut values);
    match &values[..] {
        [first, .., last] => format!("{} to {}", typeset(first), typeset(last)),
        _ => listed(values.iter().map(typeset)),
    }
}

pub(in crate::report) fn what_was_tested(Layout { results, axis, .. }: &Layout) -> String {
    let points: Vec<&Summary> = results.summaries.iter().collect();
    let describe = |scheme: &Field| {
        let known =
            results.manifest.schemes.iter().find(|it| Field::text(&it.0) == *scheme && !it.1.is_empty());
        match known {
            Some((name, title)) => format!("{name} ({})", title.split(" (").next().unwrap_or_default()),
            None => scheme.to_string(),
        }
    };
    let schemes = distinct(&points, "scheme");
    let designs = if schemes.len() > MOST_NAMED {
        several(schemes.len(), "design")
    } else {
        listed(schemes.iter().map(describe))
    };
    let how = match (results.manifest.is_simulated(), results.has_targets()) {
        (true, _) => "A simulation",
        (false, true) => "A load test with real servers",
        (false, false) => "A test with real processes",
    };
    let varied = [&axis.column].into_iter().chain(&axis.series_columns);
    let varied = varied.filter(|it| !["", "scheme", "peers"].contains(&it.as_str()) && !axis.is_measured);
    let varied = listed(varied.map(|column| format!("“{}”", name_and_unit(column).0)));
    format!(
        "{how} of how {designs} {} updates among {} players (“peers”) of a virtual world{}.",
        if schemes.len() == 1 { "spreads" } else { "spread" },
        span(distinct(&points, "peers")),
        if varied.is_empty() { varied } else { format!(", for several values of {varied}") }
    )
}

/// How far a series keeps up, and what gives out then. `measure` goes before its delay.
fn limit(Layout { results, axis, .. }: &Layout, series: &Series, measure: &str) -> String {
    let label = &series.label;
    let mut sound = series.summaries().filter(|it| it.status().kept_up());
    let saturated: Vec<&Summary> = series.summaries().filter(|it| it.status().gave_out()).collect();
    let place = |point: &Summary| {
        if axis.names_the_scheme() { String::new() } else { format!(" at {}", axis.describe(point)) }
    };
    let holds =
        |point| format!("keeps up{} ({measure}{})", place(point), point.delay_in(results.main_delay().0));
    let breaks = |how: &Summary, at| format!("{}{}", giving_out(how.status()), place(at));
    let Some((first, last)) = saturated.first().copied().zip(saturated.last().copied()) else {
        let course = sound.next_back().map_or("has no point that can be trusted".into(), holds);
        return format!("{label} {course}");
    };
    match (sound.clone().rfind(|it| axis.place(it) < axis.place(first)), sound.next()) {
        (Some(before), _) => format!("{label} {} but {}", holds(before), breaks(first, first)),
        // Where more of the axis relieves it, the border lies at the other end.
        (None, Some(after)) => format!("{label} {} but {}", holds(after), breaks(last, last)),
        (None, None) => format!("{label} {}", breaks(last, first)),
    }
}

fn of_sweep(layout: &Layout) -> String {
    let Layout { results, sweep, .. } = layout;
    let (sound, saturated) = (results.count(Status::kept_up), results.count(Status::gave_out));
    let is_few = (1..=MOST_NAMED).contains(&sweep.series.len());
    let limits = || {
        let mut measure = format!("mean delay{} ", results.main_delay().1);
        let limit = |series: &Series| {
            let has_delay = series.summaries().any(|point| point.status().kept_up());
            limit(layout, series, &if has_delay { std::mem::take(&mut measure) } else { String::new() })
        };
        let premise = caption::calibration_remark(results)
            .map_or("", |_| "Under assumptions that were calibrated to a paper, ");
        format!("{premise}{}.", sweep.series.iter().map(limit).join("; "))
    };
    let fastest = || ranking::contest(layout).filter(|_| layout.left_out == 0)?.into_iter().next();
    let alone = || match &sweep.series[..] {
        [only] => course(layout, only).into_iter().next(),
        _ => None,
    };
    let tally = || {
        format!("Of {}, {sound} kept up and {saturated} gave out.", several(results.summaries.len(), "point"))
    };
    if sound + saturated == 0 {
        return match requirements(layout).filter(|_| Gate::passes_any(results)) {
            Some(met) => format!("{met} That is with all of the harness's lateness in the delays."),
            None => "There is no answer, since no point gave a result that can be trusted.".into(),
        };
    }
    let gave_out = (saturated > 0).then(|| if is_few { limits() } else { tally() });
    match (requirements(layout), gave_out) {
        (Some(met), Some(gave_out)) => format!("{met} {gave_out}"),
        (met, gave_out) => met
            .or(gave_out)
            .or_else(fastest)
            .or_else(alone)
            .or_else(|| is_few.then(limits))
            .unwrap_or_else(tally),
    }
}

/// `moments` say when things happened.
pub(in crate::report) fn answer(layout: &Layout, moments: Vec<String>) -> String {
    let (results, found) = (layout.results, &layout.capacities);
    let telling = telling_points(results);
    let is_much = |(share, point): &(f64, &Summary)| {
        // The moments tell what the faults cost.
        let of_faults = point.positive("missed_in_faults").zip(point.number("missed"));
        let own = share * of_faults.map_or(1.0, |(of_faults, all)| 1.0 - of_faults / all);
        own > MOST_LOSS_PCT as f64 && point.status() == Status::Ok
    };
    let is_asked = found.is_some() || !layout.gate.requirements.is_empty();
    let misses = results.most_missed().filter(|most| found.is_none() && is_much(most));
    let misses = misses.map(|(_, point)| ranking::misses(results, point));
    let answer = match (found, &telling[..]) {
        (Some(found), _) => Some(capacity::answer(&layout.gate, found)),
        // The crash is then all that there is to say.
        (None, [only]) if only.status() == Status::Crashed => requirements(layout),
        // Means over all phases would only crowd them, and the findings have those.
        (None, [_, _, ..]) if !moments.is_empty() && !is_asked && results.count(Status::gave_out) == 0 => {
            None
        }
        (None, _) => Some(of_sweep(layout)),
    };
    let worst = worst_finding(&telling).or(misses);
    // Several moments are each a story of their own.
    let gap = if moments.len() > 1 { "\n" } else { " " };
    // What was asked for comes first.
    let mut sentences = moments;
    sentences.splice(if is_asked { 0..0 } else { sentences.len()..sentences.len() }, answer);
    sentences.into_iter().chain(worst).chain(harm(results)).join(gap)
}

/// What gave the worst status, at the first point that has it.
fn worst_finding(points: &[&Summary]) -> Option<String> {
    // The answer has where a sweep saturates, unless only for a while, or it is a real server.
    let is_told = |fact: &Fact| matches!(fact, Fact::Overload(overload) if overload.passing().is_none());
    let causes = points.iter().filter_map(|point| Some((*point, point.assessment.cause()?)));
    let (point, cause) = causes.filter(|(_, fact)| !is_told(fact)).min_by_key(|(point, _)| point.status())?;
    let others = match points.iter().filter(|other| other.status() == point.status()).count() - 1 {
        0 => String::new(),
        others => format!(", like {}", several(others, "other point")),
    };
    let verb = if matches!(point.status(), Status::Failed | Status::Crashed) { "" } else { "is " };
    Some(format!(
        "{} {verb}{}{others}: {}.",
        name_of(point),
        point.status(),
        wording::fact(cause).trim_end_matches('.')
    ))
}

fn harm(results: &Results) -> Option<String> {
    let total = |column| results.summaries.iter().filter_map(|point| point.number(column)).sum();
    let harm = wording::harm(Harm::COLUMNS.map(total));
    (!harm.is_empty()).then(|| format!("The runs had {harm}."))
}
