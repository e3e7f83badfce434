//! The harness's own health in a live run.

use serde::{Deserialize, Serialize};

use super::column::{Column, Reading, Statistic, Tally, Unit, both, count, millis};
use super::delays::Delays;
use crate::os::RECEIVE_BUFFER_BYTES;
use crate::units::Span;
use crate::words::plain_number;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Health {
    /// How long after their due time datagrams were sent.
    pub timer_lag: Delays,
    /// How long datagrams lay in a socket before they were read.
    pub read_lag: Delays,
    /// `None` where the system does not count them.
    pub kernel_drops: Option<u64>,
    pub stray_datagrams: u64,
    /// Really sent before the window closed, and never read.
    pub lost_datagrams: u64,
    /// A bound on the error of any one-way delay.
    pub clock_error: Span,
    /// From the order to start the processes until all had their sockets, addresses and first actions.
    pub ready_after: Span,
    pub hosts: Vec<HostLoad>,
}

/// One machine during one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HostLoad {
    pub name: String,
    /// Of all its cores.
    pub cpu_pct: f64,
    /// The share of their time that a hypervisor gave to other guests, where the system tells it.
    pub steal_pct: Option<f64>,
    pub memory_used_bytes: u64,
    /// Its own mean lateness in sending plus that in reading.
    pub lateness: Span,
    pub kernel_drops: u64,
    /// Its worker processes, and their mean proportional set size at the end, where the system tells it.
    pub processes: usize,
    pub worker_pss_bytes: Option<u64>,
    /// A socket's receive buffer, where the system grants less than is asked.
    pub capped_buffer_bytes: Option<u64>,
}

pub(crate) fn capped_buffer_remedy(bytes: u64) -> String {
    format!(
        "a socket's buffer is capped at {} bytes, so a busy one drops datagrams sooner; raise the sysctl net.core.rmem_max, on macOS kern.ipc.maxsockbuf, to {}",
        plain_number(bytes as f64),
        2 * RECEIVE_BUFFER_BYTES
    )
}

impl Tally for Health {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::time("timer_lag_p99_ms", "99th percentile of timer lag (ms)").live_only(), |it| millis(it.timer_lag.percentile(99.0))),
        (Column::new("steal_pct", "Steal time of the worst host (%)", Unit::Percent, Statistic::Rank).live_only(), |it| it.steal_pct()),
        (Column::count("kernel_drops", "Datagrams dropped by the kernel").live_only(), |it| count(it.kernel_drops?)),
        (Column::count("lost_datagrams", "Datagrams lost by the real network").live_only().for_schemes_only(), |it| count(it.lost_datagrams)),
        (Column::count("stray_datagrams", "Stray datagrams").live_only(), |it| count(it.stray_datagrams)),
        (Column::time("clock_error_ms", "Bound on clock error (ms)").live_only(), |it| millis(Some(it.clock_error))),
    ];

    fn merge(&mut self, other: &Self) {
        self.timer_lag.merge(&other.timer_lag);
        self.read_lag.merge(&other.read_lag);
        self.kernel_drops = both(self.kernel_drops, other.kernel_drops);
        self.stray_datagrams += other.stray_datagrams;
        self.lost_datagrams += other.lost_datagrams;
        self.clock_error = self.clock_error.max(other.clock_error);
        self.ready_after = self.ready_after.max(other.ready_after);
        self.hosts.extend(other.hosts.iter().cloned());
    }
}

impl Health {
    pub fn steal_pct(&self) -> Option<f64> {
        self.hosts.iter().filter_map(|host| host.steal_pct).reduce(f64::max)
    }

    /// What the harness adds to one hop, on average.
    pub fn lateness_per_hop(&self) -> Span {
        self.timer_lag.mean().unwrap_or_default() + self.read_lag.mean().unwrap_or_default()
    }

    /// The host to blame for a harness-limited run.
    pub fn worst_host(&self) -> Option<&HostLoad> {
        self.hosts.iter().max_by_key(|host| (host.kernel_drops, host.lateness))
    }
}
