//! What the server and the peers had to carry, and which of their queues could not.

use serde::{Deserialize, Serialize};

use super::column::{Better, Column, Reading, Statistic, Tally, Unit, both, count, percent, ratio};
use crate::ids::NodeId;
use crate::network::{Demand, Meter};
use crate::units::Span;
use crate::workload::{Window, Workload};

/// A shorter stay says nothing about a peer's load.
const SHORTEST_RATED_STAY: Span = Span::from_secs(2);
/// A queue that has rested this recently has only met a burst at the window's end.
const SHORTEST_OVERLOAD: Span = Span::from_secs(1);

/// The kinds of queue, in the order in which they decide a status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Resource {
    ServerProcessor,
    ServerQueue,
    Uplink,
    PeerProcessor,
}

/// The queues of one kind that were offered more than they can carry.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Overload {
    pub resource: Resource,
    /// How many; of several repeats, the most.
    pub queues: u64,
    /// The worst one's offered work, in units of its capacity. Format 1 does not have it.
    pub load: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Load {
    /// The counted window, summed over repeats.
    pub window: Span,
    /// By resource.
    pub overloads: Vec<Overload>,
    /// Peers that sent over 1% more than their uplink's rate in the window, out of their burst allowance.
    #[serde(default)]
    pub overdrawn_uplinks: u64,
    /// The most work that any queue had left from the warm-up.
    #[serde(default)]
    pub opening_backlog: Span,
    /// The datagrams that came to any modelled queue in the window, and those of them that waited long.
    #[serde(default)]
    pub queued: u64,
    #[serde(default)]
    pub long_waits: u64,
    /// Where keep-alives are on, the messages between peers, and those of them over no link that was held.
    #[serde(default)]
    pub sent_to_peers: u64,
    #[serde(default)]
    pub sent_without_link: u64,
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
}

impl Load {
    /// `meters` holds each node's, by index.
    pub(super) fn of(workload: &Workload, meters: &[Meter]) -> Self {
        let (window, server) = (workload.window, &meters[NodeId::SERVER.index()]);
        let total = |part: fn(&Meter) -> u64| meters.iter().map(part).sum();
        let mut load = Self {
            window: window.duration,
            queued: total(|meter| meter.datagrams_offered),
            long_waits: total(|meter| meter.long_waits),
            sent_to_peers: total(|meter| meter.sent_to_peers),
            sent_without_link: total(|meter| meter.sent_without_link),
            server_datagrams: server.datagrams_offered,
            server_busy: server.busy.iter().fold(Span::ZERO, |sum, busy| sum + *busy).min(window.duration),
            datagrams: total(|meter| meter.datagrams_sent),
            ..Self::default()
        };
        load.rate(Resource::ServerQueue, server.link, window.duration, window);
        for demand in &server.computing {
            load.rate(Resource::ServerProcessor, *demand, window.duration, window);
        }
        for (id, peer) in workload.peers() {
            let meter = &meters[id.index()];
            let stay = peer.session.departure.min(window.closes()) - peer.session.arrival.max(window.opens());
            load.uplink_bytes += meter.bytes_passed;
            load.peer_seconds += stay.as_secs_f64();
            if stay >= SHORTEST_RATED_STAY.min(window.duration) {
                let kbps = meter.bytes_passed as f64 * 8.0 / stay.as_millis_f64();
                load.uplink_max_kbps = load.uplink_max_kbps.max(kbps);
                let is_overdrawn = kbps * 1000.0 > peer.uplink.as_bits_per_second() as f64 * 1.01;
                load.overdrawn_uplinks += u64::from(is_overdrawn);
                load.rate(Resource::Uplink, meter.link, stay, window);
                for demand in &meter.computing {
                    load.rate(Resource::PeerProcessor, *demand, stay, window);
                }
            }
        }
        load
    }

    /// Notes the queue if it was offered more than it can carry in its node's stay, whatever that work was.
    fn rate(&mut self, resource: Resource, demand: Demand, stay: Span, window: Window) {
        self.opening_backlog = self.opening_backlog.max(demand.opening_backlog);
        let lasted = demand.busy_for() >= SHORTEST_OVERLOAD.min(window.closes().since_start() / 2);
        if demand.offered > stay + demand.allowance && lasted {
            let load = Some(demand.offered.as_secs_f64() / stay.as_secs_f64());
            self.add(Overload { resource, queues: 1, load }, |known, new| known + new);
        }
    }

    fn add(&mut self, overload: Overload, queues: fn(u64, u64) -> u64) {
        match self.overloads.binary_search_by_key(&overload.resource, |known| known.resource) {
            Ok(place) => {
                let known = &mut self.overloads[place];
                known.queues = queues(known.queues, overload.queues);
                known.load = known.load.into_iter().chain(overload.load).reduce(f64::max);
            }
            Err(place) => self.overloads.insert(place, overload),
        }
    }

    fn share_of_window(&self, time: Span) -> Option<f64> {
        percent(time.as_nanos(), self.window.as_nanos())
    }
}

impl Tally for Load {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::share("server_cpu_pct", "Server CPU (% of one core)").live_only(), |it| it.share_of_window(it.server_cpu?)),
        (Column::share("server_busy_pct", "Modelled server load (%)").for_schemes_only(), |it| it.share_of_window(it.server_busy)),
        (Column::mean("server_datagrams_per_s", "Server datagrams per second").for_schemes_only(), |it| ratio(it.server_datagrams as f64, it.window.as_secs_f64())),
        (Column::mean("uplink_mean_kbps", "Mean peer uplink (kbit/s)"), |it| ratio(it.uplink_bytes as f64 * 8e-3, it.peer_seconds)),
        (Column::new("uplink_max_kbps", "Busiest peer uplink (kbit/s)", Unit::Amount, Statistic::Rank), |it| Some(it.uplink_max_kbps)),
        (Column::count("datagrams", "Datagrams").better(Better::Neither).for_schemes_only(), |it| count(it.datagrams)),
    ];

    fn merge(&mut self, other: &Self) {
        for overload in &other.overloads {
            self.add(*overload, u64::max);
        }
        self.window += other.window;
        self.overdrawn_uplinks += other.overdrawn_uplinks;
        self.opening_backlog = self.opening_backlog.max(other.opening_backlog);
        self.queued += other.queued;
        self.long_waits += other.long_waits;
        self.sent_to_peers += other.sent_to_peers;
        self.sent_without_link += other.sent_without_link;
        self.server_datagrams += other.server_datagrams;
        self.server_busy += other.server_busy;
        self.server_cpu = both(self.server_cpu, other.server_cpu);
        self.uplink_bytes += other.uplink_bytes;
        self.peer_seconds += other.peer_seconds;
        self.uplink_max_kbps = self.uplink_max_kbps.max(other.uplink_max_kbps);
        self.datagrams += other.datagrams;
    }
}
