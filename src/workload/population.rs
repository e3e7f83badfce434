//! One run's peers, drawn from its seed.

use super::churn::Session;
use super::movement::Mover;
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
    pub objects: ObjectSettings,
    /// Each class's share of the peers, in percent, and its uplink.
    pub classes: Vec<(f64, Bandwidth)>,
    pub server_uplink: Bandwidth,
}

pub(crate) struct Peer {
    /// A newcomer takes over the slot of the peer that it replaces, and with it the phases and the class.
    pub slot: usize,
    /// Its own id, or if it is back from a gap in its track, its first. That gives it its AoI and its site.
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
    pub seed: Seed,
    peers: Vec<Peer>,
    /// By slot.
    pub(super) event_phases: Vec<Span>,
    pub(super) position_phases: Vec<Span>,
    server_uplink: Bandwidth,
    moves: bool,
    churns: bool,
}

impl Workload {
    pub fn new(plan: WorkloadSpec<'_>, seed: Seed) -> Self {
        let WorkloadSpec {
            constants, window, world, events, movement, replay, churn, objects, classes, ..
        } = plan;
        let slots = constants.peers as usize;
        let mover = Mover::new(movement, constants.world_size, slots, seed);
        let shares: Vec<f64> = classes.iter().map(|(share_pct, _)| *share_pct).collect();
        let class_of = seed.stream(Purpose::Class, 0).deal(&shares, slots);
        let mut arrivals: Vec<(usize, Time)> = (0..slots).map(|slot| (slot, Time::START)).collect();
        let mut peers = Vec::with_capacity(slots);
        while let Some(&(slot, arrival)) = arrivals.get(peers.len()) {
            let index = peers.len() + 1;
            let fate = &mut seed.stream(Purpose::Churn, index);
            let session = match replay.map(|replay| replay.stay(slot, arrival)) {
                Some((arrival, departure)) => Session::new(churn, arrival, departure, fate),
                None if NodeId::from_index(index) == NodeId::MEASURING => Session::WHOLE_RUN,
                None => Session::draw(churn, arrival, window.closes(), fate),
            };
            let (player, successor) = match replay {
                Some(replay) => (slot + 1, replay.comeback(slot, arrival)),
                None => (index, Some(session.departure).filter(|time| *time != Time::NEVER)),
            };
            arrivals.extend(successor.map(|arrival| (slot, arrival)));
            let spread = world.aoi_spread();
            let extra = seed.stream(Purpose::Interest, player).below(u64::from(spread.as_cm()) * 2 + 1);
            let until = session.departure.min(window.drained());
            peers.push(Peer {
                slot,
                player: NodeId::from_index(player),
                session,
                aoi_radius: world.aoi_radius - spread + Length::from_cm(extra as u32),
                class: class_of[slot],
                uplink: classes[usize::from(class_of[slot])].1,
                track: match replay {
                    Some(replay) => replay.track(slot, arrival),
                    None => mover.track(slot, arrival, until, &mut seed.stream(Purpose::Movement, index)),
                },
            });
        }
        let phases =
            |purpose, period| (0..slots).map(|slot| seed.stream(purpose, slot).span_below(period)).collect();
        Self {
            event_phases: phases(Purpose::EventPhase, constants.event_period),
            position_phases: phases(Purpose::PositionPhase, constants.position_period),
            moves: peers.iter().any(|peer| peer.track.moves()),
            churns: peers
                .iter()
                .any(|peer| peer.session.arrival != Time::START || peer.session.departure != Time::NEVER),
            events: events.clone(),
            grace: churn.grace.unwrap_or(window.warmup),
            server_uplink: plan.server_uplink,
            objects,
            constants,
            window,
            seed,
            peers,
        }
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
        peer.session.arrival + Span::from_secs_f64(self.position_phases[peer.slot].as_secs_f64() * squeeze)
    }

    /// When a peer was last told its position, up to `time`. Its `Join` stands for anything earlier.
    pub fn latest_report(&self, peer: &Peer, time: Time) -> Time {
        let (first, period) = (Time::START + self.position_phases[peer.slot], self.constants.position_period);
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
        let slot = if first < self.event_phases.len() { first } else { self.peer(event.source).slot };
        Time::START + self.event_phases[slot] + self.constants.event_period * event.round.into()
    }
}
