//! What a scheme reports of itself.

use serde::{Deserialize, Serialize};

/// How the values of a [`Metric`] become one number, over the nodes, the window and the repeats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Merge {
    /// The mean of the values that are reported in the window.
    #[default]
    Mean,
    /// Their sum.
    Sum,
    /// The largest of them.
    Max,
    /// The largest sum of one second's values. It counts things that each node reports once a second.
    Peak,
    /// Each node's latest value when the window closes, as a mean over the nodes that are there and have one.
    Last,
}

/// A column that a scheme fills itself, through [`Context::metric`](crate::Context::metric) or
/// [`View::with_metric`](crate::View::with_metric). Reports mark it as self-reported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metric {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) name: String,
    pub(crate) merge: Merge,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) label: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) unit: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) warn_above: Option<(f64, String)>,
}

impl Metric {
    /// `name` is the column's: lower-case letters, digits and underscores.
    pub fn new(name: &str, merge: Merge) -> Self {
        Self { name: name.into(), merge, ..Self::default() }
    }

    /// What an axis calls it.
    #[must_use]
    pub fn label(self, label: &str) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Such as `"messages"`. Figures know `"%"` and `"ms"`.
    #[must_use]
    pub fn unit(self, unit: &str) -> Self {
        Self { unit: unit.into(), ..self }
    }

    /// Gives a point this warning where its value is above `limit`.
    #[must_use]
    pub fn warn_above(self, limit: f64, warning: &str) -> Self {
        Self { warn_above: Some((limit, warning.into())), ..self }
    }
}
