//! What the results say, in plain sentences.

use super::health;
use crate::measure::Status;
use crate::report::capacity::{Capacity, capacities};
use crate::report::claims::{Verdict, delay_of};
use crate::report::figures::{Layout, Series, name_of};
use crate::report::plot::{plain_number, rounded};
use crate::report::requirement::Requirement;
use crate::report::results::{Results, Summary};

const MOST_SERIES: usize = 8;
/// Means that are closer than this share are not told apart.
const LEAST_LEAD: f64 = 0.02;

pub(super) fn of(layout: &Layout, verdicts: &[Verdict]) -> Vec<String> {
    let results = layout.results;
    if results.summaries.is_empty() {
        return vec!["No run has finished yet.".into()];
    }
    let mut findings: Vec<String> = Vec::new();
    match capacities(results) {
        Some(found) => findings.extend(found.iter().take(MOST_SERIES).map(|it| capacity(layout, it))),
        None => {
            // The best of some series is not the best of all.
            findings
                .extend(survivor(layout).into_iter().chain(contest(layout)).filter(|_| layout.left_out == 0));
            findings.extend(layout.sweep.all().take(MOST_SERIES).map(|series| course(layout, series)));
            findings.extend(requirements(results));
        }
    }
    findings.extend([delivery(results), objects(results), claims(verdicts)].into_iter().flatten());
    findings.extend(health::doubts(results));
    findings
}

/// `a`, `a and b`, or `a, b and c`.
fn listed(parts: &[impl AsRef<str>]) -> String {
    let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
    match parts.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => parts.concat(),
    }
}

pub(super) fn counted(count: f64, one: &str, many: &str) -> String {
    format!("{} {}", plain_number(count), if count == 1.0 { one } else { many })
}

pub(super) fn points(count: usize) -> String {
    counted(count as f64, "point", "points")
}

fn figure(point: &Summary, column: &str) -> String {
    point.number(column).map(rounded).unwrap_or_default()
}

fn bottleneck(status: Status) -> &'static str {
    if status == Status::SaturatedServer { "the server" } else { "the peers' uplinks" }
}

fn capacity(layout: &Layout, Capacity { probes, best, limited_by }: &Capacity) -> String {
    let label = layout.sweep.series_of(probes[0]).map_or_else(|| name_of(probes[0]), |it| it.label.clone());
    let Some(best) = best else {
        return format!("{label} meets the requirements at no size that was tried.");
    };
    let goal = match &layout.results.manifest.require[..] {
        [] => "stays unsaturated".into(),
        required => format!("meets {}", listed(required)),
    };
    let next = probes.iter().find(|probe| probe.number("peers") > best.number("peers"));
    let limit = match next.map(|probe| probe.status) {
        None => "The search went no higher".into(),
        Some(Status::Ok) => format!("With more it misses {limited_by}"),
        Some(status) if status.is_saturated() => format!("With more it saturates {}", bottleneck(status)),
        Some(status) => format!("With more its status is {status}"),
    };
    format!(
        "{label} {goal} up to {} peers, with a mean delay of {} and {} datagrams a second at the server. {limit}.",
        figure(best, "peers"),
        delay_of(best),
        figure(best, "server_datagrams_per_s")
    )
}

/// Who is fastest, at the last place where there is a choice.
fn contest(Layout { axis, sweep, .. }: &Layout) -> Option<String> {
    let field_at = |place: f64| {
        let entrant = |series: &'_ Series<'_>| {
            series
                .points
                .iter()
                .position(|(x, it)| (*x == place || axis.names_the_scheme()) && it.status == Status::Ok)
        };
        let field =
            sweep.series.iter().filter_map(|series| Some((&series.label, series.points[entrant(series)?].1)));
        Some(field.collect::<Vec<_>>()).filter(|field| field.len() > 1)
    };
    let mut field = sweep.places().into_iter().rev().find_map(field_at)?;
    let mean = |point: &Summary| point.number("mean_ms").unwrap_or(f64::INFINITY);
    field.sort_by(|a, b| mean(a.1).total_cmp(&mean(b.1)));
    let [(first, winner), (second, other), ..] = field[..] else { return None };
    let place = match axis.describe(winner) {
        _ if axis.names_the_scheme() => "Of those that kept up".into(),
        place if axis.is_ordered && axis.place(winner) < sweep.places().last().copied() => {
            format!("At {place}, beyond which no two keep up")
        }
        place => format!("At {place}"),
    };
    let noise: f64 = [winner, other].iter().filter_map(|point| point.number("mean_ci95_ms")).sum();
    let outcome = if mean(other) - mean(winner) > noise.max(mean(winner) * LEAST_LEAD) {
        format!(
            "{first} is the fastest, with a mean delay of {} against {} for {second}",
            delay_of(winner),
            delay_of(other)
        )
    } else {
        format!(
            "{first} and {second} are the fastest and cannot be told apart, at {} and {}",
            delay_of(winner),
            delay_of(other)
        )
    };
    let [ours, theirs] = [winner, other].map(|point| figure(point, "server_datagrams_per_s"));
    let misses = match [winner, other].map(|point| figure(point, "missed_pct")) {
        [ours, theirs] if ours == "0" && theirs == "0" => String::new(),
        [ours, theirs] => format!(" They miss {ours}% and {theirs}% of their deliveries."),
    };
    Some(format!("{place}, {outcome}. They cost the server {ours} and {theirs} datagrams a second.{misses}"))
}

/// The one series that keeps up where all the others have saturated.
fn survivor(Layout { axis, sweep, .. }: &Layout) -> Option<String> {
    let sound = sweep
        .series
        .iter()
        .flat_map(|series| series.points.iter().map(move |(x, point)| (series, *x, *point)));
    let (winner, place, point) =
        sound.filter(|it| it.2.status == Status::Ok).max_by(|a, b| a.1.total_cmp(&b.1))?;
    let has_given_up = |series: &&Series| {
        series.points.iter().rfind(|(x, _)| *x <= place).is_some_and(|(_, point)| point.status.is_saturated())
    };
    let others = sweep.series.iter().filter(has_given_up).count();
    (axis.is_ordered && others > 0 && others + 1 == sweep.series.len()).then(|| {
        let misses = match figure(point, "missed_pct").as_str() {
            "0" => String::new(),
            share => format!(", but it misses {share}% of its deliveries"),
        };
        format!(
            "Only {} keeps up at {}, with a mean delay of {}{misses}.",
            winner.label,
            axis.describe(point),
            delay_of(point)
        )
    })
}

/// One series from end to end.
fn course(Layout { axis, .. }: &Layout, Series { label, points, .. }: &Series) -> String {
    let with = |status| points.iter().map(|it| it.1).filter(|it| it.status == status).collect::<Vec<_>>();
    let at = |point| if points.len() == 1 { String::new() } else { format!(" at {}", axis.describe(point)) };
    let sound = with(Status::Ok);
    let means = || sound.iter().filter_map(|point| point.number("mean_ms"));
    let [least, most] =
        [f64::min, f64::max].map(|pick| means().reduce(pick).map(rounded).unwrap_or_default());
    let delays = match sound[..] {
        [] => None,
        [only] => Some(format!("{least} ms{}, with 99% within {} ms", at(only), figure(only, "p99_ms"))),
        [first, .., last] if least == most => {
            Some(format!("{least} ms from {} to {}", axis.describe(first), axis.describe(last)))
        }
        [first, .., last] => {
            let ends = [first, last].map(|point| figure(point, "mean_ms"));
            let is_within_ends = ends.contains(&least) && ends.contains(&most);
            let range =
                if is_within_ends { String::new() } else { format!(" ({least} to {most} ms in all)") };
            Some(format!("{} ms{} and {} ms{}{range}", ends[0], at(first), ends[1], at(last)))
        }
    };
    let saturation = |status| match with(status)[..] {
        [] => None,
        [only] => Some(format!("saturates {}{}", bottleneck(status), at(only))),
        [first, other] => Some(format!("saturates {}{} and{}", bottleneck(status), at(first), at(other))),
        ref all @ [first, .., last] => Some(format!(
            "saturates {} at {} points, from {} to {}",
            bottleneck(status),
            all.len(),
            axis.describe(first),
            axis.describe(last)
        )),
    };
    let delays = delays.map(|delays| format!("has a mean delay of {delays}"));
    let clauses = [delays, saturation(Status::SaturatedUplink), saturation(Status::SaturatedServer)];
    match clauses.into_iter().flatten().collect::<Vec<_>>().join(". It ") {
        clauses if clauses.is_empty() => format!("{label} has no point that can be trusted."),
        clauses => format!("{label} {clauses}."),
    }
}

fn requirements(results: &Results) -> Vec<String> {
    let all = results.summaries.len();
    let sentence = |requirement: &Requirement| {
        let met = results.summaries.iter().filter(|point| requirement.is_met_by(point)).count();
        format!("The requirement {requirement} is met at {met} of {}.", points(all))
    };
    Requirement::all_of(results).iter().map(sentence).collect()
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
            format!(" The worst is {}, which misses {}%.", name_of(worst), figure(worst, "missed_pct")),
        ),
    };
    Some(format!(
        "At the {} that kept up, {arrived}, with {} and {}.{worst}",
        points(sound(results).count()),
        counted(total("duplicates"), "duplicate", "duplicates"),
        counted(total("unneeded"), "unneeded copy", "unneeded copies")
    ))
}

fn objects(results: &Results) -> Option<String> {
    let total =
        |column| results.summaries.iter().filter_map(|point| point.number(column)).reduce(|a, b| a + b);
    Some(format!(
        "Over all runs, shared state had {} lost and {} owned twice, and {} committed and {} torn.",
        counted(total("objects_lost")?, "object", "objects"),
        plain_number(total("double_owned")?),
        counted(total("trades_committed")?, "trade", "trades"),
        plain_number(total("trades_torn")?)
    ))
}

fn claims(verdicts: &[Verdict]) -> Option<String> {
    let group = |verdict: &str| {
        let name = |it: &Verdict| {
            if it.basis == "predicted" { it.claim.into() } else { format!("{} ({})", it.claim, it.basis) }
        };
        let names: Vec<String> = verdicts.iter().filter(|it| it.verdict == verdict).map(name).collect();
        let verb = if names.len() == 1 { "is" } else { "are" };
        (!names.is_empty()).then(|| format!("{} {verb} {}", listed(&names), verdict.replace('-', " ")))
    };
    let groups: Vec<String> =
        ["reproduced", "not-reproduced", "inconclusive"].into_iter().filter_map(group).collect();
    (!groups.is_empty()).then(|| format!("Of the published claims, {}.", groups.join("; ")))
}
