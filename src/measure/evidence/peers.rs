//! What each peer got and showed, and who fared worst.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::geometry::Point;
use crate::ids::NodeId;
use crate::measure::column::{Column, Reading, Statistic, Tally, Unit, percent};
use crate::measure::sight::Awareness;
use crate::measure::unexplained::Flaw;
use crate::units::Span;

/// A bucket is a float with so many bits cut off. The six that are left make it at most 1.6% wide.
const CUT_BITS: u32 = 17;
/// Delays are filed so many at a time. One by one, each would wait for its peer's buckets to come from memory.
const BATCH: usize = 1 << 16;
const MOST_RANKED: usize = 3;

/// One peer's delays. An HDR histogram for each would take a thousand times the memory.
#[derive(Clone, Default)]
struct Delays {
    /// In order, with their counts. A full one is followed by another of the same.
    buckets: SmallVec<[(u16, u16); 4]>,
    longest: Span,
}

impl Delays {
    #[inline]
    fn record(&mut self, delay: Span) {
        let bucket = ((delay.as_nanos() as i64 as f32).to_bits() >> CUT_BITS) as u16;
        let place = self.buckets.partition_point(|it| it.0 < bucket);
        match self.buckets.get_mut(place) {
            Some((known, count)) if *known == bucket && *count < u16::MAX => *count += 1,
            _ => self.buckets.insert(place, (bucket, 1)),
        }
        self.longest = self.longest.max(delay);
    }

    fn count(&self) -> u64 {
        self.buckets.iter().map(|it| u64::from(it.1)).sum()
    }

    /// The top of its bucket, but never above the longest.
    fn percentile(&self, percent: u64) -> Span {
        let (wanted, mut seen) = ((self.count() * percent).div_ceil(100), 0);
        let found = self.buckets.iter().find(|(_, count)| {
            seen += u64::from(*count);
            seen >= wanted
        });
        let top = found.map_or(0.0, |(bucket, _)| f32::from_bits((u32::from(*bucket) + 1) << CUT_BITS));
        Span::from_nanos(top as u64).min(self.longest)
    }
}

/// Result folders hold it as postcard, so its fields are fixed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PeerRow {
    /// The places of their names, and where it was when it was first counted.
    pub class: u16,
    pub site: u16,
    pub position: Option<Point>,
    pub delivered: u64,
    pub missed: u64,
    /// The missed deliveries of which it was the last to hold the update.
    pub never_sent: u64,
    /// The median and the 99th percentile.
    delay_nanos: [u64; 2],
    /// As [`Awareness`] has them.
    pub neighbours: u64,
    known: u64,
    shown: u64,
    ghosts: u64,
}

impl PeerRow {
    pub fn missed_pct(&self) -> Option<f64> {
        percent(self.missed, self.delivered + self.missed)
    }

    pub fn unseen_pct(&self) -> Option<f64> {
        percent(self.neighbours - self.known, self.neighbours)
    }

    pub fn ghost_pct(&self) -> Option<f64> {
        percent(self.ghosts, self.shown)
    }

    /// The median and the 99th percentile.
    pub fn delays_ms(&self) -> [Option<f64>; 2] {
        self.delay_nanos.map(|nanos| (self.delivered > 0).then_some(nanos as f64 / 1e6))
    }
}

#[derive(Default)]
pub(crate) struct PeerRecorder {
    /// These two by node, as far as any has something.
    delays: Vec<Delays>,
    sight: Vec<Awareness>,
    unfiled: Vec<(NodeId, Span)>,
    missed: FxHashMap<NodeId, u64>,
    never_sent: FxHashMap<NodeId, u64>,
}

#[inline]
fn entry<T: Clone + Default>(by_node: &mut Vec<T>, node: NodeId) -> &mut T {
    if by_node.len() <= node.index() {
        by_node.resize(node.index() + 1, T::default());
    }
    &mut by_node[node.index()]
}

impl PeerRecorder {
    pub(super) fn new(nodes: usize) -> Self {
        Self { delays: vec![Delays::default(); nodes], ..Self::default() }
    }

    #[inline]
    pub fn on_delivered(&mut self, receiver: NodeId, delay: Span) {
        self.unfiled.push((receiver, delay));
        if self.unfiled.len() == BATCH {
            self.file();
        }
    }

    #[inline(never)]
    fn file(&mut self) {
        for (receiver, delay) in self.unfiled.drain(..) {
            entry(&mut self.delays, receiver).record(delay);
        }
    }

    pub fn on_missed(&mut self, receiver: NodeId) {
        entry(&mut self.delays, receiver);
        *self.missed.entry(receiver).or_default() += 1;
    }

    pub(super) fn on_never_sent(&mut self, holder: NodeId) {
        *self.never_sent.entry(holder).or_default() += 1;
    }

    pub(super) fn on_sample(&mut self, viewer: NodeId, awareness: &Awareness) {
        entry(&mut self.sight, viewer).merge(awareness);
    }

    /// A peer's deliveries, or else the neighbours that it showed.
    pub(in crate::measure) fn got(&mut self) -> impl Fn(Flaw, NodeId) -> u64 {
        self.file();
        |flaw, peer| match flaw {
            Flaw::Missed => self.delays[peer.index()].count(),
            _ => self.sight.get(peer.index()).map_or(0, |sight| sight.known),
        }
    }

    /// By peer, from the first.
    pub fn rows(&mut self) -> Vec<PeerRow> {
        self.file();
        let row = |(index, delays): (usize, &Delays)| {
            let count = |counts: &FxHashMap<NodeId, u64>| {
                counts.get(&NodeId::from_index(index)).copied().unwrap_or(0)
            };
            let Awareness { neighbours, known, shown, ghosts, .. } =
                self.sight.get(index).cloned().unwrap_or_default();
            PeerRow {
                delivered: delays.count(),
                missed: count(&self.missed),
                never_sent: count(&self.never_sent),
                delay_nanos: [50, 99].map(|percent| delays.percentile(percent).as_nanos()),
                neighbours,
                known,
                shown,
                ghosts,
                ..PeerRow::default()
            }
        };
        self.delays.iter().enumerate().skip(1).map(row).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ranking {
    /// The worst comes first.
    pub worst: Vec<(NodeId, f64)>,
    pub median: f64,
}

impl Ranking {
    /// Of the peers that have a value.
    pub fn of(rows: &[PeerRow], value: impl Fn(NodeId, &PeerRow) -> Option<f64>) -> Option<Self> {
        let peers = (1..).map(NodeId::from_index).zip(rows);
        let mut values = Vec::from_iter(peers.filter_map(|(peer, row)| Some((peer, value(peer, row)?))));
        let worst_first = |a: &(NodeId, f64), b: &(NodeId, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        let worst = Vec::from_iter(values.iter().copied().k_smallest_by(MOST_RANKED, worst_first));
        let middle = (!worst.is_empty()).then_some(values.len() / 2)?;
        Some(Self { worst, median: values.select_nth_unstable_by(middle, worst_first).1.1 })
    }

    fn top(ranking: &Option<Self>) -> Option<f64> {
        Some(ranking.as_ref()?.worst.first()?.1)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WorstPeers {
    pub missed_pct: Option<Ranking>,
    pub unseen_pct: Option<Ranking>,
    pub p99_ms: Option<Ranking>,
}

const fn worst_share(name: &'static str, label: &'static str) -> Column {
    Column::new(name, label, Unit::Percent, Statistic::Rank)
}

impl Tally for WorstPeers {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (worst_share("worst_peer_missed_pct", "Missed deliveries of the worst peer (%)"), |it| Ranking::top(&it.missed_pct)),
        (worst_share("worst_peer_unseen_pct", "Peers that the worst peer does not show (%)"), |it| Ranking::top(&it.unseen_pct)),
        (Column::time("worst_peer_p99_ms", "99th percentile of the worst peer's delay (ms)"), |it| Ranking::top(&it.p99_ms)),
    ];

    fn merge(&mut self, other: &Self) {
        let ours = [&mut self.missed_pct, &mut self.unseen_pct, &mut self.p99_ms];
        for (ours, theirs) in ours.into_iter().zip([&other.missed_pct, &other.unseen_pct, &other.p99_ms]) {
            if Ranking::top(theirs) > Ranking::top(ours) {
                ours.clone_from(theirs);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_at_most_a_bucket_too_high_however_many_delays_there_are() {
        let mut delays = Delays::default();
        (0..200_000).for_each(|_| delays.record(Span::from_millis(40)));
        (1..=4000).for_each(|ms| delays.record(Span::from_millis(100 + ms)));
        assert_eq!((delays.count(), delays.percentile(100)), (204_000, Span::from_millis(4100)));
        for (percent, true_ms) in [(50, 40.0), (99, 2060.0)] {
            assert!((1.0..1.016).contains(&(delays.percentile(percent).as_millis_f64() / true_ms)));
        }
    }
}
