//! The server. It takes in inputs as they come, and answers only at its ticks.

use super::client::Client;
use super::message::{Message, TickNumber};
use super::rules::Tick;
use crate::Time;
use crate::schemes::batch::Packing;
use crate::schemes::cones::Cones;
use crate::schemes::directory::{Directory, LONG_GONE, Member, longest_silence};
use crate::schemes::screen::{patience, view_margin};
use crate::{Action, Circle, Constants, Context, Length, Node, NodeId, Scheme, Span, Update};

/// The metric of the ticks whose work took longer than their period.
pub(super) const OVERRUNS: &str = "overrun_ticks_pct";
/// The metric of what is sent beyond the clients' budgets, in percent of those.
pub(super) const OVER_BUDGET: &str = "over_budget_pct";
/// A budget forgives all debt but that of so many ticks.
const TICKS_OF_DEBT: f64 = 20.0;

pub(super) struct Server {
    rules: Tick,
    packing: Packing,
    margin: Length,
    cones: Cones,
    max_aoi_radius: Length,
    /// A peer that is silent for the one is no longer shown, and for the other is forgotten.
    patience: Span,
    longest_silence: Span,
    tick: TickNumber,
    directory: Directory,
    /// By node index.
    clients: Vec<Client>,
    in_interest: Vec<Member>,
}

impl Server {
    pub fn new(rules: &Tick, constants: &Constants) -> Self {
        Self {
            rules: *rules,
            packing: rules.packing(constants),
            patience: patience(constants),
            margin: view_margin(constants, rules.period()),
            cones: Cones::new(constants, rules.period()),
            max_aoi_radius: constants.max_aoi_radius,
            longest_silence: longest_silence(constants.position_period),
            tick: 0,
            directory: Directory::new(constants),
            clients: Vec::new(),
            in_interest: Vec::new(),
        }
    }

    fn client(&mut self, id: NodeId) -> &mut Client {
        if self.clients.len() <= id.index() {
            self.clients.resize_with(id.index() + 1, Client::default);
        }
        &mut self.clients[id.index()]
    }

    /// Puts a peer where it has reported, or takes it out of the world.
    fn place(&mut self, id: NodeId, latest: Option<Member>) {
        if let Some(former) = std::mem::replace(&mut self.client(id).latest, latest) {
            self.directory.remove(&former);
        }
        if let Some(latest) = latest {
            self.directory.insert(latest);
        }
    }

    fn on_event(&mut self, now: Time, update: Update) {
        // Only the receiver has moved since.
        let (effect, margin) = (update.effect(), Length::from_cm(self.margin.as_cm().div_ceil(2)));
        let reach = effect.grown_by(self.max_aoi_radius + margin + self.rules.overreach());
        self.directory.for_each_about(reach, |peer| {
            if peer.id != update.source()
                && self.rules.concerns(peer, margin, effect)
                && self.cones.may_have_faced(
                    self.rules.bound(peer),
                    peer.stamp,
                    now - peer.seen(),
                    effect.grown_by(margin),
                )
            {
                self.clients[peer.id.index()].events.push(update);
            }
        });
    }

    /// Returns the bytes of debt that the client's budget forgives.
    fn send_snapshot<S: Scheme<Message = Message>>(&mut self, cx: &mut Context<'_, S>, own: &Member) -> f64 {
        let Self { rules, packing, margin, cones, tick, .. } = *self;
        let (bound, age) = (rules.bound(own), cx.now() - own.seen());
        self.in_interest.clear();
        self.directory.for_each_about(own.interest.grown_by(margin + rules.overreach()), |peer| {
            if rules.concerns(own, margin, Circle::new(peer.position(), Length::ZERO))
                && peer.id != own.id
                && cx.now() - self.clients[peer.id.index()].heard <= self.patience
                && cones.may_come_to_face(bound, own.stamp, age, Circle::new(peer.position(), margin))
            {
                self.in_interest.push(*peer);
            }
        });
        self.in_interest.sort_unstable_by_key(|peer| peer.id);
        let client = &mut self.clients[own.id.index()];
        client.set_interest(&self.in_interest);

        // A budget saves up less than a position.
        let spare_before = client.spare_bytes;
        let room = rules.bytes_per_tick().map_or(usize::MAX, |bytes| {
            client.spare_bytes =
                client.spare_bytes.clamp(-bytes * TICKS_OF_DEBT, packing.position_bytes as f64) + bytes;
            client.room(packing)
        });
        let (snapshot, sent_before) = (client.take_snapshot(own, tick, room), cx.bytes_sent());
        cx.charge(rules.cost_per_entity * snapshot.positions.len() as u64);
        snapshot.send(cx, own.id, packing, |batch| {
            let bytes = rules.entry_bytes.map(|entry| batch.positions.len() * entry as usize);
            Message::Snapshot { tick, batch, bytes }
        });
        client.spare_bytes -= (cx.bytes_sent() - sent_before) as f64;
        rules.bytes_per_tick().map_or(0.0, |bytes| (-spare_before - bytes * TICKS_OF_DEBT).max(0.0))
    }
}

impl<S: Scheme<Message = Message, Timer = ()>> Node<S> for Server {
    fn on_action(&mut self, cx: &mut Context<'_, S>, action: Action) {
        if matches!(action, Action::Start) {
            // After a restart the ticks must follow the former server's, or peers would take them for stale.
            self.tick = (cx.now().since_start().as_nanos() / self.rules.period().as_nanos()) as TickNumber;
            cx.set_timer(self.rules.period(), ());
        }
    }

    fn on_message(&mut self, cx: &mut Context<'_, S>, from: NodeId, message: Message) {
        match message {
            Message::Input { report, aoi_radius, acknowledged } => {
                let client = self.client(from);
                if client.heard == Time::START && acknowledged > 0 {
                    client.start_afresh();
                }
                client.heard = cx.now();
                client.on_acknowledged(acknowledged);
                if client.latest.is_none_or(|known| known.seen() < report.time()) {
                    self.place(from, Some(Member::new(from, aoi_radius, report)));
                }
            }
            Message::Event(update) => self.on_event(cx.now(), update),
            Message::Leave => {
                self.place(from, None);
                *self.client(from) = Client::default();
            }
            Message::Snapshot { .. } => {}
        }
    }

    fn on_timer(&mut self, cx: &mut Context<'_, S>, (): ()) {
        let (period, backlog) = (self.rules.period(), cx.processor_backlog());
        cx.set_timer(period, ());
        self.tick += 1;
        cx.charge(self.rules.cost_per_tick);
        let (mut snapshots, mut forgiven_bytes) = (0.0, 0.0);
        for index in 0..self.clients.len() {
            match self.clients[index] {
                // If it does come back, it starts afresh, as after a restart.
                Client { latest: None, heard, .. } if heard > Time::START && cx.now() - heard > LONG_GONE => {
                    self.clients[index] = Client::default();
                }
                Client { latest: None, .. } => {}
                Client { heard, .. } if cx.now() - heard > self.longest_silence => {
                    self.place(NodeId::from_index(index), None);
                    // Should it come back, the others are stale.
                    self.clients[index].events.retain(Update::is_reliable);
                }
                Client { latest: Some(own), .. } => {
                    forgiven_bytes += self.send_snapshot(cx, &own);
                    snapshots += 1.0;
                }
            }
        }
        if let Some(bytes) = self.rules.bytes_per_tick().filter(|_| snapshots > 0.0) {
            cx.metric(OVER_BUDGET, forgiven_bytes * 100.0 / (bytes * snapshots));
        }
        cx.metric(OVERRUNS, if cx.processor_backlog() - backlog > period { 100.0 } else { 0.0 });
    }
}
