//! How the server's station goes through a restart or a pause.

use std::collections::VecDeque;

use super::outside::Queued;
use super::{NodeFailure, Sink, Station};
use crate::protocol::{Action, Arrival, Endpoint};
use crate::units::{Span, Time};
use crate::workload::Fault;

/// Those that are still to come, or have not ended.
#[derive(Default)]
pub(super) struct Outages {
    /// Each restart has the node that will follow it.
    pub upcoming: VecDeque<(Fault, Option<Box<dyn Endpoint>>)>,
    /// What has come to a paused server.
    unread: Vec<Queued>,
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
}

impl Station {
    /// It is away, and only a paused server keeps what comes.
    #[cold]
    pub(super) fn keep_if_paused(&mut self, now: Time, arrival: Arrival<'_>) {
        let outages = self.outside.outages().filter(|it| it.next_pause().is_some() && it.next_start() <= now);
        if let Some(outages) = outages {
            outages.unread.push(Queued::new(now, arrival));
        }
    }

    /// The timeline ends each outage with a `Start`.
    #[cold]
    pub(super) fn resume(&mut self, now: Time, sink: &mut impl Sink) -> Result<(), NodeFailure> {
        let Some(outages) = self.outside.outages() else { return Ok(()) };
        let Some((outage, successor)) = outages.upcoming.pop_front() else { return Ok(()) };
        let (unread, stops_again) = (std::mem::take(&mut outages.unread), outages.next_start());
        (self.present.end, self.outside.stops_at) = (stops_again, stops_again);
        self.outside.link.resume_after(&outage);
        if let Some(successor) = successor {
            self.endpoint = successor;
            return self.act(now, Action::Start, sink);
        }
        for datagram in unread {
            self.receive(now, datagram.arrival(), sink)?;
        }
        self.wake(now, sink)
    }
}
