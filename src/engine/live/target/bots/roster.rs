//! A worker's bots: which are connected, their modelled links, and what they have seen.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::path::{Carriage, Crossing, Direction, Path};
use super::steering::Steering;
use crate::engine::hosts::clock::ClockMap;
use crate::engine::live::control::{Progress, TargetTotals, WorkerSpec};
use crate::ids::NodeId;
use crate::network::{Link, Meter, Topology};
use crate::os::Secret;
use crate::programs::{Velocity, quote};
use crate::protocol::{Action, Observation, Setup, TargetNews};
use crate::targets::{Statement, TargetSettings, Transport};
use crate::units::{Span, Time};
use crate::workload::{FaultKind, Window};

const LONGEST_SLACK: Span = Span::from_nanos(500_000);
/// Bots that cannot keep up leave the rest for later after this long, so that their worker still reports.
const LONGEST_TURN: Duration = Duration::from_millis(250);
/// What a bot sends this soon after it is told to join, and before its next action, is the end of its login.
const JOINING: Span = Span::from_millis(50);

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

pub(super) struct Member {
    pub setup: Setup,
    pub state: State,
    path: Path,
    joins_until: Time,
    /// These two by direction. A stream's bytes cannot overtake each other.
    last_arrival: [Time; 2],
    /// Those that came in the window.
    datagrams: [u64; 2],
    /// Where the server owns the movement.
    steering: Option<Box<Steering>>,
}

/// A bot goes by its index here.
pub(super) struct Roster {
    pub members: Vec<Member>,
    pub indices: FxHashMap<NodeId, usize>,
    /// Empty until they are known.
    pub instances: Vec<SocketAddr>,
    /// By instance.
    labels: Vec<String>,
    pub window: Window,
    /// A small part of the shortest hop, by which work may be put off so as to save wake-ups.
    pub slack: Span,
    shortest_delay: Span,
    pub turn_began: Instant,
    /// No observation may be dated before it.
    pub reported: Time,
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
    server_link: Link,
    has_told_counts: bool,
    /// Whether any bot has shown or delivered anything, and whether any has said where it is.
    has_news: bool,
    has_fixes: bool,
}

impl Roster {
    pub fn new(spec: &WorkerSpec, settings: &TargetSettings) -> Self {
        let (transport, faults) = (settings.transport, &spec.topology.phases.faults);
        let may_stop = faults.iter().any(|it| it.kind.stops_the_server() || it.kind == FaultKind::Command);
        let link = |link: &_, id| Link::new(Clone::clone(link), &spec.topology, spec.window, id);
        let shortest_delay = spec.stations.iter().map(|it| it.link.shortest_delay).min().unwrap_or_default();
        let members = spec.stations.iter().map(|station| Member {
            setup: station.setup.clone(),
            state: State::Waiting,
            path: Path::new(station.setup.id, link(&station.link, station.setup.id)),
            joins_until: Time::START,
            last_arrival: [Time::START; 2],
            datagrams: [0; 2],
            steering: settings.server_has_authority().then(Box::default),
        });
        Self {
            members: members.collect(),
            indices: spec.stations.iter().map(|station| station.setup.id).zip(0..).collect(),
            instances: Vec::new(),
            labels: (0..settings.instances()).map(|place| settings.label_of_instance(place)).collect(),
            window: spec.window,
            slack: LONGEST_SLACK.min(shortest_delay / 20),
            shortest_delay,
            turn_began: Instant::now(),
            reported: Time::START,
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
            has_told_counts: transport.is_stream(),
            has_news: false,
            has_fixes: false,
        }
    }

    /// It stands still until the run starts.
    pub fn now(&self) -> Time {
        self.clock.map_or(Time::START, ClockMap::run_time)
    }

    pub fn is_turn_over(&self) -> bool {
        self.turn_began.elapsed() > LONGEST_TURN
    }

    /// Whether it is in the window. Connecting is not, though with no warm-up it has the window's first time.
    pub fn is_counted(&self, time: Time) -> bool {
        time > Time::START && self.window.contains(time)
    }

    fn observe(&mut self, time: Time, bot: usize, observation: Observation) {
        self.progress.observations.push((time, self.members[bot].setup.id, observation));
    }

    pub fn report(&mut self, time: Time, bot: usize, news: TargetNews) {
        self.observe(time, bot, Observation::Target(news));
    }

    /// The place of its instance, and the address.
    pub fn server_of(&self, bot: usize) -> (usize, SocketAddr) {
        let instance = self.topology.instance_of(self.members[bot].setup.id);
        (instance, self.instances[instance])
    }

    /// What a bot says at `time` of what its server has `sent`. `lateness` is what the harness or the bot has added.
    pub fn take_in(&mut self, bot: usize, [sent, time]: [Time; 2], lateness: Span, statement: Statement) {
        let Member { setup: Setup { id, .. }, state, steering, .. } = &mut self.members[bot];
        self.has_news |= matches!(statement, Statement::Deliver(_) | Statement::Show { .. });
        match statement {
            Statement::Connected => self.note_connected(bot),
            Statement::Closed(reason) => self.note_closed(bot, &reason),
            Statement::Deliver(event) => self.report(time, bot, TargetNews::Received { event, lateness }),
            // It was said before the bot knew that its connection had ended.
            Statement::Show { .. } if *state == State::Away => {}
            Statement::Show { sightings, is_snapshot } => match self.progress.observations.last_mut() {
                Some((at, node, Observation::Target(TargetNews::Shown { sightings: earlier, .. })))
                    if (*at, *node) == (time, *id) && !is_snapshot =>
                {
                    earlier.extend(sightings)
                }
                _ => self.report(time, bot, TargetNews::Shown { sightings, is_snapshot }),
            },
            Statement::Hide(peer) => self.observe(time, bot, Observation::Hidden(peer)),
            Statement::Metric(name, value) => {
                self.observe(time, bot, Observation::Metric(name.into(), value))
            }
            Statement::At(position) => {
                self.totals.has_unheeded_fixes |= steering.is_none();
                let Some((fix, correction)) =
                    steering.as_mut().map(|it| it.on_placed(sent, position, self.shortest_delay))
                else {
                    return;
                };
                self.has_fixes = true;
                self.progress.fixes.push((*id, fix));
                if let Some(correction) = correction.filter(|_| self.window.contains(time)) {
                    self.report(time, bot, correction);
                }
            }
        }
    }

    /// Whether bots that were to say where the server has put them have said all but that.
    pub fn lacks_fixes(&self) -> bool {
        self.has_news && !self.has_fixes && self.members.iter().any(|member| member.steering.is_some())
    }

    /// Makes an action one that starts from where the server has put the bot, if the server decides that.
    pub fn steer(&mut self, bot: usize, time: Time, action: &mut Action, velocity: &mut Velocity) {
        let Member { steering: Some(steering), setup, .. } = &mut self.members[bot] else { return };
        match action {
            Action::Move(report) => *velocity = steering.steer(*report, *velocity, &setup.constants),
            Action::Publish(update) => {
                update.effect.centre = steering.aim(update.effect.centre, time);
                self.progress.aims.push((update.id, update.effect.centre));
            }
            _ => {}
        }
    }

    /// Nothing of an earlier connection holds for it.
    pub fn note_connecting(&mut self, bot: usize) {
        let member = &mut self.members[bot];
        (member.state, member.last_arrival) = (State::Connecting { since: Instant::now() }, [Time::START; 2]);
        member.steering.iter_mut().for_each(|steering| **steering = Steering::default());
    }

    pub fn note_action(&mut self, bot: usize, time: Time, action: &Action) {
        let until = &mut self.members[bot].joins_until;
        *until = if let Action::Join(_) = action { time + JOINING } else { time.min(*until) };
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
    pub fn unreachable(&self, bot: usize, error: &io::Error) -> String {
        format!("cannot connect to {}: {error}", self.server_of(bot).1)
    }

    /// Its connection has ended, or never came about.
    pub fn note_closed(&mut self, bot: usize, reason: &str) {
        let label = &self.labels[self.topology.instance_of(self.members[bot].setup.id)];
        let reason = label.clone() + &quote(self.password.as_ref(), reason.as_bytes());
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
        let is_counted = self.is_counted(time);
        let Member { state, path, joins_until, last_arrival, datagrams, steering, .. } =
            &mut self.members[bot];
        let is_login = !matches!(state, State::Connected | State::Leaving);
        let is_join = direction == Direction::Up && time < *joins_until;
        let carriage = match (self.transport.is_stream(), is_login || is_join) {
            (true, _) => Carriage::Stream,
            (false, true) => Carriage::LoginDatagram,
            (false, false) => Carriage::Datagram,
        };
        datagrams[direction as usize] += u64::from(is_counted);
        // Logging in is a part of the workload only where that has stages or faults.
        let is_modelled = time > Time::START && (!is_login || self.topology.phases.count() > 0);
        let crossing = Crossing { direction, carriage, time, bytes: bytes + self.transport.header_bytes() };
        let crossed = if is_modelled {
            path.cross(&self.topology, &mut self.server_link, crossing)
        } else {
            Some((time, false))
        };
        let Some((arrives, was_resent)) = crossed else {
            self.report(time, bot, TargetNews::Dropped { is_its_own: direction == Direction::Up });
            return None;
        };
        let last = &mut last_arrival[direction as usize];
        let arrives = if carriage == Carriage::Stream { arrives.max(*last) } else { arrives };
        *last = arrives;
        steering
            .iter_mut()
            .filter(|_| direction == Direction::Up)
            .for_each(|it| it.on_written(time, arrives));
        if was_resent {
            self.report(time, bot, TargetNews::Stalled { until: arrives });
        }
        Some(arrives)
    }

    /// Once the window has closed, over UDP.
    pub fn tell_counts_if_due(&mut self, now: Time) {
        if now >= self.window.closes() && !std::mem::replace(&mut self.has_told_counts, true) {
            for bot in 0..self.members.len() {
                self.report(now, bot, TargetNews::Datagrams(self.members[bot].datagrams));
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
        self.members.drain(..).map(|member| (member.setup.id, member.path.into_meter())).collect()
    }
}
