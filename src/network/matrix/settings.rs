//! `network.latency_matrix`.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::input::{self, Row, quoted};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    pub(super) unit: Unit,
    pub(super) round_trip: bool,
    pub server_site: Option<SiteName>,
    pub measuring_site: Option<SiteName>,
    pub peer_sites: Option<BTreeMap<String, f64>>,
}

impl Default for MatrixSettings {
    fn default() -> Self {
        Self {
            file: String::new(),
            sites: None,
            delays: None,
            column: None,
            site_columns: None,
            gap: None,
            unit: Unit::Ms,
            round_trip: true,
            server_site: None,
            measuring_site: None,
            peer_sites: None,
        }
    }
}

impl MatrixSettings {
    /// The keys that decide the delays.
    pub fn without_places(&self) -> Self {
        Self { server_site: None, measuring_site: None, peer_sites: None, ..self.clone() }
    }

    /// A warning where the file states another unit than the one that is applied.
    pub(super) fn other_unit(&self, stated: Option<input::Unit>, place: &str) -> Option<String> {
        (stated?.seconds()? != self.unit.seconds())
            .then(|| format!("the unit in {} is not applied; set network.latency_matrix.unit", quoted(place)))
    }

    /// Warnings where the name of the delays says otherwise than the keys.
    pub(super) fn doubts(&self, header: &Row<'_>, column: usize) -> impl Iterator<Item = String> + use<> {
        let name = header.cell(column);
        let is_one_way = header.has_word(column, &["owd"])
            || name.to_lowercase().replace(['_', '-', ' '], "").contains("oneway");
        let halved = (is_one_way && self.round_trip).then(|| {
            format!(
                "{} was halved, as a round trip; set network.latency_matrix.round_trip = false",
                quoted(name)
            )
        });
        self.other_unit(header.unit_of(column), name).into_iter().chain(halved)
    }

    /// One way.
    pub(super) fn seconds_per_unit(&self) -> f64 {
        self.unit.seconds() / if self.round_trip { 2.0 } else { 1.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "write a site's label in quotes, or its number")]
pub(crate) enum SiteName {
    Label(String),
    Number(i64),
}

impl fmt::Display for SiteName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(label) => label.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Unit {
    S,
    Ms,
    #[serde(alias = "µs")]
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
