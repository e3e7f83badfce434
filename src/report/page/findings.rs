//! What the results say, in plain sentences.

use crate::measure::Status;
use crate::report::capacity::{Capacity, capacities};
use crate::report::claims::{Verdict, delay_of};
use crate::report::figures::{Layout, Series, caption, name_of};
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
            findings.extend(contest(layout));
            findings.extend(layout.sweep.all().take(MOST_SERIES).map(|series| course(layout, series)));
            findings.extend(requirements(results));
        }
    }
    findings.extend([delivery(results), objects(results), claims(verdicts)].into_iter().flatten());
    findings.extend(doubts(results));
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

fn counted(count: f64, one: &str, many: &str) -> String {
    format!("{} {}", plain_number(count), if count == 1.0 { one } else { many })
}

fn points(count: usize) -> String {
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
    let limit = match limited_by.as_str() {
        "max-peers" | "end of the search" => "The search went no higher".into(),
        limit => format!("The limit is {limit}"),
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

/// One series from end to end.
fn course(Layout { axis, .. }: &Layout, Series { label, points, .. }: &Series) -> String {
    let with =
        |is: fn(Status) -> bool| points.iter().map(|it| it.1).filter(|it| is(it.status)).collect::<Vec<_>>();
    let (sound, saturated) = (with(|status| status == Status::Ok), with(Status::is_saturated));
    let at = |group: &[&Summary]| {
        let places: Vec<String> = group.iter().take(3).map(|point| axis.describe(point)).collect();
        let more = (group.len() > 3).then(|| format!("{} more", group.len() - 3));
        if points.len() == 1 {
            String::new()
        } else {
            format!(" at {}", listed(&[places, Vec::from_iter(more)].concat()))
        }
    };
    let mut clauses = Vec::new();
    let delay_at = |point: &Summary| format!("{}{}", delay_of(point), at(&[point]));
    match sound[..] {
        [] => {}
        [only] => clauses.push(format!(
            "has a mean delay of {} (99% within {} ms)",
            delay_at(only),
            figure(only, "p99_ms")
        )),
        [first, .., last] => {
            let means = || sound.iter().filter_map(|point| point.number("mean_ms"));
            let [least, most] =
                [f64::min, f64::max].map(|pick| means().reduce(pick).map(rounded).unwrap_or_default());
            let ends = [first, last].map(|point| figure(point, "mean_ms"));
            let range = if ends.contains(&least) && ends.contains(&most) {
                String::new()
            } else {
                format!(" ({least} to {most} ms in all)")
            };
            clauses.push(format!("has a mean delay of {} and {}{range}", delay_at(first), delay_at(last)));
        }
    }
    for status in [Status::SaturatedUplink, Status::SaturatedServer] {
        let group: Vec<_> = saturated.iter().copied().filter(|point| point.status == status).collect();
        if !group.is_empty() {
            clauses.push(format!("saturates {}{}", bottleneck(status), at(&group)));
        }
    }
    if clauses.is_empty() {
        format!("{label} has no point that can be trusted.")
    } else {
        format!("{label} {}.", clauses.join(". It "))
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
    let arrived = match total("missed") {
        0.0 => format!("all {expected} expected deliveries arrived"),
        missed => format!(
            "{} of {expected} expected deliveries were missed (at worst {}%, for {})",
            plain_number(missed),
            figure(worst, "missed_pct"),
            name_of(worst)
        ),
    };
    Some(format!(
        "At the {} that kept up, {arrived}, with {} and {}.",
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

fn doubts(results: &Results) -> Vec<String> {
    let count = |status| results.summaries.iter().filter(|point| point.status == status).count();
    let faults = [
        (count(Status::Failed), "failed"),
        (count(Status::NoData), "delivered nothing"),
        (count(Status::HarnessLimited), "measured the harness more than the scheme"),
    ];
    let faults = faults
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, fault)| format!("{} {fault}.", points(*count)));
    let damaged = counted(results.damaged.len() as f64, "record", "records");
    let others = [
        (caption::rests_on_calibration(results), "Where the schemes saturate is not a prediction: it follows from assumptions that were calibrated to the AoP paper.".into()),
(!results.damaged.is_empty(), format!("{damaged} could not be read.")),
        (results.manifest.finished.is_none(), "The sweep has not finished, so points or runs may be missing.".into()),
        (
            caption::measuring_node_only(results),
            "The peers shared a LAN with no emulated delay, so delays and routes are those at the measuring node alone.".into(),
        ),
    ];
    faults.chain(others.into_iter().filter(|(applies, _)| *applies).map(|(_, doubt)| doubt)).collect()
}

/// How far the harness itself can be trusted.
pub(super) fn health(results: &Results) -> String {
    let values = |column| results.summaries.iter().filter_map(move |point| point.number(column));
    let lateness =
        results.summaries.iter().filter_map(|point| point.pooled.as_ref()?.harness_lateness()).max();
    let Some(lateness) = lateness else {
        let is_simulated = results.manifest.engine == "sim";
        return if is_simulated {
            "Simulated time does not depend on the machine, so the harness adds no delay."
        } else {
            "No live run has delivered anything."
        }
        .into();
    };
    let worst = |column| rounded(values(column).fold(0.0, f64::max));
    let drops = values("kernel_drops").reduce(|a, b| a + b);
    format!(
        "At worst, the harness added {} ms to a point's mean delay, 99% of its sends were within {} ms of their time, and clocks agreed within {} ms. {}, and {} from elsewhere.",
        rounded(lateness.as_millis_f64()),
        worst("timer_lag_p99_ms"),
        worst("clock_error_ms"),
        drops.map_or("This system does not count dropped datagrams".into(), |drops| format!(
            "The kernel dropped {}",
            counted(drops, "datagram", "datagrams")
        )),
        counted(values("stray_datagrams").fold(0.0, |a, b| a + b), "stray one came", "stray ones came")
    )
}
