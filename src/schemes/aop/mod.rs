//! Areas of Propagation (Sueselbeck, Schiele, Seitz and Becker, ICCCN 2009), and its two baselines. As in the
//! paper, all three are one protocol with different rules for who is in a peer's AoP.
//!
//! Read `parameters`, `rules` and `message` first, then `peer` (Algorithm 2, with `direct`) and `coordinator`, the
//! server. That keeps a `client` for each peer, an `outbox` and the `objects`. Algorithm 1 is in the shared `directory`.

mod client;
mod coordinator;
mod direct;
mod message;
mod objects;
mod outbox;
mod parameters;
mod peer;
mod rules;
#[cfg(test)]
mod tests;

use self::coordinator::Coordinator;
use self::message::{AopScheme, Message, Timer};
pub(crate) use self::parameters::{Aop, ClientServer, PeerToPeer};
use self::peer::Peer;
use self::rules::{Membership, Rules};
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
                Box::new(Peer::new(self.rules(setup), setup))
            }

            fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
                Box::new(Coordinator::new(self.rules(setup), &setup.constants))
            }

            fn metrics(&self) -> Vec<Metric> {
                vec![Metric::new(peer::MEMBERS, Merge::Last).label("Mean AoP size").unit("members")]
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
