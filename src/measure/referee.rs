//! Takes a run's cues and observations, in order of time, and turns them into its measurements.

use super::awareness::Awareness;
use super::checker::Checker;
use super::intervals::Intervals;
use super::members::MemberLists;
use super::oracle::{HORIZON, Oracle, Verdict};
use super::saturation::HoldUps;
use super::scene::SceneBuilder;
use super::{Measurements, Scene, Second};
use crate::ids::NodeId;
use crate::network::Meter;
use crate::protocol::{Action, Delivery, Observation};
use crate::units::{Span, Time};
use crate::workload::{Census, Cue, Workload};

/// A drain ends early only after this long without a counted copy, so that late second copies are seen.
const LEAST_QUIET: Span = Span::from_millis(100);
/// A shorter stay says nothing about a peer's uplink rate.
const SHORTEST_RATED_STAY: Span = Span::from_secs(2);
const TIDYING_PERIOD: Span = Span::from_secs(30);

/// All that an engine returns of a finished run.
pub(crate) struct RunOutput {
    pub measurements: Measurements,
    pub seconds: Vec<Second>,
    /// An HdrHistogram interval log.
    pub log: Vec<u8>,
    pub scene: Option<Scene>,
}

pub(crate) struct Referee<'w> {
    workload: &'w Workload,
    census: Census<'w>,
    oracle: Oracle<'w>,
    checker: Option<Checker>,
    hold_ups: HoldUps,
    intervals: Intervals,
    member_lists: MemberLists,
    scene: Option<SceneBuilder<'w>>,
    measurements: Measurements,
    quiet: Span,
    last_counted_copy: Time,
    next_tidying: Time,
}

impl<'w> Referee<'w> {
    /// `longest_delay` is the network's, for one hop.
    pub fn new(workload: &'w Workload, longest_delay: Span, with_scene: bool) -> Self {
        Self {
            workload,
            census: Census::new(workload),
            oracle: Oracle::new(workload),
            checker: workload.has_objects().then(|| Checker::new(workload)),
            hold_ups: HoldUps::default(),
            member_lists: MemberLists::default(),
            intervals: Intervals::new(workload.window.opens()),
            scene: with_scene.then(|| SceneBuilder::new(workload)),
            measurements: Measurements { window: workload.window.duration, ..Measurements::default() },
            quiet: LEAST_QUIET.max(longest_delay * 3),
            last_counted_copy: Time::START,
            next_tidying: Time::START + HORIZON,
        }
    }

    /// Whether this node's shapes are wanted for the picture.
    pub fn wants_shapes_of(&self, node: NodeId) -> bool {
        self.scene.as_ref().is_some_and(|scene| scene.shows(node))
    }

    #[inline]
    pub fn on_cue(&mut self, cue: &Cue) {
        if let Action::Publish(update) = &cue.action {
            self.oracle.on_event(&mut self.census, cue.time, update.id, update.effect);
            if let Some(scene) = &mut self.scene {
                scene.on_event(cue.time, update.id, update.effect);
            }
            if cue.time >= self.next_tidying {
                self.give_up_before(cue.time - HORIZON);
                self.next_tidying = cue.time + TIDYING_PERIOD;
            }
        } else if let (Action::Object(event), Some(checker)) = (&cue.action, &mut self.checker) {
            checker.on_event(&event.0);
        }
    }

    /// A delivery must come after its event's cue, even where a wrong clock gives it an earlier time.
    #[inline]
    pub fn on_observation(&mut self, now: Time, node: NodeId, observation: Observation) {
        match observation {
            // The quiet spell for objects is no longer drain for events.
            Observation::Delivered(_) if self.checker.is_some() && now >= self.workload.window.drained() => {}
            Observation::Delivered(delivery) => self.on_delivery(now, node, &delivery),
            Observation::State(state) => {
                if let Some(checker) = &mut self.checker {
                    checker.on_fact(now, node, state.0, state.1);
                }
            }
            Observation::Held { event, to } => {
                if self.workload.window.contains(self.workload.scheduled_time(event)) {
                    self.hold_ups.on_held(node, event, to);
                }
            }
            Observation::View(view) => {
                let awareness = self.measurements.awareness.get_or_insert_with(Awareness::default);
                awareness.sample(self.workload, &mut self.census, now, node, &view);
            }
            Observation::Members(count) => self.member_lists.note(self.workload, now, node, count),
            Observation::Shapes(shapes) => {
                if let Some(scene) = &mut self.scene {
                    scene.on_shapes(now, node, shapes);
                }
            }
        }
    }

    #[inline]
    fn on_delivery(&mut self, now: Time, receiver: NodeId, delivery: &Delivery) {
        match self.oracle.judge(now, receiver, delivery) {
            Verdict::Uncounted => return,
            Verdict::Duplicate => self.measurements.duplicates += 1,
            Verdict::Unneeded => self.measurements.unneeded += 1,
            Verdict::First { scheduled } => {
                self.measurements.negative_delays += u64::from(now < scheduled);
                self.intervals.record(now, receiver, delivery, now - scheduled);
                self.hold_ups.on_delivered(receiver, delivery);
                if let Some(scene) = &mut self.scene {
                    scene.on_delivered(receiver, delivery);
                }
            }
        }
        self.last_counted_copy = now;
    }

    /// Whether the run can end at `now`: the drain is over, or no counted event is under way. Objects
    /// must have come to rest too.
    #[inline]
    pub fn is_done(&self, now: Time) -> bool {
        let window = self.workload.window;
        let settled = || {
            !self.oracle.is_owed_anything() && now >= self.last_counted_copy.max(window.closes()) + self.quiet
        };
        now >= window.closes()
            && (now >= window.drained() || settled())
            && self.checker.as_ref().is_none_or(|checker| checker.is_done(now))
    }

    fn give_up_before(&mut self, time: Time) {
        self.oracle.give_up_before(time).for_each(|pair| self.hold_ups.on_missed(pair));
        self.hold_ups.forget(|event| self.workload.scheduled_time(event) < time);
    }

    /// `meters` holds each node's, by index.
    pub fn finish(mut self, meters: &[Meter]) -> RunOutput {
        let window = self.workload.window;
        self.give_up_before(Time::NEVER);
        self.intervals.close_until(window.closes());
        let Intervals { all, measuring_node, mut seconds, log, .. } = self.intervals;
        let server = &meters[NodeId::SERVER.index()];
        let window_seconds = window.duration.as_nanos().div_ceil(1_000_000_000) as usize;
        for (index, second) in seconds.iter_mut().enumerate().take(window_seconds) {
            second.server_busy = Some(server.busy.get(index).copied().unwrap_or_default());
        }
        let (held_by_server, held_by_uplinks) = self.hold_ups.by_growing_queues(meters);
        let mut measurements = Measurements {
            events: self.oracle.events,
            expected: self.oracle.expected,
            all,
            measuring_node,
            aop_members: self.member_lists.count(self.workload),
            state: self.checker.and_then(Checker::finish),
            held_by_server,
            held_by_uplinks,
            held_by_steady_queues: self.hold_ups.by_steady_queues(meters),
            server_datagrams: server.datagrams_offered(),
            server_busy: server.busy.iter().fold(Span::ZERO, |sum, busy| sum + *busy).min(window.duration),
            datagrams: meters.iter().map(|meter| meter.datagrams_sent).sum(),
            ..self.measurements
        };
        for (id, peer) in self.workload.peers() {
            let stay = peer.session.departure.min(window.closes()) - peer.session.arrival.max(window.opens());
            let bytes = meters[id.index()].bytes_passed;
            measurements.uplink_bytes += bytes;
            measurements.peer_seconds += stay.as_secs_f64();
            if stay >= SHORTEST_RATED_STAY.min(window.duration) {
                let kbps = bytes as f64 * 8.0 / stay.as_millis_f64();
                measurements.uplink_max_kbps = measurements.uplink_max_kbps.max(kbps);
                let overdrawn = kbps * 1000.0 > peer.uplink.as_bits_per_second() as f64 * 1.01;
                measurements.overdrawn_uplinks += u64::from(overdrawn);
            }
        }
        RunOutput { measurements, seconds, log, scene: self.scene.map(SceneBuilder::finish) }
    }
}
