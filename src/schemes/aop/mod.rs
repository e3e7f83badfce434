//! Areas of Propagation (Sueselbeck, Schiele, Seitz and Becker, ICCCN 2009), and its two baselines. As in the
//! paper, all three are one protocol with different rules for who is in a peer's AoP.

mod coordinator;
mod directory;
mod message;
mod peer;
mod rules;
#[cfg(test)]
mod tests;
mod vault;

use serde::{Deserialize, Serialize};

use self::coordinator::Coordinator;
use self::message::{Message, Timer};
use self::peer::Peer;
use self::rules::{MemberUpdates, Membership, Rules};
use crate::invalid::Invalid;
use crate::protocol::{Node, Scheme, Setup};
use crate::units::Span;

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

/// The schemes that speak this protocol.
trait Family: Scheme<Message = Message, Timer = Timer> {}

macro_rules! family_member {
    ($scheme:ident, $name:literal, $membership:expr, $parameters:expr) => {
        impl $scheme {
            fn rules(&self, setup: &Setup) -> Rules {
                let parameters: fn(&Self) -> Parameters = $parameters;
                let Parameters { refresh, member_updates } = parameters(self);
                Rules::new($membership, refresh, member_updates, &setup.constants)
            }
        }

        impl Family for $scheme {}

        impl Scheme for $scheme {
            const NAME: &'static str = $name;
            type Message = Message;
            type Timer = Timer;

            fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
                Box::new(Peer::new(self.rules(setup), setup))
            }

            fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
                Box::new(Coordinator::new(self.rules(setup), &setup.constants))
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

family_member!(Aop, "aop", Membership::Nearest, |scheme| scheme.0);
family_member!(PeerToPeer, "p2p", Membership::Everyone, |scheme| scheme.0);
family_member!(ClientServer, "server", Membership::NoOne, |_| Parameters::default());
