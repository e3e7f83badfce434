//! A worker's bots: which are connected, their modelled links, and what they have seen.

use std::net::SocketAddr;
use std::time::Instant;

use rustc_hash::FxHashMap;

use crate::engine::hosts::clock::ClockMap;
use crate::engine::live::control::{Progress, TargetTotals, WorkerSpec};
use crate::ids::NodeId;
use crate::network::{Link, Meter};
use crate::os::Secret;
use crate::programs::quote;
use crate::protocol::{Observation, Setup, TargetNews};
use crate::targets::Transport;
use crate::units::{Span, Time};
use crate::workload::Window;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Waiting,
    Connecting {
        since: Instant,
    },
    Connected,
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
    /// The bots whose attempt to connect has just ended, either way.
    pub settled: Vec<usize>,
    pub first_refusal: Option<String>,
    transport: Transport,
    /// Only its delays and losses play a part.
    server_link: Link,
}

impl Roster {
    pub fn new(spec: &WorkerSpec, transport: Transport) -> Self {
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
            settled: Vec::new(),
            first_refusal: None,
            transport,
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

    pub fn note_connected(&mut self, bot: usize) {
        if let State::Connecting { since } = self.members[bot].state {
            self.members[bot].state = State::Connected;
            self.settled.push(bot);
            self.report(self.now(), bot, TargetNews::Connected { after: since.elapsed().into() });
        }
    }

    /// Its connection has ended, or never came about. It does not try again.
    pub fn note_closed(&mut self, bot: usize, reason: &str) {
        let reason = quote(self.password.as_ref(), reason.as_bytes());
        match std::mem::replace(&mut self.members[bot].state, State::Gone) {
            State::Waiting | State::Connecting { .. } => {
                self.settled.push(bot);
                self.first_refusal.get_or_insert(reason.clone());
                self.report(self.now(), bot, TargetNews::Refused(reason));
            }
            State::Connected => self.report(self.now(), bot, TargetNews::Disconnected(reason)),
            State::Leaving | State::Gone => {}
        }
    }

    /// When bytes that enter a bot's link at `time` reach its other end, or `None` if they are lost.
    /// Logging in is no part of the workload, and passes at once.
    pub fn arrival(&mut self, bot: usize, direction: Direction, time: Time, bytes: usize) -> Option<Time> {
        let (member, bytes) = (&mut self.members[bot], bytes + self.transport.header_bytes());
        let is_modelled = time > Time::START && matches!(member.state, State::Connected | State::Leaving);
        let is_stream = self.transport.is_stream();
        let arrives = match direction {
            _ if !is_modelled => time,
            Direction::Down => {
                let came = self.server_link.fly(time, member.setup.id)?;
                let through = member.link.enqueue_incoming(came, bytes);
                through.or(is_stream.then(|| came + member.link.downlink_backlog(came)))?
            }
            Direction::Up => {
                let leaves = member.link.enqueue_outgoing(time, bytes);
                let leaves = leaves.or(is_stream.then(|| time + member.link.backlog(time)))?;
                member.link.fly(leaves, NodeId::SERVER)?
            }
        };
        let last = &mut member.last_arrival[direction as usize];
        *last = if is_stream { arrives.max(*last) } else { arrives };
        Some(*last)
    }

    /// Counts one write to the server, or one read from it, as one packet.
    pub fn count(&mut self, direction: Direction, time: Time, bytes: usize) {
        if !self.is_counted(time) {
            return;
        }
        let mut both = [0; 2];
        both[direction as usize] = (bytes + self.transport.header_bytes()) as u64;
        self.progress.count_bytes(self.window.second_of(time), both);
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
