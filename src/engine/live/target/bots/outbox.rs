//! The writes that wait until they would have reached the server.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::engine::live::agenda::Agenda;
use crate::ids::EventId;
use crate::units::{Span, Time};

/// Each write counts with what it takes to keep it.
const MOST_BYTES: usize = 256 << 20;
const BYTES_TO_KEEP: usize = 128;

/// A bot's place, and the number of its connection.
pub(super) type Owner = (usize, u32);

pub(super) struct Write {
    pub owner: Owner,
    pub bytes: Vec<u8>,
    pub event: Option<EventId>,
}

pub(super) struct Outbox {
    writes: Agenda<Write>,
    bytes: usize,
    /// Of the writes that hold an event.
    events_due: BinaryHeap<Reverse<Time>>,
    last_round: Time,
}

impl Outbox {
    pub fn new() -> Self {
        Self { writes: Agenda::new(), bytes: 0, events_due: BinaryHeap::new(), last_round: Time::START }
    }

    pub fn add(&mut self, due: Time, write: Write) {
        self.bytes += write.bytes.len() + BYTES_TO_KEEP;
        self.events_due.extend(write.event.map(|_| Reverse(due)));
        self.writes.add(due, write);
    }

    pub fn is_overfull(&self) -> bool {
        self.bytes > MOST_BYTES
    }

    pub fn pop_due(&mut self, now: Time) -> Option<(Time, Write)> {
        let (due, write) = self.writes.pop_due(now)?;
        self.bytes -= write.bytes.len() + BYTES_TO_KEEP;
        self.last_round = now;
        if write.event.is_some() {
            self.events_due.pop();
        }
        Some((due, write))
    }

    /// Among many bots, a wake-up for each write would cost more than the writes. So rounds are at least the slack apart, and
    /// four times that where no event waits, whose delay is the shorter one to measure.
    pub fn next_round(&self, slack: Span) -> Time {
        let for_an_event = self.events_due.peek().map_or(Time::NEVER, |it| it.0).max(self.last_round + slack);
        self.writes.next_due().max(self.last_round + slack * 4).min(for_an_event)
    }
}
