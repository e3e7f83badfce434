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
    let required =
        gate.requirements.iter().filter(|it| grows_when_saturated(&it.column) && it.heading() != "mean_ms");
    let required = required.unique_by(|it| it.heading()).map(|it| {
        let subject = it.subject(best);
        format!("a {} of {} ms{}", name_and_unit(&it.column).0, subject.figure(&it.column), subject.during())
    });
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
        Some((next, peers)) => {
            let breaches = gate.breaches(next);
            let subject = breaches.first().map_or(next, |breach| breach.subject(next));
            let (status, during) = (subject.status(), subject.during());
            match (subject.assessment.cause(), breaches.first()) {
                (Some(Fact::Overload(_)), _) => format!("At {peers} peers it {}{during}", giving_out(status)),
                (Some(cause), _)
                    if status != Status::HarnessLimited && capacity.limited_by == status.to_string() =>
                {
                    format!("At {peers} peers{during} {}", wording::fact(cause))
                }
                (_, Some(breach)) => format!("At {peers} peers it {}", Voice::Page.breach(next, breach)),
                (_, None) => format!("At {peers} peers it is {status}"),
            }
        }
    };
    format!(
        "At {} peers, {} has {delays}. It costs the server {}. {limit}.",
        best.figure("peers"),
        capacity.label,
        listed(costs.into_iter().flatten())
    )
}
