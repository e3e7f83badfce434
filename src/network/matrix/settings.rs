//! `network.latency_matrix`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::input::{DecimalMark, Dialect, Rules, Separator};

pub(super) const KEYS: &str = "network.latency_matrix";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MatrixSettings {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub file: String,
    /// In place of a file: the labels, and a row of delays from each.
    pub(super) sites: Option<Vec<String>>,
    pub delays: Option<Vec<Vec<f64>>>,
    /// Which of a list's columns, or of a JSON file's members, has the delays.
    pub(super) column: Option<String>,
    /// Which of a list's columns name the sites, from and to.
    pub(super) site_columns: Option<[String; 2]>,
    /// What the file has in place of a delay that was not measured.
    pub(super) gap: Option<String>,
    /// What a pair gets that was measured in neither direction.
    pub(super) fill: Option<Fill>,
    pub(super) separator: Option<Separator>,
    pub(super) decimal: Option<DecimalMark>,
    /// Whether a square table's first row and column number its sites.
    pub(super) numbered: Option<bool>,
    /// Whether each label is one site, however like another it looks.
    pub(super) exact_names: Option<bool>,
    /// By default, as the file says, or else milliseconds.
    pub(super) unit: Option<Unit>,
    /// By default, as the file says, or else true.
    pub(super) round_trip: Option<bool>,
    pub server_site: Option<SiteName>,
    pub measuring_site: Option<SiteName>,
    pub peer_sites: Option<BTreeMap<String, f64>>,
    #[serde(skip)]
    pub(super) rules: Rules,
}

impl MatrixSettings {
    /// The keys that decide the delays, with the defaults of these rules.
    pub fn to_read(&self, rules: Rules) -> Self {
        let mut settings =
            Self { server_site: None, measuring_site: None, peer_sites: None, rules, ..self.clone() };
        if rules == Rules::First {
            settings.unit.get_or_insert(Unit::Ms);
            settings.round_trip.get_or_insert(true);
        }
        settings
    }

    pub(super) fn names_columns(&self) -> bool {
        self.column.is_some() || self.site_columns.is_some()
    }

    pub(super) fn dialect(&self) -> Dialect {
        Dialect { keys: KEYS, separator: self.separator, decimal: self.decimal }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Fill {
    Median,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(untagged, expecting = "write a site's label in quotes, or its number")]
pub(crate) enum SiteName {
    Label(String),
    Number(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Unit {
    S,
    Ms,
    #[serde(alias = "µs", alias = "μs")]
    Us,
    Ns,
}

impl Unit {
    pub fn seconds(self) -> f64 {
        match self {
            Self::S => 1.0,
            Self::Ms => 1e-3,
            Self::Us => 1e-6,
            Self::Ns => 1e-9,
        }
    }
}
