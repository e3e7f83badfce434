//! What the live harness has done to a run's figures, and what it could have done.

use super::finding::{BotsCure, Fact, Finding, LateBots, Weight};
use crate::measure::column::{Column, Statistic};
use crate::measure::health::{Health, HostLoad};
use crate::measure::measurements::Measurements;
use crate::measure::target::TargetTally;
use crate::measure::unexplained::{Flaw, SHORTEST_LAPSE};
use crate::units::Span;

/// Bots that are this late on average fall behind with what they read.
const LONGEST_BOT_LAG: Span = Span::from_millis(20);
/// From this load on, a host's processes take time from each other.
const CROWDED_CPU_PCT: f64 = 85.0;
/// Bots that are late at this load have not been working, but waiting.
const IDLE_CPU_PCT: f64 = 20.0;
/// With fewer deliveries, the 99.9th percentile is just the longest delay.
const FEWEST_FOR_P999: u64 = 1000;
/// The kernel may drop one in so many.
const DATAGRAMS_PER_DROP: u64 = 1000;

/// Whether the harness has moved a delay: by over a tenth, and by more than its timers can resolve.
fn is_moved(delay: Span, added: Span) -> bool {
    added > delay / 10 && added > Span::from_nanos(500_000)
}

impl Measurements {
    /// What the harness added to a delivery, on average. Where no delivery tells, its datagrams' lag does.
    pub fn mean_lateness(&self) -> Option<Span> {
        let (health, reported) = (self.health.as_ref()?, self.deliveries.reported());
        let by_datagram = || {
            Span::from_secs_f64(health.lateness_per_hop().as_secs_f64() * reported.hops_mean().unwrap_or(2.0))
        };
        Some(
            reported.lateness.as_ref().and_then(|lateness| lateness.added.mean()).unwrap_or_else(by_datagram),
        )
    }

    /// The most that any part of the harness was behind.
    pub(super) fn longest_lag(&self) -> Span {
        let of_hops = self.health.iter().flat_map(|health| [&health.timer_lag, &health.read_lag]);
        let of_deliveries = self.deliveries.all.lateness.iter().map(|lateness| &lateness.added);
        of_hops.chain(of_deliveries).map(|lags| lags.longest()).max().unwrap_or_default()
    }

    /// The same, where that is enough to set off more than a delay.
    pub(super) fn longest_lapse(&self) -> Span {
        Some(self.longest_lag()).filter(|lag| *lag >= SHORTEST_LAPSE).unwrap_or_default()
    }

    /// Whether the harness has moved the mean delay.
    pub fn is_late(&self) -> bool {
        // Where nothing arrived, only a harness that is far behind can be the reason.
        let age = || self.ages.as_ref()?.all.mean();
        let delay = || self.deliveries.mean().or_else(age).unwrap_or(self.load.window);
        let lag = self.health.as_ref().map(Health::lateness_per_hop);
        self.mean_lateness().is_some_and(|lateness| is_moved(delay(), lateness))
            || self.target.as_ref().is_some_and(|it| it.bots_left_unread || lag > Some(LONGEST_BOT_LAG))
    }

    pub fn has_many_drops(&self) -> bool {
        self.kernel_drops() * DATAGRAMS_PER_DROP > self.load.datagrams
    }

    pub fn has_uncertain_clocks(&self) -> bool {
        let both = self.health.as_ref().zip(self.deliveries.mean());
        both.is_some_and(|(health, mean)| is_moved(mean, health.clock_error))
    }

    fn kernel_drops(&self) -> u64 {
        self.health.as_ref().and_then(|health| health.kernel_drops).unwrap_or(0)
    }

    /// Whether bots left data unread, so that no one knows how much of a delay or a miss is theirs.
    pub(super) fn are_bots_deaf(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.bots_left_unread)
    }

    /// The load of the server's host, where the bots there were busy enough to take its time.
    pub(super) fn crowding(&self) -> Option<f64> {
        let target = self.target.as_ref().filter(|target| target.bot_cpu_pct >= Some(IDLE_CPU_PCT))?;
        target.shared_host_cpu_pct.filter(|load| *load > CROWDED_CPU_PCT)
    }

    /// The most of a flaw's unexplained cases that the harness can have caused.
    pub(super) fn harnesss_part(&self, flaw: Flaw) -> u64 {
        let count = self.unexplained.of(flaw);
        let lost = self.kernel_drops().max(self.health.as_ref().map_or(0, |health| health.lost_datagrams));
        // One that was on its way to the server costs all its recipients.
        let recipients = self.deliveries.expected.div_ceil(self.deliveries.events.max(1)).max(1);
        match flaw {
            _ if self.are_bots_deaf() => count.all,
            Flaw::Missed => count.all.min(count.in_lapses + lost * recipients),
            _ if self.has_many_drops() => count.all,
            _ => count.in_lapses,
        }
    }

    /// What a column would have with as much taken off as the harness can have added.
    pub fn without_harness(&self, column: &Column) -> Option<f64> {
        let health = self.health.as_ref()?;
        if column.delay_of.is_some() || column.is_age {
            let less = |added: Span| Some((self.value(&column.name)? - added.as_millis_f64()).max(0.0));
            let tail =
                [&health.timer_lag, &health.read_lag].map(|it| it.percentile(99.9).unwrap_or_default());
            return match self.deliveries.without_lateness() {
                _ if self.are_bots_deaf() => Some(0.0),
                Some(deliveries) if !column.is_age => deliveries.value(&column.name),
                _ if column.statistic == Statistic::Mean => less(health.lateness_per_hop() * 2),
                _ => less(tail[0] + tail[1]),
            };
        }
        let mut supposed = self.clone();
        let unfinished =
            self.deliveries.known_misses.filter(|_| self.is_late()).map_or(0, |it| it.unfinished);
        supposed.deliveries.all.direct.record_many(Span::ZERO, self.harnesss_part(Flaw::Missed) + unfinished);
        let seen = supposed.awareness.get_or_insert_default();
        seen.known += self.harnesss_part(Flaw::Unseen);
        seen.ghosts -= self.harnesss_part(Flaw::Ghosts);
        let is_a_flaw = Flaw::ALL.iter().any(|flaw| flaw.columns().contains(&&*column.name));
        supposed.value(&column.name).filter(|_| is_a_flaw)
    }

    /// Why the harness is not to be trusted, and what to do about it.
    pub(super) fn limit_of_harness(&self, leaves_it_open: bool) -> Option<Fact> {
        let (health, added) = (self.health.as_ref()?, self.mean_lateness()?);
        let (longest, kernel_drops) = (self.longest_lag(), self.kernel_drops());
        let Some(target) = &self.target else {
            let (p99_ms, worst_host) =
                (self.deliveries.value("harness_p99_ms"), health.worst_host().cloned());
            return Some(Fact::LateHarness { added, p99_ms, longest, kernel_drops, worst_host });
        };
        let sign = match kernel_drops {
            datagrams @ 1.. => LateBots::Overflowed { datagrams },
            _ if target.bots_left_unread => LateBots::LeftUnread,
            _ => LateBots::Added { mean: added, longest },
        };
        Some(Fact::LateBots {
            sign,
            cpu_pct: target.bot_cpu_pct,
            cure: self.cure_for(target),
            leaves_it_open,
        })
    }

    fn cure_for(&self, target: &TargetTally) -> BotsCure {
        match self.crowding() {
            Some(cpu_pct) => BotsCure::OwnHost { cpu_pct },
            None if target.bot_cpu_pct.is_some_and(|load| load < IDLE_CPU_PCT) => BotsCure::Unblock,
            None => BotsCure::MoreProcesses,
        }
    }

    /// What else to know of it.
    pub(super) fn doubts_of_harness(&self) -> Vec<Finding> {
        let Some(health) = &self.health else { return Vec::new() };
        let has_dropped = |host: &&HostLoad| host.kernel_drops > 0 || health.lost_datagrams > 0;
        let capped = |host: &HostLoad| {
            Some(Fact::CappedBuffer { host: host.name.clone(), bytes: host.capped_buffer_bytes? })
        };
        let negative = self.deliveries.negative_delays;
        let facts = [
            health.hosts.iter().filter(has_dropped).find_map(capped),
            (health.lost_datagrams > 0).then_some(Fact::LostDatagrams(health.lost_datagrams)),
            self.has_uncertain_clocks().then_some(Fact::UncertainClocks(health.clock_error)),
            (negative > 0).then_some(Fact::NegativeDelays(negative)),
            self.moved_tail(health),
        ];
        facts.into_iter().flatten().map(|fact| fact.weighing(Weight::Warning)).collect()
    }

    /// The percentiles that the harness's lateness has raised by over a tenth.
    fn moved_tail(&self, health: &Health) -> Option<Fact> {
        let (actual, without) = (&self.deliveries, self.deliveries.without_lateness()?);
        let thin_tail = ["p999_ms"].into_iter().filter(|_| actual.reported().count() >= FEWEST_FOR_P999);
        let moved = |column: &'static str| {
            let (from, to) = (without.value(column)?, actual.value(column)?);
            let span = |ms: f64| Span::from_secs_f64(ms / 1e3);
            is_moved(span(from), span(to) - span(from)).then_some((column, [from, to]))
        };
        let moved: Vec<_> =
            ["p50_ms", "p90_ms", "p99_ms"].into_iter().chain(thin_tail).filter_map(moved).collect();
        let steal_pct = health.steal_pct().filter(|steal| *steal >= 1.0 && !self.is_late());
        (!moved.is_empty()).then_some(Fact::MovedTail { moved, steal_pct })
    }
}
