//! What the server and the network had to carry, and which queues could not.

use std::ops::Range;

use derive_more::Add;
use serde::{Deserialize, Serialize};

use super::column::{Better, Column, Reading, Tally, both, count, percent, ratio};
use super::links::{kbps, stay_of};
use crate::ids::NodeId;
use crate::network::{Backlog, Demand, Meter};
use crate::units::{Span, Time};
use crate::workload::{Peer, Window, Workload, covered};

/// A queue that has rested this recently has only met a burst at the window's end.
const SHORTEST_OVERLOAD: Span = Span::from_secs(1);

/// A load that is no further above a queue's rate may be the rounding of a window.
const OVERDRAFT: f64 = 1.01;

/// The kinds of queue, in the order in which they decide a status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Resource {
    ServerProcessor,
    ServerQueue,
    ServerUplink,
    Uplink,
    Downlink,
    PeerProcessor,
}

/// The queues of one kind that were offered more than they can carry, in the window or for a part of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Overload {
    pub resource: Resource,
    /// How many; of several repeats, the most.
    pub queues: u64,
    /// The worst one's offered work, in units of its capacity. Format 1 does not have it.
    pub load: Option<f64>,
    #[serde(default)]
    pub backlog: Option<Backlog>,
}

impl Overload {
    /// The backlog, where the window as a whole had no more work than the queues can carry.
    pub fn passing(&self) -> Option<Backlog> {
        self.backlog.filter(|_| self.load.is_some_and(|load| load <= 1.0))
    }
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
    /// Older records do not have it.
    #[serde(default)]
    pub traffic: Option<Traffic>,
    /// All that were sent in the run.
    pub datagrams: u64,
}

/// All in the window.
#[derive(Clone, Copy, Debug, Default, Add, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Traffic {
    pub server_bytes_out: u64,
    pub server_bytes_in: u64,
    /// The datagrams that full queues dropped.
    pub dropped: u64,
    /// The datagrams between peers, keep-alives aside, and those of them that NAT forced through the server.
    pub between_peers: u64,
    pub relayed: u64,
    pub introductions: u64,
}

/// A node's time in a window.
#[derive(Clone, Copy)]
struct Stay {
    /// Less what is put down to faults.
    rated: Span,
    is_whole: bool,
}

impl Load {
    /// `meters` holds each node's, by index.
    pub(super) fn of(workload: &Workload, meters: &[Meter]) -> Self {
        let (window, server) = (workload.window, &meters[NodeId::SERVER.index()]);
        let total = |part: fn(&Meter) -> u64| meters.iter().map(part).sum();
        let overdraws = |(id, peer): &(NodeId, &Peer)| {
            let (stay, is_rated) = stay_of(peer, window);
            is_rated
                && kbps(meters[id.index()].bytes_out, stay) * 1000.0
                    > peer.uplink.as_bits_per_second() as f64 * OVERDRAFT
        };
        Self {
            overdrawn_uplinks: workload.peers().filter(overdraws).count() as u64,
            queued: total(|meter| meter.datagrams_offered),
            long_waits: total(|meter| meter.long_waits),
            sent_to_peers: total(|meter| meter.sent_to_peers),
            sent_without_link: total(|meter| meter.sent_without_link),
            server_datagrams: server.datagrams_offered,
            server_busy: server
                .seconds
                .iter()
                .fold(Span::ZERO, |sum, second| sum + second.busy)
                .min(window.duration),
            datagrams: total(|meter| meter.datagrams_sent),
            traffic: Some(Traffic {
                server_bytes_out: server.bytes_out,
                server_bytes_in: server.bytes_in,
                dropped: total(|meter| meter.dropped),
                between_peers: total(|meter| meter.to_peers),
                relayed: total(|meter| meter.relayed),
                introductions: total(|meter| meter.introductions),
            }),
            ..Self::of_queues(workload, meters, window, None)
        }
    }

    /// Only the overloads, in the whole window or in that of the phase at this place.
    pub(super) fn of_queues(
        workload: &Workload,
        meters: &[Meter],
        window: Window,
        phase: Option<usize>,
    ) -> Self {
        let (phases, whole) = (&workload.phases, window.opens()..window.closes());
        let mut load = Self { window: window.duration, ..Self::default() };
        let mut rate = |resource, demand: Option<&Demand>, stay: Stay| {
            if let Some(demand) = demand.and_then(|demand| demand.in_phase(phase)) {
                load.rate(resource, demand, stay, window);
            }
        };
        let server = &meters[NodeId::SERVER.index()];
        let unrated = phases.aftermaths().chain(phases.outages().map(|outage| outage.during.clone()));
        let stay = Stay { rated: window.duration - covered(&whole, unrated), is_whole: true };
        rate(Resource::ServerQueue, Some(&server.link), stay);
        rate(Resource::ServerUplink, server.server_uplink.as_deref(), stay);
        rate(Resource::ServerProcessor, server.computing.as_deref(), stay);
        for (id, peer) in workload.peers() {
            let (meter, (stay, true)) = (&meters[id.index()], stay_of(peer, window)) else { continue };
            let own: Range<Time> =
                peer.session.arrival.max(whole.start)..peer.session.departure.min(whole.end);
            let stay = Stay { rated: stay - covered(&own, phases.aftermaths()), is_whole: own == whole };
            rate(Resource::Uplink, Some(&meter.link), stay);
            rate(Resource::Downlink, meter.downlink.as_deref(), stay);
            rate(Resource::PeerProcessor, meter.charged.as_deref(), stay);
            rate(Resource::PeerProcessor, meter.computing.as_deref(), stay);
        }
        load
    }

    /// Notes a queue that was offered more than it can carry in its node's stay, or that built a long backlog.
    fn rate(
        &mut self,
        resource: Resource,
        demand: &Demand,
        Stay { rated: stay, is_whole }: Stay,
        window: Window,
    ) {
        self.opening_backlog = self.opening_backlog.max(demand.opening_backlog);
        let lasted = demand.busy_for() >= SHORTEST_OVERLOAD.min(window.closes().since_start() / 2);
        // A short queue sheds its overload, and so may rest.
        let is_over = demand.offered > stay + demand.allowance && (lasted || demand.has_overflowed);
        // The allowance only puts off the backlog of a queue that is steadily offered too much.
        let never_rests = is_whole && demand.busy_for() >= window.duration.max(SHORTEST_OVERLOAD);
        let is_over = is_over || never_rests && demand.offered.as_secs_f64() > stay.as_secs_f64() * OVERDRAFT;
        let backlog = demand.backlog.as_deref().copied();
        // What a fault leaves of a window can be too short to tell.
        let is_rated = stay >= SHORTEST_OVERLOAD || stay == window.duration;
        if is_over && is_rated || backlog.is_some() {
            let load = ratio(demand.offered.as_secs_f64(), stay.as_secs_f64());
            self.add(Overload { resource, queues: 1, load, backlog }, |known, new| known + new);
        }
    }

    /// Adds those of a phase, at the resources that had none on the whole.
    pub(super) fn take_overloads_of(&mut self, phase: &Self) {
        for overload in &phase.overloads {
            if self.overloads.iter().all(|known| known.resource != overload.resource) {
                self.add(*overload, u64::max);
            }
        }
    }

    fn add(&mut self, overload: Overload, queues: fn(u64, u64) -> u64) {
        match self.overloads.binary_search_by_key(&overload.resource, |known| known.resource) {
            Ok(place) => {
                let known = &mut self.overloads[place];
                known.queues = queues(known.queues, overload.queues);
                known.load = known.load.into_iter().chain(overload.load).reduce(f64::max);
                known.backlog = Backlog::worse(known.backlog, overload.backlog);
            }
            Err(place) => self.overloads.insert(place, overload),
        }
    }

    fn megabits_a_second(&self, bytes: u64) -> Option<f64> {
        ratio(bytes as f64 * 8e-6, self.window.as_secs_f64())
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
        (Column::mean("server_out_mbps", "Server egress (Mbit/s)"), |it| it.megabits_a_second(it.traffic?.server_bytes_out)),
        (Column::mean("server_in_mbps", "Server ingress (Mbit/s)"), |it| it.megabits_a_second(it.traffic?.server_bytes_in)),
        (Column::share("relayed_pct", "Relayed because of NAT (%)").for_schemes_only(), |it| percent(it.traffic?.relayed, it.traffic?.between_peers)),
        (Column::count("introductions", "Introductions through NAT").for_schemes_only(), |it| count(it.traffic?.introductions)),
        (Column::count("queue_drops", "Datagrams dropped by full queues").for_schemes_only(), |it| count(it.traffic?.dropped)),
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
        self.traffic = both(self.traffic, other.traffic);
        self.datagrams += other.datagrams;
    }
}
