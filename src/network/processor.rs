//! A node's processor, which does one call at a time.

use std::sync::Arc;

use super::demand::Demand;
use super::queue::Queue;
use crate::units::{Span, Time};
use crate::workload::{Phases, Window};

pub(crate) struct Processor {
    queue: Queue,
    window: Window,
    demand: Demand,
    /// When its latest call was due.
    reached: Time,
}

impl Processor {
    pub fn new(window: Window, phases: &Arc<Phases>) -> Self {
        let queue = Queue::fifo(Span::ZERO, Span::ZERO, Span::ZERO);
        Self { queue, window, demand: Demand::over(phases), reached: Time::START }
    }

    pub fn reached(&self) -> Time {
        self.reached
    }

    /// When it has done all that it has been given.
    pub fn free_at(&self) -> Time {
        self.queue.rests_from()
    }

    /// Takes a call that was due at `due` and needs so much time. Returns when it is done.
    pub fn run(&mut self, due: Time, work: Span) -> Time {
        self.demand.note(self.window, due, &self.queue, work);
        self.reached = due;
        self.queue.add(due, work)
    }

    pub fn into_demand(mut self) -> Demand {
        if self.reached < self.window.closes() && self.free_at() >= self.window.drained() {
            self.demand.extrapolate(self.window, self.reached);
        }
        self.demand
    }
}
