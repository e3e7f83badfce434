//! What passed through one node's queue.

use serde::{Deserialize, Serialize};

use crate::units::{Span, Time};
use crate::workload::Window;

/// A smaller rise of the mean wait is noise, not growth.
const LEAST_GROWTH: Span = Span::from_millis(10);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Meter {
    /// Over the whole run.
    pub datagrams_sent: u64,
    pub bytes_sent: u64,
    /// The datagrams that came to the queue in the window: for the server, those received as well as those sent.
    offered: [u64; 3],
    /// How long those of each third of the window waited, in sum.
    waited: [Span; 3],
    overflowed: bool,
    /// The bytes that got through in the window.
    pub bytes_passed: u64,
    /// The server's modelled service time in each second of the window.
    pub busy: Vec<Span>,
}

impl Meter {
    /// Notes a datagram that came to the queue `now`, and is `through` then, unless it was dropped.
    #[inline]
    pub(super) fn note(&mut self, window: Window, now: Time, through: Option<Time>, bytes: usize) {
        if window.contains(now) {
            let thrice = (now - window.opens()) * 3;
            let third = usize::from(thrice >= window.duration) + usize::from(thrice >= window.duration * 2);
            self.offered[third] += 1;
            match through {
                Some(through) => self.waited[third] += through - now,
                None => self.overflowed = true,
            }
        }
        if through.is_some_and(|through| window.contains(through)) {
            self.bytes_passed += bytes as u64;
        }
    }

    #[inline]
    pub(super) fn note_service(&mut self, window: Window, done: Time, service: Span) {
        if window.contains(done) {
            let second = ((done - window.opens()).as_nanos() / 1_000_000_000) as usize;
            if self.busy.len() <= second {
                self.busy.resize(second + 1, Span::ZERO);
            }
            self.busy[second] += service;
        }
    }

    pub fn datagrams_offered(&self) -> u64 {
        self.offered.iter().sum()
    }

    /// Whether the backlog grew through the window: the mean wait rose from third to third, or hit the limit.
    pub fn backlog_grew(&self) -> bool {
        let [first, second, third] = [0, 1, 2].map(|third| self.waited[third] / self.offered[third].max(1));
        let least = LEAST_GROWTH.max(first / 20);
        self.overflowed || (first <= second + LEAST_GROWTH && second < third && third - first > least)
    }
}
