//! When a real server held updates back for a second or more, as it does behind a queue or in a pause.

use std::ops::Range;

use crate::network::{Backlog, LONG_BACKLOG};
use crate::units::{Span, Time};
use crate::workload::Window;

/// Fewer held copies in a second are stragglers: in all, and in a hundred.
const FEWEST_HELD: (u64, u64) = (3, 1);

/// The copies of the events that were due in one second.
#[derive(Clone, Default)]
struct Second {
    copies: u64,
    held: u64,
    backlog: Option<Backlog>,
}

pub(super) struct Holds {
    window: Window,
    /// Paths differ by up to this.
    round_trip: Span,
    pub fastest: Option<Span>,
    seconds: Vec<Second>,
}

fn joined(ours: Option<Backlog>, theirs: Backlog) -> Option<Backlog> {
    let (from, until) = ours.map_or((theirs.from, theirs.until), |ours| {
        (ours.from.min(theirs.from), ours.until.max(theirs.until))
    });
    Backlog::worse(ours, Some(theirs)).map(|worse| Backlog { from, until, ..worse })
}

impl Holds {
    pub fn new(window: Window, round_trip: Span) -> Self {
        Self { window, round_trip, fastest: None, seconds: Vec::new() }
    }

    /// A copy that `was_repeated` may have waited for the modelled network.
    pub fn record(&mut self, due: Time, delay: Span, was_repeated: impl FnOnce() -> bool) {
        let longest = delay - *self.fastest.insert(self.fastest.map_or(delay, |fastest| fastest.min(delay)));
        if !self.window.contains(due) {
            return;
        }
        let index = (due - self.window.opens()).as_secs_f64() as usize;
        self.seconds.resize(self.seconds.len().max(index + 1), Second::default());
        let second = &mut self.seconds[index];
        second.copies += 1;
        if longest > LONG_BACKLOG + self.round_trip && !was_repeated() {
            second.held += 1;
            second.backlog =
                joined(second.backlog, Backlog { from: due, until: due + delay, longest, longest_at: due });
        }
    }

    /// The worst spell of such seconds in a row, of those whose first held copy was due in that time.
    pub fn found(&self, during: &Range<Time>) -> Option<Backlog> {
        let is_behind = |it: &Second| {
            it.held >= FEWEST_HELD.0
                && it.held * 100 >= it.copies * FEWEST_HELD.1
                && it.backlog.is_some_and(|backlog| during.contains(&backlog.from))
        };
        let spells = self.seconds.split(|second| !is_behind(second));
        let spells = spells.map(|spell| spell.iter().filter_map(|second| second.backlog).fold(None, joined));
        spells.fold(None, Backlog::worse)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a copy every 5 ms for an hour.
    fn found(delay_ms: impl Fn(u64) -> u64) -> Option<[u64; 3]> {
        let window = Window { warmup: Span::ZERO, duration: Span::from_secs(3600), drain: Span::ZERO };
        let mut holds = Holds::new(window, Span::from_millis(40));
        for ms in (0..3_600_000).step_by(5) {
            holds.record(Time::START + Span::from_millis(ms), Span::from_millis(delay_ms(ms)), || false);
        }
        let Backlog { from, until, longest, .. } = holds.found(&(Time::START..Time::NEVER))?;
        Some([from.since_start(), until.since_start(), longest].map(|it| it.as_millis_f64() as u64))
    }

    #[test]
    fn one_pause_in_an_hour_is_found_with_its_time() {
        let paused = |ms| 40 + if (60_000..63_000).contains(&ms) { 63_000 - ms } else { 0 };
        assert_eq!(found(paused), Some([60_000, 63_040, 3000]));
    }

    #[test]
    fn a_steady_delay_a_tick_of_a_second_and_a_straggler_are_no_backlog() {
        assert_eq!(found(|_| 5000), None);
        assert_eq!(found(|ms| 1040 - ms % 1000), None);
        assert_eq!(found(|ms| if ms % 2000 == 500 { 9000 } else { 40 }), None);
    }
}
