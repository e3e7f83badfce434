//! Gathers a run's evidence as it goes, and weighs it at the end.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::case::{Case, World};
use super::causes::{Cause, Causes};
use super::details::{Details, Layer};
use super::pattern::{Pattern, Role, Symptom};
use super::peers::{PeerRecorder, PeerRow, Ranking, WorstPeers};
use super::reservoir::Reservoir;
use super::search::Search;
use super::spells::{Spell, SpellRecorder};
use super::stalls::{Growth, Series, Stalls};
use crate::geometry::Circle;
use crate::ids::NodeId;
use crate::measure::excuses::{Excuse, Excuses};
use crate::measure::owed::{Miss, Pair, Progress};
use crate::measure::sight::{Sample, true_position};
use crate::measure::unexplained::{FEWEST_DELIVERIES, SHORTEST_SIGHT};
use crate::network::Network;
use crate::protocol::Delivery;
use crate::random::Purpose;
use crate::units::{Length, Span, Time};
use crate::workload::Workload;

/// One datagram or tick holds the updates of about so long. After a lost list or join, a peer can be astray for longer.
const MISHAP: Span = Span::from_millis(100);
const LONG_MISHAP: Span = Span::from_millis(1500);
/// A delivery is slow from so much above the lower quartile, or more where delays vary anyway.
const LEAST_SLOWNESS: Span = Span::from_millis(25);
/// With fewer, the freshest position's age follows the reports of single peers.
const FEWEST_AGES: usize = 3;
/// For each layer of a map, and for what went right where nothing went wrong.
const MOST_DOTS: usize = 1200;
const FEW_DOTS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub causes: Causes,
    pub patterns: Vec<Pattern>,
    pub spells: Vec<Spell>,
    pub stalls: Option<Stalls>,
    pub growth: Option<Growth>,
    /// The ghosts that the world does not explain, in samples: those that were not in the world, and those far away.
    pub ghosts: [u64; 2],
    /// The first that the world does not explain, or else the first of all.
    pub first_miss: Option<Pair>,
    pub first_duplicate: Option<Pair>,
}

pub(in crate::measure) struct EvidenceRecorder<'w> {
    world: World<'w>,
    pub peers: PeerRecorder,
    pub causes: Causes,
    /// Whether only the measuring node's delays count.
    pub measuring_node_only: bool,
    /// By [`Layer`].
    samples: [Reservoir<Case>; 6],
    /// Of the direct deliveries, of those via the server, and of the ages.
    series: [Series; 3],
    spells: SpellRecorder<'w>,
    ghosts: [u64; 2],
    /// With whether it has an excuse, and its time.
    first_miss: Option<(bool, Time, Pair)>,
    first_duplicate: Option<Pair>,
    /// The shortest and the longest.
    hops: [Span; 2],
}

impl<'w> EvidenceRecorder<'w> {
    pub fn new(workload: &'w Workload, network: &Network) -> Self {
        let shortest_spell = if network.topology.loses_any() { LONG_MISHAP * 2 } else { Span::from_secs(1) };
        Self {
            world: World::new(workload, network),
            peers: PeerRecorder::new(workload.nodes()),
            causes: Causes::default(),
            measuring_node_only: false,
            samples: std::array::from_fn(|layer| {
                Reservoir::new(workload.seed.stream(Purpose::Evidence, layer))
            }),
            series: std::array::from_fn(|_| Series::new(workload.window)),
            spells: SpellRecorder::new(workload, shortest_spell),
            ghosts: [0; 2],
            first_miss: None,
            first_duplicate: None,
            hops: [network.shortest_delay(), network.longest_delay()],
        }
    }

    #[inline]
    pub fn on_delivered(
        &mut self,
        due: Time,
        receiver: NodeId,
        delivery: &Delivery,
        audience: u32,
        delay: Span,
    ) {
        self.peers.on_delivered(receiver, delay);
        self.series[usize::from(delivery.via_server)].record(due, delay - delivery.lateness);
        self.sample_delivery(due, receiver, delivery, audience, delay);
    }

    /// This alone is for one that does not count.
    #[inline]
    pub fn sample_delivery(
        &mut self,
        time: Time,
        receiver: NodeId,
        delivery: &Delivery,
        audience: u32,
        delay: Span,
    ) {
        let Delivery { event, effect, lateness, .. } = *delivery;
        self.samples[Layer::Delivered as usize]
            .offer(|| Case::of_update(time, (event, receiver), effect, audience, delay - lateness));
    }

    pub fn on_duplicate(&mut self, pair: Pair) {
        self.first_duplicate.get_or_insert(pair);
    }

    pub fn on_missed(&mut self, due: Time, miss: &Miss, excuse: Excuse, cause: Cause) {
        self.peers.on_missed(miss.receiver);
        self.causes.count(miss, cause);
        if cause == Cause::NeverSent {
            self.peers.on_never_sent(miss.holder());
        }
        let own = (excuse != Excuse::Unexplained, due, miss.pair());
        self.first_miss = Some(self.first_miss.map_or(own, |first| first.min(own)));
        self.sample_miss(due, miss, excuse);
    }

    /// This alone is for one that does not count.
    pub fn sample_miss(&mut self, time: Time, miss: &Miss, excuse: Excuse) {
        let layer = if excuse == Excuse::Unexplained { Layer::Missed } else { Layer::Excused };
        let Progress { effect, audience, .. } = miss.progress;
        self.samples[layer as usize]
            .offer(|| Case::of_update(time, miss.pair(), effect, audience, Span::ZERO));
    }

    pub fn on_sample(&mut self, time: Time, viewer: NodeId, sample: &Sample) {
        self.peers.on_sample(viewer, &sample.awareness);
        self.spells.on_sample(time, viewer, sample);
        if self.samples[Layer::Delivered as usize].offered == 0 && sample.ages().count() >= FEWEST_AGES {
            self.series[2].record(time, sample.ages().min().unwrap_or_default());
        }
        let (workload, audience) = (self.world.workload, sample.awareness.neighbours as u32);
        let mut offer = |layer: Layer, sender: NodeId| {
            self.samples[layer as usize].offer(|| {
                let subject = Circle::new(workload.peer(sender).track.position(time), Length::ZERO);
                Case { time, receiver: viewer, sender, event: None, subject, audience, delay: Span::ZERO }
            })
        };
        sample.seen.iter().for_each(|peer| offer(Layer::Seen, *peer));
        sample.lacking.iter().for_each(|(peer, _)| offer(Layer::Unseen, *peer));
        for &ghost in &sample.ghosts {
            self.ghosts[usize::from(true_position(workload, ghost, time).is_some())] += 1;
            if workload.has_peer(ghost) {
                offer(Layer::Ghosts, ghost);
            }
        }
    }

    /// `round` is the time between two samples of one peer. What happened in a lapse of the harness shows nothing.
    pub fn finish(
        mut self,
        excuses: &Excuses<'_>,
        round: Option<Span>,
        is_in_lapse: impl Fn(Time) -> bool,
    ) -> (Evidence, WorstPeers, Details) {
        let is_disturbed = |time| is_in_lapse(time) || excuses.is_in_fault(time, &[]);
        let mishap = if self.world.topology.loses_any() { LONG_MISHAP } else { MISHAP };
        let searches = [
            self.search(Symptom::Missed, [Layer::Missed, Layer::Delivered], mishap, &is_disturbed),
            self.search(Symptom::Unseen, [Layer::Unseen, Layer::Seen], mishap.max(MISHAP * 5), &is_disturbed),
            self.slowness(excuses.is_scheme, &is_disturbed),
        ];
        let patterns = searches.into_iter().flatten().flat_map(Search::patterns).collect();
        let (details, (series, are_ages)) = (self.details(), self.telling_series());
        let leeway = (self.hops[1] - self.hops[0]) * 2;
        let (stalls, growth) =
            (series.stalls(are_ages, leeway, is_disturbed), series.growth(leeway, is_disturbed));
        let worst_peers = self.worst_peers(&details.peers, round);
        let holders =
            Ranking::of(&details.peers, |_, row| (row.never_sent > 0).then_some(row.never_sent as f64));
        self.causes.worst_holders =
            holders.into_iter().flat_map(|it| it.worst).map(|(peer, count)| (peer, count as u64)).collect();
        let Self { causes, spells, ghosts, first_miss, first_duplicate, .. } = self;
        let (spells, first_miss) = (spells.finish(), first_miss.map(|it| it.2));
        (
            Evidence { causes, patterns, spells, stalls, growth, ghosts, first_miss, first_duplicate },
            worst_peers,
            details,
        )
    }

    fn undisturbed(&self, layer: Layer, is_disturbed: &impl Fn(Time) -> bool) -> impl Iterator<Item = Case> {
        self.samples[layer as usize].items.iter().copied().filter(|case| !is_disturbed(case.time))
    }

    fn search(
        &self,
        symptom: Symptom,
        layers: [Layer; 2],
        mishap: Span,
        is_disturbed: &impl Fn(Time) -> bool,
    ) -> Option<Search<'_>> {
        (self.samples[layers[0] as usize].offered > 0).then(|| {
            let samples = layers.map(|layer| self.undisturbed(layer, is_disturbed).collect());
            let weights = layers.map(|layer| self.samples[layer as usize].weight());
            Search { world: &self.world, symptom, samples, weights, mishap }
        })
    }

    fn slowness(&self, is_scheme: bool, is_disturbed: &impl Fn(Time) -> bool) -> Option<Search<'_>> {
        let all = || self.undisturbed(Layer::Delivered, is_disturbed).filter(|_| !self.measuring_node_only);
        let quantile = |delays: &mut [Span], percent: usize| {
            (!delays.is_empty()).then(|| *delays.select_nth_unstable(delays.len() * percent / 100).1)
        };
        let mut delays = Vec::from_iter(all().map(|case| case.delay));
        let (least, low) = (quantile(&mut delays, 5)?, quantile(&mut delays, 25)?);
        // One more hop is a matter of design, and so is a wait for the next tick.
        let detour = if is_scheme { self.hops[0] * 3 / 2 } else { Span::ZERO };
        let over = low + LEAST_SLOWNESS.max(detour).max(low / 4).max((low - least) * 5);
        if delays.iter().all(|delay| *delay <= over) {
            return None;
        }
        delays.retain(|delay| *delay <= over);
        let symptom = Symptom::Slow { over, usual: quantile(&mut delays, 50)? };
        // A sender's events can all meet a tick in one phase. That is the workload's doing, and up to a period. With
        // jitter, a few of them just catch the tick before.
        let mut usual = FxHashMap::default();
        for (sender, mut delays) in all().map(|case| (case.sender, case.delay)).into_group_map() {
            usual.insert(sender, quantile(&mut delays, 35)?);
        }
        let period = self.world.workload.constants.event_period;
        let may_be_a_phase =
            |case: &Case| case.delay - usual[&case.sender] < over - low && case.delay - low < period;
        let (mut slow, others): (Vec<_>, _) = all().partition(|case| case.delay > over);
        slow.retain(|case| !may_be_a_phase(case));
        let samples = [slow, others];
        let weights = [self.samples[Layer::Delivered as usize].weight(); 2];
        Some(Search { world: &self.world, symptom, samples, weights, mishap: MISHAP * 5 })
    }

    /// The server's deliveries where those are not rare, since direct ones go on while it stalls. With whether it is of ages.
    fn telling_series(&self) -> (&Series, bool) {
        let [direct, via_server, ages] = &self.series;
        match [direct, via_server].map(|series| series.filled().count()) {
            [0, 0] => (ages, true),
            [others, own] if own * 4 >= others => (via_server, false),
            _ => (direct, false),
        }
    }

    fn details(&mut self) -> Details {
        let World { workload, topology, classes, sites, .. } = &self.world;
        let mut peers = self.peers.rows();
        for (row, (id, peer)) in peers.iter_mut().zip(workload.peers()) {
            (row.class, row.site) = (topology.class_of(id) as u16, topology.site_of(id) as u16);
            row.position = Some(peer.track.position(workload.window.opens()));
        }
        let flawed = [Layer::Excused, Layer::Missed, Layer::Unseen, Layer::Ghosts];
        let most =
            if flawed.iter().any(|it| self.samples[*it as usize].offered > 0) { MOST_DOTS } else { FEW_DOTS };
        let dots = |layer: Layer| {
            let places = |case: &Case| Role::BOTH.map(|role| self.world.place(case, role));
            (layer, self.samples[layer as usize].some(most).map(places).collect())
        };
        Details {
            world_size: workload.constants.world_size,
            layers: [Layer::Delivered, Layer::Seen].into_iter().chain(flawed).map(dots).collect(),
            classes: classes.clone(),
            sites: sites.clone(),
            peers,
            trails: Vec::new(),
        }
    }

    /// One who comes or goes in the window needs enough for a share, or a single miss would be all that it had.
    fn worst_peers(&self, rows: &[PeerRow], round: Option<Span>) -> WorstPeers {
        let (workload, window) = (self.world.workload, self.world.workload.window);
        let counts = |peer: NodeId, count: u64, fewest: u64| {
            count >= fewest
                || !workload.churns()
                || workload.peer(peer).session.covers(Time::START, window.drained())
        };
        let has_deliveries =
            |peer, row: &PeerRow| counts(peer, row.delivered + row.missed, FEWEST_DELIVERIES);
        let fewest_samples = round.map_or(0, |round| SHORTEST_SIGHT.as_nanos() / round.as_nanos());
        let is_timed = |peer| !self.measuring_node_only || peer == NodeId::MEASURING;
        WorstPeers {
            missed_pct: Ranking::of(rows, |peer, row| row.missed_pct().filter(|_| has_deliveries(peer, row))),
            unseen_pct: Ranking::of(rows, |peer, row| {
                row.unseen_pct().filter(|_| counts(peer, row.neighbours, fewest_samples))
            }),
            p99_ms: Ranking::of(rows, |peer, row| {
                row.delays_ms()[1].filter(|_| is_timed(peer) && has_deliveries(peer, row))
            }),
        }
    }
}
