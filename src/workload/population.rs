//! One run's peers, drawn from its seed.

use std::sync::Arc;

use super::churn::{Attendance, Entrant, Session};
use super::faults::{Candidate, Choice, DrawnChoice, Fault, FaultKind};
use super::fixes::Fixes;
use super::movement::Mover;
use super::phases::Phases;
use super::stages::{self, LoadSettings, Stage};
use super::track::Track;
use super::{ChurnSettings, EventSettings, MovementSettings, ObjectSettings, Replay, Window, WorldSettings};
use crate::ids::{EventId, NodeId};
use crate::protocol::{Constants, Setup};
use crate::random::{Purpose, Seed};
use crate::units::{Bandwidth, Length, Span, Time};

/// Peers that arrive together join over at most this long, each at its own moment.
const LONGEST_JOINING: Span = Span::from_secs(1);

/// What a workload is made from.
pub(crate) struct WorkloadSpec<'s> {
    pub constants: Constants,
    pub window: Window,
    pub world: &'s WorldSettings,
    pub events: &'s EventSettings,
    pub movement: &'s MovementSettings,
    pub replay: Option<&'s Replay>,
    pub churn: &'s ChurnSettings,
    pub load: &'s LoadSettings,
    /// In order of their starts.
    pub faults: &'s [(Fault, Choice)],
    /// The matrix's site of the peer in a slot, by its player.
    pub site_of: &'s dyn Fn(usize, NodeId) -> usize,
    pub objects: ObjectSettings,
    /// Each class's share of the peers, in percent, and its uplink.
    pub classes: Vec<(f64, Bandwidth)>,
    pub server_uplink: Bandwidth,
}

pub(crate) struct Peer {
    /// A newcomer takes over the slot of the peer that it replaces, and with it the offsets and the class.
    pub slot: usize,
    /// Its own id, or if it is back from a crash fault or a gap in its track, its first. That gives it its AoI and its site.
    pub player: NodeId,
    pub session: Session,
    pub aoi_radius: Length,
    pub class: u16,
    pub uplink: Bandwidth,
    pub track: Track,
}

/// Everything that is true of one run's world.
pub(crate) struct Workload {
    pub constants: Constants,
    pub window: Window,
    pub events: EventSettings,
    pub objects: ObjectSettings,
    /// A newcomer's deliveries count once it has been there for this long.
    pub grace: Span,
    pub phases: Arc<Phases>,
    pub seed: Seed,
    peers: Vec<Peer>,
    /// By slot.
    pub(super) event_offsets: Vec<Span>,
    pub(super) position_offsets: Vec<Span>,
    server_uplink: Bandwidth,
    moves: bool,
    churns: bool,
}

impl WorkloadSpec<'_> {
    /// The first peer of each slot, and then the newcomers. Also marks in each fault whom it has chosen.
    fn draw_peers(&self, stages: &[Stage], faults: &mut [Fault], seed: Seed) -> Vec<Peer> {
        let Self { window, world, replay, churn, classes, .. } = self;
        let slots = self.constants.peers as usize;
        let mover = Mover::new(self.movement, self.constants.world_size, slots, window.drained(), seed);
        let shares: Vec<f64> = classes.iter().map(|(share_pct, _)| *share_pct).collect();
        let class_of = seed.stream(Purpose::Class, 0).deal(&shares, slots);
        let candidate =
            |slot, player| Candidate { slot, site: (self.site_of)(slot, player), class: class_of[slot] };
        let choices = self.draw_choices(|slot| candidate(slot, NodeId::from_index(slot + 1)), seed);

        let first_entrant = |slot| {
            let arrival =
                stages::stays_of(slot, slots, stages).first().map_or(Time::NEVER, |stay| stay.start);
            Entrant { slot, arrival, comeback: None }
        };
        let mut entrants: Vec<Entrant> = (0..slots).map(first_entrant).collect();
        let mut peers = Vec::with_capacity(slots);
        while let Some(&Entrant { slot, arrival, comeback }) = entrants.get(peers.len()) {
            let id = NodeId::from_index(peers.len() + 1);
            let player =
                if replay.is_some() { NodeId::from_index(slot + 1) } else { comeback.map_or(id, |it| it.0) };
            for (fault, choice) in faults.iter_mut().zip(&choices) {
                fault.chosen.push(choice.takes(candidate(slot, player)));
            }
            let fate = &mut seed.stream(Purpose::Churn, id.index());
            let Attendance { session, successor } = match replay {
                Some(replay) => {
                    let (comes, goes) = replay.stay(slot, arrival);
                    let successor = replay.comeback(slot, arrival).map(|time| (time, false));
                    Attendance { session: Session::new(churn, comes, goes, fate), successor }
                }
                None if id == NodeId::MEASURING => {
                    Attendance { session: Session::WHOLE_RUN, successor: None }
                }
                None => {
                    let is_its_crash = |it: &&Fault| {
                        it.kind == FaultKind::Crash && it.has_chosen(id) && it.during.start > arrival
                    };
                    let crash = faults.iter().find(is_its_crash).map(|fault| &fault.during);
                    let drawn = Session::draw(churn, arrival, window.closes(), fate);
                    Attendance::of(drawn, &stages::stays_of(slot, slots, stages), crash)
                }
            };
            let stays = arrival..session.departure.min(window.drained());
            let track = match replay {
                Some(replay) => replay.track(slot, arrival),
                None => mover.track(
                    slot,
                    stays,
                    comeback.map(|it| it.1),
                    &mut seed.stream(Purpose::Movement, id.index()),
                ),
            };
            if let Some((arrival, is_same_player)) = successor {
                entrants.push(Entrant {
                    slot,
                    arrival,
                    comeback: is_same_player.then(|| (player, track.end().1)),
                });
            }
            let spread = world.aoi_spread();
            let extra =
                seed.stream(Purpose::Interest, player.index()).below(u64::from(spread.as_cm()) * 2 + 1);
            peers.push(Peer {
                slot,
                player,
                session,
                aoi_radius: world.aoi_radius - spread + Length::from_cm(extra as u32),
                class: class_of[slot],
                uplink: classes[usize::from(class_of[slot])].1,
                track,
            });
        }
        peers
    }

    fn draw_choices(&self, first_peer: impl Fn(usize) -> Candidate, seed: Seed) -> Vec<DrawnChoice<'_>> {
        let slots = if self.faults.is_empty() { 0 } else { self.constants.peers as usize };
        let first_peers: Vec<Candidate> = (0..slots).map(first_peer).collect();
        let faults = self.faults.iter().enumerate();
        faults
            .map(|(place, (fault, choice))| {
                choice.draw(fault.kind, &first_peers, &mut seed.stream(Purpose::Fault, place))
            })
            .collect()
    }
}

impl Workload {
    pub fn new(spec: WorkloadSpec<'_>, seed: Seed) -> Self {
        let stages = spec.load.stages_from(spec.window.opens());
        // No fault chooses the server, which is the first node.
        let mut faults = Vec::from_iter(
            spec.faults.iter().map(|(fault, _)| Fault { chosen: vec![false], ..fault.clone() }),
        );
        let peers = spec.draw_peers(&stages, &mut faults, seed);
        let WorkloadSpec { constants, window, objects, server_uplink, .. } = spec;
        let (slots, grace) = (constants.peers as usize, spec.churn.grace.unwrap_or(window.warmup));
        let offsets =
            |purpose, period| (0..slots).map(|slot| seed.stream(purpose, slot).span_below(period)).collect();
        Self {
            event_offsets: offsets(Purpose::EventPhase, constants.event_period),
            position_offsets: offsets(Purpose::PositionPhase, constants.position_period),
            moves: peers.iter().any(|peer| peer.track.moves()),
            churns: peers
                .iter()
                .any(|peer| peer.session.arrival != Time::START || peer.session.departure != Time::NEVER),
            events: spec.events.clone(),
            grace,
            phases: Arc::new(Phases::new(stages, faults, grace)),
            server_uplink,
            objects,
            constants,
            window,
            seed,
            peers,
        }
    }

    /// The same world, in which each peer is where its fixes will say.
    pub fn moved_by_the_server(mut self) -> Self {
        for peer in &mut self.peers {
            let arrival = peer.session.arrival;
            peer.track = Track::starting(arrival, peer.track.position(arrival));
            peer.track.fixes = Some(Arc::new(Fixes::new(self.constants.top_speed)));
        }
        Self { moves: true, ..self }
    }

    pub fn has_objects(&self) -> bool {
        self.objects.are_on()
    }

    /// When the run ends at the latest.
    pub fn ends(&self) -> Time {
        self.window.drained() + if self.has_objects() { self.objects.healing } else { Span::ZERO }
    }

    /// The server and every peer that ever takes part.
    pub fn nodes(&self) -> usize {
        self.peers.len() + 1
    }

    /// Whether any peer of the run ever has this id.
    #[inline]
    pub fn has_peer(&self, id: NodeId) -> bool {
        (1..self.nodes()).contains(&id.index())
    }

    /// Panics for the server.
    #[inline]
    pub fn peer(&self, id: NodeId) -> &Peer {
        &self.peers[id.index() - 1]
    }

    pub fn peers(&self) -> impl Iterator<Item = (NodeId, &Peer)> {
        self.peers.iter().enumerate().map(|(index, peer)| (NodeId::from_index(index + 1), peer))
    }

    /// Whether any peer arrives late or goes early.
    pub fn churns(&self) -> bool {
        self.churns
    }

    /// Whether no peer moves, comes or goes.
    pub fn is_frozen(&self) -> bool {
        !self.moves && !self.churns
    }

    pub fn setup(&self, id: NodeId) -> Setup {
        let (uplink, aoi_radius) = match id {
            NodeId::SERVER => (self.server_uplink, Length::ZERO),
            _ => (self.peer(id).uplink, self.peer(id).aoi_radius),
        };
        Setup { id, uplink, aoi_radius, constants: self.constants.clone() }
    }

    /// When a peer's `Join` is due.
    pub fn join_time(&self, peer: &Peer) -> Time {
        let period = self.constants.position_period;
        let squeeze =
            period.min(self.window.warmup / 4).min(LONGEST_JOINING).as_secs_f64() / period.as_secs_f64();
        peer.session.arrival + Span::from_secs_f64(self.position_offsets[peer.slot].as_secs_f64() * squeeze)
    }

    /// When a peer was last told its position, up to `time`. Its `Join` stands for anything earlier.
    pub fn latest_report(&self, peer: &Peer, time: Time) -> Time {
        let (first, period) =
            (Time::START + self.position_offsets[peer.slot], self.constants.position_period);
        let latest =
            (time >= first).then(|| first + period * ((time - first).as_nanos() / period.as_nanos()));
        latest.unwrap_or(Time::START).max(self.join_time(peer))
    }

    /// Whether an event must arrive, and the radius of its AoE.
    #[inline]
    pub fn kind_of(&self, event: EventId) -> (bool, Length) {
        let events = &self.events;
        if events.reliable_pct == 0.0 && events.aoe_spread_pct == 0.0 {
            return (false, events.aoe_radius);
        }
        let (rng, spread) =
            (&mut self.seed.child(Purpose::EventKind, event.number()).rng(), events.aoe_spread());
        let is_reliable = rng.chance_pct(events.reliable_pct);
        (
            is_reliable,
            events.aoe_radius - spread + Length::from_cm(rng.below(u64::from(spread.as_cm()) * 2 + 1) as u32),
        )
    }

    #[inline]
    pub fn scheduled_time(&self, event: EventId) -> Time {
        // The first peers fill the slots in order, which saves a large world a cache miss.
        let first = event.source.index() - 1;
        let slot = if first < self.event_offsets.len() { first } else { self.peer(event.source).slot };
        Time::START + self.event_offsets[slot] + self.constants.event_period * event.round.into()
    }
}
