//! Tells how much of a call's time was the node's own, and not the machine's.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::engine::hosts::clock::{self, Nanos};
use crate::os::{ProcessTree, StopWatcher, platform};
use crate::units::Span;

/// A shorter call is not worth two system calls, and is the node's own.
const BRIEF: Nanos = 200_000;

#[derive(Clone, Copy)]
struct Reading {
    at: Nanos,
    cpu: Span,
    times_blocked: i64,
    waited_for_core: Span,
}

pub(super) struct Stopwatch {
    /// Taken since the thread last slept.
    recent: Option<Reading>,
    was_stopped: StopWatcher,
    /// Where a program does the work, the scheduler's statistics of it and of this process.
    statistics: Vec<File>,
}

impl Stopwatch {
    pub fn new(program: Option<&ProcessTree>) -> io::Result<Self> {
        let processes = program.into_iter().flat_map(|tree| tree.members().chain([std::process::id()]));
        let statistics = processes.flat_map(|id| platform().statistics(&format!("{id}/schedstat"))).collect();
        Ok(Self { recent: None, was_stopped: platform().stop_watcher()?, statistics })
    }

    fn read(&self) -> Reading {
        let waited_ns = |file: &File| {
            let mut text = [0; 64];
            let length = file.read_at(&mut text, 0).ok()?;
            str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse::<u64>().ok()
        };
        Reading {
            waited_for_core: Span::from_nanos(self.statistics.iter().filter_map(waited_ns).sum()),
            times_blocked: platform().times_blocked(),
            cpu: clock::thread_cpu(),
            at: clock::monotonic(),
        }
    }

    pub fn note_sleep(&mut self) {
        self.recent = None;
    }

    /// A node's own time is its CPU time, or all that passed if it chose to block, as on its program. Time in which the process
    /// was stopped, or waited for a core, is not.
    pub fn time<T>(&mut self, call: impl FnOnce() -> T) -> (T, Span) {
        let before =
            self.recent.filter(|it| clock::monotonic() - it.at < BRIEF).unwrap_or_else(|| self.read());
        self.recent = Some(before);
        let started = clock::monotonic();
        let result = call();
        let elapsed = clock::monotonic() - started;
        if elapsed < BRIEF {
            return (result, clock::span(elapsed));
        }
        let after = *self.recent.insert(self.read());
        let chose_to_block = after.times_blocked > before.times_blocked && !(self.was_stopped)();
        let own = if chose_to_block {
            clock::span(elapsed) - (after.waited_for_core - before.waited_for_core)
        } else {
            after.cpu - before.cpu
        };
        (result, own.min(clock::span(elapsed)))
    }
}
