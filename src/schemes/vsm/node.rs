//! One node, and which of its roles each action, message and timer is for.

use super::aggregation::{Aggregator, Deputy, LoadMeter, ToAggregator, ToGateway, ToWard};
use super::arbitrator::Bucket;
use super::gateway::Gateway;
use super::message::{Message, Timer};
use super::overlay::{Contact, Overlay, Site, SiteId};
use super::peer::Peer;
use super::rules::{Rules, TICK};
use super::state::{ObjectParameters, StateContext, StateManager};
use super::{Cx, Vsm};
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::protocol::{Action, Aggregation, Node, Setup, Shape, ShapeKind, Update, View};
use crate::units::{Bandwidth, Length, Span, Time};

/// News of sites is gathered for this long before the cells are redrawn.
const SURVEY_DELAY: Span = Span::from_millis(15);

/// A peer or the server. Both arbitrate, and both can aggregate.
pub(super) struct Participant {
    id: NodeId,
    rules: Rules,
    world: Length,
    aoi_radius: Length,
    uplink: Bandwidth,
    capable: bool,
    overlay: Overlay,
    survey_is_booked: bool,
    bucket: Bucket,
    load: LoadMeter,
    aggregator: Aggregator,
    deputy: Deputy,
    /// Once it has joined.
    peer: Option<Peer>,
    gateway: Option<Box<Gateway>>,
    policy: ObjectParameters,
    /// In a world with objects.
    state: Option<Box<StateManager>>,
}

impl Participant {
    pub fn new(scheme: &Vsm, setup: &Setup) -> Self {
        let (rules, world) = (Rules::new(scheme, setup), setup.constants.world_size);
        Self {
            id: setup.id,
            rules,
            world,
            aoi_radius: setup.aoi_radius,
            uplink: setup.uplink,
            capable: scheme.aggregators && setup.uplink >= scheme.capable_uplink,
            overlay: Overlay::new(setup.id, rules),
            survey_is_booked: false,
            bucket: Bucket::default(),
            load: LoadMeter::default(),
            aggregator: Aggregator::new(rules, setup.uplink),
            deputy: Deputy::default(),
            peer: None,
            policy: scheme.objects,
            state: None,
            gateway: (setup.id == NodeId::SERVER).then(|| Box::new(Gateway::new(world, scheme.virtual_grid))),
        }
    }

    fn my_aggregator(&self) -> Option<NodeId> {
        self.peer.as_ref()?.aggregator()
    }

    fn in_office(&mut self, cx: &mut Cx<'_>, work: impl FnOnce(&mut StateManager, &mut StateContext<'_>)) {
        let (aggregator, backup_aggregator) = (self.my_aggregator(), self.aggregator.deputy());
        let Self { overlay, rules, policy, state: Some(state), .. } = self else { return };
        let mut office = StateContext {
            now: cx.now(),
            id: cx.id(),
            runtime: cx,
            overlay,
            rules,
            parameters: policy,
            aggregator,
            backup_aggregator,
            loopback: Vec::new(),
        };
        work(state, &mut office);
        state.follow_up(&mut office);
    }

    /// One greedy step towards the arbitrator of `spot`, or `None` if that is this node.
    fn next_hop(&self, now: Time, spot: Point, eligible: impl Fn(&Site, NodeId) -> bool) -> Option<NodeId> {
        let nearest = || self.overlay.nearest(now, spot, eligible).map(|(_, host)| host);
        self.my_aggregator().or_else(nearest).filter(|&host| host != self.id)
    }

    fn route_event(&mut self, cx: &mut Cx<'_>, from: NodeId, update: Update, hops_left: u16) {
        // Two that each think the other nearer are both near enough to know who sees it.
        let next = self.next_hop(cx.now(), update.effect().centre, |_, host| host != from || host == self.id);
        match next.filter(|_| hops_left > 0) {
            Some(next) => cx.send(next, &Message::Event { update, hops_left: hops_left - 1 }),
            None => self.bucket.add(cx, &self.rules, update),
        }
    }

    fn route_join(&mut self, cx: &mut Cx<'_>, newcomer: Contact, hops_left: u16) {
        let next = self.next_hop(cx.now(), newcomer.position(), |site, _| site.id != newcomer.id);
        match next.filter(|_| hops_left > 0) {
            Some(next) => cx.send(next, &Message::Seek { newcomer, hops_left: hops_left - 1 }),
            None => self.overlay.welcome(cx, newcomer),
        }
    }

    fn on_join(&mut self, cx: &mut Cx<'_>, newcomer: Contact, capable: bool, first_try: bool) {
        let Some(gateway) = &mut self.gateway else { return };
        if capable {
            gateway.posts.enrol(newcomer.host);
        }
        let (spot, hops_left) = (newcomer.position(), self.rules.most_hops);
        let recent = first_try.then(|| gateway.admit(cx.now(), &newcomer)).flatten();
        let known = self.overlay.nearest(cx.now(), spot, |_, _| true).map(|(site, _)| site.rank(spot).0);
        match recent.filter(|(_, place)| Some(place.distance_squared(spot)) < known) {
            Some((start, _)) => cx.send(start, &Message::Seek { newcomer, hops_left }),
            None => self.route_join(cx, newcomer, hops_left),
        }
    }

    /// Hands updates to this node's own player and wards. `sifted` says that one of them sees each.
    fn pass_on(&mut self, cx: &mut Cx<'_>, updates: &[Update], sifted: bool) {
        let has_wards = self.aggregator.relay(updates);
        let Some(peer) = &mut self.peer else { return };
        for &update in updates {
            if sifted && !has_wards || self.rules.may_see(&peer.avatar, update.effect(), cx.now()) {
                peer.show(cx, update);
            }
        }
    }

    fn process_bucket(&mut self, cx: &mut Cx<'_>) {
        let updates = self.bucket.process(cx, &self.rules, &self.overlay);
        self.pass_on(cx, &updates, false);
    }

    fn on_tick(&mut self, cx: &mut Cx<'_>) {
        cx.set_timer(TICK, Timer::Tick);
        let now = cx.now();
        self.overlay.forget_silent(now);
        let load = self.load.read(cx, self.uplink);
        if let Some(gateway) = &mut self.gateway {
            gateway.report_virtual_peers(now, &mut self.overlay);
            gateway.posts.expire(now);
        }
        if let Some(peer) = &mut self.peer {
            peer.on_tick(cx, &mut self.overlay);
            self.overlay.stay_joined(cx, self.capable);
            if let Some(load) = load.filter(|_| self.rules.aggregators && !self.aggregator.is_in_office()) {
                peer.weigh_load(cx, &self.rules, &self.overlay, load);
            }
        }
        self.overlay.survey(cx);
        self.overlay.announce(cx);
        if let Some(aggregator) = self.my_aggregator().filter(|&it| it != NodeId::SERVER) {
            cx.hold_link(aggregator);
        }
        self.aggregator.on_tick(cx, &mut self.overlay, load);
        self.deputy.on_tick(cx);
        self.in_office(cx, StateManager::on_tick);
    }

    fn on_leave(&mut self, cx: &mut Cx<'_>) {
        self.process_bucket(cx);
        self.in_office(cx, StateManager::on_leave);
        self.aggregator.abdicate(cx, &self.overlay);
        self.overlay.leave(cx);
        cx.send_to_each(self.my_aggregator(), &Message::Leave(Vec::new()));
        if self.capable {
            cx.send(NodeId::SERVER, &Message::ToGateway(ToGateway::Unavailable));
        }
    }

    fn on_aggregator_message(&mut self, cx: &mut Cx<'_>, from: NodeId, message: ToAggregator) {
        match message {
            ToAggregator::Appoint(appointment) => {
                if let Some(peer) = &mut self.peer {
                    peer.withdraw(cx, &mut self.overlay);
                }
                let copy = self.deputy.stand_down(appointment.post);
                self.aggregator.take_office(cx, &mut self.overlay, appointment, copy);
            }
            ToAggregator::Dismiss(post) => {
                self.deputy.stand_down(post);
                self.aggregator.dissolve(cx, &mut self.overlay, post);
            }
            ToAggregator::Refer(referral) => self.aggregator.on_referral(cx, &self.overlay, referral),
            ToAggregator::Enlist(enlistment) => self.aggregator.enlist(cx, &mut self.overlay, enlistment),
            ToAggregator::Report(site) => self.aggregator.on_report(cx.now(), &mut self.overlay, from, site),
            ToAggregator::Withdraw { successor } => {
                self.aggregator.release(cx, &mut self.overlay, from, Some(successor));
            }
            ToAggregator::Entrust { site, neighbours } => {
                if let Some(peer) = self.peer.as_mut().filter(|peer| peer.avatar.id == site) {
                    peer.on_released(cx.now(), &mut self.overlay, from);
                }
                if self.my_aggregator().is_none() {
                    self.overlay.inherit(cx.now(), site, &neighbours);
                }
            }
            ToAggregator::Echo(post) => self.aggregator.on_echo(cx.now(), post, from),
        }
    }

    fn on_ward_message(&mut self, cx: &mut Cx<'_>, from: NodeId, message: ToWard) {
        if matches!(message, ToWard::Invite { .. }) {
            if self.aggregator.is_in_office() {
                return;
            }
            // It may be about to give up the neighbours that these events are for.
            self.process_bucket(cx);
        }
        if let Some(peer) = &mut self.peer {
            peer.on_ward_message(cx, &mut self.overlay, from, message);
        }
    }

    /// Books the timers that the last call has made necessary.
    fn follow_up(&mut self, cx: &mut Cx<'_>) {
        if self.overlay.has_changed() && !std::mem::replace(&mut self.survey_is_booked, true) {
            cx.set_timer(SURVEY_DELAY, Timer::Survey);
        }
        if self.aggregator.has_news() || self.state.as_ref().is_some_and(|state| state.waits_for_bucket()) {
            self.bucket.open(cx, &self.rules);
        }
    }
}

impl Node<Vsm> for Participant {
    fn on_action(&mut self, cx: &mut Cx<'_>, action: Action) {
        match action {
            Action::Start => self.on_tick(cx),
            Action::Join(report) => {
                let avatar = Site { id: SiteId::of_peer(self.id), aoi_radius: self.aoi_radius, report };
                self.peer = Some(Peer::new(cx.now(), avatar, self.uplink));
                self.overlay.join(cx, avatar, self.capable);
                let phase = cx.rng().span_below(TICK);
                cx.set_timer(phase, Timer::Tick);
            }
            Action::Move(report) => {
                if let Some(peer) = &mut self.peer {
                    peer.avatar.report = report;
                    peer.report(cx, &mut self.overlay);
                }
            }
            Action::Publish(update) => self.route_event(cx, self.id, update, self.rules.most_hops),
            Action::Leave => self.on_leave(cx),
            Action::Object(event) => {
                self.state.get_or_insert_default();
                self.in_office(cx, |state, office| state.on_event(office, *event.0));
            }
        }
        self.follow_up(cx);
    }

    fn on_message(&mut self, cx: &mut Cx<'_>, from: NodeId, message: Message) {
        let now = cx.now();
        match message {
            Message::Join { newcomer, capable, first_try } => self.on_join(cx, newcomer, capable, first_try),
            Message::Seek { newcomer, hops_left } => self.route_join(cx, newcomer, hops_left),
            Message::Event { update, hops_left } => self.route_event(cx, from, update, hops_left),
            Message::Updates(updates) => self.pass_on(cx, &updates, true),
            Message::ToAggregator(message) => self.on_aggregator_message(cx, from, message),
            Message::ToWard(message) => self.on_ward_message(cx, from, message),
            Message::ToDeputy(message) => self.deputy.on_message(cx, from, message),
            Message::ToGateway(message) => {
                if let Some(gateway) = &mut self.gateway {
                    gateway.posts.on_message(cx, &self.rules, from, message);
                }
            }
            Message::State(message) => {
                self.state.get_or_insert_default();
                self.in_office(cx, |state, office| state.on_message(office, from, *message));
            }
            // A ward has no part in the overlay, and only says who has its cell.
            Message::Inquire(_) if self.my_aggregator().is_some() => {
                self.peer.iter().for_each(|peer| peer.refer(cx, from));
            }
            _ if self.my_aggregator().is_some() => {}
            Message::Moves { sites, wants } => self.overlay.on_moves(now, from, &sites, &wants),
            Message::Inquire(inquiry) => self.overlay.on_inquiry(cx, from, &inquiry),
            Message::Introduce(neighbours) => self.overlay.learn(now, &neighbours),
            Message::Leave(heirs) => {
                self.aggregator.release(cx, &mut self.overlay, from, None);
                self.overlay.on_leave(now, from, &heirs);
            }
        }
        self.follow_up(cx);
    }

    fn on_timer(&mut self, cx: &mut Cx<'_>, timer: Timer) {
        match timer {
            Timer::Tick => self.on_tick(cx),
            Timer::Survey => {
                self.survey_is_booked = false;
                self.overlay.survey(cx);
            }
            Timer::Bucket => {
                self.bucket.on_timer();
                self.in_office(cx, StateManager::on_bucket);
                self.process_bucket(cx);
                if self.aggregator.serve_wards(cx, &self.overlay) {
                    self.overlay.announce(cx);
                }
            }
        }
        self.follow_up(cx);
    }

    fn observe(&self) -> Option<View> {
        let mut view = View::of_neighbours(self.peer.iter().flat_map(|peer| peer.neighbours(&self.overlay)));
        view.aggregation = Some(Aggregation {
            spheres: self.aggregator.spheres().count() as u32,
            under: self.my_aggregator(),
        });
        #[cfg(test)]
        view.enclosing.extend(self.overlay.enclosing());
        Some(view)
    }

    fn shapes(&self) -> Vec<Shape> {
        let cell = |corners| Shape::polygon(ShapeKind::Cell, "Voronoi cell", corners);
        let sphere = |sphere| Shape::circle(ShapeKind::Highlight, "aggregator's sphere", sphere);
        self.overlay.outlines(self.world).map(cell).chain(self.aggregator.spheres().map(sphere)).collect()
    }
}
