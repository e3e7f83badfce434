//! An authoritative server that sends each client one snapshot a tick, as most games do.
//!
//! Read `rules` and `message` first, then `peer` and `server`. The server keeps a `client` for each peer.

mod client;
mod message;
mod peer;
mod rules;
mod server;
#[cfg(test)]
mod tests;

use self::message::Message;
use self::peer::Peer;
pub(crate) use self::rules::Tick;
use self::server::Server;
use crate::{Invalid, Merge, Metric, Node, Scheme, Setup};

impl Scheme for Tick {
    const NAME: &'static str = "tick";
    const TITLE: &'static str = "a server that sends snapshots";
    type Message = Message;
    type Timer = ();

    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        Box::new(Peer::new(self, setup))
    }

    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        Box::new(Server::new(self, &setup.constants))
    }

    fn metrics(&self) -> Vec<Metric> {
        let overruns = Metric::new(server::OVERRUNS, Merge::Mean).label("Ticks that overran").unit("%");
        let excess = Metric::new(server::OVER_BUDGET, Merge::Mean).label("Sent beyond the budget").unit("%");
        vec![
            overruns.warn_above(0.0, "some ticks took longer than their period"),
            excess.warn_above(1.0, "events, which always go out, overran the clients' budget"),
        ]
    }

    fn wire_bytes(message: &Message) -> Option<usize> {
        if let Message::Snapshot { bytes, .. } = message { *bytes } else { None }
    }

    fn validate(&self, setup: &Setup) -> Result<(), Invalid> {
        self.validate_in(&setup.constants)
    }

    fn describe(&self, setup: &Setup) -> Vec<(String, String)> {
        let room = self.positions_in_budget(&setup.constants);
        room.map(|room| ("room for".into(), format!("{room:.1} positions or events a snapshot")))
            .into_iter()
            .collect()
    }
}
