//! All that one run measured, in a form that pools over repeats. Result folders hold it as it is, so a
//! field keeps its name and meaning, and a new one needs a default.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::awareness::Awareness;
use super::members::MemberCount;
use super::{Delays, Health, StateTally};
use crate::input::{counted, rounded};
use crate::units::Span;

/// A run's or a point's status. The first that applies is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Failed,
    NoData,
    HarnessLimited,
    SaturatedServer,
    SaturatedUplink,
    Ok,
}

impl Status {
    pub fn is_saturated(self) -> bool {
        matches!(self, Self::SaturatedServer | Self::SaturatedUplink)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Failed => "failed",
            Self::NoData => "no-data",
            Self::HarnessLimited => "harness-limited",
            Self::SaturatedServer => "saturated-server",
            Self::SaturatedUplink => "saturated-uplink",
            Self::Ok => "ok",
        })
    }
}

/// First deliveries of counted events to peers that wanted them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Deliveries {
    pub direct: Delays,
    pub via_server: Delays,
    /// Summed over the deliveries.
    pub hops: u64,
    pub within_3_hops: u64,
}

impl Deliveries {
    pub fn count(&self) -> u64 {
        self.direct.count() + self.via_server.count()
    }

    /// Both routes together.
    pub fn delays(&self) -> Delays {
        let mut delays = self.direct.clone();
        delays.merge(&self.via_server);
        delays
    }

    pub fn hops_mean(&self) -> Option<f64> {
        (self.count() > 0).then(|| self.hops as f64 / self.count() as f64)
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.direct.merge(&other.direct);
        self.via_server.merge(&other.via_server);
        self.hops += other.hops;
        self.within_3_hops += other.within_3_hops;
    }

    pub(super) fn clear(&mut self) {
        self.direct.clear();
        self.via_server.clear();
        (self.hops, self.within_3_hops) = (0, 0);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Measurements {
    /// The counted window, summed over repeats.
    pub window: Span,
    pub events: u64,
    pub expected: u64,
    pub duplicates: u64,
    pub unneeded: u64,
    pub all: Deliveries,
    pub measuring_node: Deliveries,
    /// Whether the peers shared a LAN with no emulated delay, so that only the measuring node's delays count.
    pub measuring_node_only: bool,
    /// Deliveries that seemed to come before their event, through a clock's error. They are recorded as 0.
    pub negative_delays: u64,
    /// Expected deliveries that a growing queue held up.
    pub held_by_server: u64,
    pub held_by_uplinks: u64,
    /// Those that any other queue held up, which is no saturation.
    #[serde(default)]
    pub held_by_steady_queues: u64,
    /// Peers that sent over 1% more than their uplink's rate in the window, out of their burst allowance.
    #[serde(default)]
    pub overdrawn_uplinks: u64,
    /// Received plus sent, in the window.
    pub server_datagrams: u64,
    pub server_busy: Span,
    /// The server process's real CPU time in the window. Live only.
    pub server_cpu: Option<Span>,
    /// What the peers sent in the window, and for how long they were there, in sum.
    pub uplink_bytes: u64,
    pub peer_seconds: f64,
    pub uplink_max_kbps: f64,
    /// All that were sent in the run.
    pub datagrams: u64,
    #[serde(default)]
    pub aop_members: MemberCount,
    /// For schemes whose nodes show a view.
    pub awareness: Option<Awareness>,
    /// For runs with objects, by schemes that keep them.
    #[serde(default)]
    pub state: Option<StateTally>,
    /// Live only.
    pub health: Option<Health>,
}

impl Measurements {
    /// The deliveries that fill the delay and route columns.
    pub fn reported(&self) -> &Deliveries {
        if self.measuring_node_only { &self.measuring_node } else { &self.all }
    }

    pub fn missed(&self) -> u64 {
        self.expected.saturating_sub(self.all.count())
    }

    pub fn status(&self) -> Status {
        let over_one_percent = (self.held_by_server + self.held_by_uplinks) * 100 > self.expected;
        let Some(mean) = self.reported().delays().mean() else { return Status::NoData };
        if self.is_harness_limited(mean) {
            Status::HarnessLimited
        } else if !over_one_percent {
            Status::Ok
        } else if self.held_by_server * 100 > self.expected || self.held_by_server >= self.held_by_uplinks {
            Status::SaturatedServer
        } else {
            Status::SaturatedUplink
        }
    }

    /// What the status alone would hide.
    pub fn caveats(&self) -> Vec<String> {
        let (status, mut caveats) = (self.status(), Vec::new());
        let held = self.held_by_server + self.held_by_uplinks + self.held_by_steady_queues;
        if status == Status::Ok && held * 100 > self.expected {
            caveats.push(format!(
                "{}% of the expected deliveries waited over 100 ms in modelled queues, too few of them in growing ones for saturation: see p99_ms and missed_pct",
                rounded(held as f64 * 100.0 / self.expected as f64)
            ));
        }
        if status == Status::Ok && self.overdrawn_uplinks > 0 {
            caveats.push(format!(
                "{} carried more than the rate, out of network.burst_bytes: a longer duration may saturate",
                counted(self.overdrawn_uplinks as usize, "uplink")
            ));
        }
        if self.awareness.as_ref().is_some_and(|it| it.aggregated_by_server * 2 > it.aggregated) {
            caveats.push("the server did most of the aggregating, for want of capable peers: see server_aggregated_pct".into());
        }
        if let Some(setbacks) = self.state.as_ref().map(StateTally::setbacks).filter(|it| !it.is_empty()) {
            caveats.push(format!(
                "{}: unless loss or crashes explain it, try a longer warmup, longer time-outs or lower rates",
                setbacks.join(" and ")
            ));
        }
        if self.expected == 0 {
            caveats.push(
                "no counted event had a recipient: raise peers or duration, or where peers come and go, shorten warmup and drain".into(),
            );
        }
        caveats
    }

    /// What the harness adds to a delivery, on average.
    pub fn harness_lateness(&self) -> Option<Span> {
        Some(Span::from_secs_f64(
            self.health.as_ref()?.lateness_per_hop().as_secs_f64() * self.reported().hops_mean()?,
        ))
    }

    fn is_harness_limited(&self, mean_delay: Span) -> bool {
        let late = self
            .harness_lateness()
            .is_some_and(|late| late > mean_delay / 10 && late > Span::from_nanos(500_000));
        let drops = self.health.as_ref().and_then(|health| health.kernel_drops).unwrap_or(0);
        late || drops * 1000 > self.datagrams
    }

    /// Pools another repeat of the same point into this one.
    pub fn merge(&mut self, other: &Self) {
        self.window += other.window;
        self.events += other.events;
        self.expected += other.expected;
        self.duplicates += other.duplicates;
        self.unneeded += other.unneeded;
        self.all.merge(&other.all);
        self.measuring_node.merge(&other.measuring_node);
        self.negative_delays += other.negative_delays;
        self.held_by_server += other.held_by_server;
        self.held_by_uplinks += other.held_by_uplinks;
        self.held_by_steady_queues += other.held_by_steady_queues;
        self.overdrawn_uplinks += other.overdrawn_uplinks;
        self.server_datagrams += other.server_datagrams;
        self.server_busy += other.server_busy;
        self.server_cpu = self.server_cpu.zip(other.server_cpu).map(|(ours, theirs)| ours + theirs);
        self.uplink_bytes += other.uplink_bytes;
        self.peer_seconds += other.peer_seconds;
        self.uplink_max_kbps = self.uplink_max_kbps.max(other.uplink_max_kbps);
        self.datagrams += other.datagrams;
        self.aop_members.peers += other.aop_members.peers;
        self.aop_members.members += other.aop_members.members;
        merge_optional(&mut self.awareness, &other.awareness, Awareness::merge);
        merge_optional(&mut self.state, &other.state, StateTally::merge);
        merge_optional(&mut self.health, &other.health, Health::merge);
    }
}

fn merge_optional<T: Clone>(ours: &mut Option<T>, theirs: &Option<T>, merge: fn(&mut T, &T)) {
    match (ours.as_mut(), theirs) {
        (Some(ours), Some(theirs)) => merge(ours, theirs),
        (None, _) => ours.clone_from(theirs),
        (Some(_), None) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::simulate;

    /// 1,000 expected deliveries of one hop, all made in `delay`, by a harness that is late by `lag`.
    fn run(delay: Span, lag: Span) -> Measurements {
        let (mut all, mut health) = (Deliveries { hops: 1000, ..Default::default() }, Health::default());
        (0..1000).for_each(|_| all.direct.record(delay));
        health.timer_lag.record(lag);
        Measurements { expected: 1000, datagrams: 10_000, all, health: Some(health), ..Default::default() }
    }

    #[test]
    fn the_harness_limits_a_run_when_late_by_a_tenth_and_by_half_a_millisecond() {
        let status = |delay_ms, lag_us: u64| {
            run(Span::from_millis(delay_ms), Span::from_nanos(lag_us * 1000)).status()
        };
        assert_eq!([status(20, 1900), status(1, 400)], [Status::Ok; 2]);
        assert_eq!([status(20, 2100), status(1, 600)], [Status::HarnessLimited; 2]);
    }

    #[test]
    fn what_the_status_hides_is_said() {
        // Without a burst, 62 bytes take 124 ms at this rate, though the load is half of it.
        let slow = "events.rate = 2\npositions.rate = 2\nnetwork = { uplink = '4kbit/s', burst_bytes = 0 }";
        for (settings, status, caveat) in [
            (slow, Status::Ok, "100% of the expected deliveries waited"),
            ("network.uplink = '3.8kbit/s'", Status::Ok, "50 uplinks carried more"),
            ("world.size = 1000000", Status::NoData, "no counted event had a recipient"),
        ] {
            let measured = simulate(&format!("scheme = 'server'\npeers = 50\n{settings}"));
            let caveats = measured.caveats();
            assert_eq!((measured.status(), caveats.len()), (status, 1), "{caveats:?}");
            assert!(caveats[0].starts_with(caveat), "{caveats:?}");
        }
        assert!(simulate("peers = 50").caveats().is_empty());
    }

    #[test]
    fn the_first_status_that_applies_is_given() {
        let mut run = run(Span::from_millis(20), Span::ZERO);
        run.held_by_uplinks = 10;
        assert_eq!(run.status(), Status::Ok);
        run.held_by_uplinks = 500;
        assert_eq!(run.status(), Status::SaturatedUplink);
        run.held_by_server = 11;
        assert_eq!(run.status(), Status::SaturatedServer);
        run.health.as_mut().unwrap().kernel_drops = Some(11);
        assert_eq!(run.status(), Status::HarnessLimited);
        run.all.clear();
        assert_eq!(run.status(), Status::NoData);
    }
}
