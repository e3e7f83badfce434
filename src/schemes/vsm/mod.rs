//! Voronoi State Management (Hu, Chang and Jiang, NIME 2008), on a Voronoi overlay network. docs/vsm.md
//! says where it departs from the paper.

mod aggregation;
mod arbitrator;
mod gateway;
mod message;
mod node;
mod overlay;
mod peer;
mod rules;
mod state;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::message::{Message, Timer};
use self::node::Participant;
use self::rules::Rules;
use self::state::ObjectParameters;
use crate::invalid::Invalid;
use crate::protocol::{Context, Node, Scheme, Setup};
use crate::units::{Bandwidth, Span};

type Cx<'a> = Context<'a, Vsm>;

/// The `[schemes.vsm]` table.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Vsm {
    /// How often an arbitrator processes the events that have reached it.
    bucket: Span,
    /// The server's virtual peers stand on a square grid with this many to a side.
    virtual_grid: u32,
    aggregators: bool,
    /// The least uplink with which a peer can be an aggregator.
    capable_uplink: Bandwidth,
    overload_pct: f64,
    underload_pct: f64,
    objects: ObjectParameters,
}

impl Default for Vsm {
    fn default() -> Self {
        Self {
            bucket: Span::from_millis(100),
            virtual_grid: 2,
            aggregators: true,
            capable_uplink: Bandwidth::from_bits_per_second(2_000_000),
            overload_pct: 70.0,
            underload_pct: 30.0,
            objects: ObjectParameters::default(),
        }
    }
}

impl Scheme for Vsm {
    const NAME: &'static str = "vsm";
    type Message = Message;
    type Timer = Timer;

    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        Box::new(Participant::new(self, setup))
    }

    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        Box::new(Participant::new(self, setup))
    }

    fn validate(&self, _setup: &Setup) -> Result<(), Invalid> {
        self.objects.validate()?;
        Invalid::unless_within("schemes.vsm.bucket", self.bucket, Span::ZERO..=Span::from_millis(500))?;
        Invalid::unless_within("schemes.vsm.virtual_grid", self.virtual_grid, 1..=32)?;
        Invalid::unless_within("schemes.vsm.overload_pct", self.overload_pct, 1.0..=100.0)?;
        Invalid::unless_within("schemes.vsm.underload_pct", self.underload_pct, 0.0..=self.overload_pct)
    }

    fn describe(&self, setup: &Setup) -> Vec<(String, String)> {
        let rules = Rules::new(self, setup);
        let mut facts = vec![
            ("virtual peers".into(), self.virtual_grid.pow(2).to_string()),
            ("neighbours".into(), format!("within {} of the cell", setup.aoi_radius + rules.margin())),
        ];
        if self.aggregators && setup.uplink != Bandwidth::UNLIMITED {
            let neighbours = rules.overload / rules.load_of_neighbours(1, setup.uplink);
            facts.push(("overload".into(), format!("from about {neighbours:.0} neighbours")));
        }
        facts
    }
}
