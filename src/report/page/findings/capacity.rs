//! What a capacity search found.

use super::series::{MOST_SERIES, giving_out};
use crate::measure::{Fact, Status};
use crate::report::capacity::Capacity;
use crate::report::columns::grows_when_saturated;
use crate::report::gate::{Gate, Outcome};
use crate::report::naming::name_and_unit;
use crate::report::results::{Results, Summary};
use crate::report::wording::{self, Voice};
use crate::words::listed;

fn largest_first(mut found: Vec<Capacity>) -> Vec<Capacity> {
    found.sort_by(|a, b| b.peers().unwrap_or(0.0).total_cmp(&a.peers().unwrap_or(0.0)));
    found.truncate(MOST_SERIES);
    found
}

pub(super) fn answer(results: &Results, found: Vec<Capacity>) -> String {
    let goal = match listed(Gate::of(results).requirements.iter().map(|it| Voice::Page.requirement(it))) {
        required if required.is_empty() => "Unsaturated".into(),
        required => format!("With {required}"),
    };
    format!("{goal}, {}.", Vec::from_iter(largest_first(found).iter().map(Capacity::answer)).join("; "))
}

pub(super) fn details(results: &Results, found: Vec<Capacity>) -> Vec<String> {
    let (gate, mut findings) = (Gate::of(results), Vec::new());
    for capacity in &largest_first(found) {
        findings.extend(capacity.best.map(|best| at_its_largest(capacity, best, &gate)));
        let shortfall = (capacity.outcome != Outcome::Met).then(|| Voice::Page.shortfall(&gate, capacity));
        findings.extend(shortfall.into_iter().chain(Voice::Page.doubts(&gate, capacity)).map(|it| it + "."));
    }
    findings
}

fn at_its_largest(capacity: &Capacity, best: &Summary, gate: &Gate) -> String {
    let mut columns: Vec<&str> = gate.requirements.iter().map(|it| it.column.as_str()).collect();
    columns.retain(|column| grows_when_saturated(column) && *column != "mean_ms");
    columns.dedup();
    let required =
        columns.iter().map(|column| format!("a {} of {} ms", name_and_unit(column).0, best.figure(column)));
    let delays = listed([format!("a mean delay of {}", best.delay())].into_iter().chain(required));

    let share = |column, of| {
        best.number(column).filter(|share| *share > 0.0).map(|_| format!("{}% of {of}", best.figure(column)))
    };
    let (traffic, unit) = best.traffic();
    let memory = best.number("server_memory_mb").map(|_| format!("{} MB", best.figure("server_memory_mb")));
    let costs = [
        Some(format!("{traffic} {unit}")),
        share("server_busy_pct", "its modelled time"),
        share("server_cpu_pct", "a core"),
        memory,
    ];

    let limit = match capacity.limit.map(|next| (next, next.figure("peers"))) {
        None => "The search went no higher".into(),
        Some((next, peers)) => match (next.assessment.cause(), gate.breaches(next).first()) {
            (Some(Fact::Overload(_)), _) => format!("At {peers} peers it {}", giving_out(next.status())),
            (Some(cause), _)
                if next.status() != Status::HarnessLimited
                    && capacity.limited_by == next.status().to_string() =>
            {
                format!("At {peers} peers {}", wording::fact(cause))
            }
            (_, Some(breach)) => format!("At {peers} peers it {}", Voice::Page.breach(next, breach)),
            (_, None) => format!("At {peers} peers it is {}", next.status()),
        },
    };
    format!(
        "At {} peers, {} has {delays}. It costs the server {}. {limit}.",
        best.figure("peers"),
        capacity.label,
        listed(costs.into_iter().flatten())
    )
}
