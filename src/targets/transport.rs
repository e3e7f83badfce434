//! What carries a bot's messages.

use serde::{Deserialize, Serialize};

use crate::protocol::HEADER_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Transport {
    Tcp,
    Udp,
    WebSocket,
}

impl Transport {
    /// As the kernel calls its sockets.
    pub fn socket_kind(self) -> &'static str {
        if self.is_stream() { "tcp" } else { "udp" }
    }

    /// Of one packet, with IPv4's.
    pub fn header_bytes(self) -> usize {
        if self.is_stream() { 40 } else { HEADER_BYTES }
    }

    /// A stream keeps its order, and waits where a datagram would be dropped.
    pub fn is_stream(self) -> bool {
        match self {
            Self::Tcp | Self::WebSocket => true,
            Self::Udp => false,
        }
    }
}
