//! `KEY=VALUE` conditions, which choose some of a folder's points.

use super::columns::Field;
use super::naming::{is_same, unique};
use super::results::{Results, Summary, column_of_key};
use crate::experiment::KeyValue;
use crate::keys;
use crate::words::listed;

const MOST_VALUES_NAMED: usize = 12;

/// Whether the text is the value, or a list with commas that has it. `0.1s` is `100ms`.
fn names(text: &str, value: &Field) -> bool {
    let is_it = |text: &str| is_same(&text.parse().map_or_else(|_| Field::text(text), Field::Number), value);
    *value == Field::text(text) || text.split(',').map(str::trim).any(is_it)
}

/// Conditions on one key are alternatives. A point to which a key does not apply is the same for all its values.
pub(super) fn admits(conditions: &[KeyValue], point: &Summary) -> bool {
    conditions.iter().all(|KeyValue { key, .. }| {
        let value = point.field(key);
        let mut alike = conditions.iter().filter(|it| column_of_key(&it.key) == column_of_key(key));
        value == Field::Empty || alike.any(|it| names(&it.value, &value))
    })
}

/// Why the conditions cannot be meant for these points.
pub(super) fn objection(conditions: &[KeyValue], points: &[&Summary], swept: &[&str]) -> Option<String> {
    for KeyValue { key, value } in conditions {
        let known =
            unique(points.iter().map(|point| point.field(key)).filter(|field| *field != Field::Empty));
        if known.is_empty() || points.iter().any(|point| point.column(key).is_some()) {
            return Some(keys::unknown("swept key", key, swept.iter().copied()));
        }
        let is_known = |text: &str| known.iter().any(|it| names(text, it));
        if !known.contains(&Field::text(value)) && !value.split(',').all(is_known) {
            let more = if known.len() > MOST_VALUES_NAMED { ", among others" } else { "" };
            return Some(format!(
                "{key}={value} names a value that no point has; {key} is {}{more}",
                listed(known.iter().take(MOST_VALUES_NAMED))
            ));
        }
    }
    let is_empty = !conditions.is_empty() && !points.iter().any(|point| admits(conditions, point));
    is_empty.then(|| format!("no point has {}", listed(conditions)))
}

impl Results {
    /// Whether a key has several values among the points to which it applies.
    pub fn varies(&self, key: &str) -> bool {
        let mut values = self.summaries.iter().map(|point| point.field(key)).filter(|it| *it != Field::Empty);
        values.next().is_some_and(|first| values.any(|value| value != first))
    }

    /// The points that meet the conditions, or why none is meant.
    pub fn select(&self, conditions: &[KeyValue]) -> Result<Self, String> {
        let all: Vec<&Summary> = self.summaries.iter().chain(self.unrun()).collect();
        objection(conditions, &all, &self.point_columns()).map_or(Ok(()), Err)?;
        let chosen = |point: &&Summary| admits(conditions, point);
        let mut manifest = self.manifest.clone();
        // Some of a search's probes do not tell what it found.
        manifest
            .capacity_ceiling
            .take_if(|_| conditions.iter().any(|it| ["peers", "status"].contains(&&*it.key)));
        let summaries: Vec<Summary> = self.summaries.iter().filter(chosen).cloned().collect();
        if summaries.is_empty() {
            return Err(format!("no point with {} has been run", listed(conditions)));
        }
        let (planned, left_out) = (self.unrun().filter(chosen).cloned().collect(), self.left_out.clone());
        Ok(Self { manifest, summaries, planned, left_out, lacking: Vec::new() })
    }
}
