//! What a caption says of the stages and faults, from the stored settings.

use itertools::Itertools;
use serde_json::Value;

use crate::report::columns::Field;
use crate::report::naming::{quantity, typeset};
use crate::report::results::{Results, Summary};
use crate::words::{listed, several};

/// More would crowd out the rest of a caption.
const MOST_NAMED: usize = 8;

/// The words for each of a fault's keys.
const FAULT_KEYS: [(&str, &str); 9] = [
    ("share_pct", " of {}% of the peers"),
    ("peers", " of the peers {}"),
    ("class", " in the class {}"),
    ("site", " at the site {}"),
    ("delay", ", with {} more delay"),
    ("jitter", ", with ± {} jitter"),
    ("loss_pct", ", with {}% loss"),
    ("at", ", at {}"),
    ("lasts", " for {}"),
];

/// Such as `, through 3 stages and 1 fault`.
pub(super) fn extent(results: &Results) -> String {
    let count = |of_faults: bool, thing: &str| {
        let own =
            |point: &Summary| point.planned_phases().filter(|(_, is_fault)| *is_fault == of_faults).count();
        let (least, most) = results.summaries.iter().map(own).minmax().into_option()?;
        (most > 0).then(|| format!("{}{}", if least < most { "up to " } else { "" }, several(most, thing)))
    };
    match listed([count(false, "stage"), count(true, "fault")].into_iter().flatten()) {
        counts if counts.is_empty() => counts,
        counts => format!(", through {counts}"),
    }
}

/// A sentence for the stages, and one for the faults.
pub(super) fn sentences(results: &Results) -> impl Iterator<Item = String> {
    stages(results).into_iter().chain(faults(results))
}

/// The value that a key has at every point.
fn shared<'r>(results: &'r Results, key: &str) -> Option<&'r Value> {
    results.summaries.iter().map(|point| point.point.setting(key)).all_equal_value().ok()?
}

fn text(value: &Value) -> String {
    match value {
        Value::Array(items) => listed(items.iter().map(text)),
        _ => typeset(&Field::of_setting(Some(value))),
    }
}

fn abridged(mut parts: Vec<String>) -> String {
    if parts.len() > MOST_NAMED {
        let more = parts.split_off(MOST_NAMED).len();
        parts.push(format!("and {more} more"));
    }
    parts.join("; ")
}

fn stages(results: &Results) -> Option<String> {
    let point = results.summaries.iter().find(|point| point.point.setting("load.stages").is_some())?;
    let Some(stages) = shared(results, "load.stages").and_then(Value::as_array) else {
        return Some("The stages differ between the points.".into());
    };
    let stage = |(stage, (name, _)): (&Value, (String, bool))| match &stage["online_pct"] {
        Value::Null => format!("“{name}” for {}", text(&stage["over"])),
        share => format!("“{name}” to {}% over {}", text(share), text(&stage["over"])),
    };
    let start =
        shared(results, "load.start_pct").map(|share| format!(", from {}% of the peers online", text(share)));
    let stages = abridged(stages.iter().zip(point.planned_phases()).map(stage).collect());
    Some(format!("Stages{}: {stages}.", start.unwrap_or_default()))
}

fn faults(results: &Results) -> Option<String> {
    let planned = results.summaries.iter().flat_map(Summary::planned_phases);
    let names = planned.filter(|(_, is_fault)| *is_fault).map(|(name, _)| name).unique();
    let own = |name: &str, key: &str| shared(results, &format!("faults.{name}.{key}"));
    let start = |name: &String| quantity(&Field::of_setting(own(name, "at"))).map_or(f64::MAX, |it| it.0);
    let fault = |name: String| {
        let kind = own(&name, "kind").map_or("fault".into(), text);
        let what = match kind.as_str() {
            "restart" | "pause" => format!("a {kind} of the server"),
            "degrade" => "worse links".into(),
            _ => format!("a {kind}"),
        };
        let details =
            FAULT_KEYS.iter().filter_map(|(key, words)| Some(words.replace("{}", &text(own(&name, key)?))));
        let title = if name == kind { String::new() } else { format!("“{name}”, ") };
        format!("{title}{what}{}", details.collect::<String>())
    };
    let faults = Vec::from_iter(names.sorted_by(|a, b| start(a).total_cmp(&start(b))).map(fault));
    (!faults.is_empty()).then(|| format!("Faults: {}.", abridged(faults)))
}
