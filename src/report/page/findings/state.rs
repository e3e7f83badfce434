//! What the state checker found out about shared objects.

use crate::measure::{Better, Harm};
use crate::report::columns;
use crate::report::naming::name_of;
use crate::report::results::{Results, Summary};
use crate::report::wording;
use crate::words::{counted, plain_number, several};

/// `None` where no point has shared objects.
pub(super) fn of(results: &Results) -> Option<String> {
    let checked: Vec<&Summary> =
        results.summaries.iter().filter(|point| point.number("objects_lost").is_some()).collect();
    let total = |column| checked.iter().filter_map(|point| point.number(column)).sum::<f64>();
    let faults_at =
        |point: &Summary| Harm::COLUMNS.iter().filter_map(|column| point.number(column)).sum::<f64>();
    let worst = checked.iter().max_by(|a, b| faults_at(a).total_cmp(&faults_at(b)))?;

    let mut sentences = Vec::new();
    match checked.iter().filter(|point| faults_at(point) > 0.0).count() {
        0 => sentences.push(format!(
            "At {} with shared objects, the state checker found no object lost or owned twice, and no trade torn or left in doubt.",
            several(checked.len(), "point")
        )),
        faulty => {
            sentences.push(format!(
                "At {faulty} of {} with shared objects, the state checker found {}, most of all for {}.",
                several(checked.len(), "point"),
                wording::harm(Harm::COLUMNS.map(total)),
                name_of(worst)
            ));
        }
    }
    if let together @ 1.0.. = total("objects_lost_with_backup") {
        let objects = counted(together, "object", "objects");
        sentences.push(format!("For {objects}, the owner and its backup had crashed together."));
    }
    if total("trades_committed") + total("trades_aborted") > 0.0 {
        let committed = counted(total("trades_committed"), "trade was", "trades were");
        sentences
            .push(format!("{committed} committed and {} aborted.", plain_number(total("trades_aborted"))));
    }
    let worst_of = |column| {
        let sign = if columns::find(column)?.better == Better::Higher { -1.0 } else { 1.0 };
        let values = checked.iter().filter_map(|point| Some((point.number(column)? * sign, *point)));
        values.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, point)| point.figure(column))
    };
    sentences.extend(worst_of("updates_applied_pct").map(|share| match share.as_str() {
        "100" => "Every point applied 100% of its object updates.".into(),
        _ => format!("The worst point applied {share}% of its object updates."),
    }));
    sentences.extend(
        worst_of("recovery_p99_ms").map(|ms| {
            format!("At the slowest point, 99% of the recoveries from a crash took at most {ms} ms.")
        }),
    );
    Some(sentences.join(" "))
}
