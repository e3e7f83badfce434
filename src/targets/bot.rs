//! What the live engine needs of a built-in bot. A bot has no socket and no clock: bytes go in, and bytes come out.

use crate::ids::EventId;
use crate::protocol::Action;

pub(crate) enum Heard {
    Welcome,
    Update(EventId),
    /// A message that no bot of this run has sent.
    Stray,
}

pub(crate) enum Breakdown {
    Connection(String),
    /// The server is set up so that no bot could do better, however few there were.
    Run(&'static str),
}

impl From<std::io::Error> for Breakdown {
    fn from(error: std::io::Error) -> Self {
        Self::Connection(error.to_string())
    }
}

pub(crate) trait Bot {
    /// For messages, as in "MQTT".
    fn protocol_name(&self) -> &str;

    /// The first bytes of a connection. It forgets all of any earlier one.
    fn hello(&mut self) -> Vec<u8>;

    fn keep_alive(&self) -> Vec<u8>;

    /// What to send, which is nothing for most moves.
    fn act(&mut self, action: &Action) -> Vec<u8>;

    /// Adds to `heard`, and returns what to answer.
    fn receive(&mut self, bytes: &[u8], heard: &mut Vec<Heard>) -> Result<Vec<u8>, Breakdown>;
}
