//! Collects what the instruments have found, once a run is over.

use super::Referee;
use crate::ids::NodeId;
use crate::measure::checker::Checker;
use crate::measure::deliveries::{Deliveries, DeliveryTally};
use crate::measure::evidence::{Cause, Details};
use crate::measure::intervals::Intervals;
use crate::measure::links::Links;
use crate::measure::load::Load;
use crate::measure::memory::MemoryGrowth;
use crate::measure::pairs::PairRecorder;
use crate::measure::scene::SceneBuilder;
use crate::measure::{Measurements, Scene, Second};
use crate::network::Meter;
use crate::units::Time;

/// All that an engine returns of a finished run.
pub(crate) struct RunOutput {
    pub measurements: Measurements,
    pub seconds: Vec<Second>,
    /// An HdrHistogram interval log.
    pub log: Vec<u8>,
    pub scene: Option<Scene>,
    /// Its [`Details`], as they are stored.
    pub details: Vec<u8>,
    pub program_log: String,
}

impl Referee<'_> {
    /// `meters` holds each node's, by index. An error is a node, and the rule that it broke.
    pub fn finish(mut self, meters: &[Meter]) -> Result<RunOutput, (NodeId, String)> {
        if let Some(refusal) = self.metrics.refusal.take() {
            return Err(refusal);
        }
        let window = self.workload.window;
        self.intervals.close_until(window.closes());
        self.give_up_before(Time::NEVER);
        self.pairs.iter_mut().for_each(PairRecorder::flush);
        // Where peers are to show each other, to show nothing counts too.
        let is_sampled = self.sight.is_some() || self.workload.constants.share_positions;
        let round = is_sampled.then(|| self.sightings_at(Time::NEVER).round);
        let (awareness, ages) = self.sight.map(|sight| (sight.awareness, sight.ages)).unzip();
        let mut links = Links::default();
        for (id, peer) in self.workload.peers() {
            links.add(peer, &meters[id.index()], window);
        }
        // Repeats that wait out a spell of loss look like a pause.
        let is_in_fault = |time| self.excuses.is_in_fault(time, &[]);
        let pause = self
            .intervals
            .pause(window.opens(), self.excuses.round_trip, is_in_fault)
            .filter(|_| !self.excuses.has_spells());
        let Intervals { all, measuring_node, log, lateness, .. } = self.intervals;
        let [of_all, of_measuring_node] = lateness.map_or([None, None], |both| both.map(Some));
        let most_lost = self.target.as_ref().map_or(0, |target| target.most_lost());
        let beyond_drops = self.near_drops.saturating_sub(most_lost);
        self.known_misses.lost -= beyond_drops;
        let deliveries = DeliveryTally {
            events: self.oracle.events,
            expected: self.oracle.expected,
            pause,
            newcomer_expected: self.oracle.newcomer_expected,
            all: Deliveries { lateness: of_all, ..all },
            measuring_node: Deliveries { lateness: of_measuring_node, ..measuring_node },
            known_misses: Some(self.known_misses),
            ..self.deliveries
        };
        let chance_of_miss = self.excuses.chance_of_lost_upkeep();
        let missed_by_chance = (deliveries.expected as f64 * chance_of_miss) as u64;
        let mut unexplained = self.unexplained.finish(round, missed_by_chance, self.evidence.peers.got());
        unexplained.add_undated(beyond_drops, deliveries.expected, window.duration);
        self.evidence.causes.withdraw(Cause::Lost, beyond_drops);
        let trails = self.trails.map(|trails| trails.finish()).unwrap_or_default();
        let is_in_lapse = |time| self.unexplained.is_in_lapse(time);
        let (evidence, worst_peers, details) = self.evidence.finish(&self.excuses, round, is_in_lapse);
        let details = Details { trails, ..details }.to_bytes();
        let mut measurements = Measurements {
            evidence: Some(evidence.into()),
            worst_peers: Some(worst_peers.into()),
            deliveries,
            unexplained,
            load: Load::of(self.workload, meters),
            metrics: self.metrics.finish(),
            links,
            awareness,
            ages,
            drawn_server_sites: self.drawn_server_site.into_iter().collect(),
            groups: self.groups.map(|groups| groups.finish(self.workload, meters)).unwrap_or_default(),
            state: self.checker.and_then(Checker::finish),
            ..Measurements::default()
        };
        for bot in self.target.iter().flat_map(|target| target.never_back(&self.excuses)) {
            self.course.on_never_back(bot);
        }
        let seconds = self.course.finish(&mut measurements, meters, &self.unexplained, chance_of_miss);
        self.target.into_iter().for_each(|target| target.finish(&mut measurements));
        measurements.memory_growth =
            measurements.target.as_ref().and_then(|_| MemoryGrowth::of(&seconds, self.workload));
        measurements.phases.iter_mut().for_each(|phase| phase.take_share_of(&seconds, window));
        let (scene, program_log) = (self.scene.map(SceneBuilder::finish), self.program_log.to_string());
        Ok(RunOutput { measurements, seconds, log, scene, details, program_log })
    }
}
