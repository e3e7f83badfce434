//! `[figure]`, whose keys are also the options of `plot`.

use std::ops::Range;
use std::str::FromStr;

use derive_more::Display;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use toml::Value;

use crate::keys;

const MILLIMETRES_PER_INCH: f64 = 25.4;
const UNITS: [(&str, f64); 4] =
    [("cm", 10.0), ("mm", 1.0), ("in", MILLIMETRES_PER_INCH), ("pt", MILLIMETRES_PER_INCH / 72.0)];

/// What is left out is chosen from the sweep.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FigureSettings {
    pub kind: Option<FigureKind>,
    pub x: Option<String>,
    /// A panel each.
    #[serde(deserialize_with = "one_or_more")]
    pub y: Option<Vec<String>>,
    pub series: Option<String>,
    #[serde(rename = "where", deserialize_with = "entries", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<KeyValue>,
    pub width: Option<PaperWidth>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bare: bool,
    pub title: Option<String>,
    pub caption: Option<CaptionLength>,
    pub x_label: Option<String>,
    pub y_label: Option<String>,
    /// What to call a scheme, a series, or a column's panel.
    #[serde(deserialize_with = "entries", skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<KeyValue>,
    pub x_range: Option<AxisRange>,
    pub y_range: Option<AxisRange>,
    pub x_scale: Option<Spacing>,
    pub y_scale: Option<Spacing>,
    pub saturated: Option<SaturatedDelays>,
}

impl FigureSettings {
    /// As `x`, the seconds of a run.
    pub const TIME: &str = "time";

    pub fn is_along_time(&self) -> bool {
        self.x.as_deref() == Some(Self::TIME)
    }

    pub fn lets_saturated_leave(&self) -> bool {
        self.saturated == Some(SaturatedDelays::OffChart)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FigureKind {
    #[default]
    Line,
    Cdf,
    Heatmap,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Spacing {
    Linear,
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CaptionLength {
    Full,
    /// The method and the assumptions. The report has the full one.
    Brief,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SaturatedDelays {
    Shown,
    /// The axis is made for the points that kept up.
    OffChart,
}

/// `KEY=VALUE`.
#[derive(Clone, Debug, Display, Serialize)]
#[display("{key}={value}")]
#[serde(into = "String")]
pub(crate) struct KeyValue {
    pub key: String,
    pub value: String,
}

impl FromStr for KeyValue {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
        let (key, value) = parts.filter(|it| !it.0.is_empty()).ok_or(format!("{text:?} is not KEY=VALUE"))?;
        Ok(Self { key: key.into(), value: value.into() })
    }
}

impl From<KeyValue> for String {
    fn from(entry: KeyValue) -> Self {
        entry.to_string()
    }
}

/// Each item of a list, or the one value, as text.
fn texts(value: Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.into_iter().flat_map(texts).collect(),
        Value::String(text) => vec![text],
        other => vec![other.to_string()],
    }
}

fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(texts))
}

/// From a table, or from texts as the command line has them.
fn entries<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<KeyValue>, D::Error> {
    let of_key = |(key, values): (String, Value)| {
        texts(values).into_iter().map(move |value| KeyValue { key: key.clone(), value })
    };
    match Value::deserialize(deserializer)? {
        Value::Table(table) => Ok(keys::flatten(&table).into_iter().flat_map(of_key).collect()),
        other => texts(other).iter().map(|text| text.parse().map_err(Error::custom)).collect(),
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub(crate) struct PaperWidth {
    millimetres: f64,
}

impl PaperWidth {
    pub fn as_inches(self) -> f64 {
        self.millimetres / MILLIMETRES_PER_INCH
    }
}

impl TryFrom<Value> for PaperWidth {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let text = texts(value).concat();
        let in_unit =
            |(unit, size): &(&str, f64)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * size);
        let millimetres = UNITS.iter().find_map(in_unit).filter(|width| (50.0..=600.0).contains(width));
        let refusal = || format!("found {text:?}; give 5 to 60 cm, in cm, mm, in or pt, as in 8.5cm");
        millimetres.map(|millimetres| Self { millimetres }).ok_or_else(refusal)
    }
}

impl From<PaperWidth> for String {
    fn from(width: PaperWidth) -> Self {
        format!("{}mm", width.millimetres)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct AxisRange([f64; 2]);

impl AxisRange {
    pub fn get(self) -> Range<f64> {
        self.0[0]..self.0[1]
    }
}

impl TryFrom<Value> for AxisRange {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let text = texts(value).join(":");
        let ends = text.replace("..", ":");
        let ends: Vec<f64> =
            ends.split([':', ',']).map(|end| end.trim().parse().unwrap_or(f64::NAN)).collect();
        match ends[..] {
            [low, high] if high - low >= 1e-5 * high.abs().max(1.0) && low.abs().max(high.abs()) <= 1e15 => {
                Ok(Self([low, high]))
            }
            _ => Err(format!(
                "found {text:?}; give a lower and a higher number in the axis's unit, as in 0:100"
            )),
        }
    }
}
