//! A point's settings as a record has them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::experiment::Settings;

/// Every setting. It is untyped, so that a report reads the folders of any release and any user's scheme. A sweep's
/// points differ in few tables, and share the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Map<String, Value>", into = "Map<String, Value>")]
pub(crate) struct StoredSettings(Vec<Arc<(String, Value)>>);

impl StoredSettings {
    pub(super) fn of(settings: &Settings) -> Self {
        serde_json::to_value(settings).and_then(serde_json::from_value).expect("settings are JSON")
    }

    /// The value of a dotted key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let mut parts = key.split('.');
        let table = parts.next().and_then(|first| self.0.iter().find(|entry| entry.0 == first))?;
        parts.try_fold(&table.1, |value, part| value.get(part))
    }

    pub fn to_json(&self) -> Value {
        Value::Object(self.clone().into())
    }

    pub fn share_with(&mut self, other: &Self) {
        for (ours, theirs) in self.0.iter_mut().zip(&other.0).filter(|(ours, theirs)| ours == theirs) {
            *ours = theirs.clone();
        }
    }
}

impl From<Map<String, Value>> for StoredSettings {
    fn from(tables: Map<String, Value>) -> Self {
        Self(tables.into_iter().map(Arc::new).collect())
    }
}

impl From<StoredSettings> for Map<String, Value> {
    fn from(settings: StoredSettings) -> Self {
        settings.0.into_iter().map(Arc::unwrap_or_clone).collect()
    }
}
