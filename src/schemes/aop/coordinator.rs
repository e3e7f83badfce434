//! What the paper's algorithms call the coordinator. The server runs one, or each superpeer does.

use std::collections::VecDeque;

use super::client::Client;
use super::message::{AopScheme, MemberList, Message, Timer, Version};
use super::objects::ObjectStore;
use super::outbox::Outbox;
use super::parameters::MemberUpdates;
use super::rules::Rules;
use crate::Time;
use crate::objects::{Event, GroupId, Object, Report};
use crate::schemes::directory::{Directory, LONG_GONE, Member};
use crate::{Action, Circle, Constants, Context, Length, Node, NodeId, Point, PositionReport, Update};

pub(super) struct Coordinator {
    rules: Rules,
    directory: Directory,
    /// By node index.
    clients: Vec<Client>,
    /// Those that it has lately forgotten, each with when.
    forgotten: VecDeque<(Time, NodeId)>,
    recipients: Vec<NodeId>,
    pub outbox: Outbox,
    objects: ObjectStore,
    /// After a restart or an election, a list that was made sooner would lack the peers that have not reported yet.
    pub lists_from: Time,
    started: Time,
}

impl Coordinator {
    pub fn new(rules: Rules, constants: &Constants) -> Self {
        Self {
            rules,
            directory: Directory::new(constants),
            clients: Vec::new(),
            forgotten: VecDeque::new(),
            recipients: Vec::new(),
            outbox: Outbox::new(rules.bucket, constants),
            objects: ObjectStore::default(),
            lists_from: Time::START,
            started: Time::START,
        }
    }

    fn client(&mut self, id: NodeId) -> &mut Client {
        if self.clients.len() <= id.index() {
            self.clients.resize_with(id.index() + 1, Client::default);
        }
        &mut self.clients[id.index()]
    }

    pub fn latest(&self, id: NodeId) -> Option<Member> {
        self.clients.get(id.index())?.latest
    }

    pub fn peers(&self) -> impl Iterator<Item = Member> {
        self.directory.peers().copied()
    }

    fn forwards_moves(&self) -> bool {
        self.rules.peers_move() && self.rules.member_updates == MemberUpdates::EachMove
    }

    fn on_report<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, reported: Member, report: PositionReport) {
        let rules = self.rules;
        let client = &mut self.clients[reported.id.index()];
        client.silent_refreshes = 0;
        if !std::mem::replace(&mut client.has_timer, true) {
            // By then, everyone who came at the same time has reported too.
            cx.set_timer(
                rules.report_period.min(rules.refresh).max(self.lists_from - cx.now()),
                Timer::Refresh(reported.id),
            );
        }
        let (known, is_visitor) = (client.latest, client.is_visitor);
        if known.is_some_and(|known| known.seen() >= reported.seen()) {
            return;
        }
        if known.is_none() || rules.peers_move() {
            client.latest = Some(reported);
            if let Some(known) = known {
                self.directory.remove(&known);
            }
            self.directory.insert(reported);
        }
        let pose = |peer: Member| (peer.position(), peer.stamp.heading());
        if known.is_some_and(|known| pose(known) != pose(reported)) {
            self.recipients.extend(&self.clients[reported.id.index()].watchers);
        }
        if let Some(margin) = rules.view_margin.filter(|_| !rules.only_introduces() && !is_visitor) {
            let (now, area) = (cx.now(), Circle::new(reported.position(), margin));
            self.add_viewers(&reported, margin, rules.sends_positions(), |peer| {
                rules.cones.may_come_to_face(peer.interest, peer.stamp, now - peer.seen(), area)
            });
        }
        if !self.recipients.is_empty() {
            self.outbox.forward(cx, &self.recipients, reported.id, report);
            self.recipients.clear();
        }
    }

    /// Adds those near a peer who `may_face` it to the recipients, but for its members if it `serves` them itself.
    fn add_viewers(
        &mut self,
        seen: &Member,
        margin: Length,
        serves: bool,
        may_face: impl Fn(&Member) -> bool,
    ) {
        let client = &self.clients[seen.id.index()];
        let served = if serves { client.members_in(client.reported_list) } else { &[] };
        let spot = Circle::new(seen.position(), Length::ZERO);
        self.directory.for_each_within(spot.grown_by(self.rules.max_interest_radius + margin), |peer| {
            if peer.may_want(spot, margin)
                && peer.id != seen.id
                && served.binary_search(&peer.id).is_err()
                && may_face(peer)
            {
                self.recipients.push(peer.id);
            }
        });
        self.recipients.sort_unstable();
        self.recipients.dedup();
    }

    fn on_leave<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, id: NodeId) {
        let Client { latest, is_visitor, .. } = *self.client(id);
        if let Some((leaver, margin)) = latest.filter(|_| !is_visitor).zip(self.rules.view_margin) {
            // One who has turned away may still show it.
            self.add_viewers(&leaver, margin, false, |_| true);
            self.outbox.tell_of_leaver(cx, &self.recipients, id);
            self.recipients.clear();
        }
        self.forget(cx.now(), id);
    }

    /// Delivers an update to every interested peer that its sender has not seen to. That includes the members
    /// whose AoI sticks out of the AoP, where the sender served no one.
    fn relay<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, update: Update, served: Option<Version>) {
        let served = match (served, self.clients.get(update.source().index())) {
            (Some(version), Some(sender)) => sender.members_in(version),
            _ => &[],
        };
        find_interested(&self.directory, &self.rules, cx.now(), update, served, &mut self.recipients);
        self.outbox.relay(cx, &self.recipients, update);
        self.recipients.clear();
    }

    /// The same, where the sender has named them. Returns the recipients.
    pub fn relay_to_all_but<S: AopScheme>(
        &mut self,
        cx: &mut Context<'_, S>,
        update: Update,
        served: &[NodeId],
    ) -> Vec<NodeId> {
        let mut recipients = Vec::new();
        find_interested(&self.directory, &self.rules, cx.now(), update, served, &mut recipients);
        self.outbox.relay(cx, &recipients, update);
        recipients
    }

    fn refresh<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, id: NodeId) {
        let rules = self.rules;
        let client = &mut self.clients[id.index()];
        client.silent_refreshes += 1;
        let Some(peer) = client.latest.filter(|_| !client.is_silent(&rules)) else {
            client.has_timer = false;
            return self.forget(cx.now(), id);
        };
        // Peers join in a bunch. A random first interval spreads their refreshes over the period.
        let next = if client.area.is_none() { cx.rng().span_below(rules.refresh) } else { rules.refresh };
        cx.set_timer(next, Timer::Refresh(id));
        if client.budget == 0 {
            client.area = Some(Circle::new(peer.position(), Length::ZERO));
        } else if cx.now() >= self.lists_from {
            self.update_aop(cx, &peer);
        }
    }

    /// Runs Algorithm 1 for a peer, and sends it the result if that is news.
    fn update_aop<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, peer: &Member) {
        let (rules, id) = (self.rules, peer.id);
        let client = &mut self.clients[id.index()];
        let guess = client.area.map_or(rules.max_interest_radius * 3, |area| area.radius);
        let known = rules.zones.and_then(|zones| zones.known_around(peer.position()));
        let limit = rules.widest_aop(peer.interest.radius).into_iter().chain(known).min();
        let (area, members) =
            self.directory.nearest(id, peer.position(), client.budget as usize, guess, limit, rules.search);
        let former_area = client.area.replace(area);
        client.prune_lists(cx.now());
        let same_members = members.iter().map(|member| &member.id).eq(client.members());
        // Where peers move, an unchanged list is news too: it says that no one else has come in.
        let is_still_true = former_area == Some(area) && !rules.peers_move();
        if same_members && (is_still_true || rules.only_introduces() && former_area.is_some()) {
            return;
        }
        if !same_members {
            self.replace_members(id, members.iter().map(|member| member.id).collect());
        }
        let as_of = cx.now() - rules.stalest_at_server();
        let version = self.clients[id.index()].version();
        self.outbox.send_list(cx, id, MemberList { version, area, as_of, members });
    }

    fn replace_members(&mut self, id: NodeId, members: Vec<NodeId>) {
        if self.forwards_moves() {
            let former = self.clients[id.index()].members().to_vec();
            for gone in former.iter().filter(|member| members.binary_search(member).is_err()) {
                self.clients[gone.index()].watchers.retain(|watcher| *watcher != id);
            }
            for new in members.iter().filter(|member| former.binary_search(member).is_err()) {
                self.clients[new.index()].watchers.push(id);
            }
        }
        self.clients[id.index()].push_list(members);
    }

    fn on_object_event<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, event: Event) {
        self.objects.process(cx, event);
        self.commit_objects(cx);
    }

    /// Commits the objects that have changed, and sends each to the peers that see it.
    fn commit_objects<S: AopScheme>(&mut self, cx: &mut Context<'_, S>) {
        while let Some(object) = self.objects.pop_changed() {
            let position = self.position_of(&object);
            self.directory.for_each_within(Circle::new(position, self.rules.max_interest_radius), |peer| {
                if peer.interest.covers(position) {
                    self.recipients.push(peer.id);
                }
            });
            cx.send_to_each(self.recipients.drain(..), &Message::Changed(Box::new(object.clone())));
            cx.report_objects(GroupId::SERVER, Report::Holds(object));
        }
    }

    /// An avatar is where its player last reported.
    fn position_of(&self, object: &Object) -> Point {
        let player = object.id.player().and_then(|id| self.clients.get(id.index())?.latest);
        player.map_or(object.position, |player| player.position())
    }

    fn forget(&mut self, now: Time, id: NodeId) {
        if let Some(known) = self.client(id).latest.take() {
            self.directory.remove(&known);
            self.replace_members(id, Vec::new());
            self.forgotten.push_back((now, id));
        }
        while let Some(&(_, id)) = self.forgotten.front().filter(|(since, _)| now - *since > LONG_GONE) {
            self.forgotten.pop_front();
            self.clients[id.index()].shrink_if_gone();
        }
    }
}

/// Adds those who may want an update, but for its source and the `served`, which are sorted.
#[inline]
fn find_interested(
    directory: &Directory,
    rules: &Rules,
    now: Time,
    update: Update,
    served: &[NodeId],
    found: &mut Vec<NodeId>,
) {
    let (effect, stalest) = (update.effect(), rules.stalest_at_server());
    let reach = effect.grown_by(rules.max_interest_radius + rules.drift_in(stalest));
    directory.for_each_within(reach, |peer| {
        let is_near = peer.may_want(effect, Length::ZERO);
        if (is_near || peer.may_want(effect, rules.drift(now, peer.seen(), stalest)))
            && peer.id != update.source()
            && served.binary_search(&peer.id).is_err()
            && rules.may_have_faced(peer, effect, now, stalest)
        {
            found.push(peer.id);
        }
    });
}

impl<S: AopScheme> Node<S> for Coordinator {
    fn on_action(&mut self, cx: &mut Context<'_, S>, action: Action) {
        match action {
            Action::Start if cx.now() > Time::START => {
                (self.started, self.lists_from) = (cx.now(), cx.now() + self.rules.time_to_hear_all())
            }
            Action::Object(event) => self.on_object_event(cx, event.into_event()),
            _ => {}
        }
    }

    fn on_message(&mut self, cx: &mut Context<'_, S>, from: NodeId, message: Message) {
        match message {
            Message::Report { report, aoi_radius, budget, list } => {
                let client = self.client(from);
                if std::mem::take(&mut client.is_visitor) {
                    client.area = None;
                }
                client.budget = budget;
                client.note_reported_list(list);
                self.on_report(cx, Member::new(from, aoi_radius, report), report);
            }
            Message::Visit { report, aoi_radius } => {
                if !self.client(from).is_visitor {
                    self.replace_members(from, Vec::new());
                    self.client(from).become_visitor();
                }
                self.on_report(cx, Member::new(from, aoi_radius, report), report);
            }
            Message::Relay { update, served } => self.relay(cx, update, served),
            Message::Leave => self.on_leave(cx, from),
            Message::Object(event) => self.on_object_event(cx, *event),
            Message::Create(object, made) if made >= self.started => {
                self.on_object_event(cx, Event::Create(*object))
            }
            _ => {}
        }
    }

    fn on_timer(&mut self, cx: &mut Context<'_, S>, timer: Timer) {
        match timer {
            Timer::Refresh(id) => self.refresh(cx, id),
            Timer::Bucket(id) => self.outbox.on_bucket_end(cx, id),
            Timer::Round | Timer::Beat => {}
            Timer::Roam(npc) => {
                self.objects.roam(cx, npc);
                self.commit_objects(cx);
            }
        }
    }

    /// The list that was given up is sent again at the next refresh.
    fn on_unreachable(&mut self, _cx: &mut Context<'_, S>, id: NodeId) {
        self.client(id).area = None;
    }
}
