//! Whether one instance of several fell silent, which the others' answers hide in the whole server's silence.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::silence::Silence;
use crate::ids::{EventId, NodeId};
use crate::units::{Span, Time};

/// What fewer bots wait for may be held up on their own links, or be of too little interest to send.
const FEWEST_WAITING: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SilentInstance {
    /// From 1.
    pub number: usize,
    pub from: Time,
    /// `None` if it never answered again.
    pub until: Option<Time>,
}

impl SilentInstance {
    pub fn length(self) -> Span {
        self.until.unwrap_or(Time::NEVER) - self.from
    }
}

struct Instance {
    silence: Silence,
    /// The first few bots that have been owed something since its last answer.
    waiting: Vec<NodeId>,
    last_event: Option<EventId>,
}

/// Instances go by their place here.
pub(super) struct InstanceSilences(Vec<Instance>);

impl InstanceSilences {
    /// An only instance has the whole server's silence, and none here.
    pub fn new(instances: usize, round_trip: Span) -> Self {
        let instance =
            |_| Instance { silence: Silence::new(round_trip), waiting: Vec::new(), last_event: None };
        Self((0..instances).filter(|_| instances > 1).map(instance).collect())
    }

    /// The bot is owed that event, or else a newer picture. An event counts once, since one loss costs all its copies.
    pub fn on_update(&mut self, place: usize, time: Time, bot: NodeId, event: Option<EventId>) {
        let Some(Instance { silence, waiting, last_event }) = self.0.get_mut(place) else { return };
        if waiting.len() < FEWEST_WAITING && !waiting.contains(&bot) {
            waiting.push(bot);
        }
        if waiting.len() == FEWEST_WAITING && (event.is_none() || event != *last_event) {
            *last_event = event;
            silence.on_update(time);
        }
    }

    pub fn on_answer(&mut self, place: usize, now: Time) {
        if let Some(Instance { silence, waiting, .. }) = self.0.get_mut(place) {
            silence.on_answer(now);
            waiting.clear();
        }
    }

    pub fn on_fault(&mut self, now: Time) {
        self.0.iter_mut().for_each(|instance| instance.silence.end(now));
    }

    /// The longest that reaches into that time. One that is not over at the `end` counts if it has outlasted the `patience`.
    pub fn longest(&self, during: &Range<Time>, end: Time, patience: Span) -> Option<SilentInstance> {
        let each = self.0.iter().zip(1..).filter_map(|(Instance { silence, .. }, number)| {
            let stall = silence.stall(during, end, patience).map(|from| (from, None));
            let (from, until) = stall.or(silence.pause(during).map(|[from, until]| (from, Some(until))))?;
            Some(SilentInstance { number, from, until })
        });
        each.max_by_key(|it| it.length())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(ms: u64) -> Time {
        Time::START + Span::from_millis(ms)
    }

    /// In 10 s, each of two instances owes one of its bots an update every 10 ms. The second gives none in that time.
    fn found(bots: u64, silent_ms: Range<u64>, fault_ms: Range<u64>) -> Option<SilentInstance> {
        let mut silences = InstanceSilences::new(2, Span::ZERO);
        for (ms, place) in itertools::iproduct!((0..10_000).step_by(10), 0..2) {
            match fault_ms.contains(&ms) {
                true => silences.on_fault(at(ms)),
                false => {
                    silences.on_update(place, at(ms), NodeId::from_index((ms / 10 % bots) as usize), None)
                }
            }
            if place == 0 || !silent_ms.contains(&ms) {
                silences.on_answer(place, at(ms));
            }
        }
        silences.longest(&(Time::START..Time::NEVER), at(10_000), Span::from_secs(1))
    }

    #[test]
    fn a_pause_and_a_freeze_are_found_with_their_instance_and_times() {
        let silent = |from, until: Option<u64>| {
            Some(SilentInstance { number: 2, from: at(from), until: until.map(at) })
        };
        assert_eq!(found(5, 2000..5000, 0..0), silent(2020, Some(5000)));
        assert_eq!(found(5, 2000..20_000, 0..0), silent(1990, None));
        assert_eq!(found(5, 0..20_000, 0..0), silent(20, None));
    }

    #[test]
    fn one_lost_event_is_no_silence_however_many_wait_for_it() {
        let mut silences = InstanceSilences::new(2, Span::ZERO);
        let event = Some(EventId { source: NodeId::from_index(1), round: 0 });
        silences.on_answer(0, at(0));
        (2..100).for_each(|bot| silences.on_update(0, at(10), NodeId::from_index(bot), event));
        silences.on_answer(0, at(5000));
        assert_eq!(silences.longest(&(Time::START..Time::NEVER), at(5000), Span::from_secs(1)), None);
    }

    #[test]
    fn a_short_gap_a_planned_one_and_two_bots_that_wait_are_no_sign() {
        assert_eq!(found(5, 2000..2900, 0..0), None);
        assert_eq!(found(5, 2000..5000, 1900..6000), None);
        assert_eq!(found(2, 2000..5000, 0..0), None);
    }
}
