//! A peer whose coordinators are superpeers, and which may be one itself.
//!
//! It reports to the superpeer of its zone, and visits those of the zones around. Each update is passed to one
//! superpeer, that of the zone where it happens. So no border can double it.

use super::election::{self, BEAT, POLL, Voter};
use super::message::{AopScheme, Message, Timer};
use super::peer::{Peer, Route};
use super::rules::Rules;
use super::seats::Stamp;
use super::superpeer::Superpeer;
use super::zones::{Zone, Zones};
use crate::schemes::batch::send_updates;
use crate::schemes::directory::Member;
use crate::{Action, Context, Node, NodeId, PositionReport, Setup, Shape, Span, Time, Update};

/// The metric of how often a zone has got a new superpeer.
pub(super) const CHANGES: &str = "superpeer_changes";
/// Peers that disagree on who serves a zone must not pass an update round for ever.
const MOST_PASSES: u8 = 4;
/// A superpeer that leaves passes on what still comes, until all have heard of it.
const FAREWELL: Span = Span::from_nanos(POLL.as_nanos() * 3);

pub(super) struct ZonedPeer {
    peer: Peer,
    voter: Voter,
    /// From its first election on.
    superpeer: Option<Box<Superpeer>>,
    rules: Rules,
    zones: Zones,
    setup: Setup,
    latest: PositionReport,
    /// The zones that it serves, and the superpeers that have its latest position, as of `followed`.
    held: Vec<Zone>,
    coordinators: Vec<NodeId>,
    followed: Stamp,
    left: Option<Time>,
    is_handing_over: bool,
}

impl ZonedPeer {
    pub fn new(rules: Rules, zones: Zones, setup: &Setup) -> Self {
        Self {
            peer: Peer::new(rules, setup),
            voter: Voter::new(zones, setup),
            superpeer: None,
            rules,
            zones,
            setup: setup.clone(),
            latest: PositionReport::new(Default::default(), Time::START),
            held: Vec::new(),
            coordinators: Vec::new(),
            followed: Stamp::default(),
            left: None,
            is_handing_over: false,
        }
    }

    fn zone(&self) -> Zone {
        self.zones.at(self.latest.position())
    }

    /// The superpeers that must hear from it, with that of its own zone first.
    fn due_coordinators(&self) -> Vec<NodeId> {
        let zones = [self.zone()].into_iter().chain(self.zones.about(self.latest.position()));
        let mut due = Vec::new();
        for holder in zones.filter_map(|zone| self.voter.seats.holder(zone)) {
            if !due.contains(&holder) {
                due.push(holder);
            }
        }
        due
    }

    /// A message to itself needs no network.
    fn send<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, to: NodeId, message: Message) {
        if to == cx.id() { self.receive(cx, to, message) } else { cx.send(to, &message) }
    }

    fn report<S: AopScheme>(&mut self, cx: &mut Context<'_, S>) {
        let (due, report, aoi_radius) = (self.due_coordinators(), self.latest, self.setup.aoi_radius);
        for (place, &to) in due.iter().enumerate() {
            let message =
                if place == 0 { self.peer.reported(report) } else { Message::Visit { report, aoi_radius } };
            self.send(cx, to, message);
        }
        self.coordinators = due;
    }

    fn publish<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, update: Update) {
        let route = self.peer.route(cx.now(), update.effect());
        let served = match route {
            Route::ViaServer => Vec::new(),
            _ => self.peer.interested(cx.now(), update.effect()).collect(),
        };
        send_updates(cx, served.iter().copied(), &[update], &Message::Deliver(update));
        if route != Route::Direct {
            self.pass(cx, update, served, 0);
        }
    }

    fn pass<S: AopScheme>(
        &mut self,
        cx: &mut Context<'_, S>,
        update: Update,
        served: Vec<NodeId>,
        passes: u8,
    ) {
        let holder = self.voter.seats.holder(self.zones.at(update.effect().centre));
        match (holder.filter(|holder| *holder != cx.id() && passes < MOST_PASSES), &mut self.superpeer) {
            (Some(holder), _) => {
                send_updates(cx, [holder], &[update], &Message::Pass { update, served, passes: passes + 1 })
            }
            (None, Some(superpeer)) => superpeer.relay(cx, update, served),
            (None, None) => {}
        }
    }

    fn receive<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, from: NodeId, message: Message) {
        match message {
            Message::Election(ballot) => self.voter.on_ballot(cx, from, *ballot),
            Message::Pass { update, served, passes } => self.pass(cx, update, served, passes),
            Message::Report { report, aoi_radius, .. } | Message::Visit { report, aoi_radius } => {
                let Some(superpeer) = &mut self.superpeer else { return };
                let is_here = self.held.contains(&self.zones.at(report.position()));
                let message = if is_here { message } else { Message::Visit { report, aoi_radius } };
                superpeer.hear(cx, Member::new(from, aoi_radius, report), message);
            }
            Message::Leave => {
                if let Some(superpeer) = &mut self.superpeer {
                    superpeer.coordinator.on_message(cx, from, message);
                }
            }
            _ if self.left.is_some() => {}
            Message::Members(_) if self.coordinators.first() != Some(&from) => {}
            Message::Members(_) => {
                self.peer.on_message(cx, from, message);
                self.hold_links(cx);
            }
            _ => self.peer.on_message(cx, from, message),
        }
    }

    /// Ends each call: it acts on any change of the seats, and takes what its coordinator has for its own player.
    fn settle<S: AopScheme>(&mut self, cx: &mut Context<'_, S>) {
        while self.followed != self.voter.seats.latest {
            self.followed = self.voter.seats.latest;
            self.follow_seats(cx);
        }
        let own = self.superpeer.as_mut().map(|it| std::mem::take(&mut it.coordinator.outbox.own));
        for message in own.into_iter().flatten() {
            self.receive(cx, cx.id(), message);
        }
    }

    fn follow_seats<S: AopScheme>(&mut self, cx: &mut Context<'_, S>) {
        let mut lost = std::mem::replace(&mut self.held, self.voter.seats.held_by(cx.id()));
        let gained = self.held.iter().filter(|zone| !lost.contains(zone)).count();
        lost.retain(|zone| !self.held.contains(zone));
        if gained > 0 {
            let new = || Box::new(Superpeer::new(self.rules, &self.setup.constants));
            self.superpeer.get_or_insert_with(new).gain_zone(cx.now());
            cx.metric(CHANGES, gained as f64);
        }
        if let Some(superpeer) = self.superpeer.as_ref().filter(|_| !lost.is_empty()) {
            let is_concerned = |peer: &Member| self.zones.about(peer.position()).any(|it| lost.contains(&it));
            let concerned = superpeer.coordinator.peers().filter(is_concerned).map(|peer| peer.id);
            election::tell(cx, concerned.collect(), self.voter.seats.of(&lost));
        }
        match self.left {
            Some(_) if gained > 0 => self.resign(cx),
            None if self.due_coordinators() != self.coordinators => self.report(cx),
            _ => {}
        }
    }

    fn resign<S: AopScheme>(&mut self, cx: &mut Context<'_, S>) {
        if let Some(superpeer) = self.superpeer.as_ref().filter(|_| !self.held.is_empty()) {
            let anyone = superpeer.coordinator.peers().map(|peer| peer.id).find(|id| *id != cx.id());
            self.voter.resign(cx, &self.held, anyone);
        }
    }

    fn hold_links<S: AopScheme>(&self, cx: &mut Context<'_, S>) {
        let clients = self.superpeer.iter().flat_map(|it| it.coordinator.peers().map(|peer| peer.id));
        let members = self.peer.members().iter().map(|member| member.id);
        let (id, superpeers) = (cx.id(), self.coordinators.iter().copied().chain(self.voter.watched()));
        cx.hold_only_links(clients.chain(members).chain(superpeers).filter(|peer| *peer != id));
    }

    fn on_beat<S: AopScheme>(&mut self, cx: &mut Context<'_, S>) {
        cx.set_timer(BEAT, Timer::Beat);
        if let Some(left) = self.left {
            self.is_handing_over = cx.now() - left < FAREWELL;
            return;
        }
        self.voter.on_beat(cx, self.zone(), &self.held);
        self.superpeer.iter_mut().for_each(|superpeer| superpeer.tidy(cx.now()));
        self.hold_links(cx);
    }
}

impl<S: AopScheme> Node<S> for ZonedPeer {
    fn on_action(&mut self, cx: &mut Context<'_, S>, action: Action) {
        match action {
            Action::Join(report) | Action::Move(report) => {
                self.latest = report;
                if matches!(action, Action::Join(_)) {
                    cx.metric(super::peer::MEMBERS, 0.0);
                    self.on_beat(cx);
                }
                self.peer.move_to(cx, report);
                self.report(cx);
            }
            Action::Publish(update) => self.publish(cx, update),
            Action::Leave => {
                (self.left, self.is_handing_over) = (Some(cx.now()), self.superpeer.is_some());
                for to in std::mem::take(&mut self.coordinators) {
                    self.send(cx, to, Message::Leave);
                }
                self.resign(cx);
            }
            _ => {}
        }
        self.settle(cx);
    }

    fn on_message(&mut self, cx: &mut Context<'_, S>, from: NodeId, message: Message) {
        self.receive(cx, from, message);
        self.settle(cx);
    }

    fn on_timer(&mut self, cx: &mut Context<'_, S>, timer: Timer) {
        match (timer, &mut self.superpeer) {
            (Timer::Beat, _) => self.on_beat(cx),
            (_, Some(superpeer)) => superpeer.coordinator.on_timer(cx, timer),
            (_, None) => {}
        }
        self.settle(cx);
    }

    fn on_unreachable(&mut self, cx: &mut Context<'_, S>, node: NodeId) {
        if let Some(superpeer) = &mut self.superpeer {
            superpeer.coordinator.on_unreachable(cx, node);
        }
    }

    fn is_handing_over(&self) -> bool {
        self.is_handing_over
    }

    fn shapes(&self) -> Vec<Shape> {
        Node::<S>::shapes(&self.peer)
    }
}
