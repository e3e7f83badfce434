//! The scheme's type, which is its table of parameters.

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::aggregation::LoadRules;
use super::rules::Rules;
use super::state::ObjectParameters;
use crate::{Bandwidth, Context, Setup, Span};

pub(super) type Cx<'a> = Context<'a, Vsm>;

/// The `[schemes.vsm]` table.
#[derive(Clone, Copy, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Vsm {
    /// How often an arbitrator processes the events that have reached it.
    #[default(Span::from_millis(100))]
    pub(super) bucket: Span,
    /// The server's virtual peers stand on a square grid with this many to a side.
    #[default(2)]
    pub(super) virtual_grid: u32,
    #[default(true)]
    pub(super) aggregators: bool,
    /// Whether a sphere follows its crowd.
    pub(super) aggregators_move: bool,
    /// The least uplink with which a peer can be an aggregator.
    #[default(Bandwidth::from_bits_per_second(2_000_000))]
    pub(super) capable_uplink: Bandwidth,
    #[default(70.0)]
    pub(super) overload_pct: f64,
    #[default(30.0)]
    pub(super) underload_pct: f64,
    pub(super) objects: ObjectParameters,
}

impl Vsm {
    pub(super) fn rules(&self, setup: &Setup) -> Rules {
        Rules::new(self.bucket, &setup.constants)
    }

    pub(super) fn load_rules(&self, setup: &Setup) -> LoadRules {
        LoadRules::new(self.overload_pct, self.underload_pct, &setup.constants)
    }
}
