//! The longest times for which one peer showed a ghost, or did not show a neighbour.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::ids::NodeId;
use crate::measure::sight::{Sample, true_position};
use crate::measure::unexplained::Flaw;
use crate::units::{Length, Span, Time};
use crate::workload::Workload;

/// Of each flaw.
const MOST_KEPT: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Spell {
    pub flaw: Flaw,
    pub viewer: NodeId,
    pub other: NodeId,
    pub from: Time,
    pub until: Time,
    pub lasts_to_the_end: bool,
    /// Between the two at its end. `None` where the other was not in the world.
    pub distance: Option<Length>,
}

struct Open {
    other: NodeId,
    is_ghost: bool,
    from: Time,
    /// The first and the latest sample in which the world did not explain it.
    samples: [Time; 2],
}

pub(super) struct SpellRecorder<'w> {
    workload: &'w Workload,
    /// By viewer, and sorted.
    open: FxHashMap<NodeId, Vec<Open>>,
    /// A shorter one is a hiccup.
    shortest: Span,
    longest: Vec<Spell>,
}

impl<'w> SpellRecorder<'w> {
    pub fn new(workload: &'w Workload, shortest: Span) -> Self {
        Self { workload, open: FxHashMap::default(), shortest, longest: Vec::new() }
    }

    #[inline]
    pub fn on_sample(&mut self, now: Time, viewer: NodeId, sample: &Sample) {
        if !(self.open.is_empty() && sample.lacking.is_empty() && sample.ghosts.is_empty()) {
            self.follow(now, viewer, sample);
        }
    }

    fn follow(&mut self, now: Time, viewer: NodeId, sample: &Sample) {
        let workload = self.workload;
        let left = |id: NodeId| workload.has_peer(id).then(|| workload.peer(id).session.departure);
        let unseen = sample.lacking.iter().map(|&(other, entered)| (other, false, entered));
        let all = unseen.chain(sample.ghosts.iter().map(|&other| (other, true, left(other))));
        let mut open = Vec::from_iter(all.map(|(other, is_ghost, since)| Open {
            other,
            is_ghost,
            from: since.map_or(now, |since| since.min(now)),
            samples: [now; 2],
        }));
        let key = |it: &Open| (it.other, it.is_ghost);
        open.sort_unstable_by_key(key);
        for earlier in self.open.remove(&viewer).into_iter().flatten() {
            match open.binary_search_by_key(&key(&earlier), key) {
                Ok(place) => open[place] = Open { samples: [earlier.samples[0], now], ..earlier },
                Err(_) => self.close(viewer, &earlier, false),
            }
        }
        if !open.is_empty() {
            self.open.insert(viewer, open);
        }
    }

    fn close(&mut self, viewer: NodeId, open: &Open, lasts_to_the_end: bool) {
        let &Open { other, is_ghost, from, samples: [first, until] } = open;
        if until - first < self.shortest {
            return;
        }
        let here = self.workload.peer(viewer).track.position(until);
        let distance = true_position(self.workload, other, until).map(|there| here.distance(there));
        let flaw = if is_ghost { Flaw::Ghosts } else { Flaw::Unseen };
        self.longest.push(Spell { flaw, viewer, other, from, until, lasts_to_the_end, distance });
        self.longest.sort_by_key(|spell| (Reverse(spell.until - spell.from), spell.viewer, spell.other));
        let mut kept = [0; Flaw::ALL.len()];
        self.longest.retain(|spell| {
            kept[spell.flaw as usize] += 1;
            kept[spell.flaw as usize] <= MOST_KEPT
        });
    }

    /// The longest first.
    pub fn finish(mut self) -> Vec<Spell> {
        for (viewer, all) in std::mem::take(&mut self.open) {
            let stays = self.workload.peer(viewer).session.departure >= self.workload.window.closes();
            all.iter().for_each(|open| self.close(viewer, open, stays));
        }
        self.longest
    }
}
