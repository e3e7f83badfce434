//! What a capacity search found.

use super::series::{MOST_SERIES, bottleneck};
use crate::measure::Status;
use crate::report::capacity::Capacity;
use crate::report::columns::grows_when_saturated;
use crate::report::naming::name_and_unit;
use crate::report::requirement::Requirement;
use crate::report::results::{Results, Summary};
use crate::report::target_notes;
use crate::words::listed;

/// The answer in one sentence, and then each search, the largest first.
pub(super) fn of(results: &Results, mut found: Vec<Capacity>) -> Vec<String> {
    found.sort_by(|a, b| b.peers().unwrap_or(0.0).total_cmp(&a.peers().unwrap_or(0.0)));
    found.truncate(MOST_SERIES);
    let requirements = Requirement::all_of(results);
    let goal = if requirements.is_empty() {
        "Unsaturated".into()
    } else {
        format!("With {}", listed(&requirements))
    };
    let holdings = found.iter().map(|it| format!("{} {}", it.label, it.outcome(" peers")));
    let mut findings = vec![format!("{goal}, {}.", listed(holdings))];
    for capacity in &found {
        findings.push(match capacity.best {
            Some(best) => at_its_largest(capacity, best, &requirements),
            None => format!("{}.", capacity.shortfall(&requirements)),
        });
        findings.extend(capacity.doubts(&requirements).into_iter().map(|doubt| format!("{doubt}.")));
    }
    findings
}

fn at_its_largest(capacity: &Capacity, best: &Summary, requirements: &[Requirement]) -> String {
    let mut columns: Vec<&str> = requirements.iter().map(|it| it.column.as_str()).collect();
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
        Some((next, peers)) => match next.status {
            Status::Ok => format!("At {peers} peers it no longer meets {}", capacity.limited_by),
            status if status.is_saturated() => {
                match next.pooled.iter().flat_map(target_notes::symptoms).next() {
                    Some(symptom) => format!("At {peers} peers {symptom}"),
                    None => format!("At {peers} peers it saturates {}", bottleneck(status)),
                }
            }
            status => format!("At {peers} peers its status is {status}, so the scheme may hold more"),
        },
    };
    format!(
        "At {} peers, {} has {delays}. It costs the server {}. {limit}.",
        best.figure("peers"),
        capacity.label,
        listed(costs.into_iter().flatten())
    )
}
