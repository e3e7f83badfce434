//! Measures a bot program's own lag. Pings go out on a schedule, whatever comes back, so that a pause counts in full.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::programs::{LONGEST_ANSWER, LONGEST_START};
use crate::units::Span;

const PERIOD: Duration = Duration::from_millis(10);

struct Ping {
    id: u64,
    due: Instant,
    is_counted: bool,
}

pub(super) struct Pings {
    next: Ping,
    unanswered: VecDeque<Ping>,
    /// Since when an answer has been awaited.
    awaited_since: Instant,
    /// `None` until the first answer.
    last_lag: Option<Span>,
}

impl Pings {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            next: Ping { id: 0, due: now, is_counted: false },
            unanswered: VecDeque::new(),
            awaited_since: now,
            last_lag: None,
        }
    }

    pub fn has_answered(&self) -> bool {
        self.last_lag.is_some()
    }

    /// The id of a ping to send now.
    pub fn pop_due(&mut self, is_counted: bool) -> Option<u64> {
        let (now, &Ping { id, due, .. }) = (Instant::now(), &self.next);
        if due > now {
            return None;
        }
        if self.unanswered.is_empty() {
            self.awaited_since = now;
        }
        self.unanswered.push_back(Ping { id, due, is_counted });
        (self.next.id, self.next.due) = (id + 1, due + PERIOD);
        Some(id)
    }

    /// That of the ping that will follow what is written now.
    pub fn next_id(&self) -> u64 {
        self.next.id
    }

    pub fn last_lag(&self) -> Span {
        self.last_lag.unwrap_or_default()
    }

    pub fn until_next(&self) -> Span {
        self.next.due.saturating_duration_since(Instant::now()).into()
    }

    /// Takes an answer to this ping and all before it, and adds the lags of those that count.
    pub fn on_pong(&mut self, id: u64, lags: &mut Vec<Span>) {
        self.awaited_since = Instant::now();
        let answered = self.unanswered.partition_point(|ping| ping.id <= id);
        for ping in self.unanswered.drain(..answered) {
            let lag = ping.due.elapsed().into();
            lags.extend(ping.is_counted.then_some(lag));
            self.last_lag = Some(lag);
        }
    }

    pub fn lag(&self) -> Span {
        let overdue = self.unanswered.front().map(|ping| ping.due.elapsed().into());
        self.last_lag.max(overdue).unwrap_or_default()
    }

    /// The limit, if the program has been silent for longer.
    pub fn exceeded_patience(&self) -> Option<Duration> {
        let patience = if self.has_answered() { LONGEST_ANSWER } else { LONGEST_START };
        (!self.unanswered.is_empty() && self.awaited_since.elapsed() > patience).then_some(patience)
    }
}
