//! What a sweep's series do from end to end.

use itertools::Itertools;

use crate::measure::Status;
use crate::report::charts::{Layout, Series};
use crate::report::results::Summary;
use crate::report::wording::Voice;
use crate::words::{listed, rounded, several};

pub(super) const MOST_SERIES: usize = 8;

/// What a series does at a point that gave out.
pub(super) fn giving_out(status: Status) -> &'static str {
    match status {
        Status::Crashed => "crashes",
        Status::SaturatedServer => "saturates the server",
        Status::SaturatedPeer => "saturates the peers' processors",
        Status::SaturatedDownlink => "saturates the peers' downlinks",
        _ => "saturates the peers' uplinks",
    }
}

/// One series from end to end, sentence by sentence.
pub(super) fn course(Layout { results, axis, sweep, .. }: &Layout, series: &Series) -> Vec<String> {
    let label = &series.label;
    let with = |status| series.summaries().filter(|it| it.status() == status).collect_vec();
    // A reference holds all along the axis, and has no place on it.
    let has_place = sweep.series.iter().any(|it| it.label == *label) && !axis.names_the_scheme();
    let at = |point| if has_place { format!(" at {}", axis.describe(point)) } else { String::new() };
    let stretch = |first, last| format!("from {} to {}", axis.describe(first), axis.describe(last));
    let sound: Vec<&Summary> = series.summaries().filter(|it| it.status().kept_up()).collect();
    let (column, tail, measure) = match results.main_delay() {
        _ if !sound.is_empty() && sound.iter().all(|point| point.number("mean_ms").is_none()) => {
            ("age_mean_ms", "age_p99_ms", "age".into())
        }
        (column @ "mean_ms", _) => (column, "p99_ms", "delay".into()),
        (column, place) => (column, "measuring_p99_ms", format!("delay{place}")),
    };
    let extremes = sound.iter().filter_map(|point| point.number(column)).minmax().into_option();
    let (least, most) = extremes.map(|(least, most)| (rounded(least), rounded(most))).unwrap_or_default();
    let delays = match sound[..] {
        [] => None,
        [only] => {
            let of =
                if only.number("missed") > Some(0.0) && measure != "age" { " of what arrived" } else { "" };
            Some(format!("{least} ms{}, with 99%{of} within {} ms", at(only), only.figure(tail)))
        }
        [first, .., last] if least == most => Some(format!("{least} ms {}", stretch(first, last))),
        [first, .., last] => {
            let ends = [first, last].map(|point| point.figure(column));
            let is_within_ends = ends.contains(&least) && ends.contains(&most);
            let range =
                if is_within_ends { String::new() } else { format!(" ({least} to {most} ms in all)") };
            Some(format!("{} ms{} and {} ms{}{range}", ends[0], at(first), ends[1], at(last)))
        }
    };
    let places = |status, what: &str| match with(status)[..] {
        [] => None,
        [only] => Some(format!("{what}{}", at(only))),
        [first, other] => Some(format!("{what}{} and{}", at(first), at(other))),
        ref all @ [first, .., last] => {
            Some(format!("{what} at {} points, {}", all.len(), stretch(first, last)))
        }
    };
    let gave_out = [
        Status::SaturatedUplink,
        Status::SaturatedDownlink,
        Status::SaturatedPeer,
        Status::SaturatedServer,
        Status::Crashed,
    ];
    let delays = delays.map(|delays| format!("has a mean {measure} of {delays}"));
    // Where there are rivals, the ranking gives the server's cost.
    let is_alone = sweep.series.len() == 1 && (has_place || results.summaries.len() == 1);
    let ends = sound.first().zip(sound.last()).filter(|_| is_alone);
    let cost = ends.map(|(first, last)| match (first.traffic(), last.traffic().0) {
        ((first, unit), last) if first == last => format!("costs the server {first} {unit}"),
        ((first, unit), last) => format!("costs the server {first} and {last} {unit} at these two ends"),
    });
    let ages = ends.filter(|(first, _)| measure != "age" && first.number("age_mean_ms").is_some()).map(
        |(first, last)| match [first, last].map(|point| point.figure("age_mean_ms")) {
            [first, last] if first == last => format!("shows positions that are {first} ms old on average"),
            [first, last] => {
                format!("shows positions that are {first} and {last} ms old on average at these two ends")
            }
        },
    );
    let clauses = [delays, ages, cost, places(Status::Lossy, "is lossy")];
    let mut clauses =
        clauses.into_iter().chain(gave_out.map(|status| places(status, giving_out(status)))).flatten();
    let first = clauses.next().unwrap_or("has no point that can be trusted".into());
    [format!("{label} {first}.")].into_iter().chain(clauses.map(|clause| format!("It {clause}."))).collect()
}

/// Where each series meets all the requirements at once.
pub(super) fn requirements(Layout { results, gate, axis, sweep, .. }: &Layout) -> Option<String> {
    let gate = Some(gate).filter(|gate| !gate.requirements.is_empty())?;
    let required: Vec<String> = gate.requirements.iter().map(|it| Voice::Page.requirement(it)).collect();
    let meets = |point: &Summary| gate.is_met_by(point);
    let reach = |Series { label, points: all, .. }: &Series| {
        let met: Vec<&Summary> = all.iter().map(|it| it.1).filter(|point| meets(point)).collect();
        let are_the_first = axis.is_ordered && all[..met.len()].iter().all(|it| meets(it.1));
        let places = match met[..] {
            [] => return None,
            [_] if all.len() == 1 => return Some(label.clone()),
            _ if met.len() == all.len() => "throughout".into(),
            [_, .., last] if are_the_first => format!("up to {}", axis.describe(last)),
            [_] | [_, _] => format!("at {}", listed(met.iter().map(|point| axis.describe(point)))),
            _ => format!("at {} of its {}", met.len(), several(all.len(), "point")),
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
        several(results.summaries.len(), "point"),
        if reaches.is_empty() { String::new() } else { format!(": by {}", reaches.join("; by ")) }
    ))
}
