//! Takes a run's actions and observations, in order of time, and turns them into its measurements.
//!
//! `misses` gives up what has not come, and `finish` collects what the instruments found.

mod finish;
mod misses;

use std::ops::Range;

pub(crate) use self::finish::RunOutput;
use super::checker::Checker;
use super::copies::Copies;
use super::course::CourseRecorder;
use super::deliveries::{DeliveryTally, KnownMisses};
use super::evidence::{EvidenceRecorder, Step, TrailRecorder};
use super::excuses::Excuses;
use super::groups::GroupRecorder;
use super::intervals::Intervals;
use super::measurements::objection_to_metric;
use super::metrics::MetricRecorder;
use super::oracle::{HORIZON, Oracle, Verdict};
use super::pairs::{Arrival, OnPairs, PairRecorder};
use super::scene::SceneBuilder;
use super::sight::{Ages, Awareness, Sample, Sightings};
use super::target::TargetWatch;
use super::unexplained::UnexplainedRecorder;
use super::{Second, ServerReading};
use crate::ids::{EventId, NodeId};
use crate::network::Network;
use crate::os::Excerpt;
use crate::protocol::{Action, Delivery, Following, Metric, Observation, TargetNews};
use crate::units::{Span, Time};
use crate::workload::{ScheduledAction, SpatialIndex, Workload};

/// A drain ends early only after this long without a counted copy, so that late second copies are seen.
const LEAST_QUIET: Span = Span::from_millis(100);

/// After a fault, a bot gets this long besides its wait before it tries again.
const LOGGING_IN: Span = Span::from_secs(1);

const TIDYING_PERIOD: Span = Span::from_secs(30);

/// Of the start of a node program's log, and of its end.
const MOST_LOG_BYTES: usize = 4 << 20;

/// What peers show, and what the samples of that have found.
struct Sight<'w> {
    sightings: Sightings<'w>,
    awareness: Awareness,
    ages: Ages,
}

pub(crate) struct Referee<'w> {
    workload: &'w Workload,
    peer_index: SpatialIndex<'w>,
    oracle: Oracle<'w>,
    checker: Option<Checker>,
    copies: Copies,
    excuses: Excuses<'w>,
    unexplained: UnexplainedRecorder<'w>,
    evidence: EvidenceRecorder<'w>,
    trails: Option<Box<TrailRecorder<'w>>>,
    program_log: Excerpt,
    /// Once a peer has shown another.
    sight: Option<Box<Sight<'w>>>,
    groups: Option<Box<GroupRecorder>>,
    intervals: Intervals,
    course: CourseRecorder<'w>,
    known_misses: KnownMisses,
    metrics: MetricRecorder<'w>,
    scene: Option<SceneBuilder<'w>>,
    target: Option<Box<TargetWatch<'w>>>,
    /// A real server's misses that only a lost datagram near them explains.
    near_drops: u64,
    pairs: Option<PairRecorder<'w>>,
    deliveries: DeliveryTally,
    shortest_delay: Span,
    quiet: Span,
    last_counted_copy: Time,
    next_tidying: Time,
    pub drawn_server_site: Option<String>,
}

impl<'w> Referee<'w> {
    pub fn new(workload: &'w Workload, network: &Network, metrics: Vec<Metric>, with_scene: bool) -> Self {
        Self {
            workload,
            peer_index: SpatialIndex::new(workload),
            oracle: Oracle::new(workload),
            checker: workload.has_objects().then(|| Checker::new(workload, network.longest_delay())),
            copies: Copies::default(),
            excuses: Excuses::new(workload, network),
            unexplained: UnexplainedRecorder::new(workload),
            evidence: EvidenceRecorder::new(workload, network),
            trails: None,
            program_log: Excerpt::new(MOST_LOG_BYTES),
            sight: None,
            groups: GroupRecorder::of(network),
            metrics: MetricRecorder::new(workload, metrics, objection_to_metric),
            intervals: Intervals::new(workload.window.opens()),
            course: CourseRecorder::new(workload),
            known_misses: KnownMisses::default(),
            scene: with_scene.then(|| SceneBuilder::new(workload, network)),
            target: None,
            near_drops: 0,
            pairs: None,
            deliveries: DeliveryTally::default(),
            shortest_delay: network.shortest_delay(),
            quiet: LEAST_QUIET.max(network.longest_delay() * 3),
            last_counted_copy: Time::START,
            next_tidying: Time::START + HORIZON,
            drawn_server_site: None,
        }
    }

    /// Also splits each delay into the harness's lateness and the rest. On a real network, only the measuring node's
    /// delays count.
    pub fn live(mut self, measuring_node_only: bool) -> Self {
        self.intervals.lateness = Some(Default::default());
        self.course.phases.measure_lateness();
        self.course.measuring_node_only = measuring_node_only;
        self.evidence.measuring_node_only = measuring_node_only;
        self.deliveries.measuring_node_only = measuring_node_only;
        self
    }

    /// Also hands on each counted delivery and miss, if there is a taker.
    pub fn recording(mut self, on_pairs: Option<OnPairs<'w>>) -> Self {
        self.pairs = on_pairs.map(|on_pairs| PairRecorder::new(self.workload, on_pairs));
        self
    }

    /// Also keeps each step of these events.
    pub fn following(mut self, following: Following) -> Self {
        self.trails =
            (following != Following::Nothing).then(|| Box::new(TrailRecorder::new(self.workload, following)));
        self
    }

    /// For a real server. Only over TCP with one delay can its own delays be told by their shape. Where its bots
    /// reconnect, each tries again within the `longest_wait`.
    pub fn watching_target(mut self, is_tcp_with_one_delay: bool, longest_wait: Option<Span>) -> Self {
        let watch =
            TargetWatch::new(self.workload, &self.excuses, is_tcp_with_one_delay, longest_wait.is_some());
        (self.target, self.excuses.is_scheme) = (Some(Box::new(watch)), false);
        self.course.seconds.leave_out_the_model();
        self.excuses.aftermath = self.excuses.aftermath.max(longest_wait.unwrap_or_default() + LOGGING_IN);
        self
    }

    /// A part of the live harness was behind for that time. This may come before its turn, or after.
    pub fn on_lapse(&mut self, time: Range<Time>) {
        self.unexplained
            .on_lapse(time.start - self.excuses.round_trip..time.end + self.excuses.first_round_trips());
    }

    /// Of the window's second at that index. This too may come at any time.
    pub fn on_server_reading(&mut self, index: usize, reading: ServerReading) {
        self.course.seconds.on_server_reading(index, &reading);
        let ServerReading::Scraped(all) = reading else { return };
        for (name, value) in all {
            match value {
                Ok(value) => self.metrics.record(
                    self.workload.window.second(index).start,
                    NodeId::SERVER,
                    &name,
                    value,
                ),
                Err(reason) => self.metrics.note_absence(&name, reason),
            }
        }
    }

    /// With their counts so far.
    pub fn seconds(&self) -> &[Second] {
        &self.course.seconds.seconds
    }

    /// A second that has ended, as far as it is known once all from before `now` has been judged.
    pub fn second_so_far(&mut self, index: usize, now: Time) -> Second {
        if self.sight.is_some() {
            self.sightings_at(now);
        }
        let (window, mut second) = (self.workload.window, self.course.seconds.so_far(index));
        let (time, lacks_any) = (window.second(index), second.lacking() > 0);
        second.awaits_deliveries = lacks_any && now < time.end + window.drain;
        if let Some(counts) = &mut second.counts
            && lacks_any
            && !second.awaits_deliveries
            && !self.workload.phases.faults.is_empty()
        {
            let owed = self
                .oracle
                .owed_of(time)
                .map(|(event, to)| (self.workload.scheduled_time(event), [event.source, to]));
            counts.missed_in_faults +=
                owed.filter(|(due, peers)| self.excuses.is_in_fault(*due, peers)).count() as u64;
        }
        second
    }

    /// What has been written of the interval log. An engine that takes it must put it back in front at the end.
    pub fn log(&mut self) -> &mut Vec<u8> {
        &mut self.intervals.log
    }

    /// Forgets what is too old to matter, if that is due. Events see to this, and a run without any must.
    #[inline]
    pub fn tidy(&mut self, now: Time) {
        if now >= self.next_tidying {
            self.give_up_before(now - HORIZON);
            self.unexplained.condense_before(now - HORIZON);
            self.next_tidying = now + TIDYING_PERIOD;
        }
    }

    pub fn is_owed_anything(&self) -> bool {
        self.oracle.is_owed_anything()
    }

    /// Whether this node's shapes are wanted for the picture.
    pub fn wants_shapes_of(&self, node: NodeId) -> bool {
        self.scene.as_ref().is_some_and(|scene| scene.shows(node))
    }

    /// Brings what these actions will need into the cache.
    pub fn warm(&self, actions: &[ScheduledAction]) {
        let counted = actions.iter().filter(|it| self.workload.window.contains(it.time));
        self.peer_index.warm(counted.filter_map(|it| {
            if let Action::Publish(update) = &it.action { Some(update.effect) } else { None }
        }));
    }

    #[inline]
    pub fn on_action(&mut self, scheduled: &ScheduledAction) {
        if let Action::Publish(update) = &scheduled.action {
            let expected =
                self.oracle.on_event(&mut self.peer_index, scheduled.time, update.id, update.effect);
            if let Some(expected) = expected {
                self.deliveries.reliable_expected += expected.counted * u64::from(update.is_reliable);
                self.course.on_event(scheduled.time, expected);
            }
            if let Some(scene) = &mut self.scene {
                scene.on_event(scheduled.time, update.id, update.effect);
            }
            if let Some(trails) = &mut self.trails {
                trails.on_event(scheduled.time, update, self.oracle.is_owed(update.id));
            }
            if let Some(target) = &mut self.target {
                target.on_event(scheduled.time, update, self.oracle.receivers_of(update.id), &self.excuses);
            }
            self.tidy(scheduled.time);
        } else if let Some(checker) = &mut self.checker {
            match &scheduled.action {
                Action::Object(event) => checker.on_event(scheduled.time, &event.0),
                _ => checker.on_time(scheduled.time),
            }
        }
    }

    /// A delivery must come after its event's publishing, even where a wrong clock gives it an earlier time.
    #[inline]
    pub fn on_observation(&mut self, now: Time, node: NodeId, observation: Observation) {
        match observation {
            // The run may go on for the objects' sake, but the drain is over.
            Observation::Delivered(delivery) if now >= self.workload.window.drained() => {
                self.on_under_way(now, node, delivery.event, node);
            }
            Observation::Delivered(delivery) => self.on_delivery(now, node, &delivery),
            Observation::State(state) => {
                if let Some(checker) = &mut self.checker {
                    checker.on_report(now, node, state.0, state.1);
                }
            }
            Observation::HandedOver(after) => self.checker.iter_mut().for_each(|it| it.on_handed_over(after)),
            Observation::Held { event, from, hops } => {
                self.copies.on_arrived(event, from);
                self.oracle.on_held(event, [from, node], hops, self.copies.passes_updates_on(node));
                self.on_step(event, now, node, Step::Held { from });
            }
            Observation::Sent { event, to, leaves, arrives } => {
                self.on_step(event, now, node, Step::Sent { to, leaves, arrives })
            }
            Observation::Lost { event, to, loss } => {
                if self.oracle.is_owed(event) {
                    self.copies.on_lost(event, to, loss);
                }
                self.on_step(event, now, node, Step::Lost { to, loss });
            }
            Observation::UnderWay { event, to } => self.on_under_way(now, node, event, to),
            Observation::Logged(lines) => self.program_log.add(&lines),
            Observation::Shown(_) | Observation::Hidden(_) if node == NodeId::SERVER => {}
            Observation::Shown(sighting) => self.sightings_at(now).show(now, node, sighting),
            Observation::Hidden(peer) => self.sightings_at(now).hide(node, peer),
            Observation::Metric(name, value) => self.metrics.record(now, node, &name, value),
            Observation::Shapes(shapes) => {
                if let Some(scene) = &mut self.scene {
                    scene.on_shapes(now, node, shapes);
                }
            }
            Observation::Target(news) => self.on_target_news(now, node, news),
        }
    }

    /// With all samples taken that are due before `now`. Past the last, it also counts those who never appeared.
    #[inline]
    fn sightings_at(&mut self, now: Time) -> &mut Sightings<'w> {
        let fresh = || {
            let sightings = Sightings::new(self.workload, self.shortest_delay, self.excuses.clone());
            Box::new(Sight { sightings, awareness: Awareness::default(), ages: Ages::default() })
        };
        let Sight { sightings, awareness, ages } = &mut **self.sight.get_or_insert_with(fresh);
        let take = |time: Time, viewer: NodeId, sample: &Sample| {
            sample.add_to(awareness, ages);
            self.unexplained.on_sample(time, viewer, sample);
            if self.workload.window.contains(time) {
                self.course.on_sample(time, viewer, sample);
                self.evidence.on_sample(time, viewer, sample);
            }
            if let Some(groups) = &mut self.groups {
                groups.on_sample(viewer, sample);
            }
            if let Some(target) = &mut self.target {
                target.on_sample(time, viewer, sample, &self.excuses);
            }
        };
        if now == Time::NEVER {
            sightings.close(take)
        } else {
            sightings.sample_until(now, take)
        }
        sightings
    }

    #[inline(never)]
    fn on_target_news(&mut self, now: Time, node: NodeId, news: TargetNews) {
        match &news {
            TargetNews::Shown { sightings, is_snapshot: true } => {
                self.sightings_at(now).show_only(now, node, sightings)
            }
            TargetNews::Shown { sightings, .. } => {
                let shown = self.sightings_at(now);
                sightings.iter().for_each(|sighting| shown.show(now, node, *sighting));
            }
            TargetNews::Stalled { until } => {
                self.sight.iter_mut().for_each(|sight| sight.sightings.excuses.on_stalled(node, now..*until))
            }
            // A bot that has lost its connection shows no one until it is told anew.
            TargetNews::Disconnected(_) if self.sight.is_some() => {
                self.sightings_at(now).show_only(now, node, &[])
            }
            _ => {}
        }
        let moves_a_fault = node == NodeId::SERVER;
        let Some(target) = &mut self.target else { return };
        if let Some(delivery) = target.on_news(now, node, news, &mut self.excuses) {
            self.on_observation(now, node, Observation::Delivered(delivery));
        }
        if let Some(sight) = self.sight.as_mut().filter(|_| moves_a_fault) {
            sight.sightings.excuses = self.excuses.clone();
        }
    }

    #[inline]
    fn on_step(&mut self, event: EventId, now: Time, node: NodeId, step: Step) {
        if let Some(trails) = &mut self.trails {
            trails.on_step(event, now, node, step);
        }
    }

    fn on_under_way(&mut self, now: Time, node: NodeId, event: EventId, to: NodeId) {
        if self.oracle.is_owed(event) {
            self.copies.on_under_way(event, to);
        }
        self.on_step(event, now, node, Step::UnderWay { to });
    }

    #[inline]
    fn on_delivery(&mut self, now: Time, receiver: NodeId, delivery: &Delivery) {
        let (event, due) = (delivery.event, self.workload.scheduled_time(delivery.event));
        self.copies.on_delivered(delivery);
        let verdict = self.oracle.judge(due, now, receiver, delivery);
        if let Some(trails) = &mut self.trails {
            trails.on_delivered(now, receiver, delivery, verdict, self.oracle.is_owed(event));
        }
        match verdict {
            Verdict::Uncounted => return,
            Verdict::Newcomer { audience } => {
                return self.evidence.sample_delivery(due, receiver, delivery, audience, now - due);
            }
            Verdict::Duplicate => {
                self.deliveries.duplicates += 1;
                self.course.on_duplicate(due);
                self.evidence.on_duplicate((event, receiver));
            }
            Verdict::Unneeded => {
                self.deliveries.unneeded += 1;
                self.course.on_unneeded(due);
            }
            Verdict::First { audience } => {
                let delay = now - due;
                self.deliveries.negative_delays += u64::from(now < due);
                self.unexplained.on_delivered(event);
                self.evidence.on_delivered(due, receiver, delivery, audience, delay);
                self.intervals.record(now, receiver, delivery, delay);
                self.course.on_delivered(due, receiver, delivery, delay);
                if let Some(groups) = &mut self.groups {
                    groups.on_delivered(receiver, delay);
                }
                if let Some(scene) = &mut self.scene {
                    scene.on_delivered(receiver, delivery);
                }
                if let Some(pairs) = &mut self.pairs {
                    let Delivery { effect, hops, via_server, .. } = *delivery;
                    let arrival = Arrival { delay_nanos: delay.as_nanos(), hops, via_server };
                    pairs.record((event, receiver), effect.centre, Some(arrival));
                }
            }
        }
        self.last_counted_copy = now;
    }

    /// Whether the run can end at `now`: the drain is over, or no counted event is under way. Objects
    /// must have come to rest too, and a real server that was restarted must be ready or have failed to be.
    #[inline]
    pub fn is_done(&self, now: Time) -> bool {
        let window = self.workload.window;
        let settled = || {
            !self.oracle.is_owed_anything() && now >= self.last_counted_copy.max(window.closes()) + self.quiet
        };
        now >= window.closes()
            && (now >= window.drained() || settled())
            && self.checker.as_ref().is_none_or(|checker| checker.is_done(now))
            && self.excuses.unfinished_restart().is_none()
    }

    /// The first time from `now` on at which the run could end, for an engine that does not ask at each event.
    pub fn earliest_end(&mut self, now: Time) -> Time {
        let window = self.workload.window;
        if let Some(checker) = &mut self.checker {
            checker.on_time(now);
        }
        if self.is_done(now) {
            return now;
        }
        let last_copy = if self.oracle.is_owed_anything() { now } else { self.last_counted_copy };
        let settled = (last_copy.max(window.closes()) + self.quiet).min(window.drained());
        settled.max(self.checker.as_ref().map_or(now, Checker::next_review))
    }

    /// Whether a real server has ended, or has long been silent. What the run still holds is then missed.
    pub fn has_given_up(&self, now: Time) -> bool {
        self.target.as_ref().is_some_and(|target| target.has_given_up(now))
    }
}
