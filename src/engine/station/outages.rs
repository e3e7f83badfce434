//! The restarts and pauses of the server's station.

use std::collections::VecDeque;

use super::queued::Queued;
use crate::protocol::{Arrival, Endpoint};
use crate::units::{Span, Time};
use crate::workload::Fault;

/// Those that are still to come, or have not ended.
#[derive(Default)]
pub(super) struct Outages {
    /// Each restart has the node that will follow it.
    pub upcoming: VecDeque<(Fault, Option<Box<dyn Endpoint>>)>,
    /// What has come to a paused server.
    pub unread: Vec<Queued>,
}

impl Outages {
    pub fn next_start(&self) -> Time {
        self.upcoming.front().map_or(Time::NEVER, |(outage, _)| outage.during.start)
    }

    /// How long the next lasts, if it is a pause.
    pub fn next_pause(&self) -> Option<Span> {
        let (pause, None) = self.upcoming.front()? else { return None };
        Some(pause.during.end - pause.during.start)
    }

    /// The server is away, and only a paused one keeps what comes. Returns whether it did.
    #[cold]
    pub fn keep_if_paused(&mut self, now: Time, arrival: Arrival<'_>) -> bool {
        let is_paused = self.next_pause().is_some() && self.next_start() <= now;
        self.unread.extend(is_paused.then(|| Queued::new(now, arrival)));
        is_paused
    }
}
