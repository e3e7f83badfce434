//! The simulator's queue of things to come.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use smallvec::SmallVec;

use crate::ids::NodeId;
use crate::protocol::{Arrival, Datagram};
use crate::units::{Span, Time};

pub(super) struct InFlight {
    /// The sender and the receiver in 24 bits each, and the size on the wire. A queue's entry is then a cache line.
    header: u64,
    /// An event of the paper's size needs no allocation.
    frame: SmallVec<[u8; 32]>,
}

impl InFlight {
    #[inline]
    pub fn new(from: NodeId, Datagram { to, frame, wire_bytes, .. }: Datagram<'_>) -> Self {
        let header = (from.index() as u64) << 40 | (to.index() as u64) << 16 | wire_bytes as u64;
        Self { header, frame: SmallVec::from_slice(frame) }
    }

    #[inline]
    pub fn receiver(&self) -> NodeId {
        NodeId::from_index((self.header >> 16 & 0xFF_FFFF) as usize)
    }

    #[inline]
    pub fn arrival(&self) -> Arrival<'_> {
        let (from, wire_bytes) =
            (NodeId::from_index((self.header >> 40) as usize), (self.header & 0xFFFF) as u32);
        Arrival { from, frame: &self.frame, wire_bytes, lateness: Span::ZERO, was_relayed: false }
    }
}

/// When something is due, and its place in the order of scheduling.
type Rank = (Time, u64);

/// Gives items back by time, and those of one time in the order in which they came.
///
/// With one delay for all, items mostly come in order already. Those go in a plain queue, and only the rest
/// pay for a heap.
pub(super) struct EventQueue<T> {
    in_order: VecDeque<(Rank, T)>,
    out_of_order: BinaryHeap<Reverse<(Rank, u32)>>,
    /// The heap's items, which stay put while it sifts.
    slots: Vec<Option<T>>,
    free_places: Vec<u32>,
    pushed: u64,
    due: Time,
}

impl<T> Default for EventQueue<T> {
    fn default() -> Self {
        Self {
            in_order: VecDeque::new(),
            out_of_order: BinaryHeap::new(),
            slots: Vec::new(),
            free_places: Vec::new(),
            pushed: 0,
            due: Time::NEVER,
        }
    }
}

impl<T> EventQueue<T> {
    #[inline]
    pub fn due(&self) -> Time {
        self.due
    }

    #[inline]
    pub fn push(&mut self, time: Time, item: T) {
        let rank = (time, self.pushed);
        self.pushed += 1;
        self.due = self.due.min(time);
        if self.in_order.back().is_none_or(|(last, _)| last.0 <= time) {
            self.in_order.push_back((rank, item));
            return;
        }
        let place = self.free_places.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.slots[place as usize] = Some(item);
        self.out_of_order.push(Reverse((rank, place)));
    }

    #[inline]
    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        if self.due > now {
            return None;
        }
        let (queued, heaped) = self.heads();
        let item = if queued < heaped {
            self.in_order.pop_front()?.1
        } else {
            let Reverse((_, place)) = self.out_of_order.pop()?;
            self.free_places.push(place);
            self.slots[place as usize].take()?
        };
        let (queued, heaped) = self.heads();
        self.due = queued.0.min(heaped.0);
        Some(item)
    }

    pub fn len(&self) -> usize {
        self.in_order.len() + self.out_of_order.len()
    }

    /// All items, in no order.
    pub fn into_items(self) -> impl Iterator<Item = T> {
        self.in_order.into_iter().map(|(_, item)| item).chain(self.slots.into_iter().flatten())
    }

    /// The next items, as far as they came in order.
    pub fn upcoming(&self) -> impl Iterator<Item = &T> {
        self.in_order.iter().map(|(_, item)| item)
    }

    #[inline]
    fn heads(&self) -> (Rank, Rank) {
        let none = (Time::NEVER, u64::MAX);
        (
            self.in_order.front().map_or(none, |first| first.0),
            self.out_of_order.peek().map_or(none, |first| first.0.0),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Seed;

    #[test]
    fn items_come_out_by_time_and_then_in_the_order_they_went_in() {
        let (mut queue, mut rng) = (EventQueue::default(), Seed::of_run(3, 0).rng());
        let (mut now, mut pushed, mut popped) = (Time::START, Vec::new(), Vec::new());
        for number in 0..5000 {
            let time = now + Span::from_nanos(1 + rng.below(20));
            queue.push(time, (time, number));
            pushed.push((time, number));
            now += Span::from_nanos(rng.below(2));
            popped.extend(std::iter::from_fn(|| queue.pop_due(now)));
        }
        popped.extend(std::iter::from_fn(|| queue.pop_due(Time::NEVER)));
        pushed.sort();
        assert_eq!(popped, pushed);
    }
}
