//! What a run found of a real server, and the signs in it that the server gave out.

use serde::{Deserialize, Serialize};

use crate::measure::column::{Column, Reading, Statistic, Tally, Unit, count, millis};
use crate::measure::delays::Delays;
use crate::measure::deliveries::DeliveryTally;
use crate::units::Span;

/// Of the expected deliveries. Fewer get only a note.
const LEAST_DROPS_PCT: u64 = 1;

/// How many bots something befell, and why the first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Incidents {
    pub bots: u64,
    pub first_reason: String,
}

impl Incidents {
    pub(super) fn add(&mut self, bots: u64, reason: &str) {
        if self.bots == 0 {
            self.first_reason = reason.into();
        }
        self.bots += bots;
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TargetTally {
    pub connects: Delays,
    pub refusals: Incidents,
    pub disconnects: Incidents,
    /// When in the run the server ended, and how.
    pub crash: Option<(Span, String)>,
    /// At any time of the run.
    pub has_delivered: bool,
    /// When in the run it delivered for the last time.
    pub stall: Option<Span>,
    /// The mean delays early and late in the window, where they grew.
    pub growth: Option<[Span; 2]>,
    /// How much longer than the fastest deliveries the slowest hundredth took, where that shows a backlog.
    pub backlog: Option<Span>,
    pub has_nagle_step: bool,
    /// Whether a bot program left data lying in its sockets.
    pub bots_left_unread: bool,
    /// The load of the server's host, where that had bots too.
    pub shared_host_cpu_pct: Option<f64>,
    /// Of the busiest process of bots.
    pub bot_cpu_pct: Option<f64>,
    /// The most in any second of the window.
    pub memory_bytes: Option<u64>,
}

/// A sign that a server gave out.
#[derive(PartialEq)]
pub(crate) enum Symptom<'t> {
    Crash { at: Span, how: &'t str },
    Refusals(&'t Incidents),
    Disconnects(&'t Incidents),
    Stall { at: Span },
    Growth([Span; 2]),
    Backlog(Span),
    SilentDrops,
}

impl Symptom<'_> {
    /// Whether a saturated uplink would show the same.
    pub fn may_be_the_uplinks(&self) -> bool {
        matches!(self, Self::Stall { .. } | Self::Growth(_) | Self::Backlog(_) | Self::SilentDrops)
    }
}

impl TargetTally {
    /// The cause comes first, and what must follow from it is left out.
    pub fn symptoms(&self, deliveries: &DeliveryTally) -> Vec<Symptom<'_>> {
        if let Some((at, how)) = &self.crash {
            return vec![Symptom::Crash { at: *at, how }];
        }
        let known = deliveries.known_misses.unwrap_or_default();
        let dropped = deliveries.missed().saturating_sub(known.unfinished + known.lost);
        let drops = deliveries.all.count() > 0 && dropped * 100 > deliveries.expected * LEAST_DROPS_PCT;
        let causes_of_misses = [
            (self.refusals.bots > 0).then_some(Symptom::Refusals(&self.refusals)),
            (self.disconnects.bots > 0).then_some(Symptom::Disconnects(&self.disconnects)),
            self.stall.filter(|_| self.disconnects.bots == 0).map(|at| Symptom::Stall { at }),
        ];
        let mut symptoms: Vec<_> = causes_of_misses.into_iter().flatten().collect();
        symptoms.extend((drops && symptoms.is_empty()).then_some(Symptom::SilentDrops));
        symptoms.extend(self.growth.map(Symptom::Growth).or(self.backlog.map(Symptom::Backlog)));
        symptoms
    }
}

impl Tally for TargetTally {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::new("server_memory_mb", "Server memory (MB)", Unit::Amount, Statistic::Rank).live_only(), |it| Some(it.memory_bytes? as f64 / 1e6)),

        (Column::count("disconnects", "Bots refused or disconnected").live_only(), |it| count(it.refusals.bots + it.disconnects.bots)),
        (Column::time("connect_p99_ms", "99th percentile of the time to connect (ms)").live_only(), |it| millis(it.connects.percentile(99.0))),
        (Column::new("bot_cpu_pct", "Busiest process of bots (% of one core)", Unit::Percent, Statistic::Rank).live_only(), |it| it.bot_cpu_pct),
    ];

    fn merge(&mut self, other: &Self) {
        let most = |ours: Option<f64>, theirs: Option<f64>| ours.into_iter().chain(theirs).reduce(f64::max);
        self.connects.merge(&other.connects);
        self.refusals.add(other.refusals.bots, &other.refusals.first_reason);
        self.disconnects.add(other.disconnects.bots, &other.disconnects.first_reason);
        self.crash = self.crash.take().or(other.crash.clone());
        self.has_delivered |= other.has_delivered;
        self.stall = self.stall.or(other.stall);
        self.growth = self.growth.or(other.growth);
        self.backlog = self.backlog.max(other.backlog);
        self.has_nagle_step |= other.has_nagle_step;
        self.bots_left_unread |= other.bots_left_unread;
        self.shared_host_cpu_pct = most(self.shared_host_cpu_pct, other.shared_host_cpu_pct);
        self.bot_cpu_pct = most(self.bot_cpu_pct, other.bot_cpu_pct);
        self.memory_bytes = self.memory_bytes.max(other.memory_bytes);
    }
}
