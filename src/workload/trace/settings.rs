//! The `[movement.trace]` table.

use serde::{Deserialize, Serialize};
use toml::Value;

use crate::invalid::Invalid;
use crate::units::Speed;
use crate::workload::settings::HIGHEST_SPEED;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TraceSettings {
    pub file: String,
    pub(super) format: Format,
    pub(super) columns: Option<Columns>,
    pub(super) seconds_per_unit: f64,
    pub(super) metres_per_unit: f64,
    /// What schemes are told that no peer exceeds, instead of what the trace suggests.
    pub top_speed: Option<Speed>,
}

impl Default for TraceSettings {
    fn default() -> Self {
        Self {
            file: String::new(),
            format: Format::Table,
            columns: None,
            seconds_per_unit: 1.0,
            metres_per_unit: 1.0,
            top_speed: None,
        }
    }
}

impl TraceSettings {
    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless_within("movement.trace.seconds_per_unit", self.seconds_per_unit, 1e-9..=1e6)?;
        Invalid::unless_within("movement.trace.metres_per_unit", self.metres_per_unit, 1e-9..=1e6)?;
        if self.columns.is_some() && self.format != Format::Table {
            return Err(Invalid::new("movement.trace.columns", "only a table has columns; leave this out"));
        }
        self.top_speed.map_or(Ok(()), |speed| {
            let speed = speed.as_metres_per_second();
            Invalid::unless_within("movement.trace.top_speed", speed, 0.01..=HIGHEST_SPEED)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Format {
    Table,
    Ns2,
    Bonnmotion,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Columns {
    pub time: Option<Column>,
    pub id: Option<Column>,
    pub x: Option<Column>,
    pub y: Option<Column>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub(super) enum Column {
    Named(String),
    /// From 1.
    Numbered(u16),
}

impl TryFrom<Value> for Column {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        match (value.as_str(), value.as_integer().map(u16::try_from)) {
            (Some(name), _) if !name.trim().is_empty() => Ok(Self::Named(name.into())),
            (_, Some(Ok(number @ 1..))) => Ok(Self::Numbered(number)),
            _ => Err(format!("found {value}; write a name from the header, or a column's number from 1")),
        }
    }
}

impl From<Column> for Value {
    fn from(column: Column) -> Self {
        match column {
            Column::Named(name) => name.into(),
            Column::Numbered(number) => i64::from(number).into(),
        }
    }
}
