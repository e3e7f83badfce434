//! For how long a real server has sent its bots nothing, though it had something to tell.

use std::ops::Range;

use crate::network::LONG_BACKLOG;
use crate::units::{Span, Time};

/// Fewer unanswered updates are no sign of anything.
const FEWEST_UNANSWERED: u64 = 20;

pub(super) struct Silence {
    round_trip: Span,
    last_answer: Option<Time>,
    /// The updates since then: the time of the first, and how many.
    unanswered: (Time, u64),
    /// From and until when, of the long ones that ended.
    pauses: Vec<[Time; 2]>,
}

impl Silence {
    pub fn new(round_trip: Span) -> Self {
        Self { round_trip, last_answer: None, unanswered: (Time::NEVER, 0), pauses: Vec::new() }
    }

    /// The server is told something then, which it should pass on.
    pub fn on_update(&mut self, time: Time) {
        self.unanswered = (self.unanswered.0.min(time), self.unanswered.1 + 1);
    }

    /// One may never have reached it.
    pub fn on_lost_update(&mut self) {
        self.unanswered = match self.unanswered {
            (since, count @ 2..) => (since, count - 1),
            _ => (Time::NEVER, 0),
        };
    }

    pub fn on_answer(&mut self, now: Time) {
        self.end(now);
        self.last_answer = Some(now);
    }

    /// By an answer, or by a fault, in which none is owed.
    pub fn end(&mut self, now: Time) {
        if self.last_answer.is_some() && self.at(now) > LONG_BACKLOG + self.round_trip {
            self.pauses.push([self.since(), now]);
        }
        self.unanswered = (Time::NEVER, 0);
    }

    /// The longest of the pauses that reach into that time.
    pub fn pause(&self, during: &Range<Time>) -> Option<[Time; 2]> {
        let own = self.pauses.iter().filter(|[from, until]| *from < during.end && *until > during.start);
        own.copied().max_by_key(|[from, until]| *until - *from)
    }

    /// When the last one began, if that was before this time was over, and at the `end` it has outlasted the `patience`.
    pub fn stall(&self, during: &Range<Time>, end: Time, patience: Span) -> Option<Time> {
        (self.at(end) >= patience && self.since() < during.end)
            .then(|| self.last_answer.unwrap_or(self.since()))
    }

    /// When the present one began. There must be one.
    fn since(&self) -> Time {
        self.unanswered.0 + self.round_trip
    }

    /// For how long an answer has been overdue.
    pub fn at(&self, now: Time) -> Span {
        let (since, count) = self.unanswered;
        if count >= FEWEST_UNANSWERED { now - since - self.round_trip } else { Span::ZERO }
    }
}
