//! A worker's bots: which are connected, their modelled links, and what they have seen.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use crate::engine::hosts::clock::ClockMap;
use crate::engine::live::control::{Progress, TargetTotals, WorkerSpec};
use crate::ids::NodeId;
use crate::network::{Link, Meter, Topology};
use crate::os::Secret;
use crate::programs::quote;
use crate::protocol::{Observation, Setup, TargetNews};
use crate::targets::{TargetSettings, Transport};
use crate::units::{Span, Time};
use crate::workload::{FaultKind, Window};

/// A datagram of a login that the network loses counts as sent again after this long, up to so many times.
const RESENDING: (Span, usize) = (Span::from_millis(250), 40);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Waiting,
    Connecting {
        since: Instant,
    },
    Connected,
    /// It has lost its connection or was refused, and may try again.
    Away,
    /// It has left, and its last words are on their way.
    Leaving,
    Gone,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Up,
    Down,
}

impl Direction {
    pub fn reversed(self) -> Self {
        match self {
            Self::Up => Self::Down,
            Self::Down => Self::Up,
        }
    }
}

pub(super) struct Member {
    pub setup: Setup,
    pub state: State,
    link: Link,
    /// By direction. A stream's bytes cannot overtake each other.
    last_arrival: [Time; 2],
}

/// A bot goes by its index here.
pub(super) struct Roster {
    pub members: Vec<Member>,
    pub indices: FxHashMap<NodeId, usize>,
    pub server: Option<SocketAddr>,
    pub window: Window,
    pub password: Option<Secret>,
    /// `None` until the run has its start.
    pub clock: Option<ClockMap>,
    pub progress: Progress,
    pub totals: TargetTotals,
    pub strays: u64,
    /// The datagrams that the relay or a bot had no room for, in the window. `None` over TCP.
    pub drops: Option<u64>,
    /// The bots that have just got a connection, been refused one, or lost one.
    pub changed: BTreeSet<usize>,
    pub first_refusal: Option<String>,
    /// Over UDP, only a closed port tells a bot of a restart. Where no stop is planned, it is taken for silence.
    pub heeds_closed_ports: bool,
    transport: Transport,
    topology: Arc<Topology>,
    /// Only its delays and losses play a part.
    server_link: Link,
}

impl Roster {
    pub fn new(spec: &WorkerSpec, settings: &TargetSettings) -> Self {
        let (transport, faults) = (settings.transport, &spec.topology.phases.faults);
        let may_stop = faults.iter().any(|it| it.kind.stops_the_server() || it.kind == FaultKind::Command);
        let link = |link: &_, id| Link::new(Clone::clone(link), &spec.topology, spec.window, id);
        let members = spec.stations.iter().map(|station| Member {
            setup: station.setup.clone(),
            state: State::Waiting,
            link: link(&station.link, station.setup.id),
            last_arrival: [Time::START; 2],
        });
        Self {
            members: members.collect(),
            indices: spec.stations.iter().map(|station| station.setup.id).zip(0..).collect(),
            server: None,
            window: spec.window,
            password: spec.password.clone(),
            clock: None,
            progress: Progress::default(),
            totals: TargetTotals::default(),
            strays: 0,
            drops: (!transport.is_stream()).then_some(0),
            changed: BTreeSet::new(),
            first_refusal: None,
            heeds_closed_ports: !transport.is_stream() && may_stop && settings.reconnect.0.is_some(),
            transport,
            topology: spec.topology.clone(),
            server_link: link(&spec.server_link, NodeId::SERVER),
        }
    }

    /// It stands still until the run starts.
    pub fn now(&self) -> Time {
        self.clock.map_or(Time::START, ClockMap::run_time)
    }

    /// Whether it is in the window. Connecting is not, though with no warm-up it has the window's first time.
    pub fn is_counted(&self, time: Time) -> bool {
        time > Time::START && self.window.contains(time)
    }

    pub fn observe(&mut self, time: Time, bot: usize, observation: Observation) {
        self.progress.observations.push((time, self.members[bot].setup.id, observation));
    }

    pub fn report(&mut self, time: Time, bot: usize, news: TargetNews) {
        self.observe(time, bot, Observation::Target(news));
    }

    pub fn is_connected(&self, bot: usize) -> bool {
        self.members[bot].state == State::Connected
    }

    /// Whether a login that began so long ago may have gone, as a datagram, to a server that was down, or paused with a full
    /// socket.
    pub fn may_go_unheard(&self, is_a_retry: bool, ago: Span) -> bool {
        let was_down = || self.topology.phases.outages().any(|it| it.during.contains(&(self.now() - ago)));
        self.heeds_closed_ports && (is_a_retry || was_down())
    }

    pub fn note_connected(&mut self, bot: usize) {
        if let State::Connecting { since } = self.members[bot].state {
            self.members[bot].state = State::Connected;
            self.changed.insert(bot);
            self.report(self.now(), bot, TargetNews::Connected { after: since.elapsed().into() });
        }
    }

    /// Why a bot is refused, where this is the error of its socket.
    pub fn unreachable(&self, error: &io::Error) -> String {
        format!("cannot connect to {}: {error}", self.server.expect("it is known by now"))
    }

    /// Its connection has ended, or never came about.
    pub fn note_closed(&mut self, bot: usize, reason: &str) {
        let reason = quote(self.password.as_ref(), reason.as_bytes());
        let news = match self.members[bot].state {
            State::Waiting => TargetNews::Refused { after: Span::ZERO, reason },
            State::Connecting { since } => TargetNews::Refused { after: since.elapsed().into(), reason },
            State::Connected => TargetNews::Disconnected(reason),
            State::Away | State::Leaving | State::Gone => return,
        };
        if let TargetNews::Refused { reason, .. } = &news {
            self.first_refusal.get_or_insert(reason.clone());
        }
        self.members[bot].state = State::Away;
        self.changed.insert(bot);
        self.report(self.now(), bot, news);
    }

    /// When bytes that enter a bot's link at `time` reach its other end, or `None` if they are lost.
    pub fn arrival(&mut self, bot: usize, direction: Direction, time: Time, bytes: usize) -> Option<Time> {
        let is_login = !matches!(self.members[bot].state, State::Connected | State::Leaving);
        // Logging in is a part of the workload only where that has stages or faults.
        let is_modelled = time > Time::START && (!is_login || self.topology.phases.count() > 0);
        let (is_stream, bytes) = (self.transport.is_stream(), bytes + self.transport.header_bytes());
        let arrives =
            if is_modelled { self.cross(bot, direction, time, bytes, is_stream || is_login)? } else { time };
        let last = &mut self.members[bot].last_arrival[direction as usize];
        *last = if is_stream { arrives.max(*last) } else { arrives };
        Some(*last)
    }

    /// What `is_reliable` waits where all else is lost: at a cut, at a full queue, and for being sent again.
    fn cross(
        &mut self,
        bot: usize,
        direction: Direction,
        time: Time,
        bytes: usize,
        is_reliable: bool,
    ) -> Option<Time> {
        let (Member { setup, link, .. }, topology) = (&mut self.members[bot], &self.topology);
        let past_cuts = |mut time| {
            while is_reliable && let Some(end) = topology.cut_until([setup.id, NodeId::SERVER], time) {
                time = end;
            }
            time
        };
        let fly = |link: &mut Link, leaves, to| {
            let tries =
                std::iter::successors(Some(past_cuts(leaves)), |last| Some(past_cuts(*last + RESENDING.0)));
            tries.take(if is_reliable { RESENDING.1 } else { 1 }).find_map(|time| link.fly(time, to))
        };
        match direction {
            Direction::Down => {
                let came = fly(&mut self.server_link, time, setup.id)?;
                link.enqueue_incoming(came, bytes).or(is_reliable.then(|| came + link.downlink_backlog(came)))
            }
            Direction::Up => {
                let time = past_cuts(time);
                let leaves =
                    link.enqueue_outgoing(time, bytes).or(is_reliable.then(|| time + link.backlog(time)))?;
                fly(link, leaves, NodeId::SERVER)
            }
        }
    }

    /// Counts one write to the server, or one read from it, as one packet.
    pub fn count(&mut self, direction: Direction, time: Time, bytes: usize) {
        if self.is_counted(time) {
            let mut both = [0; 2];
            both[direction as usize] = (bytes + self.transport.header_bytes()) as u64;
            self.progress.count_bytes(self.window.second_of(time), both);
        }
    }

    pub fn note_drops(&mut self, time: Time, drops: u64) {
        if self.is_counted(time) {
            self.drops = self.drops.map(|sum| sum + drops);
        }
    }

    /// Returns how late something is that was due then and is done now.
    pub fn note_sent(&mut self, due: Time, now: Time) -> Span {
        if self.window.contains(due) {
            self.progress.timer_lags.push(now - due);
        }
        now - due
    }

    pub fn take_meters(&mut self) -> Vec<(NodeId, Meter)> {
        self.members.drain(..).map(|member| (member.setup.id, member.link.into_meter())).collect()
    }
}
