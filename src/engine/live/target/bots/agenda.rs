//! Things that wait for their time.

use std::collections::BTreeMap;

use crate::units::Time;

pub(super) struct Agenda<T> {
    /// By time, and then in the order in which they came.
    items: BTreeMap<(Time, u64), T>,
    added: u64,
}

impl<T> Agenda<T> {
    pub fn new() -> Self {
        Self { items: BTreeMap::new(), added: 0 }
    }

    pub fn add(&mut self, due: Time, item: T) {
        self.added += 1;
        self.items.insert((due, self.added), item);
    }

    pub fn next_due(&self) -> Time {
        self.items.first_key_value().map_or(Time::NEVER, |((due, _), _)| *due)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<(Time, T)> {
        let first = self.items.first_entry().filter(|first| first.key().0 <= now)?;
        Some((first.key().0, first.remove()))
    }
}
