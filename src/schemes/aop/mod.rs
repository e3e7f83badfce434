//! Areas of Propagation (Sueselbeck, Schiele, Seitz and Becker, ICCCN 2009), and its two baselines. As in the
//! paper, all three are one protocol with different rules for who is in a peer's AoP.
//!
//! Read `rules` and `message` first, then `peer` (Algorithm 2) and `coordinator`, the server. The server
//! keeps a `client` for each peer, their positions in the `directory` (Algorithm 1), and the `objects`.

mod client;
mod coordinator;
mod directory;
mod message;
mod objects;
mod peer;
mod rules;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::coordinator::Coordinator;
use self::message::{AopScheme, Message, Timer};
use self::peer::Peer;
use self::rules::{MemberUpdates, Membership, Rules};
use crate::{Invalid, Merge, Metric, Node, Scheme, Setup, Span};

/// The `[schemes.aop]` and `[schemes.p2p]` tables.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    /// How often the server runs Algorithm 1 for each peer.
    refresh: Span,
    member_updates: MemberUpdates,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { refresh: Span::from_secs(1), member_updates: MemberUpdates::EachMove }
    }
}

/// The paper's scheme: the AoP holds as many of the nearest peers as the uplink can serve.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Aop(Parameters);

/// A fully connected overlay: the AoP holds everyone.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct PeerToPeer(Parameters);

/// Client/server: the AoP holds no one.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ClientServer;

macro_rules! impl_scheme {
    ($scheme:ident, $name:literal, $title:literal, $membership:expr, $parameters:expr) => {
        impl $scheme {
            fn rules(&self, setup: &Setup) -> Rules {
                let parameters: fn(&Self) -> Parameters = $parameters;
                let Parameters { refresh, member_updates } = parameters(self);
                Rules::new($membership, refresh, member_updates, &setup.constants)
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

impl_scheme!(Aop, "aop", "Areas of Propagation (AoP)", Membership::Nearest, |scheme| scheme.0);
impl_scheme!(PeerToPeer, "p2p", "full peer-to-peer", Membership::Everyone, |scheme| scheme.0);
impl_scheme!(ClientServer, "server", "client/server", Membership::NoOne, |_| Parameters::default());
