//! How peers choose their superpeers, and replace them. The server only introduces newcomers.

use std::collections::{BTreeMap, BTreeSet};

use super::message::{AopScheme, Ballot, Message};
use super::seats::{Seat, Seats, Stamp, Strength};
use super::zones::{Zone, Zones};
use crate::{Action, Context, Node, NodeId, Setup, Shape, Span, Time};

pub(super) const BEAT: Span = Span::from_millis(250);
/// How often a peer asks the superpeer that it watches for news. With no answer, it asks at each beat.
pub(super) const POLL: Span = Span::from_millis(750);
/// One that has not answered for this long, and a round trip, is taken for dead.
const PATIENCE: Span = Span::from_millis(900);
/// A superpeer whose queue is longer than a beat, at so many beats in a row, makes way.
const STRAINED_BEATS: u32 = 4;
/// More would not fit into a datagram.
const SEATS_A_DATAGRAM: usize = 64;

fn send<S: AopScheme>(cx: &mut Context<'_, S>, to: impl IntoIterator<Item = NodeId>, ballot: Ballot) {
    let is_large = match &ballot {
        Ballot::Ask { own: seats, .. } | Ballot::Answer { seats, .. } | Ballot::News(seats) => {
            seats.len() > SEATS_A_DATAGRAM
        }
        Ballot::Introduce(_) | Ballot::Apply(_) => false,
    };
    let (id, message) = (cx.id(), Message::Election(Box::new(ballot)));
    let others = to.into_iter().filter(|node| *node != id);
    if is_large {
        others.for_each(|node| cx.send_reliable(node, &message));
    } else {
        cx.send_to_each(others, &message);
    }
}

/// Tells peers who serves these zones now.
pub(super) fn tell<S: AopScheme>(cx: &mut Context<'_, S>, to: Vec<NodeId>, seats: Vec<(Zone, Seat)>) {
    send(cx, to, Ballot::News(seats));
}

/// Whoever changes a seat tells its new holder first, and then all other superpeers and the server.
fn appoint<S: AopScheme>(
    cx: &mut Context<'_, S>,
    seats: &mut Seats,
    zones: &[Zone],
    (holder, strength): (NodeId, Strength),
) {
    let others = seats.holders().into_iter().filter(|other| *other != holder);
    let changed = seats.succeeded(zones, holder, strength);
    seats.merge(cx.now(), &changed);
    tell(cx, [holder].into_iter().chain(others).chain([NodeId::SERVER]).collect(), changed);
}

fn answer<S: AopScheme>(cx: &mut Context<'_, S>, seats: &Seats, to: NodeId, since: Stamp) {
    send(cx, [to], Ballot::Answer { seats: seats.changed_after(since), latest: seats.latest });
}

/// One peer's part in the election.
pub(super) struct Voter {
    pub seats: Seats,
    strength: Strength,
    /// The superpeer whose death this peer would be the first to notice.
    watched: Option<NodeId>,
    unanswered_since: Option<Time>,
    /// When anyone last answered. A peer that hears no one is cut off itself, and deposes no one.
    last_answer: Time,
    next_poll: Time,
    /// As measured at the introduction.
    round_trip: Option<Span>,
    /// How far each of the nodes that it asks has told it.
    heard: BTreeMap<NodeId, Stamp>,
    strained_beats: u32,
}

impl Voter {
    pub fn new(zones: Zones, setup: &Setup) -> Self {
        Self {
            seats: Seats::vacant(zones.count()),
            strength: Strength::of(setup.uplink),
            watched: None,
            unanswered_since: None,
            last_answer: Time::START,
            next_poll: Time::START,
            round_trip: None,
            heard: BTreeMap::new(),
            strained_beats: 0,
        }
    }

    pub fn watched(&self) -> Option<NodeId> {
        self.watched
    }

    /// `home` is the zone that the peer is in, and `held` are those that it serves.
    pub fn on_beat<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, home: Zone, held: &[Zone]) {
        let now = cx.now();
        let Some(round_trip) = self.round_trip else {
            self.unanswered_since.get_or_insert(now);
            return send(cx, [NodeId::SERVER], Ballot::Introduce(self.strength));
        };
        self.make_way_if_strained(cx, held);
        let watched = match held {
            [] => self.seats.holder(home),
            _ => self.seats.next_after(cx.id()).map(|seat| seat.holder),
        };
        if std::mem::replace(&mut self.watched, watched) != watched {
            self.unanswered_since = None;
            self.heard.retain(|node, _| *node == NodeId::SERVER);
        }
        let mut asked = BTreeSet::from_iter(watched);
        match self.unanswered_since.zip(watched) {
            Some((since, silent))
                if now - since > PATIENCE + round_trip + cx.backlog() && self.last_answer > since =>
            {
                let zones = self.seats.held_by(silent);
                return appoint(cx, &mut self.seats, &zones, (cx.id(), self.strength));
            }
            // Others may know of a successor.
            Some((since, _)) if now - since > round_trip * 2 => {
                let holders = Vec::from_iter(self.seats.holders());
                asked.extend([NodeId::SERVER, holders[cx.rng().below(holders.len() as u64) as usize]]);
            }
            _ if now < self.next_poll => return,
            _ if held.is_empty() => self.apply(cx),
            _ => _ = asked.insert(NodeId::SERVER),
        }
        self.next_poll = now + POLL;
        self.unanswered_since = watched.and(self.unanswered_since.or(Some(now)));
        for node in asked {
            let since = self.heard.get(&node).copied().unwrap_or_default();
            send(cx, [node], Ballot::Ask { since, own: self.seats.of(held) });
        }
    }

    fn apply<S: AopScheme>(&self, cx: &mut Context<'_, S>) {
        let open = self.seats.open_to(cx.id(), self.strength);
        if !open.is_empty() && cx.backlog() < BEAT {
            let zone = open[cx.rng().below(open.len() as u64) as usize];
            send(cx, self.seats.holder(zone), Ballot::Apply(self.strength));
        }
    }

    fn make_way_if_strained<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, held: &[Zone]) {
        let is_strained = !held.is_empty() && cx.backlog() > BEAT;
        self.strained_beats = if is_strained { self.strained_beats + 1 } else { 0 };
        if self.strained_beats == STRAINED_BEATS {
            appoint(cx, &mut self.seats, held, (cx.id(), self.strength.strained()));
        }
    }

    /// Hands its zones to the next superpeer, or with none to the `fallback`. Any peer can then ask for them.
    pub fn resign<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, held: &[Zone], fallback: Option<NodeId>) {
        let next = self.seats.next_after(cx.id()).map(|seat| (seat.holder, seat.strength));
        if let Some(heir) = next.or(fallback.map(|peer| (peer, Strength::default()))) {
            appoint(cx, &mut self.seats, held, heir);
        }
    }

    pub fn on_ballot<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, from: NodeId, ballot: Ballot) {
        let now = cx.now();
        match ballot {
            Ballot::Ask { since, own } => {
                self.seats.merge(now, &own);
                answer(cx, &self.seats, from, since);
            }
            Ballot::Answer { seats, latest } => {
                self.seats.merge(now, &seats);
                self.heard.insert(from, latest);
                self.last_answer = now;
                if self.round_trip.is_none() {
                    // A longer wait was for a server that was away.
                    self.round_trip = self.unanswered_since.take().map(|since| (now - since).min(PATIENCE));
                    self.next_poll = now + cx.rng().span_below(POLL);
                } else if self.watched == Some(from) {
                    self.unanswered_since = None;
                }
            }
            Ballot::News(seats) => self.seats.merge(now, &seats),
            Ballot::Apply(strength) => {
                let mut open = self.seats.open_to(from, strength).into_iter();
                if let Some(zone) = open.find(|zone| self.seats.holder(*zone) == Some(cx.id())) {
                    appoint(cx, &mut self.seats, &[zone], (from, strength));
                }
            }
            Ballot::Introduce(_) => {}
        }
    }
}

/// The server. It keeps a copy of the seats for newcomers, and gives a newcomer one that is open to it.
pub(super) struct Introducer {
    zones: Zones,
    seats: Seats,
    /// After a restart, the superpeers must have their say first.
    ready: Time,
}

impl Introducer {
    pub fn new(zones: Zones) -> Self {
        Self { zones, seats: Seats::vacant(zones.count()), ready: Time::START }
    }
}

impl<S: AopScheme> Node<S> for Introducer {
    fn on_action(&mut self, cx: &mut Context<'_, S>, action: Action) {
        if matches!(action, Action::Start) && cx.now() > Time::START {
            self.ready = cx.now() + POLL + BEAT;
        }
    }

    fn on_message(&mut self, cx: &mut Context<'_, S>, from: NodeId, message: Message) {
        let Message::Election(ballot) = message else { return };
        match *ballot {
            Ballot::Introduce(strength) if cx.now() >= self.ready => {
                let mut zones = self.seats.held_by(NodeId::SERVER);
                if zones.is_empty() {
                    zones.extend(self.seats.open_to(from, strength).first());
                }
                if !zones.is_empty() {
                    appoint(cx, &mut self.seats, &zones, (from, strength));
                }
                answer(cx, &self.seats, from, Stamp::default());
            }
            Ballot::Ask { since, own } => {
                self.seats.merge(cx.now(), &own);
                answer(cx, &self.seats, from, since);
            }
            Ballot::News(seats) => self.seats.merge(cx.now(), &seats),
            _ => {}
        }
    }

    fn shapes(&self) -> Vec<Shape> {
        self.zones.outlines()
    }
}
