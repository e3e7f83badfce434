//! Areas of Propagation (Sueselbeck, Schiele, Seitz and Becker, ICCCN 2009), and its two baselines. As in the
//! paper, all three are one protocol with different rules for who is in a peer's AoP.
//!
//! Read `parameters`, `rules` and `message` first, then `peer` (Algorithm 2, with `direct`) and `coordinator`, the
//! server. That keeps a `client` for each peer, an `outbox` and the `objects`. Algorithm 1 is in the shared `directory`.
//!
//! Without a central server, a `zoned` peer wraps both: an `election` fills the `seats` of the `zones`, and each
//! `superpeer` runs a coordinator.

mod client;
mod coordinator;
mod direct;
mod election;
mod message;
mod objects;
mod outbox;
mod parameters;
mod peer;
mod rules;
mod seats;
mod superpeer;
#[cfg(test)]
mod tests;
mod zoned;
#[cfg(test)]
mod zoned_tests;
mod zones;

use self::coordinator::Coordinator;
use self::election::Introducer;
use self::message::{AopScheme, Message, Timer};
use self::parameters::Coordination;
pub(crate) use self::parameters::{Aop, ClientServer, PeerToPeer};
use self::peer::Peer;
use self::rules::{Membership, Rules};
use self::zoned::ZonedPeer;
use crate::{Invalid, Merge, Metric, Node, Scheme, Setup};

macro_rules! impl_scheme {
    ($scheme:ident, $name:literal, $title:literal, $membership:expr) => {
        impl $scheme {
            fn rules(&self, setup: &Setup) -> Rules {
                Rules::new($membership, Aop::from(*self), &setup.constants)
            }
        }

        impl AopScheme for $scheme {}

        impl Scheme for $scheme {
            const NAME: &'static str = $name;
            const TITLE: &'static str = $title;
            type Message = Message;
            type Timer = Timer;

            fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
                let rules = self.rules(setup);
                match rules.zones {
                    None => Box::new(Peer::new(rules, setup)),
                    Some(zones) => Box::new(ZonedPeer::new(rules, zones, setup)),
                }
            }

            fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
                let rules = self.rules(setup);
                match rules.zones {
                    None => Box::new(Coordinator::new(rules, &setup.constants)),
                    Some(zones) => Box::new(Introducer::new(zones)),
                }
            }

            fn metrics(&self) -> Vec<Metric> {
                let mut metrics =
                    vec![Metric::new(peer::MEMBERS, Merge::Last).label("Mean AoP size").unit("members")];
                if Aop::from(*self).coordinator == Coordination::Superpeers {
                    metrics.push(Metric::new(zoned::CHANGES, Merge::Sum).label("New superpeers"));
                }
                metrics
            }

            fn validate(&self, setup: &Setup) -> Result<(), Invalid> {
                self.rules(setup).validate($name, setup)
            }

            fn describe(&self, setup: &Setup) -> Vec<(String, String)> {
                self.rules(setup).describe(setup)
            }
        }
    };
}

impl_scheme!(Aop, "aop", "Areas of Propagation (AoP)", Membership::Nearest);
impl_scheme!(PeerToPeer, "p2p", "full peer-to-peer", Membership::Everyone);
impl_scheme!(ClientServer, "server", "client/server", Membership::NoOne);
