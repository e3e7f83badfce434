//! Whether a record belongs to the folder that it lies in.

use serde_json::Value;

use super::manifest::Manifest;
use super::record::{PROBES_PER_SEARCH, Record};
use crate::experiment::{Plan, Settings, goes_without_saying};
use crate::keys;
use crate::units::{Bandwidth, Span};
use crate::workload::Model;

/// Why the folder's experiment would not have made this record.
pub(super) fn objection(record: &Record, manifest: &Manifest, plan: &Plan) -> Option<String> {
    let is_live = !manifest.is_simulated();
    if record.measurements.as_ref().is_some_and(|measured| measured.health.is_some() != is_live) {
        return Some(format!("it was not run with --engine {}", manifest.engine));
    }
    let (index, is_search) = (record.point.index, manifest.capacity_ceiling.is_some());
    let Some(mut planned) = plan.settings_of(if is_search { index / PROBES_PER_SEARCH } else { index })
    else {
        return Some(format!("the experiment has no point {index}"));
    };
    // Reading them fills in the keys that an earlier release did not have.
    let recorded: Settings = match serde_json::from_value(record.point.settings.to_json()) {
        Ok(recorded) => recorded,
        Err(error) => return Some(format!("its settings cannot be read ({error})")),
    };
    if is_search {
        planned.peers = (index % PROBES_PER_SEARCH) as u32;
    }
    if planned.movement.model == Model::Trace {
        planned.peers = recorded.peers;
    } else {
        planned.movement.trace = None;
    }
    if record.repeat >= plan.overall.repeats_at(&planned, !is_live) {
        return Some(format!("the experiment has no repeat {}", record.repeat));
    }
    planned.repeats = recorded.repeats;
    planned.keep_own_program();
    planned.schemes.retain(|name, _| name == planned.scheme);
    let [planned, recorded] =
        [planned, recorded].map(|it| serde_json::to_value(it).expect("settings are JSON"));
    difference("", &planned, &recorded)
}

fn difference(key: &str, planned: &Value, recorded: &Value) -> Option<String> {
    if let (Value::Object(planned), Value::Object(recorded)) = (planned, recorded) {
        let inner = |(name, planned)| difference(&keys::join(key, name), planned, recorded.get(name)?);
        return planned.iter().map(|(name, value)| (name.as_str(), value)).find_map(inner);
    }
    let show = |value: &Value| if value.is_null() { "unset".into() } else { value.to_string() };
    (!is_same(key, planned, recorded))
        .then(|| format!("its {key} is {}, and the experiment's is {}", show(recorded), show(planned)))
}

/// A scheme's own parameters are planned as they were typed, and recorded as the scheme writes them.
fn is_same(key: &str, planned: &Value, recorded: &Value) -> bool {
    let texts = planned.as_str().zip(recorded.as_str());
    let spans = texts.and_then(|(a, b)| Some(a.parse::<Span>().ok()? == b.parse().ok()?));
    let rates = texts.and_then(|(a, b)| Some(a.parse::<Bandwidth>().ok()? == b.parse().ok()?));
    let numbers = planned.as_f64().zip(recorded.as_f64()).map(|(a, b)| (a - b).abs() <= 0.005);
    let is_unsaid = |value: &Value| value.is_null() || goes_without_saying(key, value);
    planned == recorded
        || is_unsaid(planned) && is_unsaid(recorded)
        || key.starts_with("schemes.") && spans.or(rates).or(numbers) == Some(true)
}
