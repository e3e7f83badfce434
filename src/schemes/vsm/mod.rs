//! Voronoi State Management (Hu, Chang and Jiang, NIME 2008), on a Voronoi overlay network. docs/vsm.md
//! says where it departs from the paper.
//!
//! Read in this order. Each step uses only those before it.
//!
//! 1. `rules`, then `overlay`: cells and neighbours.
//! 2. `aggregation`, which balances load, and `state`, which keeps objects. Neither knows of the other.
//! 3. `parameters` and `message`, which put those parts' settings and messages together.
//! 4. The roles `arbitrator`, `peer` and `gateway`, and `node`, which hands each call to a part or a role.

mod aggregation;
mod arbitrator;
mod gateway;
mod message;
mod node;
mod overlay;
mod parameters;
mod peer;
mod rules;
mod state;
#[cfg(test)]
mod tests;

use self::aggregation::AggregationScheme;
use self::message::{Message, Timer};
use self::node::VsmNode;
use self::overlay::OverlayScheme;
pub(crate) use self::parameters::Vsm;
use crate::{Bandwidth, Invalid, Merge, Metric, Node, Scheme, Setup, Span};

impl OverlayScheme for Vsm {}
impl AggregationScheme for Vsm {}

/// About what the busiest peer sends while all join at once, as measured with 100 to 1,000 peers.
const JOINING_BITS: u64 = 160_000;
/// A thinner uplink is saturated after any warm-up.
const THINNEST_UPLINK_BITS: u64 = 8000;

impl Scheme for Vsm {
    const NAME: &'static str = "vsm";
    const TITLE: &'static str = "Voronoi State Management";
    type Message = Message;
    type Timer = Timer;

    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        Box::new(VsmNode::new(self, setup))
    }

    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        Box::new(VsmNode::new(self, setup))
    }

    fn metrics(&self) -> Vec<Metric> {
        let for_want_of_peers = "the server did most of the aggregating, for want of capable peers";
        vec![
            Metric::new(node::AGGREGATORS, Merge::Peak).label("Most aggregators at one time"),
            Metric::new(node::BY_SERVER, Merge::Mean)
                .label("Aggregated by the server")
                .unit("%")
                .warn_above(50.0, for_want_of_peers),
            Metric::new(aggregation::HANDOFFS, Merge::Sum).label("Hand-offs of peers"),
        ]
    }

    fn validate(&self, _setup: &Setup) -> Result<(), Invalid> {
        self.objects.validate()?;
        Invalid::unless_within("schemes.vsm.bucket", self.bucket, Span::ZERO..=Span::from_millis(500))?;
        Invalid::unless_within("schemes.vsm.virtual_grid", self.virtual_grid, 1..=32)?;
        Invalid::unless_within("schemes.vsm.overload_pct", self.overload_pct, 1.0..=100.0)?;
        Invalid::unless_within("schemes.vsm.underload_pct", self.underload_pct, 0.0..=self.overload_pct)
    }

    fn extra_warmup(&self, setup: &Setup) -> Span {
        Span::from_secs(JOINING_BITS / setup.uplink.as_bits_per_second().max(THINNEST_UPLINK_BITS))
    }

    fn describe(&self, setup: &Setup) -> Vec<(String, String)> {
        let rules = self.rules(setup);
        let mut facts = vec![
            ("virtual peers".into(), self.virtual_grid.pow(2).to_string()),
            ("neighbours".into(), format!("within {} of the cell", setup.aoi_radius + rules.margin())),
        ];
        if self.aggregators && setup.uplink != Bandwidth::UNLIMITED {
            let load_rules = self.load_rules(setup);
            let neighbours = load_rules.overload / load_rules.load_of_neighbours(1, setup.uplink);
            facts.push(("overload".into(), format!("from about {neighbours:.0} neighbours")));
        }
        facts
    }
}
