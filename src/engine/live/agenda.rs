//! Things that wait for their time.

use std::collections::{BTreeMap, VecDeque};

use crate::units::Time;

/// A time, and then the order in which they came.
type Turn = (Time, u64);

pub(super) struct Agenda<T> {
    /// Often nearly all come in order, and a queue costs less than a tree.
    in_order: VecDeque<(Turn, T)>,
    others: BTreeMap<Turn, T>,
    added: u64,
}

impl<T> Agenda<T> {
    pub fn new() -> Self {
        Self { in_order: VecDeque::new(), others: BTreeMap::new(), added: 0 }
    }

    pub fn add(&mut self, due: Time, item: T) {
        self.added += 1;
        if self.in_order.back().is_none_or(|((last, _), _)| *last <= due) {
            self.in_order.push_back(((due, self.added), item));
        } else {
            self.others.insert((due, self.added), item);
        }
    }

    fn next_turns(&self) -> [Turn; 2] {
        [self.in_order.front().map(|it| &it.0), self.others.keys().next()]
            .map(|it| it.copied().unwrap_or((Time::NEVER, u64::MAX)))
    }

    pub fn next_due(&self) -> Time {
        let [queued, other] = self.next_turns();
        queued.0.min(other.0)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<(Time, T)> {
        let ((due, _), item) = match self.next_turns() {
            [queued, other] if queued.0.min(other.0) > now => None,
            [queued, other] if queued < other => self.in_order.pop_front(),
            _ => self.others.pop_first(),
        }?;
        Some((due, item))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Span;

    #[test]
    fn things_come_out_by_time_and_then_as_they_went_in() {
        let (mut agenda, at) = (Agenda::new(), |ms| Time::START + Span::from_millis(ms));
        [5, 3, 5, 9, 5, 3].into_iter().enumerate().for_each(|(place, ms)| agenda.add(at(ms), place));
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| Some(agenda.pop_due(at(5))?.1))), [1, 5, 0, 2, 4]);
        assert_eq!(agenda.next_due(), at(9));
    }
}
