//! When the world itself keeps two peers from knowing of each other, so that no scheme or server is to blame.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ids::NodeId;
use crate::network::{Network, Topology};
use crate::units::{Span, Time};
use crate::workload::{Fault, FaultKind, Workload};

/// To log in, to learn of the others, and for them to be introduced.
const FIRST_ROUND_TRIPS: u64 = 4;
/// After a loss, a sender that has backed off can take this long to try again.
const BACK_OFF: Span = Span::from_secs(1);
/// A stream's shorter stalls only delay.
const LONG_STALL: Span = Span::from_millis(500);
/// A jump is told at the next tick, which is taken to come within this.
const JUMP_TICK: Span = Span::from_millis(250);
const RARE: f64 = 0.01;
/// No one can know of a crash but by silence: for this long, or for so many reports if that is longer.
const SILENCE: (Span, u64) = (Span::from_secs(3), 8);

/// What the modelled world has to say for a miss. The first of these that applies is its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Excuse {
    /// A copy that could have brought it was still queued or in flight when the run ended.
    Unfinished,
    /// Its event was due in a planned fault or its aftermath.
    Fault,
    /// The modelled network lost such a copy.
    Lost,
    /// A spell of loss had cut off the sender or the receiver, just then or shortly before.
    CutOff,
    JustJoined,
    /// It may still have been inside a node at the end.
    TooLateToTell,
    Unexplained,
}

#[derive(Clone)]
pub(super) struct Excuses<'w> {
    workload: &'w Workload,
    pub topology: Arc<Topology>,
    pub round_trip: Span,
    /// Bots send only to their server, and have no upkeep that the harness knows of.
    pub is_scheme: bool,
    /// By fault: from when it can have touched an update, until it was really over.
    faults: Vec<Range<Time>>,
    pub aftermath: Span,
    loses_any: bool,
    /// When each bot's stream waited long for a lost segment.
    long_stalls: FxHashMap<NodeId, Vec<Range<Time>>>,
}

impl<'w> Excuses<'w> {
    pub fn new(workload: &'w Workload, network: &Network) -> Self {
        let (topology, round_trip) = (network.topology.clone(), network.longest_delay() * 2);
        let faults = workload.phases.faults.iter().map(|fault| fault.during.clone()).collect();
        let (aftermath, loses_any) = (workload.phases.aftermath, topology.loses_any());
        Self {
            workload,
            topology,
            round_trip,
            is_scheme: true,
            faults,
            aftermath,
            loses_any,
            long_stalls: FxHashMap::default(),
        }
    }

    /// How long it takes until a peer's place is known all round.
    pub fn first_round_trips(&self) -> Span {
        self.workload.constants.position_period + self.round_trip * FIRST_ROUND_TRIPS
    }

    pub fn has_spells(&self) -> bool {
        self.topology.has_spells()
    }

    /// Whether a planned fault can have touched what happened among these peers at that time, or with none the server as a whole.
    pub fn is_in_fault(&self, time: Time, peers: &[NodeId]) -> bool {
        self.workload.phases.faults.iter().zip(&self.faults).any(|(fault, during)| {
            time >= during.start - self.first_round_trips()
                && time - (self.aftermath + self.first_round_trips() + fault.delay * 4) < during.end
                && self.reaches(fault, time, peers)
        })
    }

    /// A `cut` or a `crash` also reaches those that it has not chosen, since their updates may pass through any node.
    fn reaches(&self, fault: &Fault, time: Time, peers: &[NodeId]) -> bool {
        let is_on_instance = |peer: &NodeId| fault.strikes(self.topology.instance_of(*peer));
        // These count only because of the fault.
        let comes_or_goes = |peer: &NodeId| {
            let (workload, session) = (self.workload, &self.workload.peer(*peer).session);
            time - workload.grace < session.arrival || session.departure - time < workload.window.drain
        };
        match fault.kind {
            FaultKind::Degrade => peers.iter().any(|it| fault.has_chosen(*it)),
            FaultKind::Restart | FaultKind::Pause => {
                peers.is_empty() || peers.iter().any(|it| is_on_instance(it) || comes_or_goes(it))
            }
            FaultKind::Cut | FaultKind::Crash | FaultKind::Command => true,
        }
    }

    /// A fault has struck a real server, with the updates that it had kept for up to so long.
    pub fn on_fault_begun(&mut self, place: usize, kept: Span) {
        self.faults[place] = self.faults[place].start - kept..Time::NEVER;
    }

    pub fn on_stalled(&mut self, bot: NodeId, during: Range<Time>) {
        if during.end - during.start > LONG_STALL + self.round_trip {
            let stalls = self.long_stalls.entry(bot).or_default();
            match stalls.last_mut() {
                Some(last) if last.end >= during.start => last.end = last.end.max(during.end),
                _ => stalls.push(during),
            }
        }
    }

    /// Whether an update of that time can have met a long stall that outlasted the run, perhaps after one at its other end.
    pub fn is_stalled_to_the_end(&self, time: Time, peers: [NodeId; 2]) -> bool {
        let last_stalls = || peers.iter().filter_map(|bot| self.long_stalls.get(bot)?.last());
        let reached = last_stalls()
            .filter(|it| it.start <= time + self.round_trip + LONG_STALL)
            .fold(time, |at, it| at.max(it.end));
        let outlasts = |it: &Range<Time>| it.end + self.round_trip >= self.workload.window.drained();
        last_stalls().any(|it| outlasts(it) && it.start <= reached + self.round_trip + LONG_STALL)
    }

    pub fn on_fault_over(&mut self, place: usize, now: Time) {
        self.faults[place].end = self.workload.phases.faults[place].during.end.max(now);
    }

    /// The place of the restart after which a real server is not ready yet.
    pub fn unfinished_restart(&self) -> Option<usize> {
        let mut faults = self.workload.phases.faults.iter().zip(&self.faults);
        faults.position(|(fault, during)| fault.kind == FaultKind::Restart && during.end == Time::NEVER)
    }

    /// For an update of that time, of which the network has lost no copy.
    pub fn of_miss(&self, time: Time, peers: [NodeId; 2]) -> Option<Excuse> {
        if self.is_in_fault(time, &peers) {
            return Some(Excuse::Fault);
        }
        if self.has_just_joined(time, peers, self.first_round_trips()) {
            return Some(Excuse::JustJoined);
        }
        self.is_cut_off(time, peers).then_some(Excuse::CutOff)
    }

    /// For a peer that is not shown, and that came into the AoI at `entered` if that is known. A newcomer has `grace`.
    pub fn explain_unseen(&self, now: Time, peers: [NodeId; 2], entered: Option<Time>, grace: Span) -> bool {
        let on_its_way = self.workload.constants.position_period + self.round_trip;
        entered.is_some_and(|entered| now - entered <= on_its_way)
            || self.has_just_joined(now, peers, self.first_round_trips().max(grace))
            || self.is_cut_off(now, peers)
            || self.is_in_fault(now, &peers)
    }

    /// Whether single lost datagrams can still have kept a peer from appearing.
    pub fn may_be_late_by_loss(&self, now: Time, peers: [NodeId; 2], entered: Option<Time>) -> bool {
        let patience = self.workload.constants.position_period * SILENCE.1;
        entered.is_some_and(|entered| now - entered <= patience) && self.chance_of_blank(peers) > 0.0
    }

    /// For a peer that is shown, and is gone or far away.
    pub fn explain_ghost(&self, now: Time, viewer: NodeId, ghost: NodeId) -> bool {
        let workload = self.workload;
        if !workload.has_peer(ghost) {
            return false;
        }
        let silence = SILENCE.0.max(workload.constants.position_period * SILENCE.1);
        let departure = workload.peer(ghost).session.departure;
        // A goodbye can be lost, too.
        (departure..departure + silence + self.first_round_trips()).contains(&now)
            || [viewer, ghost].into_iter().any(|peer| self.has_jumped(now, peer))
            || self.is_cut_off(now, [viewer, ghost])
            || self.is_in_fault(now, &[viewer, ghost])
    }

    /// The chance that two positions in a row are lost on their way through the server, which may blank a peer.
    pub fn chance_of_blank(&self, peers: [NodeId; 2]) -> f64 {
        let period = self.workload.constants.position_period;
        let [up, down] = peers.map(|peer| 1.0 - self.topology.chance_of_loss(peer, period));
        (1.0 - up * down).powi(2)
    }

    /// The same for a scheme's deliveries, which also rest on its lists and joins: that three of a peer's datagrams in a
    /// row are lost, on average.
    pub fn chance_of_lost_upkeep(&self) -> f64 {
        let (workload, period) = (self.workload, self.workload.constants.position_period);
        let chances = workload.peers().map(|(peer, _)| self.topology.chance_of_loss(peer, period).powi(3));
        if self.is_scheme { chances.sum::<f64>() / (workload.nodes() - 1) as f64 } else { 0.0 }
    }

    /// A server that owns the movement has put it far away just before or after, which is like joining anew.
    fn has_jumped(&self, time: Time, peer: NodeId) -> bool {
        let fixes = self.workload.peer(peer).track.fixes.as_ref();
        fixes.is_some_and(|it| {
            it.has_jump(time - (self.round_trip + JUMP_TICK)..time + self.round_trip + JUMP_TICK)
        })
    }

    /// Loss makes the first round trips longer, by the repeats that all but a rare join need.
    fn has_just_joined(&self, time: Time, peers: [NodeId; 2], within: Span) -> bool {
        let (workload, period) = (self.workload, self.workload.constants.position_period);
        peers.into_iter().any(|peer| {
            let chance = || self.topology.chance_of_loss(peer, period).min(0.5);
            let tries = if self.loses_any { libm::log(RARE) / libm::log(chance()) } else { 0.0 };
            time - workload.join_time(workload.peer(peer)) < within + BACK_OFF * tries as u64
                || self.has_jumped(time, peer)
        })
    }

    /// By a long stall, or a spell of loss that outlasts a report period, from the server or from each other.
    fn is_cut_off(&self, time: Time, [a, b]: [NodeId; 2]) -> bool {
        let lately = time - (self.first_round_trips() + BACK_OFF)..time + self.round_trip;
        let has_stalled = |bot| {
            let stalls = self.long_stalls.get(&bot).map_or(&[][..], Vec::as_slice);
            stalls
                .get(stalls.partition_point(|it| it.end <= lately.start))
                .is_some_and(|it| it.start < lately.end)
        };
        if !self.long_stalls.is_empty() && (has_stalled(a) || has_stalled(b)) {
            return true;
        } else if !self.loses_any {
            return false;
        }
        let paths = [[a, NodeId::SERVER], [b, NodeId::SERVER], [a, b]];
        let mut paths = paths.into_iter().take(if self.is_scheme { 3 } else { 2 });
        paths.any(|ends| {
            self.topology.has_outage(ends, lately.clone(), self.workload.constants.position_period)
        })
    }
}
