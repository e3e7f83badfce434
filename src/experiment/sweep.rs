//! From a sweep's axes to its points, and `--set`.

use toml::{Table, Value};

use super::BadInput;
use super::faults;
use crate::invalid::Invalid;
use crate::keys;

pub(super) const MAX_POINTS: usize = 2000;

/// A key, and the key that it stands in for where it is given.
const REPLACEMENTS: [(&str, &str); 5] = [
    ("world.peers_per_km2", "world.size"),
    (CLASSES, "network.uplink"),
    ("network.latency_matrix", "network.delay"),
    ("network.latency_matrix.sites", "network.latency_matrix.file"),
    ("network.latency_matrix.delays", "network.latency_matrix.file"),
];
const CLASSES: &str = "network.classes";
/// New weights do not add to the old ones.
const WEIGHTS: &str = "network.latency_matrix.peer_sites";

/// Those that hold in this table. Classes that are more than uplinks stay, and `network.uplink` is their default.
pub(super) fn replacements_in(table: &Table) -> Vec<(&'static str, &'static str)> {
    let is_an_uplink =
        |class: &Value| class.as_table().is_some_and(|it| it.len() == 2 && it.contains_key("uplink"));
    let holds = |(replacement, _): &(&str, &str)| {
        keys::get(table, replacement).is_some_and(|value| {
            *replacement != CLASSES || value.as_array().is_none_or(|classes| classes.iter().all(is_an_uplink))
        })
    };
    REPLACEMENTS.into_iter().filter(holds).collect()
}

/// Dotted keys with their values at one point.
pub(crate) type Assignments = Vec<(String, Value)>;

/// Sets a key so that it takes effect, which means removing whatever would replace it.
pub(super) fn assign(table: &mut Table, key: &str, value: Value) {
    for (replacement, _) in replacements_in(table).into_iter().filter(|(_, replaced)| *replaced == key) {
        keys::remove(table, replacement);
    }
    keys::set(table, key, value);
}

/// Applies one `--set KEY=VALUE` to a file's table, and returns the key.
pub(super) fn apply_override(file: &mut Table, argument: &str) -> Result<String, BadInput> {
    let Some((key, text)) = argument
        .split_once('=')
        .map(|(key, text)| (key.trim(), text.trim()))
        .filter(|(key, _)| !key.is_empty())
    else {
        return Err(BadInput(format!("--set {argument}: write KEY=VALUE, as in --set network.delay=35ms")));
    };
    let value = if key == "name" { text.trim_matches('"').into() } else { value_of(text) };
    let mut axes = file.get("sweep").and_then(Value::as_table).map(keys::flatten).unwrap_or_default();
    match key.strip_prefix("sweep.") {
        Some(swept) => match axes.iter_mut().find(|(axis, _)| axis == swept) {
            Some((_, values)) => *values = value,
            None => axes.push((swept.into(), value)),
        },
        None => {
            axes.retain(|(axis, _)| axis != key);
            if key == "repeats" {
                file.remove("small_worlds");
            }
            let flat = keys::flatten(&Table::from_iter([(key.to_owned(), value)]));
            if WEIGHTS.starts_with(key) && flat.iter().any(|it| it.0.starts_with(WEIGHTS)) {
                keys::remove(file, WEIGHTS);
            }
            for (key, value) in flat {
                assign(file, &key, value);
            }
            faults::key_by_name(file)
                .map_err(|invalid| BadInput(format!("--set {argument}: {}", invalid.reason)))?;
        }
    }
    if file.get("sweep").is_none_or(Value::is_table) && key != "sweep" && !key.starts_with("sweep[") {
        file.insert("sweep".into(), Table::from_iter(axes).into());
    }
    Ok(key.into())
}

/// TOML where it is TOML, and otherwise text, also inside a list: a shell has usually eaten the quotes.
fn value_of(text: &str) -> Value {
    text.parse().unwrap_or_else(|_| match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(items) => Value::Array(items.split(',').map(|item| value_of(item.trim())).collect()),
        None => text.into(),
    })
}

#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub key: String,
    pub values: Vec<Value>,
}

pub(super) fn axes(sweep: &Table) -> Result<Vec<Axis>, Invalid> {
    let axis = |(key, values): (String, Value)| {
        let refuse = |reason: String| Err(Invalid::new(format!("sweep.{key}"), reason));
        let Value::Array(values) = values else {
            return refuse(format!("an axis is a list; write [{values}]"));
        };
        if values.is_empty() || values.len() > MAX_POINTS {
            return refuse(format!("the axis has {} values; give 1 to {MAX_POINTS}", values.len()));
        }
        match values.iter().enumerate().find(|(index, value)| values[..*index].contains(value)) {
            Some((_, value)) => {
                refuse(format!("{value} is listed twice; for more runs of a point, raise repeats"))
            }
            None => Ok(Axis { key, values }),
        }
    };
    keys::flatten(sweep).into_iter().map(axis).collect()
}

/// Every combination, with the last axis changing fastest.
pub(super) fn product(axes: &[Axis], extra_points: usize) -> Result<Vec<Assignments>, Invalid> {
    let count = axes
        .iter()
        .fold(1usize, |count, axis| count.saturating_mul(axis.values.len()))
        .saturating_add(extra_points);
    if count > MAX_POINTS {
        return Err(Invalid::new(
            "sweep",
            format!(
                "it has {count} points, and the limit is {MAX_POINTS}; shorten an axis or split the experiment"
            ),
        ));
    }
    Ok(axes.iter().fold(vec![Vec::new()], |points, axis| {
        let extend = |point: Assignments| {
            axis.values.iter().map(move |value| [&point[..], &[(axis.key.clone(), value.clone())]].concat())
        };
        points.into_iter().flat_map(extend).collect()
    }))
}
