//! Which class of peers, or which site, fares worst.

use crate::measure::Grouping;
use crate::report::groups::GroupSummary;
use crate::report::naming::name_of;
use crate::report::results::Results;
use crate::words::{percentage, rounded};

/// At the first of the largest points that kept up.
pub(super) fn of(results: &Results) -> Option<String> {
    let sound = results.summaries.iter().rev().filter(|point| point.status().kept_up());
    let point = sound.max_by_key(|point| point.number("peers").unwrap_or_default() as u64)?;
    let groups = GroupSummary::all_of(point);
    let range = |(by, kind): (Grouping, &str)| {
        let column = ["mean_ms", "age_mean_ms"].into_iter().find(|column| point.number(column).is_some())?;
        let values =
            || groups.iter().filter(|it| it.by == by).filter_map(|it| Some((it.field(column).number()?, it)));
        let (least, most) =
            (values().min_by(|a, b| a.0.total_cmp(&b.0))?, values().max_by(|a, b| a.0.total_cmp(&b.0))?);
        let words = |(value, group): (f64, &GroupSummary<'_>)| {
            let missed =
                group.field("missed_pct").number().filter(|share| *share > 0.0 && column == "mean_ms");
            let missed =
                missed.map(|share| format!(" with {} missed", percentage(share))).unwrap_or_default();
            format!("{} ms{missed} for {}", rounded(value), group.name)
        };
        let measure = if column == "mean_ms" { "delay" } else { "age" };
        (most.0 > least.0 * 1.05)
            .then(|| format!("by {kind} the mean {measure} goes from {} to {}", words(least), words(most)))
    };
    let ranges = [(Grouping::Class, "class"), (Grouping::Site, "site")].into_iter().filter_map(range);
    let ranges = ranges.collect::<Vec<_>>().join("; ");
    (!ranges.is_empty())
        .then(|| format!("In {}, {ranges}. groups.csv has each, at every point.", name_of(point)))
}
