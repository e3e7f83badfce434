//! A password from the environment.

use serde::{Deserialize, Serialize};

/// It has no `Debug` and no `Display`, so that no message can hold it by mistake.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Secret {
    pub variable: String,
    value: String,
}

impl Secret {
    /// `None` where the variable is not set, or is empty.
    pub fn read(variable: &str) -> Option<Self> {
        let value = std::env::var(variable).ok().filter(|value| !value.is_empty())?;
        Some(Self { variable: variable.into(), value })
    }

    pub fn expose(&self) -> &str {
        &self.value
    }
}

/// What another program wrote, fit to be stored or shown.
pub(crate) fn without(secret: Option<&Secret>, output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output).into_owned();
    let Some(Secret { value, .. }) = secret else { return text };
    let json = serde_json::Value::from(value.as_str()).to_string();
    text.replace(value, "***").replace(&json[1..json.len() - 1], "***")
}
