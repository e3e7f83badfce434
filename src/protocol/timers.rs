//! A node's timers, in order of time and then of value.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::units::Time;

/// With more than these, a heap's levels begin to miss the cache.
const FEW: usize = 64;

type Heap<Timer> = BinaryHeap<Reverse<(Time, Timer)>>;
type Queue<Timer> = VecDeque<(Time, Timer)>;

/// It is no larger than a heap, since a million nodes have one.
pub(super) enum Timers<Timer> {
    Few(Heap<Timer>),
    /// The queue has those that were set in order, as a server's are that has one period for each peer.
    Many(Box<(Heap<Timer>, Queue<Timer>)>),
}

impl<Timer: Ord> Timers<Timer> {
    pub fn new() -> Self {
        Self::Few(Heap::new())
    }

    pub fn push(&mut self, due: Time, timer: Timer) {
        let entry = (due, timer);
        match self {
            Self::Few(heap) => {
                heap.push(Reverse(entry));
                if heap.len() > FEW {
                    *self = Self::Many(Box::new((std::mem::take(heap), Queue::new())));
                }
            }
            Self::Many(both) if both.1.back().is_none_or(|last| *last <= entry) => both.1.push_back(entry),
            Self::Many(both) => both.0.push(Reverse(entry)),
        }
    }

    fn first(&self) -> Option<&(Time, Timer)> {
        match self {
            Self::Few(heap) => heap.peek().map(|first| &first.0),
            Self::Many(both) => both.0.peek().map(|first| &first.0).into_iter().chain(both.1.front()).min(),
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.first().map(|first| first.0)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<Timer> {
        let first = self.first().filter(|first| first.0 <= now)?;
        let is_queued = matches!(&*self, Self::Many(both) if both.1.front() == Some(first));
        let (_, timer) = match self {
            Self::Many(both) if is_queued => both.1.pop_front()?,
            Self::Many(both) => both.0.pop()?.0,
            Self::Few(heap) => heap.pop()?.0,
        };
        Some(timer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Seed;
    use crate::units::Span;

    #[test]
    fn timers_come_in_order_however_they_were_set() {
        let (mut rng, mut timers, mut set, mut fired) =
            (Seed::of_run(1, 0).rng(), Timers::new(), Vec::new(), Vec::new());
        for now in (0..3000).map(|millis| Time::START + Span::from_millis(millis)) {
            let count = if set.len() < 6000 { 3 } else { 0 };
            for delay in [500, 500, 1 + rng.below(520)].into_iter().take(count) {
                let timer = rng.below(3);
                timers.push(now + Span::from_millis(delay), timer);
                set.push((now + Span::from_millis(delay), timer));
            }
            fired.extend(std::iter::from_fn(|| timers.pop_due(now)).map(|timer| (now, timer)));
        }
        set.sort();
        assert!(matches!(timers, Timers::Many(_)) && timers.deadline().is_none());
        assert_eq!(fired, set);
    }
}
