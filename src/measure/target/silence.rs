//! For how long a real server has sent its bots nothing, though it had something to tell.

use crate::units::{Span, Time};

/// Fewer unanswered updates are no sign of anything.
const FEWEST_UNANSWERED: u64 = 20;

pub(super) struct Silence {
    round_trip: Span,
    pub last_answer: Option<Time>,
    /// The updates since then: the time of the first, and how many.
    unanswered: (Time, u64),
    /// From and until when, of those that ended.
    pub longest: Option<[Time; 2]>,
}

impl Silence {
    pub fn new(round_trip: Span) -> Self {
        Self { round_trip, last_answer: None, unanswered: (Time::NEVER, 0), longest: None }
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
        let longest = self.longest.map_or(Span::ZERO, |[from, until]| until - from);
        if self.last_answer.is_some() && self.at(now) > longest {
            self.longest = Some([self.unanswered.0 + self.round_trip, now]);
        }
        (self.last_answer, self.unanswered) = (Some(now), (Time::NEVER, 0));
    }

    /// For how long an answer has been overdue.
    pub fn at(&self, now: Time) -> Span {
        let (since, count) = self.unanswered;
        if count >= FEWEST_UNANSWERED { now - since - self.round_trip } else { Span::ZERO }
    }
}
