//! What the state checker found out about shared objects.

use crate::report::figures::name_of;
use crate::report::plot::plain_number;
use crate::report::results::{Results, Summary};
use crate::report::words::{counted, figure, listed, points};

/// A column, and what one and many of it are called.
const FAULTS: [(&str, &str, &str); 4] = [
    ("double_owned", "object owned twice", "objects owned twice"),
    ("objects_lost", "object lost", "objects lost"),
    ("trades_torn", "trade torn", "trades torn"),
    ("trades_in_doubt", "trade left in doubt", "trades left in doubt"),
];

/// `None` where no point has shared objects.
pub(super) fn of(results: &Results) -> Option<String> {
    let checked: Vec<&Summary> =
        results.summaries.iter().filter(|point| point.number("objects_lost").is_some()).collect();
    let total = |column| checked.iter().filter_map(|point| point.number(column)).sum::<f64>();
    let faults_at = |point: &Summary| FAULTS.iter().filter_map(|fault| point.number(fault.0)).sum::<f64>();
    let worst = checked.iter().max_by(|a, b| faults_at(a).total_cmp(&faults_at(b)))?;

    let mut sentences = Vec::new();
    match checked.iter().filter(|point| faults_at(point) > 0.0).count() {
        0 => sentences.push(format!(
            "At {} with shared objects, the state checker found no object lost or owned twice, and no trade torn or left in doubt.",
            points(checked.len())
        )),
        faulty => {
            let faults = FAULTS.iter().filter(|fault| total(fault.0) > 0.0);
            sentences.push(format!(
                "At {faulty} of {} with shared objects, the state checker found {}, most of all for {}.",
                points(checked.len()),
                listed(faults.map(|(column, one, many)| counted(total(column), one, many))),
                name_of(worst)
            ));
        }
    }
    if let together @ 1.0.. = total("objects_lost_with_backup") {
        let objects = counted(together, "object", "objects");
        sentences.push(format!("For {objects}, the owner and its backup had failed together."));
    }
    if total("trades_committed") + total("trades_aborted") > 0.0 {
        let committed = counted(total("trades_committed"), "trade was", "trades were");
        sentences
            .push(format!("{committed} committed and {} aborted.", plain_number(total("trades_aborted"))));
    }
    let extreme = |column, sign: f64| {
        let values = checked.iter().filter_map(|point| Some((point.number(column)? * sign, *point)));
        values.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, point)| figure(point, column))
    };
    sentences.extend(extreme("updates_applied_pct", -1.0).map(|share| match share.as_str() {
        "100" => "Every point applied 100% of its object updates.".into(),
        _ => format!("The worst point applied {share}% of its object updates."),
    }));
    sentences.extend(
        extreme("recovery_p99_ms", 1.0).map(|ms| {
            format!("At the slowest point, 99% of the recoveries from a crash took at most {ms} ms.")
        }),
    );
    Some(sentences.join(" "))
}
