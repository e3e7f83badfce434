//! The misses, unseen peers and ghosts that nothing in the modelled world explains, and who had them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::owed::Pair;
use super::sight::Sample;
use crate::ids::{EventId, NodeId};
use crate::units::{Span, Time};
use crate::workload::Workload;

/// A harness that is this late can outlast a scheme's margins, and so cause misses.
pub(crate) const SHORTEST_LAPSE: Span = Span::from_millis(250);
const SLICE: Span = Span::from_millis(50);
/// A peer gets next to nothing where it gets under this share, of at least so many deliveries.
const LEAST_GOT_PCT: f64 = 10.0;
pub(super) const FEWEST_DELIVERIES: u64 = 20;
/// It reaches next to no one where that is so of its own events, and at least so many are missed.
const FEWEST_EVENTS: u64 = 5;
/// The same in the peers that it should have shown, times for how long.
pub(super) const SHORTEST_SIGHT: Span = Span::from_secs(5);

/// What a player can be short of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Flaw {
    Missed,
    Unseen,
    Ghosts,
}

impl Flaw {
    pub const ALL: [Self; 3] = [Self::Missed, Self::Unseen, Self::Ghosts];

    /// Those that show it, the usual one first.
    pub fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Missed => &["missed_pct", "missed", "delivered"],
            Self::Unseen => &["unseen_pct", "neighbour_consistency_pct"],
            Self::Ghosts => &["ghost_pct"],
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Count {
    pub all: u64,
    /// Those of them while the live harness was behind, or just after.
    pub in_lapses: u64,
}

/// The peers that got next to nothing, or whose events reached next to no one, by the first of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BlindPeers {
    pub peers: u64,
    pub first: NodeId,
    pub flaw: Flaw,
    pub got_pct: f64,
    #[serde(default)]
    pub are_senders: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Unexplained {
    pub missed: Count,
    pub unseen: Count,
    pub ghosts: Count,
    pub blind: Option<BlindPeers>,
    /// How much of the window the harness's lapses reach into.
    pub lapses: Span,
}

impl Unexplained {
    pub fn of(&self, flaw: Flaw) -> Count {
        match flaw {
            Flaw::Missed => self.missed,
            Flaw::Unseen => self.unseen,
            Flaw::Ghosts => self.ghosts,
        }
    }

    /// Misses of which only the number is known. As many as the lapses had deliveries may have been in them.
    pub(super) fn add_undated(&mut self, missed: u64, expected: u64, window: Span) {
        let in_lapses = expected as f64 * self.lapses.as_secs_f64() / window.as_secs_f64();
        self.missed.all += missed;
        self.missed.in_lapses += missed.min(in_lapses as u64);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let ours = [&mut self.missed, &mut self.unseen, &mut self.ghosts];
        for (ours, theirs) in ours.into_iter().zip([other.missed, other.unseen, other.ghosts]) {
            ours.all += theirs.all;
            ours.in_lapses += theirs.in_lapses;
        }
        let peers = self.blind.iter().chain(&other.blind).map(|blind| blind.peers).max().unwrap_or(0);
        self.blind = self.blind.or(other.blind).map(|blind| BlindPeers { peers, ..blind });
        self.lapses += other.lapses;
    }
}

pub(super) struct UnexplainedRecorder<'w> {
    workload: &'w Workload,
    /// What each peer lacked of its deliveries, and of its neighbours in samples.
    missed: FxHashMap<NodeId, u64>,
    unseen: FxHashMap<NodeId, u64>,
    /// By node, the deliveries and the misses of its own events, with how many of those lacked any, and the last that did.
    reached: Vec<u32>,
    unreached: FxHashMap<NodeId, u64>,
    short_events: FxHashMap<NodeId, u64>,
    last_short_event: Option<EventId>,
    /// Each flaw by the time of its slice, since a lapse may be known only when it is over.
    by_time: BTreeMap<Time, [u64; 3]>,
    /// How many of the samples single lost datagrams may have blanked.
    blanked: f64,
    lapses: Vec<Range<Time>>,
}

impl<'w> UnexplainedRecorder<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        Self {
            workload,
            missed: FxHashMap::default(),
            unseen: FxHashMap::default(),
            reached: vec![0; workload.nodes()],
            unreached: FxHashMap::default(),
            short_events: FxHashMap::default(),
            last_short_event: None,
            by_time: BTreeMap::new(),
            blanked: 0.0,
            lapses: Vec::new(),
        }
    }

    #[inline]
    pub fn on_delivered(&mut self, event: EventId) {
        let reached = &mut self.reached[event.source.index()];
        *reached = reached.saturating_add(1);
    }

    /// The misses of one event come together.
    pub fn on_missed(&mut self, scheduled: Time, (event, receiver): Pair) {
        *self.missed.entry(receiver).or_default() += 1;
        *self.unreached.entry(event.source).or_default() += 1;
        if self.last_short_event.replace(event) != Some(event) {
            *self.short_events.entry(event.source).or_default() += 1;
        }
        self.add(scheduled, Flaw::Missed, 1);
    }

    pub fn on_sample(&mut self, time: Time, viewer: NodeId, sample: &Sample) {
        self.blanked += sample.chance_of_blanks;
        if sample.unexplained_unseen > 0 {
            *self.unseen.entry(viewer).or_default() += sample.unexplained_unseen;
            self.add(time, Flaw::Unseen, sample.unexplained_unseen);
        }
        if !sample.ghosts.is_empty() {
            self.add(time, Flaw::Ghosts, sample.ghosts.len() as u64);
        }
    }

    fn add(&mut self, time: Time, flaw: Flaw, count: u64) {
        self.by_time.entry(slice_of(time)).or_default()[flaw as usize] += count;
    }

    /// The harness may have caused what is missing in that time.
    pub fn on_lapse(&mut self, time: Range<Time>) {
        match self.lapses.last_mut().filter(|last| last.start <= time.end && time.start <= last.end) {
            Some(last) => *last = last.start.min(time.start)..last.end.max(time.end),
            None => self.lapses.push(time),
        }
    }

    pub fn is_in_lapse(&self, time: Time) -> bool {
        self.lapses.iter().any(|lapse| lapse.contains(&time))
    }

    /// No lapse from before that time is still unknown. So those slices that no phase or lapse parts become one.
    pub fn condense_before(&mut self, time: Time) {
        let window = self.workload.window;
        let spans =
            self.workload.phases.all().map(|it| it.1.clone()).chain([window.opens()..window.closes()]);
        let bounds =
            spans.chain(self.lapses.clone()).flat_map(|it| [it.start - SLICE, slice_of(it.start), it.end]);
        let (bounds, later) = (BTreeSet::from_iter(bounds), self.by_time.split_off(&time));
        for (slice, counts) in std::mem::replace(&mut self.by_time, later) {
            let first = bounds.range(..=slice).next_back().copied().unwrap_or(Time::START);
            self.by_time
                .entry(first)
                .or_default()
                .iter_mut()
                .zip(counts)
                .for_each(|(sum, count)| *sum += count);
        }
    }

    /// Those in that time, in order and apart from each other.
    fn joined_lapses(&self, time: &Range<Time>) -> Vec<Range<Time>> {
        let mut lapses = self.lapses.clone();
        lapses.sort_by_key(|lapse| lapse.start);
        let mut joined: Vec<Range<Time>> = Vec::new();
        for lapse in lapses {
            let lapse = lapse.start.max(time.start) - SLICE..lapse.end.min(time.end);
            match joined.last_mut() {
                _ if lapse.is_empty() => {}
                Some(last) if lapse.start <= last.end => last.end = last.end.max(lapse.end),
                _ => joined.push(lapse),
            }
        }
        joined
    }

    /// The flaws of that time, less those that chance explains. It names no peers.
    pub fn within(&self, time: &Range<Time>, missed_by_chance: u64, blanked: u64) -> Unexplained {
        let lapses = self.joined_lapses(time);
        let count = |flaw: Flaw, by_chance: u64| {
            let sum = |time: Range<Time>| {
                self.by_time.range(time).map(|(_, counts)| counts[flaw as usize]).sum::<u64>()
            };
            let all = sum(slice_of(time.start)..time.end).saturating_sub(by_chance);
            Count { all, in_lapses: all.min(lapses.iter().cloned().map(sum).sum()) }
        };
        Unexplained {
            missed: count(Flaw::Missed, missed_by_chance),
            unseen: count(Flaw::Unseen, blanked),
            ghosts: count(Flaw::Ghosts, blanked),
            blind: None,
            lapses: lapses.iter().fold(Span::ZERO, |sum, lapse| sum + (lapse.end - lapse.start)),
        }
    }

    /// Those of the whole window. `round` is the time between two samples of one peer, where any were taken.
    /// `got` is how many deliveries a peer had, or neighbours that it showed.
    pub fn finish(
        &mut self,
        round: Option<Span>,
        missed_by_chance: u64,
        got: impl Fn(Flaw, NodeId) -> u64,
    ) -> Unexplained {
        let window = self.workload.window;
        let found = self.within(&(window.opens()..window.closes()), missed_by_chance, self.blanked as u64);
        let fewest_samples = round.map_or(u64::MAX, |round| SHORTEST_SIGHT.as_nanos() / round.as_nanos());
        let unseeing =
            blind(Flaw::Unseen, &self.unseen, &got, fewest_samples).filter(|_| found.unseen.all > 0);
        self.unreached.retain(|sender, _| self.short_events[sender] >= FEWEST_EVENTS);
        let unheard = blind(
            Flaw::Missed,
            &self.unreached,
            |_, sender| self.reached[sender.index()].into(),
            FEWEST_DELIVERIES,
        )
        .map(|peers| BlindPeers { are_senders: true, ..peers });
        let blind = blind(Flaw::Missed, &self.missed, &got, FEWEST_DELIVERIES).or(unheard).or(unseeing);
        Unexplained { blind, ..found }
    }
}

fn slice_of(time: Time) -> Time {
    Time::START + SLICE * (time.since_start().as_nanos() / SLICE.as_nanos())
}

fn blind(
    flaw: Flaw,
    lacked: &FxHashMap<NodeId, u64>,
    got: impl Fn(Flaw, NodeId) -> u64,
    fewest: u64,
) -> Option<BlindPeers> {
    let shares = lacked.iter().filter(|(_, lacked)| **lacked >= fewest).map(|(peer, lacked)| {
        let got = got(flaw, *peer) as f64;
        (*peer, got * 100.0 / (got + *lacked as f64))
    });
    let all: Vec<(NodeId, f64)> = shares.filter(|(_, got_pct)| *got_pct < LEAST_GOT_PCT).collect();
    let &(first, got_pct) = all.iter().min_by_key(|(peer, _)| *peer)?;
    Some(BlindPeers { peers: all.len() as u64, first, flaw, got_pct, are_senders: false })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::scenario;

    #[test]
    fn old_flaws_take_no_room_and_still_count_for_their_phase_and_their_lapse() {
        let faults = "[[faults]]\nkind = 'pause'\nat = '10020ms'\nlasts = '3333ms'";
        let workload =
            scenario(&format!("peers = 2\nwarmup = '1010ms'\nduration = '60s'\n{faults}")).workload(0);
        let (mut recorder, at) =
            (UnexplainedRecorder::new(&workload), |ms| Time::START + Span::from_millis(ms));
        (1010..61_010).for_each(|ms| recorder.add(at(ms), Flaw::Missed, 1));
        for (from, until) in [(9000, 10_511), (10_400, 10_777), (30_001, 30_502)] {
            recorder.on_lapse(at(from)..at(until));
        }
        let counts = |recorder: &UnexplainedRecorder<'_>| {
            let times = [at(1010)..at(61_010), workload.phases.faults[0].during.clone()];
            times.map(|time| recorder.within(&time, 0, 0).missed).map(|it| [it.all, it.in_lapses])
        };
        let before = counts(&recorder);
        recorder.condense_before(at(60_500));
        assert_eq!(counts(&recorder), before);
        assert!(recorder.by_time.len() < 30 && recorder.lapses.len() == 2);
    }
}
