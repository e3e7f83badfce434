//! The `[movement.trace]` table.

use std::path::Path;

use serde::{Deserialize, Serialize, Serializer};
use toml::Value;

use crate::input;
use crate::invalid::Invalid;
use crate::units::{Span, Speed};
use crate::workload::settings::HIGHEST_SPEED;

pub(super) const FORMS: &str = "a text table of time, id, x and y, SUMO's FCD as .xml, or a file of ns-2 or BonnMotion with movement.trace.format";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TraceSettings {
    pub file: String,
    pub(super) format: Format,
    pub(super) columns: Option<Columns>,
    pub(super) seconds_per_unit: Factor,
    pub(super) metres_per_unit: Factor,
    /// By default, as a table's header says.
    pub(super) coordinates: Option<Coordinates>,
    /// How far into the trace a run begins.
    pub(super) start: Option<Span>,
    /// By default, as the format has it.
    pub(super) presence: Option<Presence>,
    /// Whether a folder's files keep their times, or each starts at 0.
    pub(super) common_clock: Option<bool>,
    /// What schemes are told that no peer exceeds, instead of what the trace suggests.
    pub top_speed: Option<Speed>,
}

/// 1 unless it is stated. To state a 1 settles a doubt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub(super) struct Factor(Option<f64>);

impl Factor {
    pub fn get(self) -> f64 {
        self.0.unwrap_or(1.0)
    }

    pub fn is_stated(self) -> bool {
        self.0.is_some()
    }
}

impl Serialize for Factor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}

impl TraceSettings {
    /// Two formats have an extension of their own, which stands for the key.
    pub(super) fn format_of_file(&self) -> Format {
        match (self.format, input::extension(Path::new(&self.file)).as_str()) {
            (Format::Table, "movements") => Format::Bonnmotion,
            (Format::Table, "xml") => Format::SumoFcd,
            (format, _) => format,
        }
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless_within("movement.trace.seconds_per_unit", self.seconds_per_unit.get(), 1e-9..=1e6)?;
        Invalid::unless_within("movement.trace.metres_per_unit", self.metres_per_unit.get(), 1e-9..=1e6)?;
        if self.columns.is_some() && self.format_of_file() != Format::Table {
            return Err(Invalid::new("movement.trace.columns", "only a table has columns; leave this out"));
        }
        if self.coordinates == Some(Coordinates::Degrees) && self.metres_per_unit.get() != 1.0 {
            return Err(Invalid::new(
                "movement.trace.metres_per_unit",
                "degrees have their own size; leave this out",
            ));
        }
        self.top_speed.map_or(Ok(()), |speed| {
            let speed = speed.as_metres_per_second();
            Invalid::unless_within("movement.trace.top_speed", speed, 0.01..=HIGHEST_SPEED)
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Format {
    #[default]
    Table,
    Ns2,
    Bonnmotion,
    SumoFcd,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Coordinates {
    Planar,
    /// x is the longitude, and y the latitude.
    Degrees,
}

/// For how long a track's peer is in the world.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Presence {
    /// From its first row or order to its last position.
    Recorded,
    /// It rests at its last position.
    Staying,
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
