//! What a run found of a real server.

use derive_more::AddAssign;
use serde::{Deserialize, Serialize};

use super::silent_instance::SilentInstance;
use super::slow_instance::SlowInstance;
use crate::measure::column::{Column, Reading, Statistic, Tally, Unit, count, millis, ratio};
use crate::measure::delays::Delays;
use crate::units::{Span, Time};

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
    /// How many bots ever got in.
    pub admitted_bots: u64,
    /// These two leave out what happened in faults.
    pub refusals: Incidents,
    pub disconnects: Incidents,
    /// When in the run the server ended, and how.
    pub crash: Option<(Span, String)>,
    /// When all its bots lost their connections at once.
    pub all_closed_at: Option<Time>,
    /// At any time of the run.
    pub has_delivered: bool,
    /// When in the run it delivered for the last time.
    pub stall: Option<Span>,
    pub silent_instance: Option<SilentInstance>,
    /// The mean delays early and late in the window, where they grew.
    pub growth: Option<[Span; 2]>,
    /// How much longer than the fastest deliveries it held others back, where that shows a backlog, and when.
    pub backlog: Option<Span>,
    pub backlog_during: Option<[Time; 2]>,
    pub has_nagle_step: bool,
    /// Whether bots left data lying unread.
    pub bots_left_unread: bool,
    /// Whether it is no descendant of the command that started it.
    pub is_server_elsewhere: bool,
    /// The load of the server's host, where that had bots too.
    pub shared_host_cpu_pct: Option<f64>,
    /// Of the busiest process of bots, with its relay.
    pub bot_cpu_pct: Option<f64>,
    /// The most in any second of the window.
    pub memory_bytes: Option<u64>,
    /// Of all their CPU time, the part of the instance or service that used most, where there are several.
    pub busiest_share: Option<f64>,
    pub slow_instance: Option<SlowInstance>,
    pub corrections: Corrections,
    /// Whether bots said where the server had put them, though it has no authority.
    pub has_unheeded_fixes: bool,
}

/// How far a server that owns the movement has moved its bots from where their inputs led, how far those led, and in how much of
/// the bots' time.
#[derive(Clone, Copy, Debug, Default, AddAssign, Serialize, Deserialize)]
pub(crate) struct Corrections {
    pub corrected_m: f64,
    pub asked_m: f64,
    pub time: Span,
}

impl TargetTally {
    /// It is known only of the whole run.
    pub(in crate::measure) fn take_health_of_bots(&mut self, whole: &Self) {
        (self.bots_left_unread, self.busiest_share) = (whole.bots_left_unread, whole.busiest_share);
        (self.shared_host_cpu_pct, self.bot_cpu_pct) = (whole.shared_host_cpu_pct, whole.bot_cpu_pct);
    }
}

impl Tally for TargetTally {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::new("server_memory_mb", "Server memory (MB)", Unit::Amount, Statistic::Rank).live_only(), |it| Some(it.memory_bytes? as f64 / 1e6)),

        (Column::count("disconnects", "Bots refused or disconnected").live_only(), |it| count(it.refusals.bots + it.disconnects.bots)),
        (Column::time("connect_p99_ms", "99th percentile of the time to connect (ms)").live_only(), |it| millis(it.connects.percentile(99.0))),
        (Column::new("bot_cpu_pct", "Busiest process of bots (% of one core)", Unit::Percent, Statistic::Rank).live_only(), |it| it.bot_cpu_pct),
        (Column::mean("correction_m_per_s", "Corrections of a bot's position (m/s)").live_only(), |it| ratio(it.corrections.corrected_m, it.corrections.time.as_secs_f64())),
    ];

    fn merge(&mut self, other: &Self) {
        let most = |ours: Option<f64>, theirs: Option<f64>| ours.into_iter().chain(theirs).reduce(f64::max);
        self.connects.merge(&other.connects);
        self.admitted_bots += other.admitted_bots;
        self.refusals.add(other.refusals.bots, &other.refusals.first_reason);
        self.disconnects.add(other.disconnects.bots, &other.disconnects.first_reason);
        self.crash = self.crash.take().or(other.crash.clone());
        self.has_delivered |= other.has_delivered;
        self.stall = self.stall.or(other.stall);
        self.silent_instance = self.silent_instance.or(other.silent_instance);
        self.growth = self.growth.or(other.growth);
        self.all_closed_at = self.all_closed_at.or(other.all_closed_at);
        if other.backlog > self.backlog {
            (self.backlog, self.backlog_during) = (other.backlog, other.backlog_during);
        }
        self.has_nagle_step |= other.has_nagle_step;
        self.is_server_elsewhere |= other.is_server_elsewhere;
        self.bots_left_unread |= other.bots_left_unread;
        self.shared_host_cpu_pct = most(self.shared_host_cpu_pct, other.shared_host_cpu_pct);
        self.bot_cpu_pct = most(self.bot_cpu_pct, other.bot_cpu_pct);
        self.busiest_share = most(self.busiest_share, other.busiest_share);
        self.corrections += other.corrections;
        self.slow_instance = self.slow_instance.take().or(other.slow_instance.clone());
        self.has_unheeded_fixes |= other.has_unheeded_fixes;
        self.memory_bytes = self.memory_bytes.max(other.memory_bytes);
    }
}
