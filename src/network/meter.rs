//! What passed through one node's queues.

use serde::{Deserialize, Serialize};

use super::demand::Demand;
use crate::units::{Span, Time};
use crate::workload::Window;

pub(crate) const LONG_WAIT: Span = Span::from_millis(100);

/// What every datagram touches comes first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct Meter {
    /// Over the whole run.
    pub datagrams_sent: u64,
    pub bytes_sent: u64,
    /// The datagrams that came to a queue in the window: for the server, those received as well as those sent.
    pub datagrams_offered: u64,
    /// Those of them that waited longer than [`LONG_WAIT`].
    pub long_waits: u64,
    /// The bytes that got out in the window.
    pub bytes_out: u64,
    /// The datagrams for other peers in the window.
    pub to_peers: u64,
    /// On a peer's uplink, or on the server's FIFO.
    pub link: Demand,
    /// In the window: the bytes that got in, the datagrams that a full queue dropped, those that NAT forced through
    /// the server, and the introductions that it asked for.
    pub bytes_in: u64,
    pub dropped: u64,
    pub relayed: u64,
    pub introductions: u64,
    /// Where they are limited.
    pub downlink: Option<Box<Demand>>,
    pub server_uplink: Option<Box<Demand>>,
    /// On its processor: the time that a peer was charged, and the time that a live node really took.
    pub charged: Option<Box<Demand>>,
    pub computing: Option<Box<Demand>>,
    /// The server's, for each second of the window.
    pub seconds: Vec<ServerSecond>,
    /// Where keep-alives are on, the messages to other peers, and those of them over no link that was held.
    pub sent_to_peers: u64,
    pub sent_without_link: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ServerSecond {
    /// The modelled service time.
    pub busy: Span,
    pub bytes_in: u64,
    pub bytes_out: u64,
}

impl Meter {
    /// The time must be in the window.
    #[inline]
    pub fn second(&mut self, window: Window, time: Time) -> &mut ServerSecond {
        if self.seconds.is_empty() {
            self.seconds.resize(window.seconds(), ServerSecond::default());
        }
        &mut self.seconds[window.second_of(time)]
    }

    /// Notes a datagram that came to the queue `now`, and is `through` then, unless it was dropped.
    #[inline]
    pub(super) fn note(&mut self, window: Window, now: Time, through: Option<Time>) {
        if window.contains(now) {
            self.datagrams_offered += 1;
            match through {
                Some(through) => self.long_waits += u64::from(through - now > LONG_WAIT),
                None => self.dropped += 1,
            }
        }
    }

    #[inline]
    pub(super) fn note_service(&mut self, window: Window, done: Time, service: Span) {
        if service > Span::ZERO && window.contains(done) {
            self.second(window, done).busy += service;
        }
    }
}
