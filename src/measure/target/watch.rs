//! Follows a real server through a run, by the news of its bots.

use rustc_hash::FxHashMap;

use super::growth::Growth;
use super::tally::TargetTally;
use crate::geometry::Circle;
use crate::ids::EventId;
use crate::measure::delays::Delays;
use crate::measure::deliveries::DeliveryTally;
use crate::measure::sight::Sample;
use crate::network::Loss;
use crate::protocol::{Delivery, TargetNews};
use crate::units::{Span, Time};
use crate::workload::Workload;

/// A server has stalled when it has passed on none of so many events that had recipients, for at least this long.
const STALL: (u64, Span) = (20, Span::from_secs(1));
/// The run ends after this long of it.
const LONGEST_STALL: Span = Span::from_secs(8);
/// A server that batches can be overloaded with no growing delay, since longer queues make it cheaper. A tick is shorter.
const BACKLOG: Span = Span::from_secs(1);
/// What was on its way when the server ended has arrived by then.
const AFTER_A_CRASH: Span = Span::from_millis(300);
/// Fewer delays have no shape.
const FEWEST_FOR_A_STEP: u64 = 500;

/// The modelled network between the bots and the server.
#[derive(Clone, Copy)]
pub(crate) struct TargetPath {
    pub longest_round_trip: Span,
    pub loss: Loss,
    /// Only there can the server's own delays be told by their shape.
    pub is_tcp_with_one_delay: bool,
}

pub(in crate::measure) struct TargetWatch<'w> {
    workload: &'w Workload,
    path: TargetPath,
    /// Each event's effect, and how late it was sent.
    events: FxHashMap<EventId, (Circle, Span)>,
    growth: Growth,
    /// Of all copies, in the window or not.
    delays: Delays,
    last_copy: Option<Time>,
    /// For a server whose bots only show what it sends: of those positions' delays, and when it last sent one.
    growth_of_transits: Growth,
    last_shown: Option<Time>,
    /// The events with recipients since the last copy, or else since then: the time of the first, and how many.
    unanswered: (Time, u64),
    tally: TargetTally,
}

impl<'w> TargetWatch<'w> {
    pub fn new(workload: &'w Workload, path: TargetPath) -> Self {
        Self {
            workload,
            path,
            events: FxHashMap::default(),
            growth: Growth::default(),
            delays: Delays::default(),
            last_copy: None,
            growth_of_transits: Growth::default(),
            last_shown: None,
            unanswered: (Time::NEVER, 0),
            tally: TargetTally::default(),
        }
    }

    pub fn on_event(&mut self, time: Time, event: EventId, effect: Circle, has_recipients: bool) {
        self.events.insert(event, (effect, Span::ZERO));
        if has_recipients {
            self.unanswered = (self.unanswered.0.min(time), self.unanswered.1 + 1);
        }
    }

    /// Returns the delivery, if the news is of one.
    pub fn on_news(&mut self, now: Time, news: TargetNews) -> Option<Delivery> {
        match news {
            TargetNews::Published { event, lateness } => self.events.get_mut(&event)?.1 = lateness,
            TargetNews::Received { event, lateness } => {
                let &(effect, sent_late) = self.events.get(&event)?;
                let (delay, lateness) = (now - self.workload.scheduled_time(event), lateness + sent_late);
                self.growth.record(self.workload.window, now, delay - lateness);
                self.delays.record(delay);
                (self.last_copy, self.unanswered) = (Some(now), (Time::NEVER, 0));
                return Some(Delivery { event, effect, hops: 2, via_server: true, lateness });
            }
            TargetNews::Connected { after } => self.tally.connects.record(after),
            TargetNews::Refused(reason) => self.tally.refusals.add(1, &reason),
            TargetNews::Disconnected(reason) => self.tally.disconnects.add(1, &reason),
            TargetNews::ServerEnded(how) => self.tally.crash = Some((now.since_start(), how)),
        }
        None
    }

    pub fn on_shown(&mut self, now: Time) {
        if self.last_copy.is_none() {
            (self.last_shown, self.unanswered) = (Some(now), (Time::NEVER, 0));
        }
    }

    pub fn on_sample(&mut self, now: Time, sample: &Sample) {
        for transit in &sample.transits {
            self.growth_of_transits.record(self.workload.window, now, *transit);
        }
    }

    /// For how long deliveries have been overdue.
    fn silence(&self, now: Time) -> Span {
        let (since, events) = self.unanswered;
        // Where no one moves, a server of state has nothing to say.
        let may_be_idle = self.last_copy.is_none() && self.last_shown.is_some() && self.workload.is_frozen();
        if events >= STALL.0 && !may_be_idle {
            now - since - self.path.longest_round_trip
        } else {
            Span::ZERO
        }
    }

    /// Whether there is no more to wait for.
    pub fn has_given_up(&self, now: Time) -> bool {
        let is_over = |(at, _): &(Span, String)| {
            now.since_start() >= *at + self.path.longest_round_trip + AFTER_A_CRASH
        };
        self.tally.crash.as_ref().is_some_and(is_over) || self.silence(now) >= LONGEST_STALL
    }

    /// No one can look into the server, so a copy is overdue after twice the time that slow ones take.
    fn patience(&self) -> Span {
        self.delays.percentile(99.0).unwrap_or_default().max(self.path.longest_round_trip) * 2
    }

    /// A missing copy of a later event may still be under way at the end.
    pub fn overdue_until(&self) -> Time {
        if self.tally.crash.is_some() {
            Time::NEVER
        } else {
            self.workload.window.drained() - self.patience()
        }
    }

    pub fn forget_before(&mut self, time: Time) {
        self.events.retain(|event, _| self.workload.scheduled_time(*event) >= time);
    }

    /// Also tells `deliveries` how many of its misses the modelled loss explains.
    pub fn finish(self, deliveries: &mut DeliveryTally) -> TargetTally {
        let (explained, missed) = (self.most_lost(deliveries), deliveries.missed());
        if let Some(known) = &mut deliveries.known_misses {
            known.lost = explained.min(missed - known.unfinished);
        }
        let has_stalled = self.silence(self.workload.window.drained()) >= STALL.1.max(self.patience());
        let own_delays = deliveries.all.lateness.as_ref().map(|parts| &parts.rest);
        TargetTally {
            stall: self.last_copy.or(self.last_shown).filter(|_| has_stalled).map(Time::since_start),
            has_delivered: self.last_copy.or(self.last_shown).is_some(),
            growth: self.last_copy.map_or(&self.growth_of_transits, |_| &self.growth).found(),
            backlog: own_delays.and_then(spread).filter(|it| *it > BACKLOG + self.path.longest_round_trip),
            has_nagle_step: self.path.is_tcp_with_one_delay && own_delays.is_some_and(has_nagle_step),
            ..self.tally
        }
    }

    /// A relay does not know what a datagram holds. So this is what two lossy hops cost, and five standard deviations.
    fn most_lost(&self, deliveries: &DeliveryTally) -> u64 {
        let (Loss { pct, burst }, duration) = (self.path.loss, self.workload.window.duration);
        let share = 1.0 - (1.0 - pct / 100.0).powi(2);
        // All in one spell are lost together.
        let spells = burst.map_or(u64::MAX, |burst| {
            (duration * self.workload.constants.peers.into()).as_nanos() / (burst * 2).as_nanos()
        });
        let draws = deliveries.events.min(deliveries.expected).min(spells).max(1) as f64;
        (deliveries.expected as f64 * (share + 5.0 * (share / draws).sqrt())) as u64
    }
}

fn spread(delays: &Delays) -> Option<Span> {
    Some(delays.percentile(99.0)? - delays.percentile(1.0)?)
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
