//! Follows a real server through a run, by the news of its bots.

use rustc_hash::FxHashMap;

use super::drops::{self, Drops};
use super::growth::Growth;
use super::holds::Holds;
use super::silence::Silence;
use super::tally::TargetTally;
use crate::geometry::Circle;
use crate::ids::{EventId, NodeId};
use crate::measure::delays::Delays;
use crate::measure::deliveries::DeliveryTally;
use crate::measure::oracle::Pair;
use crate::measure::sight::Sample;
use crate::network::LONG_BACKLOG;
use crate::protocol::{Delivery, TargetNews};
use crate::units::{Span, Time};
use crate::workload::Workload;

/// The run ends after a silence this long.
const LONGEST_STALL: Span = Span::from_secs(8);
/// What was on its way when the server ended has arrived by then.
const AFTER_A_CRASH: Span = Span::from_millis(300);
/// A server that ends closes all its connections within this.
const CLOSING: Span = Span::from_secs(1);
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
    /// The longest that is modelled.
    round_trip: Span,
    is_tcp_with_one_delay: bool,
    events: FxHashMap<EventId, Event>,
    /// Of all copies, in the window or not.
    delays: Delays,
    growth: Growth,
    /// For a server whose bots only show what it sends: of those positions' delays.
    growth_of_transits: Growth,
    holds: Holds,
    silence: Silence,
    /// From the bots, and to them.
    drops: [Drops; 2],
    disconnects: Vec<Time>,
    tally: TargetTally,
}

impl<'w> TargetWatch<'w> {
    pub fn new(workload: &'w Workload, round_trip: Span, is_tcp_with_one_delay: bool) -> Self {
        Self {
            workload,
            round_trip,
            is_tcp_with_one_delay,
            events: FxHashMap::default(),
            delays: Delays::default(),
            growth: Growth::default(),
            growth_of_transits: Growth::default(),
            holds: Holds::new(workload.window, round_trip),
            silence: Silence::new(round_trip),
            drops: Default::default(),
            disconnects: Vec::new(),
            tally: TargetTally::default(),
        }
    }

    /// `awaiting` are the bots that should get it, and that the network lets it reach.
    pub fn on_event(
        &mut self,
        time: Time,
        event: EventId,
        effect: Circle,
        awaiting: impl Iterator<Item = NodeId>,
    ) {
        self.events.insert(event, Event { effect, sent_late: Span::ZERO, was_passed_on: false });
        let ([up, down], mut receivers) = (&mut self.drops, 0);
        for receiver in awaiting {
            down.stake(receiver, 1);
            receivers += 1;
        }
        up.stake(event.source, receivers);
        let only_shows = self.delays.count() == 0 && self.tally.has_delivered;
        if receivers > 0 && !only_shows {
            self.silence.on_update(time);
        }
    }

    /// Returns the delivery, if the news is of one.
    pub fn on_news(&mut self, now: Time, bot: NodeId, news: TargetNews) -> Option<Delivery> {
        match news {
            TargetNews::Published { event, lateness } => self.events.get_mut(&event)?.sent_late += lateness,
            TargetNews::Received { event, lateness } => return self.on_copy(now, (event, bot), lateness),
            TargetNews::Dropped { is_its_own } => self.on_drop(now, bot, is_its_own),
            TargetNews::Datagrams(counts) => {
                self.drops.iter_mut().zip(counts).for_each(|(drops, count)| drops.count_all(bot, count))
            }
            TargetNews::Connected { after } => self.tally.connects.record(after),
            TargetNews::Refused(reason) => self.tally.refusals.add(1, &reason),
            TargetNews::Disconnected(reason) => {
                self.disconnects.push(now);
                self.tally.disconnects.add(1, &reason);
            }
            TargetNews::ServerEnded(how) => self.tally.crash = Some((now.since_start(), how)),
        }
        None
    }

    fn on_drop(&mut self, now: Time, bot: NodeId, is_its_own: bool) {
        let (drops, window) = (&mut self.drops[usize::from(!is_its_own)], self.workload.window);
        drops.add(bot, now);
        if window.contains(now) {
            drops.count_lost(bot);
        }
        if is_its_own { self.silence.on_lost_update() } else { self.silence.on_answer(now) }
    }

    fn on_copy(&mut self, now: Time, (event, bot): Pair, lateness: Span) -> Option<Delivery> {
        let Event { effect, sent_late, was_passed_on } = self.events.get_mut(&event)?;
        let (due, effect, lateness) = (self.workload.scheduled_time(event), *effect, lateness + *sent_late);
        *was_passed_on = true;
        self.delays.record(now - due);
        self.growth.record(self.workload.window, now, now - due - lateness);
        let [up, down] = &self.drops;
        self.holds.record(due, now - due - lateness, || {
            up.has(event.source, &(due..now)) || down.has(bot, &(due..now))
        });
        self.on_shown(now);
        Some(Delivery { event, effect, hops: 2, via_server: true, lateness })
    }

    pub fn on_shown(&mut self, now: Time) {
        self.tally.has_delivered = true;
        self.silence.on_answer(now);
    }

    pub fn on_sample(&mut self, now: Time, sample: &Sample) {
        for transit in &sample.transits {
            self.growth_of_transits.record(self.workload.window, now, *transit);
        }
        // A server of state has news where a bot's picture is out of date, once the next report is in.
        let is_out_of_date = sample.awareness.drift_m > 0.0 || sample.unexplained_unseen > 0;
        if self.delays.count() == 0 && is_out_of_date && !self.workload.is_frozen() {
            self.silence.on_update(now + self.workload.constants.position_period);
        }
    }

    /// Whether there is no more to wait for.
    pub fn has_given_up(&self, now: Time) -> bool {
        let is_over = |(at, _): &(Span, String)| now.since_start() >= *at + self.round_trip + AFTER_A_CRASH;
        self.tally.crash.as_ref().is_some_and(is_over) || self.silence.at(now) >= LONGEST_STALL
    }

    /// No one can look into the server, so a copy is overdue after twice the time that slow ones take.
    fn patience(&self) -> Span {
        self.delays.percentile(99.0).unwrap_or_default().max(self.round_trip) * 2
    }

    /// A missing copy of a later event may still be under way at the end.
    pub fn overdue_until(&self) -> Time {
        if self.tally.crash.is_some() {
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
        self.events.retain(|event, _| self.workload.scheduled_time(*event) >= time);
        self.drops.iter_mut().for_each(|drops| drops.forget_before(time));
    }

    /// When all bots lost their connections at once, which is all that shows of the end of a server on another host.
    fn all_closed_at(&self) -> Option<Time> {
        let online = u64::from(self.workload.constants.peers).saturating_sub(self.tally.refusals.bots);
        let mut spells = self.disconnects.windows(online.max(2) as usize);
        spells.find(|times| times[times.len() - 1] - times[0] <= CLOSING).map(|times| times[0])
    }

    /// From and until when the server was silent for long, before it went on.
    pub fn pause(&self) -> Option<[Time; 2]> {
        self.silence.longest.filter(|[from, until]| *until - *from > LONG_BACKLOG + self.round_trip)
    }

    pub fn finish(self, deliveries: &DeliveryTally) -> TargetTally {
        let has_stalled =
            self.silence.at(self.workload.window.drained()) >= LONG_BACKLOG.max(self.patience());
        let own_delays = deliveries.all.lateness.as_ref().map(|parts| &parts.rest);
        let backlog = self.holds.found();
        TargetTally {
            all_closed_at: self.all_closed_at(),
            stall: self.silence.last_answer.filter(|_| has_stalled).map(Time::since_start),
            growth: if self.delays.count() > 0 { &self.growth } else { &self.growth_of_transits }.found(),
            backlog: backlog.map(|it| it.longest),
            backlog_during: backlog.map(|it| [it.from, it.until]),
            has_nagle_step: self.is_tcp_with_one_delay && own_delays.is_some_and(has_nagle_step),
            ..self.tally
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
