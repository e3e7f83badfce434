//! The `[movement.trace]` table.

use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::Value;

use crate::input::{self, DecimalMark, Dialect, Rules, Separator};
use crate::invalid::Invalid;
use crate::units::{Span, SpanOrOff, Speed};
use crate::workload::settings::HIGHEST_SPEED;

pub(super) const KEYS: &str = "movement.trace";
pub(super) const FORMS: &str = "a text table of time, id, x and y, SUMO's FCD as .xml, or a file of ns-2 or BonnMotion with movement.trace.format";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TraceSettings {
    pub file: String,
    pub(super) format: Format,
    pub(super) columns: Option<Columns>,
    pub(super) separator: Option<Separator>,
    pub(super) decimal: Option<DecimalMark>,
    /// By default, as the file says, or else 1.
    pub(super) seconds_per_unit: Option<f64>,
    pub(super) metres_per_unit: Option<f64>,
    /// By default, as a table's header says.
    pub(super) coordinates: Option<Coordinates>,
    /// How far into the trace a run begins.
    pub(super) start: Option<Span>,
    /// By default, as the format has it.
    pub(super) presence: Option<Presence>,
    /// Whether a folder's files keep their times, or each starts at 0.
    pub(super) common_clock: Option<bool>,
    /// The longest time between two rows that a peer still walks. By default, it follows from each track's steps.
    pub(super) longest_gap: Option<SpanOrOff>,
    /// Whether each id is one peer, however like another it looks.
    pub(super) exact_names: Option<bool>,
    /// What schemes are told that no peer exceeds, instead of what the trace suggests.
    pub top_speed: Option<Speed>,
    #[serde(skip)]
    pub(super) rules: Rules,
}

impl TraceSettings {
    /// The keys that decide the tracks, with the defaults of these rules.
    pub fn to_read(&self, rules: Rules) -> Self {
        let mut settings = Self { top_speed: None, rules, ..self.clone() };
        if rules == Rules::First {
            settings.seconds_per_unit.get_or_insert(1.0);
            settings.metres_per_unit.get_or_insert(1.0);
        }
        settings
    }

    pub(super) fn dialect(&self) -> Dialect {
        Dialect { keys: KEYS, separator: self.separator, decimal: self.decimal }
    }

    pub(super) fn is_resized(&self) -> bool {
        self.metres_per_unit.is_some_and(|factor| factor != 1.0)
    }

    /// Two formats have an extension of their own, which stands for the key.
    pub(super) fn format_of_file(&self) -> Format {
        match (self.format, input::extension(Path::new(&self.file)).as_str()) {
            (Format::Table, "movements") => Format::Bonnmotion,
            (Format::Table, "xml") => Format::SumoFcd,
            (format, _) => format,
        }
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        for (key, factor) in
            [("seconds_per_unit", self.seconds_per_unit), ("metres_per_unit", self.metres_per_unit)]
        {
            Invalid::unless_within(&format!("{KEYS}.{key}"), factor.unwrap_or(1.0), 1e-9..=1e6)?;
        }
        let of_tables = [
            ("columns", self.columns.is_some()),
            ("separator", self.separator.is_some()),
            ("decimal", self.decimal.is_some()),
        ];
        if let Some((key, _)) = of_tables.iter().find(|it| it.1 && self.format_of_file() != Format::Table) {
            return Err(Invalid::new(format!("{KEYS}.{key}"), "only a table has this; leave it out"));
        }
        if self.longest_gap.is_some_and(|it| it.0.is_some()) && !self.format_of_file().is_sampled() {
            let reason = "this format gives waypoints, between which there are no gaps; leave it out";
            return Err(Invalid::new("movement.trace.longest_gap", reason));
        }
        if self.coordinates == Some(Coordinates::Degrees) && self.is_resized() {
            let reason = "degrees have their own size; leave this out";
            return Err(Invalid::new("movement.trace.metres_per_unit", reason));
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

impl Format {
    /// Whether it gives positions from time to time, and not the waypoints of a path.
    pub fn is_sampled(self) -> bool {
        matches!(self, Self::Table | Self::SumoFcd)
    }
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
    /// Where the times start again each day.
    pub date: Option<Column>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", untagged)]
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
