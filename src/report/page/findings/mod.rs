//! What the results say, in plain sentences.

mod capacity;
mod ranking;
mod state;

use super::health;
use crate::measure::Status;
use crate::report::capacity::capacities;
use crate::report::claims::Verdict;
use crate::report::figures::{Layout, Series, name_of};
use crate::report::plot::{plain_number, rounded};
use crate::report::requirement::Requirement;
use crate::report::results::{Results, Summary};
use crate::report::words::{counted, figure, listed, points};

const MOST_SERIES: usize = 8;

pub(super) fn of(layout: &Layout, verdicts: &[Verdict]) -> Vec<String> {
    let results = layout.results;
    if results.summaries.is_empty() {
        return vec!["No run has finished yet.".into()];
    }
    let mut findings = capacities(results).map_or_else(|| of_sweep(layout), |it| capacity::of(results, it));
    if let more @ 1.. = (layout.sweep.all().count() + layout.left_out).saturating_sub(MOST_SERIES) {
        findings.push(format!("The table of all points has {more} more series."));
    }
    findings.extend([delivery(results), state::of(results), claims(verdicts)].into_iter().flatten());
    findings.extend(health::doubts(results));
    findings
}

fn of_sweep(layout: &Layout) -> Vec<String> {
    let mut findings: Vec<String> = requirements(layout).into_iter().collect();
    // The best of some series is not the best of all.
    if layout.left_out == 0 {
        findings.extend(ranking::survivor(layout).into_iter().chain(ranking::contest(layout)));
    }
    findings.extend(layout.sweep.all().take(MOST_SERIES).map(|series| course(layout, series)));
    findings
}

fn bottleneck(status: Status) -> &'static str {
    if status == Status::SaturatedServer { "the server" } else { "the peers' uplinks" }
}

/// One series from end to end.
fn course(Layout { axis, sweep, .. }: &Layout, Series { label, points, .. }: &Series) -> String {
    let with = |status| points.iter().map(|it| it.1).filter(|it| it.status == status).collect::<Vec<_>>();
    // A reference holds all along the axis, and has no place on it.
    let has_place = sweep.series.iter().any(|it| it.label == *label) && !axis.names_the_scheme();
    let at = |point| if has_place { format!(" at {}", axis.describe(point)) } else { String::new() };
    let sound = with(Status::Ok);
    let means = || sound.iter().filter_map(|point| point.number("mean_ms"));
    let [least, most] =
        [f64::min, f64::max].map(|pick| means().reduce(pick).map(rounded).unwrap_or_default());
    let delays = match sound[..] {
        [] => None,
        [only] => {
            let of = if only.number("missed") > Some(0.0) { " of what arrived" } else { "" };
            Some(format!("{least} ms{}, with 99%{of} within {} ms", at(only), figure(only, "p99_ms")))
        }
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
    // Where there are rivals, the ranking gives the server's cost.
    let cost =
        sound.first().zip(sound.last()).filter(|_| has_place && sweep.series.len() == 1).map(|ends| match [
            ends.0, ends.1,
        ]
        .map(|point| figure(point, "server_datagrams_per_s"))
        {
            [first, last] if first == last => format!("costs the server {first} datagrams a second"),
            [first, last] => {
                format!("costs the server {first} and {last} datagrams a second at these two ends")
            }
        });
    let clauses = [delays, cost, saturation(Status::SaturatedUplink), saturation(Status::SaturatedServer)];
    match clauses.into_iter().flatten().collect::<Vec<_>>().join(". It ") {
        clauses if clauses.is_empty() => format!("{label} has no point that can be trusted."),
        clauses => format!("{label} {clauses}."),
    }
}

/// Where each series meets all the requirements at once.
fn requirements(Layout { results, axis, sweep, .. }: &Layout) -> Option<String> {
    let required = Some(Requirement::all_of(results)).filter(|required| !required.is_empty())?;
    let meets = |point: &Summary| required.iter().all(|requirement| requirement.is_met_by(point));
    let reach = |Series { label, points: all, .. }: &Series| {
        let met: Vec<&Summary> = all.iter().map(|it| it.1).filter(|point| meets(point)).collect();
        let are_the_first = axis.is_ordered && all[..met.len()].iter().all(|it| meets(it.1));
        let places = match met[..] {
            [] => return None,
            [_] if all.len() == 1 => return Some(label.clone()),
            _ if met.len() == all.len() => "throughout".into(),
            [_, .., last] if are_the_first => format!("up to {}", axis.describe(last)),
            [_] | [_, _] => format!("at {}", listed(met.iter().map(|point| axis.describe(point)))),
            _ => format!("at {} of its {}", met.len(), points(all.len())),
        };
        Some(format!("{label} {places}"))
    };
    let subject = match &required[..] {
        [only] => format!("The requirement {only} is"),
        all => format!("The requirements {} are", listed(all)),
    };
    let reaches: Vec<String> = sweep.all().take(MOST_SERIES).filter_map(reach).collect();
    Some(format!(
        "{subject} met at {} of {}{}.",
        results.summaries.iter().filter(|point| meets(point)).count(),
        points(results.summaries.len()),
        if reaches.is_empty() { String::new() } else { format!(": by {}", reaches.join("; by ")) }
    ))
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
        "At the {} with the status ok, {arrived}, with {} and {}.{worst}",
        points(sound(results).count()),
        counted(total("duplicates"), "duplicate", "duplicates"),
        counted(total("unneeded"), "unneeded copy", "unneeded copies")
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
