//! The `[live]` table.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use toml::Value;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LiveSettings {
    pub peers_per_process: PeersPerProcess,
    pub keep_cores_awake: bool,
}

/// A number, or `None` for `"auto"`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub(crate) struct PeersPerProcess(pub Option<NonZeroU32>);

impl TryFrom<Value> for PeersPerProcess {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let number = value.as_integer().and_then(|number| NonZeroU32::new(number.try_into().ok()?));
        if number.is_none() && value.as_str() != Some("auto") {
            return Err(format!("found {value}; write \"auto\" or a whole number of 1 or more"));
        }
        Ok(Self(number))
    }
}

impl From<PeersPerProcess> for Value {
    fn from(setting: PeersPerProcess) -> Self {
        setting.0.map_or("auto".into(), |number| number.get().into())
    }
}
