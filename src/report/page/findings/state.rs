//! What the state checker found out about shared objects.

use crate::measure::Harm;
use crate::report::naming::name_of;
use crate::report::results::{Results, Summary};
use crate::report::wording;
use crate::words::{counted, plain_number, rounded, several};

/// `None` where no point has shared objects.
pub(super) fn of(results: &Results) -> Option<String> {
    let checked: Vec<&Summary> =
        results.summaries.iter().filter(|point| point.number("objects_lost").is_some()).collect();
    let values = |column| checked.iter().filter_map(move |point| point.number(column));
    let total = |column| values(column).sum::<f64>();
    let faults_at =
        |point: &Summary| Harm::COLUMNS.iter().filter_map(|column| point.number(column)).sum::<f64>();
    let worst = checked.iter().max_by(|a, b| faults_at(a).total_cmp(&faults_at(b)))?;

    let points = several(checked.len(), "point");
    let mut sentences = vec![match checked.iter().filter(|point| faults_at(point) > 0.0).count() {
        0 => format!(
            "At {points} with shared objects, the state checker found no object lost or owned twice, and no trade torn or left in doubt."
        ),
        faulty => format!(
            "At {faulty} of {points} with shared objects, the state checker found {}, most of all for {}.",
            wording::harm(Harm::COLUMNS.map(total)),
            name_of(worst)
        ),
    }];
    if let together @ 1.0.. = total("objects_lost_with_backup") {
        let objects = counted(together, "object", "objects");
        sentences.push(format!("For {objects}, the owner and its backup had crashed together."));
    }
    if let lost @ 1.0.. = total("objects_lost_in_restarts") {
        sentences.push(format!("Restarts of the server took {}.", counted(lost, "object", "objects")));
    }
    if total("trades_committed") + total("trades_aborted") > 0.0 {
        let committed = counted(total("trades_committed"), "trade was", "trades were");
        sentences
            .push(format!("{committed} committed and {} aborted.", plain_number(total("trades_aborted"))));
    }

    if let Some(share) = values("updates_applied_pct").reduce(f64::min).map(rounded) {
        let subject = if share == "100" { "Every point" } else { "The worst point" };
        sentences.push(format!("{subject} applied {share}% of its object updates."));
    }
    if let Some(ms) = values("recovery_p99_ms").reduce(f64::max).map(rounded) {
        sentences
            .push(format!("At the slowest point, 99% of the recoveries from a crash took at most {ms} ms."));
    }
    Some(sentences.join(" "))
}
