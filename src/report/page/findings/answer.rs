//! The two sentences that open a report: what was tested, and what came of it.

use super::series::{bottleneck, course, requirements};
use super::{capacity, in_plain_words, ranking};
use crate::measure::Status;
use crate::report::capacity::capacities;
use crate::report::columns::Field;
use crate::report::figures::{Layout, Series, caption};
use crate::report::naming::{distinct, name_and_unit, name_of, sort_by_size, typeset};
use crate::report::notes::HARM;
use crate::report::results::{Results, Summary};
use crate::words::{counted, listed, percentage, several};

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
fn limit(
    Layout { results, axis, .. }: &Layout,
    Series { label, points, .. }: &Series,
    measure: &str,
) -> String {
    let points = || points.iter().map(|it| it.1);
    let delay = |point: &Summary| format!("{measure}{}", point.delay_in(results.main_delay().0));
    let (sound, mut saturated) =
        (points().filter(|it| it.status == Status::Ok), points().filter(|it| it.status.is_saturated()));
    let (first, last) = (saturated.next(), saturated.next_back());
    let place = |point: &Summary| {
        if axis.names_the_scheme() { String::new() } else { format!(" at {}", axis.describe(point)) }
    };
    // Where more of the axis relieves it, the border lies at the other end.
    let rises = first.is_none_or(|first| sound.clone().any(|it| axis.place(it) < axis.place(first)));
    let (held, broke) = if rises {
        (sound.clone().rfind(|it| first.is_none_or(|first| axis.place(it) < axis.place(first))), first)
    } else {
        (sound.clone().next(), last.or(first))
    };
    match (held, broke) {
        (Some(held), Some(broke)) => {
            format!(
                "{label} keeps up{} ({}) but saturates {}{}",
                place(held),
                delay(held),
                bottleneck(broke.status),
                place(broke)
            )
        }
        (Some(held), None) => format!("{label} keeps up{} ({})", place(held), delay(held)),
        (None, Some(broke)) => {
            format!("{label} saturates {}{}", bottleneck(broke.status), place(first.unwrap_or(broke)))
        }
        (None, None) => format!("{label} has no point that can be trusted"),
    }
}

fn of_sweep(layout: &Layout) -> String {
    let Layout { results, sweep, .. } = layout;
    let count =
        |applies: fn(Status) -> bool| results.summaries.iter().filter(|point| applies(point.status)).count();
    let (sound, saturated) = (count(|it| it == Status::Ok), count(Status::is_saturated));
    let is_few = (1..=MOST_NAMED).contains(&sweep.series.len());
    let limits = || {
        let mut measure = format!("mean delay{} ", results.main_delay().1);
        let mut limit = |series: &Series| {
            let has_delay = series.points.iter().any(|(_, point)| point.status == Status::Ok);
            limit(layout, series, &if has_delay { std::mem::take(&mut measure) } else { String::new() })
        };
        let premise = caption::calibration_remark(results)
            .map_or("", |_| "Under assumptions that were calibrated to a paper, ");
        format!("{premise}{}.", Vec::from_iter(sweep.series.iter().map(&mut limit)).join("; "))
    };
    let fastest = || ranking::contest(layout).filter(|_| layout.left_out == 0)?.into_iter().next();
    let alone = || match &sweep.series[..] {
        [only] => Some(course(layout, only).split_inclusive(". ").next()?.trim_end().into()),
        _ => None,
    };
    let tally = || {
        format!(
            "Of {}, {sound} kept up and {saturated} saturated.",
            several(results.summaries.len(), "point")
        )
    };
    if sound + saturated == 0 {
        return "There is no answer, since no point gave a result that can be trusted.".into();
    }
    (requirements(layout).or_else(|| (is_few && saturated > 0).then(limits)).or_else(fastest).or_else(alone))
        .or_else(|| is_few.then(limits))
        .unwrap_or_else(tally)
}

pub(in crate::report) fn answer(layout: &Layout) -> String {
    let results = layout.results;
    let searched = capacities(results).and_then(|found| capacity::of(results, found).into_iter().next());
    let answer = in_plain_words(results, &searched.unwrap_or_else(|| of_sweep(layout)));
    match listed(costs_of_speed(results, &answer)) {
        costs if costs.is_empty() => answer,
        costs => format!("{}; but {costs}.", answer.trim_end_matches('.')),
    }
}

/// What a delay does not show, unless the answer has said it.
fn costs_of_speed(results: &Results, answer: &str) -> Vec<String> {
    let is_sweep = results.manifest.capacity_ceiling.is_none();
    let worst = results.most_missed().filter(|it| is_sweep && it.0 > 1.0 && !answer.contains(&it.1.misses()));
    let misses = worst
        .map(|(share, point)| format!("{} misses {} of its deliveries", name_of(point), percentage(share)));
    let harm = HARM.iter().filter_map(|(column, one, many)| {
        let total: f64 = results.summaries.iter().filter_map(|point| point.number(column)).sum();
        (total > 0.0).then(|| counted(total, one, many))
    });
    let harm = Some(listed(harm)).filter(|harm| !harm.is_empty()).map(|harm| format!("the runs had {harm}"));
    misses.into_iter().chain(harm).collect()
}
