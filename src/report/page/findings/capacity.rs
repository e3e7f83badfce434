//! What a capacity search found.

use itertools::Itertools;

use super::series::{MOST_SERIES, giving_out};
use crate::measure::{Fact, Status};
use crate::report::capacity::Capacity;
use crate::report::columns::grows_when_saturated;
use crate::report::gate::{Gate, Outcome};
use crate::report::naming::name_and_unit;
use crate::report::results::Summary;
use crate::report::wording::{self, Voice};
use crate::words::{listed, rounded};

fn largest_first<'c, 'r>(found: &'c [Capacity<'r>]) -> impl Iterator<Item = &'c Capacity<'r>> {
    found
        .iter()
        .sorted_by(|a, b| b.peers().unwrap_or(0.0).total_cmp(&a.peers().unwrap_or(0.0)))
        .take(MOST_SERIES)
}

pub(super) fn answer(gate: &Gate, found: &[Capacity]) -> String {
    let goal = match listed(gate.requirements.iter().map(|it| Voice::Page.requirement(it))) {
        required if required.is_empty() => "Unsaturated".into(),
        required => format!("With {required}"),
    };
    format!("{goal}, {}.", largest_first(found).map(Capacity::answer).join("; "))
}

pub(super) fn details(gate: &Gate, found: &[Capacity]) -> Vec<String> {
    let mut findings = Vec::new();
    for capacity in largest_first(found) {
        findings.extend(capacity.best.map(|best| at_its_largest(capacity, best, gate)));
        let shortfall = (capacity.outcome != Outcome::Met).then(|| Voice::Page.shortfall(gate, capacity));
        findings.extend(shortfall.into_iter().chain(Voice::Page.doubts(gate, capacity)).map(|it| it + "."));
    }
    findings
}

fn at_its_largest(capacity: &Capacity, best: &Summary, gate: &Gate) -> String {
    let columns = gate.requirements.iter().map(|it| it.column.as_str());
    let columns = columns.filter(|column| grows_when_saturated(column) && *column != "mean_ms").dedup();
    let required =
        columns.map(|column| format!("a {} of {} ms", name_and_unit(column).0, best.figure(column)));
    let delays = listed([format!("a mean delay of {}", best.delay())].into_iter().chain(required));

    let share = |column, of| best.positive(column).map(|share| format!("{}% of {of}", rounded(share)));
    let (traffic, unit) = best.traffic();
    let memory = best.number("server_memory_mb").map(|megabytes| format!("{} MB", rounded(megabytes)));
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
