//! One node, and which of its parts each action, message and timer is for.

#[cfg(test)]
pub(super) mod inspection;
mod roles;
mod routing;

use super::aggregation::{
    Aggregator, BackupAggregator, LoadMeter, LoadRules, SphereRegistry, ToAggregator, ToClient, ToGateway,
};
use super::arbitrator::Bucket;
use super::gateway::Gateway;
use super::message::{Message, Timer};
use super::overlay::{Inquiry, Introduction, Leave, Moves, Overlay, Site, SiteId};
use super::parameters::{Cx, Vsm};
use super::peer::Peer;
use super::rules::{Rules, TICK};
use super::state::{StateContext, StateManager, Timeouts};
use crate::schemes::screen::Screen;
use crate::{
    Action, Bandwidth, Length, Node, NodeId, PositionReport, Setup, Shape, ShapeKind, Span, Time, View,
};

/// The names of its metrics.
pub(super) const AGGREGATORS: &str = "aggregators_max";
pub(super) const BY_SERVER: &str = "server_aggregated_pct";

/// News of sites is gathered for this long before the cells are redrawn.
const REDRAW_DELAY: Span = Span::from_millis(15);

/// A peer that has left passes on what reaches it for this long, while others learn who has its cells.
const RELAY_AFTER_LEAVING: Span = Span::from_secs(1);

/// A peer or the server. Both arbitrate, and both can aggregate.
pub(super) struct VsmNode {
    id: NodeId,
    rules: Rules,
    world: Length,
    aoi_radius: Length,
    uplink: Bandwidth,
    overlay: Overlay,
    redraw_is_scheduled: bool,
    bucket: Bucket,
    /// Once it has joined.
    peer: Option<Peer>,
    /// Where positions are shared.
    screen: Option<Box<Screen>>,
    gateway: Option<Box<Gateway>>,

    uses_aggregators: bool,
    /// Whether it can be one.
    capable: bool,
    load_rules: LoadRules,
    load_meter: LoadMeter,
    aggregator: Aggregator,
    backup_aggregator: BackupAggregator,

    timeouts: Timeouts,
    /// It stays only to pass events on, and to hand its objects over.
    has_left: bool,
    relays_until: Option<Time>,
    /// In a world with objects.
    state: Option<Box<StateManager>>,
}

impl VsmNode {
    pub fn new(scheme: &Vsm, setup: &Setup) -> Self {
        let (rules, load_rules) = (scheme.rules(setup), scheme.load_rules(setup));
        let world = setup.constants.world_size;
        Self {
            id: setup.id,
            rules,
            world,
            aoi_radius: setup.aoi_radius,
            uplink: setup.uplink,
            overlay: Overlay::new(setup.id, rules),
            redraw_is_scheduled: false,
            bucket: Bucket::default(),
            peer: None,
            screen: (setup.id != NodeId::SERVER).then(|| Screen::hiding_the_silent(setup, rules.bucket * 2)),
            gateway: (setup.id == NodeId::SERVER).then(|| Box::new(Gateway::new(world, scheme.virtual_grid))),
            uses_aggregators: scheme.aggregators,
            capable: scheme.aggregators && setup.uplink >= scheme.capable_uplink,
            load_rules,
            load_meter: LoadMeter::default(),
            aggregator: Aggregator::new(rules, load_rules, setup.uplink, scheme.aggregators_move),
            backup_aggregator: BackupAggregator::default(),
            timeouts: Timeouts::new(scheme.objects),
            has_left: false,
            relays_until: None,
            state: None,
        }
    }

    fn my_aggregator(&self) -> Option<NodeId> {
        self.peer.as_ref()?.client.aggregator()
    }

    /// Calls the state manager, if there is one.
    fn with_state(&mut self, cx: &mut Cx<'_>, call: impl FnOnce(&mut StateManager, &mut StateContext<'_>)) {
        let aggregator = self.my_aggregator();
        let Some(state) = &mut self.state else { return };
        let mut cx = StateContext {
            now: cx.now(),
            id: self.id,
            runtime: cx,
            overlay: &self.overlay,
            rules: &self.rules,
            timeouts: &mut self.timeouts,
            is_leaving: self.has_left,
            aggregator,
            backup_aggregator: self.aggregator.backup(),
            loopback: Vec::new(),
        };
        call(state, &mut cx);
        state.follow_up(&mut cx);
    }

    fn start(&mut self, cx: &mut Cx<'_>) {
        if let Some(gateway) = self.gateway.as_mut().filter(|_| cx.now() > Time::START) {
            gateway.spheres = SphereRegistry::after_restart(cx.now());
            self.state = Some(Box::new(StateManager::after_restart(cx.now())));
        }
        self.on_tick(cx);
    }

    fn join(&mut self, cx: &mut Cx<'_>, report: PositionReport) {
        let avatar = Site { id: SiteId::of_peer(self.id), aoi_radius: self.aoi_radius, report };
        self.peer = Some(Peer::join(cx, &mut self.overlay, avatar, self.uplink, self.capable));
        let phase = cx.rng().span_below(TICK);
        cx.set_timer(phase, Timer::Tick);
    }

    fn leave(&mut self, cx: &mut Cx<'_>) {
        self.process_bucket(cx);
        self.has_left = true;
        self.relays_until = Some(cx.now() + RELAY_AFTER_LEAVING);
        self.with_state(cx, StateManager::on_leave);
        self.aggregator.leave(cx, &self.overlay);
        self.overlay.leave(cx);
        if let Some(aggregator) = self.my_aggregator() {
            cx.send(aggregator, &Leave::default().into());
        }
        if self.capable {
            cx.send(NodeId::SERVER, &ToGateway::Unavailable.into());
        }
    }

    fn on_tick(&mut self, cx: &mut Cx<'_>) {
        cx.set_timer(TICK, Timer::Tick);
        if self.has_left {
            if self.relays_until.take_if(|until| *until <= cx.now()).is_some() && self.aggregator.is_active()
            {
                self.aggregator.dissolve_all(cx, &mut self.overlay);
                self.relays_until = Some(cx.now() + RELAY_AFTER_LEAVING);
            }
            return self.with_state(cx, StateManager::on_tick);
        }
        let now = cx.now();
        self.overlay.forget_silent(now);
        let load = self.load_meter.read(now, cx.bytes_sent(), self.uplink);
        if let Some(gateway) = &mut self.gateway {
            gateway.report_virtual_peers(now, &mut self.overlay);
            gateway.spheres.expire(now);
        }
        if let Some(peer) = &mut self.peer {
            peer.on_tick(cx, &mut self.overlay);
            if self.capable && self.rules.gateway_may_restart && load.is_some() {
                cx.send(NodeId::SERVER, &ToGateway::Available.into());
            }
            let may_ask_for_aggregator = self.uses_aggregators && !self.aggregator.is_active();
            if may_ask_for_aggregator && let Some(load) = load {
                peer.client.on_load(cx, &self.load_rules, &self.overlay, &peer.avatar, load);
            }
        }
        self.overlay.redraw(cx);
        if !self.peer.as_ref().is_some_and(|peer| peer.client.is_congested(cx.backlog())) {
            self.overlay.announce(cx);
        }
        if let Some(aggregator) = self.my_aggregator().filter(|&it| it != NodeId::SERVER) {
            cx.hold_link(aggregator);
        }
        self.aggregator.on_tick(cx, &mut self.overlay, load);
        self.backup_aggregator.on_tick(cx);
        self.with_state(cx, StateManager::on_tick);
    }

    fn on_bucket_end(&mut self, cx: &mut Cx<'_>) {
        self.bucket.on_timer();
        if !self.has_left {
            self.with_state(cx, StateManager::on_bucket);
        }
        self.process_bucket(cx);
        if self.aggregator.serve_clients(cx, &self.overlay) && !self.has_left {
            self.overlay.announce(cx);
        }
    }

    fn on_inquiry(&self, cx: &mut Cx<'_>, from: NodeId, inquiry: &Inquiry) {
        match self.peer.as_ref().and_then(Peer::contact_via_aggregator) {
            // A client only says who has its cell.
            Some(contact) => cx.send(from, &Introduction(vec![contact]).into()),
            None => self.overlay.on_inquiry(cx, from, inquiry),
        }
    }

    /// Shows the player what a message says of other peers, whichever of its roles it is for.
    fn update_screen(screen: &mut Screen, cx: &mut Cx<'_>, from: NodeId, message: &Message) {
        let sites = match message {
            Message::Moves(Moves { sites, .. }) | Message::ToClient(ToClient::Bucket { sites, .. }) => sites,
            Message::ToAggregator(ToAggregator::Report(site)) => std::slice::from_ref(site),
            Message::Leave(_) => return screen.forget(cx, from),
            _ => return,
        };
        for (peer, report) in sites.iter().filter_map(|site| Some((site.id.peer()?, site.report))) {
            screen.hear(cx, peer, report);
        }
    }

    /// Sets the timers that the last call has made necessary.
    fn set_timers(&mut self, cx: &mut Cx<'_>) {
        if self.overlay.has_changed() && !self.redraw_is_scheduled {
            self.redraw_is_scheduled = true;
            cx.set_timer(REDRAW_DELAY, Timer::Redraw);
        }
        if self.aggregator.waits_for_bucket()
            || !self.has_left && self.state.as_deref().is_some_and(StateManager::waits_for_bucket)
        {
            self.bucket.open(cx, &self.rules);
        }
    }
}

impl Node<Vsm> for VsmNode {
    fn on_action(&mut self, cx: &mut Cx<'_>, action: Action) {
        if let (Some(screen), Action::Join(report) | Action::Move(report)) = (&mut self.screen, &action) {
            screen.move_to(cx, report.position());
        }
        match action {
            Action::Start => self.start(cx),
            Action::Join(report) => self.join(cx, report),
            Action::Move(report) => {
                if let Some(peer) = &mut self.peer {
                    peer.avatar.report = report;
                    peer.report(cx, &mut self.overlay);
                }
            }
            Action::Publish(update) => self.route_event(cx, self.id, update, self.rules.most_hops),
            Action::Leave => self.leave(cx),
            Action::Object(event) => {
                self.state.get_or_insert_default();
                self.with_state(cx, |state, cx| state.on_event(cx, event.into_event()));
            }
            #[allow(unreachable_patterns, reason = "outside this crate, Action is open")]
            _ => {}
        }
        self.set_timers(cx);
    }

    fn on_message(&mut self, cx: &mut Cx<'_>, from: NodeId, message: Message) {
        let now = cx.now();
        if self.has_left {
            match message {
                Message::State(_) | Message::Event { .. } | Message::Updates(_) => {}
                Message::ToAggregator(ToAggregator::Attach(request)) => {
                    return Aggregator::refuse(cx, request);
                }
                _ => return,
            }
        }
        if let Some(screen) = &mut self.screen {
            Self::update_screen(screen, cx, from, &message);
        }
        match message {
            Message::Join { newcomer, capable, first_try } => self.on_join(cx, newcomer, capable, first_try),
            Message::ForwardedJoin { newcomer, hops_left } => self.route_join(cx, newcomer, hops_left),
            Message::Event { update, hops_left } => self.route_event(cx, from, update, hops_left),
            Message::Updates(updates) => self.deliver(cx, &updates, true),

            Message::Inquiry(inquiry) => self.on_inquiry(cx, from, &inquiry),
            // A client has no part in the overlay.
            Message::Moves(_) | Message::Introduction(_) | Message::Leave(_)
                if self.my_aggregator().is_some() => {}
            Message::Moves(moves) => self.overlay.on_moves(now, from, &moves),
            Message::Introduction(Introduction(contacts)) => self.overlay.learn(now, &contacts),
            Message::Leave(leave) => {
                self.aggregator.release(cx, &mut self.overlay, from, None);
                self.overlay.on_leave(now, from, &leave);
            }

            Message::ToAggregator(message) => self.on_aggregator_message(cx, from, message),
            Message::ToClient(message) => self.on_client_message(cx, from, message),
            Message::ToBackupAggregator(message) => self.backup_aggregator.on_message(cx, from, message),
            Message::ToGateway(message) => {
                if let Some(gateway) = &mut self.gateway {
                    gateway.spheres.on_message(cx, &self.load_rules, from, message);
                }
            }

            Message::State(message) => {
                self.state.get_or_insert_default();
                self.with_state(cx, |state, cx| state.on_message(cx, from, *message));
            }
        }
        self.set_timers(cx);
    }

    fn on_timer(&mut self, cx: &mut Cx<'_>, timer: Timer) {
        match timer {
            Timer::Tick => self.on_tick(cx),
            Timer::Redraw if self.has_left => {}
            Timer::Redraw => {
                self.redraw_is_scheduled = false;
                self.overlay.redraw(cx);
            }
            Timer::Bucket => self.on_bucket_end(cx),
        }
        self.set_timers(cx);
    }

    fn is_handing_over(&self) -> bool {
        self.relays_until.is_some() || self.state.as_deref().is_some_and(StateManager::keeps_anything)
    }

    fn observe(&self) -> Option<View> {
        let view = View::default().with_metric(AGGREGATORS, self.aggregator.spheres().count() as f64);
        Some(match self.my_aggregator() {
            Some(NodeId::SERVER) => view.with_metric(BY_SERVER, 100.0),
            Some(_) => view.with_metric(BY_SERVER, 0.0),
            None => view,
        })
    }

    fn shapes(&self) -> Vec<Shape> {
        let cell = |corners| Shape::polygon(ShapeKind::Cell, "Voronoi cell", corners);
        let sphere = |sphere| Shape::circle(ShapeKind::Highlight, "aggregator's sphere", sphere);
        self.overlay.outlines(self.world).map(cell).chain(self.aggregator.spheres().map(sphere)).collect()
    }
}
