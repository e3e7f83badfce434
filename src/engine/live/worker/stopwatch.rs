//! Tells how much of a call's time was the node's own, and not the machine's.

use std::io;

use crate::engine::live::clock::{self, Nanos};
use crate::engine::live::system::{self, StopWatcher};
use crate::units::Span;

/// A shorter call is not worth two system calls, and is the node's own.
const BRIEF: Nanos = 200_000;

#[derive(Clone, Copy)]
struct Reading {
    at: Nanos,
    cpu: Span,
    times_blocked: i64,
}

impl Reading {
    fn take() -> Self {
        Self { times_blocked: system::times_blocked(), cpu: clock::thread_cpu(), at: clock::monotonic() }
    }
}

pub(super) struct Stopwatch {
    /// Taken since the thread last slept.
    recent: Option<Reading>,
    stops: StopWatcher,
}

impl Stopwatch {
    pub fn new() -> io::Result<Self> {
        Ok(Self { recent: None, stops: StopWatcher::new()? })
    }

    pub fn note_sleep(&mut self) {
        self.recent = None;
    }

    /// A node's own time is its CPU time, or all that passed if it chose to block. Time in which the process
    /// was stopped, or waited for a core, is not.
    pub fn time<T>(&mut self, call: impl FnOnce() -> T) -> (T, Span) {
        let before =
            self.recent.filter(|it| clock::monotonic() - it.at < BRIEF).unwrap_or_else(Reading::take);
        self.recent = Some(before);
        let started = clock::monotonic();
        let result = call();
        let elapsed = clock::monotonic() - started;
        if elapsed < BRIEF {
            return (result, clock::span(elapsed));
        }
        let after = *self.recent.insert(Reading::take());
        let chose_to_block = after.times_blocked > before.times_blocked && !self.stops.was_stopped();
        let own = if chose_to_block { clock::span(elapsed) } else { after.cpu - before.cpu };
        (result, own.min(clock::span(elapsed)))
    }
}
