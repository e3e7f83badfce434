//! The measured columns of runs.csv and summary.csv, and their fields.

use std::fmt;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::measure::{Column, Measurements};
use crate::units::Span;

/// The one column in which no value can be news: it never was.
pub(super) const BACK_TO_NORMAL: &str = "back_to_normal_s";

static WALL_TIME: Column = Column::count("wall_s", "Wall time (s)");

/// The instruments' columns, and then the run's own.
static COLUMNS: LazyLock<Vec<&Column>> = LazyLock::new(|| {
    Measurements::default().readings().into_iter().map(|(column, _)| column).chain([&WALL_TIME]).collect()
});

/// In the order of [`COLUMNS`].
pub(super) fn fields(measured: &Measurements, wall: Span) -> Vec<Field> {
    let values = measured.readings().into_iter().map(|(_, value)| value);
    values.chain([Some(wall.as_secs_f64())]).map(Field::measured).collect()
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    COLUMNS.iter().map(|column| &*column.name)
}

/// The place of a measured column in [`COLUMNS`].
pub(super) fn position(name: &str) -> Option<usize> {
    static PLACES: LazyLock<FxHashMap<&str, usize>> = LazyLock::new(|| names().zip(0..).collect());
    PLACES.get(name).copied()
}

pub(super) fn find(name: &str) -> Option<&'static Column> {
    position(name).map(|place| COLUMNS[place])
}

/// Whether the column is a delivery's delay.
pub(super) fn is_delay(name: &str) -> bool {
    find(name).is_some_and(|column| column.delay_of.is_some())
}

/// Whether it is the age of shown positions.
pub(super) fn is_age(name: &str) -> bool {
    find(name).is_some_and(|column| column.is_age)
}

/// Whether saturation makes it a lower bound.
pub(super) fn grows_when_saturated(name: &str) -> bool {
    is_delay(name) || is_age(name)
}

/// One value of a table. What was not measured is empty, never 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Field {
    #[default]
    Empty,
    Text(String),
    Number(f64),
}

impl Field {
    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub(super) fn of_setting(value: Option<&Value>) -> Self {
        match value {
            None => Self::Empty,
            Some(Value::String(text)) => Self::text(text),
            // A seed may have more digits than a float holds.
            Some(value) => value
                .as_f64()
                .filter(|number| number.abs() < 9e15)
                .map_or_else(|| Self::text(value), Self::Number),
        }
    }

    /// Four decimals, which for a delay is a tenth of a microsecond, or three digits of a smaller number.
    pub(super) fn measured(number: Option<f64>) -> Self {
        let rounded =
            |number: f64| if number.abs() < 0.01 { format!("{number:.2e}") } else { format!("{number:.4}") };
        number
            .filter(|number| number.is_finite())
            .and_then(|number| rounded(number).parse().ok())
            .map_or(Self::Empty, Self::Number)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Text(text) => f.write_str(text),
            Self::Number(number) => write!(f, "{number}"),
        }
    }
}
