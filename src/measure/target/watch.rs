//! Follows a real server through a run, by the news of its bots.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::connections::Connections;
use super::drops::{self, Drops};
use super::holds::Holds;
use super::parts::{Part, Parts, Signal};
use super::silence::Silence;
use super::silent_instance::InstanceSilences;
use super::slow_instance::SlowInstance;
use super::tally::{Corrections, TargetTally};
use crate::geometry::Circle;
use crate::ids::{EventId, NodeId};
use crate::measure::Measurements;
use crate::measure::delays::Delays;
use crate::measure::excuses::Excuses;
use crate::measure::owed::Pair;
use crate::measure::sight::Sample;
use crate::network::{LONG_BACKLOG, Topology};
use crate::protocol::{Delivery, TargetNews, Update};
use crate::units::{Span, Speed, Time};
use crate::workload::Workload;

/// The run ends after a silence this long.
const LONGEST_STALL: Span = Span::from_secs(8);
/// What was on its way when the server ended has arrived by then.
const AFTER_A_CRASH: Span = Span::from_millis(300);
/// Fewer delays have no shape.
const FEWEST_FOR_A_STEP: u64 = 500;

struct Event {
    effect: Circle,
    sent_late: Span,
    /// To any bot.
    was_passed_on: bool,
}

pub(in crate::measure) struct TargetWatch<'w> {
    workload: &'w Workload,
    topology: Arc<Topology>,
    /// The longest that is modelled.
    round_trip: Span,
    is_tcp_with_one_delay: bool,
    bots_reconnect: bool,
    events: FxHashMap<EventId, Event>,
    /// Of all copies that no fault has touched, in the window or not.
    delays: Delays,
    holds: Holds,
    silence: Silence,
    instance_silences: InstanceSilences,
    /// Whether an event has gone from one instance to another. Where none does, that is a loss and no silence.
    has_crossed: bool,
    /// From the bots, and to them.
    drops: [Drops; 2],
    /// When each bot's stream last stopped waiting for a lost segment, or will.
    stalled_until: FxHashMap<NodeId, Time>,
    connections: Connections,
    parts: Parts<'w>,
    /// The place among the faults of the restart from which the server did not come up.
    fatal_restart: Option<usize>,
    latest_news: Time,
}

impl<'w> TargetWatch<'w> {
    pub fn new(
        workload: &'w Workload,
        excuses: &Excuses<'_>,
        is_tcp_with_one_delay: bool,
        bots_reconnect: bool,
    ) -> Self {
        let (topology, round_trip) = (excuses.topology.clone(), excuses.round_trip);
        Self {
            workload,
            instance_silences: InstanceSilences::new(topology.instances(), round_trip),
            has_crossed: false,
            topology,
            round_trip,
            is_tcp_with_one_delay,
            bots_reconnect,
            events: FxHashMap::default(),
            delays: Delays::default(),
            holds: Holds::new(workload.window, round_trip),
            silence: Silence::new(round_trip),
            drops: Default::default(),
            stalled_until: FxHashMap::default(),
            connections: Connections::default(),
            parts: Parts::new(workload),
            fatal_restart: None,
            latest_news: Time::START,
        }
    }

    /// `receivers` are the bots that should get it.
    pub fn on_event(
        &mut self,
        time: Time,
        update: &Update,
        receivers: impl Iterator<Item = NodeId>,
        excuses: &Excuses<'_>,
    ) {
        let (event, [up, down]) = (update.id, &mut self.drops);
        self.events
            .insert(event, Event { effect: update.effect, sent_late: Span::ZERO, was_passed_on: false });
        let (mut awaiting, mut can_be_answered) = (0, false);
        let only_shows = self.delays.count() == 0 && self.parts.whole.tally.has_delivered;
        let is_owed = !only_shows && !self.connections.is_not_back(event.source);
        let home = self.topology.instance_of(event.source);
        for receiver in receivers.filter(|it| excuses.of_miss(time, [event.source, *it]).is_none()) {
            down.stake(receiver, 1);
            awaiting += 1;
            if is_owed && !self.connections.is_not_back(receiver) {
                can_be_answered = true;
                let instance = self.topology.instance_of(receiver);
                if self.has_crossed || instance == home {
                    self.instance_silences.on_update(instance, time, receiver, Some(event));
                }
            }
        }
        up.stake(event.source, awaiting);
        if !only_shows {
            self.expect_answer(time, can_be_answered, excuses);
        }
    }

    /// No answer is owed in a fault. One that comes after the run was given up changes nothing.
    fn expect_answer(&mut self, time: Time, is_owed: bool, excuses: &Excuses<'_>) {
        if excuses.is_in_fault(time, &[]) && self.silence.at(time) < LONGEST_STALL {
            self.silence.end(time);
            self.instance_silences.on_fault(time);
        } else if is_owed {
            self.silence.on_update(time);
        }
    }

    /// Returns the delivery, if the news is of one.
    pub fn on_news(
        &mut self,
        now: Time,
        bot: NodeId,
        news: TargetNews,
        excuses: &mut Excuses<'_>,
    ) -> Option<Delivery> {
        self.latest_news = now;
        let is_planned = |time| excuses.is_in_fault(time, &[bot]);
        match news {
            TargetNews::Published { event, lateness } => self.events.get_mut(&event)?.sent_late += lateness,
            TargetNews::Received { event, lateness } => {
                return self.on_copy(now, (event, bot), lateness, excuses);
            }
            TargetNews::Shown { .. } => self.on_answer(now, bot),
            TargetNews::Corrected { by, asked, over } => {
                for part in self.parts.all().filter(|part| part.during.contains(&now)) {
                    part.tally.corrections +=
                        Corrections { corrected_m: by.as_metres(), asked_m: asked.as_metres(), time: over };
                }
            }
            TargetNews::Stalled { until } => {
                let known = self.stalled_until.entry(bot).or_insert(until);
                *known = until.max(*known);
                excuses.on_stalled(bot, now..until);
            }
            TargetNews::Dropped { is_its_own } => self.on_drop(now, bot, is_its_own),
            TargetNews::Datagrams(counts) => {
                self.drops.iter_mut().zip(counts).for_each(|(drops, count)| drops.count_all(bot, count))
            }
            TargetNews::Connected { after } => {
                self.parts.whole.tally.admitted_bots += u64::from(self.connections.on_connected(bot));
                self.parts.on_connected(now, bot, after);
            }
            // The first bots log in before the clock starts, and so before any fault.
            TargetNews::Refused { after, .. }
                if now > Time::START && (is_planned(now) || is_planned(now - after)) =>
            {
                self.connections.on_struck(bot)
            }
            TargetNews::Refused { reason, .. } => {
                self.parts.on_incident(now, bot, &reason, |it| &mut it.refusals)
            }
            TargetNews::Disconnected(_) if is_planned(now) => self.connections.on_struck(bot),
            TargetNews::Disconnected(reason) => {
                self.connections.on_dropped(now, bot);
                self.parts.on_incident(now, bot, &reason, |it| &mut it.disconnects);
            }
            TargetNews::Gone => self.connections.on_gone(bot),
            TargetNews::ServerEnded(how) => {
                self.parts.whole.tally.crash = Some((now.since_start(), how));
                self.fatal_restart = excuses.unfinished_restart();
                self.fatal_restart.inspect(|place| excuses.on_fault_over(*place, now));
            }
            // A server that sends once a tick has that much in hand. More would be a backlog.
            TargetNews::FaultBegun(place) => {
                excuses.on_fault_begun(place, (self.longest_passage() - self.round_trip).min(LONG_BACKLOG))
            }
            TargetNews::FaultOver(place) => excuses.on_fault_over(place, now),
        }
        None
    }

    fn on_drop(&mut self, now: Time, bot: NodeId, is_its_own: bool) {
        let (drops, window) = (&mut self.drops[usize::from(!is_its_own)], self.workload.window);
        drops.add(bot, now);
        if window.contains(now) {
            drops.count_lost(bot);
        }
        if is_its_own { self.silence.on_lost_update() } else { self.end_silences(now, bot) }
    }

    fn on_copy(
        &mut self,
        now: Time,
        (event, bot): Pair,
        lateness: Span,
        excuses: &Excuses<'_>,
    ) -> Option<Delivery> {
        let Event { effect, sent_late, was_passed_on } = self.events.get_mut(&event)?;
        let (due, effect, lateness) = (self.workload.scheduled_time(event), *effect, lateness + *sent_late);
        *was_passed_on = true;
        if [due, now].iter().all(|time| !excuses.is_in_fault(*time, &[event.source, bot])) {
            self.delays.record(now - due);
            let was_stalled = [event.source, bot].iter().any(|it| self.was_stalled(*it, due));
            if !was_stalled {
                self.parts.on_delay(Signal::Copies, due, now, now - due - lateness);
            }
            let [up, down] = &self.drops;
            self.holds.record(due, now - due - lateness, || {
                was_stalled || up.has(event.source, &(due..now)) || down.has(bot, &(due..now))
            });
        }
        self.has_crossed |= self.topology.instance_of(event.source) != self.topology.instance_of(bot);
        self.on_answer(now, bot);
        Some(Delivery { event, effect, from: NodeId::SERVER, hops: 2, via_server: true, lateness })
    }

    fn was_stalled(&self, bot: NodeId, since: Time) -> bool {
        self.stalled_until.get(&bot).is_some_and(|until| *until > since)
    }

    fn on_answer(&mut self, now: Time, bot: NodeId) {
        self.parts.whole.tally.has_delivered = true;
        self.end_silences(now, bot);
    }

    fn end_silences(&mut self, now: Time, bot: NodeId) {
        self.silence.on_answer(now);
        self.instance_silences.on_answer(self.topology.instance_of(bot), now);
    }

    pub fn on_sample(&mut self, now: Time, viewer: NodeId, sample: &Sample, excuses: &Excuses<'_>) {
        // It may be shown those of an instance that is down.
        let is_in_fault = excuses.is_in_fault(now, &[viewer]) || excuses.is_in_fault(now, &[]);
        for transit in sample.transits.iter().filter(|_| !is_in_fault) {
            if !self.was_stalled(viewer, now - *transit) {
                self.parts.on_delay(Signal::Transits, now, now, *transit);
            }
        }
        // A server of state has news where a bot's picture is out of date, once the next report is in.
        let is_out_of_date = sample.awareness.drift_m > 0.0 || sample.unexplained_unseen > 0;
        let has_news = self.workload.churns() || self.workload.constants.top_speed > Speed::ZERO;
        if self.delays.count() == 0 && has_news && !self.workload.is_frozen() {
            let is_owed = is_out_of_date
                && !is_in_fault
                && !self.was_stalled(viewer, now)
                && !self.connections.is_not_back(viewer);
            let due = now + self.workload.constants.position_period;
            // Those that it has never been shown may be on instances that share nothing, and a lone neighbour may itself be held up.
            if is_owed && sample.awareness.drift_m > 0.0 && sample.awareness.known > 1 {
                self.instance_silences.on_update(self.topology.instance_of(viewer), due, viewer, None);
            }
            self.expect_answer(due, is_owed, excuses);
        }
    }

    /// Whether there is no more to wait for.
    pub fn has_given_up(&self, now: Time) -> bool {
        let is_over = |(at, _): &(Span, String)| now.since_start() >= *at + self.round_trip + AFTER_A_CRASH;
        self.parts.whole.tally.crash.as_ref().is_some_and(is_over) || self.silence.at(now) >= LONGEST_STALL
    }

    /// No one can look into the server, so a copy is overdue after twice the time that slow ones take.
    fn patience(&self) -> Span {
        self.delays.percentile(99.0).unwrap_or_default().max(self.round_trip) * 2
    }

    /// A missing copy of a later event may still be under way at the end.
    pub fn overdue_until(&self) -> Time {
        if self.parts.whole.tally.crash.is_some() {
            Time::NEVER
        } else {
            self.workload.window.drained() - self.patience()
        }
    }

    /// From an event until its last datagram has left the server.
    pub fn longest_passage(&self) -> Span {
        self.delays.percentile(99.9).unwrap_or_default().max(self.round_trip) + Span::from_millis(1)
    }

    /// Whether the network lost a datagram that could have held this copy, `within` so long of its event.
    pub fn was_dropped(&self, (event, bot): Pair, within: Span) -> bool {
        let ([up, down], due) = (&self.drops, self.workload.scheduled_time(event));
        let has_arrived = self.events.get(&event).is_some_and(|event| event.was_passed_on);
        down.has(bot, &(due..due + within)) || !has_arrived && up.has(event.source, &(due..due + within))
    }

    pub fn most_lost(&self) -> u64 {
        drops::most_lost(&self.drops)
    }

    pub fn forget_before(&mut self, time: Time) {
        // `retain` would leave dead slots, for which the table doubles in a long run.
        let is_recent = |(event, _): &(EventId, Event)| self.workload.scheduled_time(*event) >= time;
        let recent = Vec::from_iter(self.events.drain().filter(is_recent));
        self.events.extend(recent);
        self.drops.iter_mut().for_each(|drops| drops.forget_before(time));
    }

    /// The bots that faults have left without a connection, unless the run was too short for them to try again.
    pub fn never_back(&self, excuses: &Excuses<'_>) -> impl Iterator<Item = NodeId> {
        let end = self.latest_news.max(self.workload.window.closes());
        let had_time =
            self.workload.phases.faults.iter().all(|fault| fault.during.end + excuses.aftermath <= end);
        self.connections.not_back().filter(move |_| had_time || !self.bots_reconnect)
    }

    /// Gives a run's measurements, and each of their phases, its tally.
    pub fn finish(mut self, measurements: &mut Measurements) {
        self.share_out_findings();
        self.parts.whole.tally.slow_instance =
            SlowInstance::among(&measurements.groups, self.workload.window.duration);
        let (signal, fastest) = match self.holds.fastest {
            Some(fastest) => (Signal::Copies, fastest),
            None => (Signal::Transits, Span::ZERO),
        };
        self.parts.find_growth(signal, fastest);
        let own_delays = measurements.deliveries.all.lateness.as_ref().map(|parts| &parts.rest);
        self.parts.whole.tally.has_nagle_step =
            self.is_tcp_with_one_delay && own_delays.is_some_and(has_nagle_step);
        let hand_over = |part: &Part, measured: &mut Measurements| {
            (measured.target, measured.deliveries.pause) =
                (Some(part.tally.clone()), self.silence.pause(&part.during));
        };
        hand_over(&self.parts.whole, measurements);
        for (part, phase) in self.parts.phases.iter().zip(&mut measurements.phases) {
            hand_over(part, &mut phase.measured);
        }
    }

    /// A crash and a stall last to the end, and so belong to each phase that is not over by then.
    fn share_out_findings(&mut self) {
        let (end, patience) = (self.workload.window.drained(), LONG_BACKLOG.max(self.patience()));
        let TargetTally { crash, has_delivered, .. } = self.parts.whole.tally.clone();
        for Part { during, tally, .. } in self.parts.all() {
            let backlog = self.holds.found(during);
            (tally.backlog, tally.backlog_during) =
                backlog.map(|it| (it.longest, [it.from, it.until])).unzip();
            tally.crash = crash.clone().filter(|(at, _)| Time::START + *at < during.end);
            tally.all_closed_at = self.connections.all_closed_at.filter(|at| during.contains(at));
            tally.has_delivered = has_delivered;
            // One that never delivers has no data.
            if has_delivered {
                tally.stall = self.silence.stall(during, end, patience).map(Time::since_start);
                tally.silent_instance = self.instance_silences.longest(during, end, patience);
            }
        }
        if let Some(place) = self.fatal_restart {
            self.parts.phases[self.workload.phases.stages.len() + place].tally.crash = crash;
        }
    }
}

/// Nagle's algorithm holds a message until the last is acknowledged, which Linux puts off for 40 ms.
fn has_nagle_step(delays: &Delays) -> bool {
    let [Some(least), Some(high), Some(highest)] =
        [1.0, 99.0, 99.8].map(|percent| delays.percentile(percent))
    else {
        return false;
    };
    delays.count() >= FEWEST_FOR_A_STEP
        && (36.0..45.0).contains(&(high - least).as_millis_f64())
        && highest - high < Span::from_millis(5)
}
