//! The server, which the paper's algorithms call the coordinator.

use super::Family;
use super::directory::Directory;
use super::message::{Member, MemberList, Message, Timer, Version};
use super::rules::{MemberUpdates, Rules};
use super::vault::{Audience, Vault};
use crate::geometry::Circle;
use crate::ids::NodeId;
use crate::protocol::{Action, Constants, Context, Node, PositionReport, Update};
use crate::units::{Length, Span, Time};

/// A replaced list is kept this long after the peer has reported a newer one, for updates that were overtaken.
const LIST_GRACE: Span = Span::from_secs(21);
/// A peer that never reports a newer list cannot make the history grow without end.
const MAX_LISTS: usize = 1024;

/// A member list that an update under way may still name.
struct SentList {
    version: Version,
    members: Vec<NodeId>,
    /// When the peer was first seen to have a newer one.
    outdated: Time,
}

/// What the server knows of one peer. It outlives the peer's presence, since versions must not start again.
#[derive(Default)]
struct Client {
    /// `None` for a peer that has left or fallen silent.
    latest: Option<Member>,
    budget: u32,
    reported_list: Version,
    /// Counted in refreshes, not by the clock, so that a server that stalls forgets no one.
    silent_refreshes: u32,
    has_timer: bool,
    /// Oldest first.
    lists: Vec<SentList>,
    area: Option<Circle>,
    /// The peers that have this one as a member, where moves are forwarded.
    watchers: Vec<NodeId>,
}

impl Client {
    fn members(&self) -> &[NodeId] {
        self.lists.last().map_or(&[], |list| &list.members)
    }

    fn version(&self) -> Version {
        self.lists.last().map_or(0, |list| list.version)
    }

    fn prune_lists(&mut self, now: Time) {
        let in_use = self.lists.iter().position(|list| list.version == self.reported_list).unwrap_or(0);
        self.lists[..in_use].iter_mut().for_each(|list| list.outdated = list.outdated.min(now));
        let expired = self.lists.iter().take_while(|list| list.outdated + LIST_GRACE < now).count();
        self.lists.drain(..expired.max(self.lists.len().saturating_sub(MAX_LISTS)));
    }
}

pub(super) struct Coordinator {
    rules: Rules,
    directory: Directory,
    /// By node index.
    clients: Vec<Client>,
    recipients: Vec<NodeId>,
    vault: Vault,
}

impl Coordinator {
    pub fn new(rules: Rules, constants: &Constants) -> Self {
        Self {
            rules,
            directory: Directory::new(constants),
            clients: Vec::new(),
            recipients: Vec::new(),
            vault: Vault::default(),
        }
    }

    fn client(&mut self, id: NodeId) -> &mut Client {
        if self.clients.len() <= id.index() {
            self.clients.resize_with(id.index() + 1, Client::default);
        }
        &mut self.clients[id.index()]
    }

    fn forwards_moves(&self) -> bool {
        self.rules.peers_move() && self.rules.member_updates == MemberUpdates::EachMove
    }

    fn on_report<S: Family>(&mut self, cx: &mut Context<'_, S>, reported: Member, report: PositionReport) {
        let rules = self.rules;
        let client = &mut self.clients[reported.id.index()];
        client.silent_refreshes = 0;
        if !std::mem::replace(&mut client.has_timer, true) {
            // By then, everyone who came at the same time has reported too.
            cx.set_timer(rules.report_period.min(rules.refresh), Timer::Refresh(reported.id));
        }
        match client.latest {
            Some(known) if known.seen() >= reported.seen() || !rules.peers_move() => return,
            Some(known) => {
                self.directory.remove(&known);
                if known.position() != reported.position() {
                    cx.send_to_each(
                        client.watchers.iter().copied(),
                        &Message::Moved { member: reported.id, report },
                    );
                }
            }
            None => {}
        }
        client.latest = Some(reported);
        self.directory.insert(reported);
    }

    /// Delivers an update to every interested peer that its sender has not seen to. That includes the members
    /// whose AoI sticks out of the AoP, where the sender served no one.
    fn relay<S: Family>(&mut self, cx: &mut Context<'_, S>, update: Update, served: Option<Version>) {
        let lists =
            served.and(self.clients.get(update.source().index())).map_or(&[][..], |client| &client.lists);
        let served =
            lists.iter().rfind(|list| Some(list.version) == served).map_or(&[][..], |list| &list.members);
        let (now, effect, rules) = (cx.now(), update.effect(), self.rules);
        let stalest = rules.stalest_at_server();
        let reach =
            effect.grown_by(rules.max_interest_radius + rules.drift(Time::NEVER, Time::START, stalest));
        self.directory.for_each_about(reach, |peer| {
            if peer.may_want(effect, rules.drift(now, peer.seen(), stalest))
                && peer.id != update.source()
                && served.binary_search(&peer.id).is_err()
            {
                self.recipients.push(peer.id);
            }
        });
        cx.send_to_each(self.recipients.drain(..), &Message::Deliver(update));
    }

    fn refresh<S: Family>(&mut self, cx: &mut Context<'_, S>, id: NodeId) {
        let rules = self.rules;
        let client = &mut self.clients[id.index()];
        client.silent_refreshes += 1;
        let silent = client.silent_refreshes > 2
            && rules.refresh * u64::from(client.silent_refreshes - 1) >= rules.longest_silence();
        let Some(peer) = client.latest.filter(|_| !silent) else {
            client.has_timer = false;
            return self.forget(id);
        };
        // Peers join in a bunch. A random first interval spreads their refreshes over the period.
        let next = if client.area.is_none() { cx.rng().span_below(rules.refresh) } else { rules.refresh };
        cx.set_timer(next, Timer::Refresh(id));
        let last_area = client.area.replace(Circle::new(peer.position(), Length::ZERO));
        if client.budget == 0 {
            return;
        }
        let guess = last_area.map_or(rules.max_interest_radius * 3, |area| area.radius);
        let (area, members) = self.directory.nearest(id, peer.position(), client.budget as usize, guess);
        client.area = Some(area);
        client.prune_lists(cx.now());
        let same_members = members.iter().map(|member| &member.id).eq(client.members());
        // Where peers move, an unchanged list is news too: it says that no one else has come in.
        if same_members && last_area == Some(area) && !rules.peers_move() {
            return;
        }
        if !same_members {
            self.replace_members(id, members.iter().map(|member| member.id).collect());
        }
        let as_of = cx.now() - rules.stalest_at_server();
        let version = self.clients[id.index()].version();
        cx.send_reliable(id, &Message::Members(MemberList { version, area, as_of, members }));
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
        let client = &mut self.clients[id.index()];
        client.lists.push(SentList {
            version: client.version().wrapping_add(1),
            members,
            outdated: Time::NEVER,
        });
    }

    fn in_vault<S: Family>(
        &mut self,
        cx: &mut Context<'_, S>,
        work: impl FnOnce(&mut Vault, &mut Context<'_, S>),
    ) {
        work(&mut self.vault, cx);
        let position_of = &|id: NodeId| Some(self.clients.get(id.index())?.latest?.position());
        let max_aoi_radius = self.rules.max_interest_radius;
        self.vault.commit(cx, &Audience { directory: &self.directory, max_aoi_radius, position_of });
    }

    fn forget(&mut self, id: NodeId) {
        if let Some(known) = self.client(id).latest.take() {
            self.directory.remove(&known);
            self.replace_members(id, Vec::new());
        }
    }
}

impl<S: Family> Node<S> for Coordinator {
    fn on_action(&mut self, cx: &mut Context<'_, S>, action: Action) {
        if let Action::Object(event) = action {
            self.in_vault(cx, |vault, cx| vault.process(cx, *event.0));
        }
    }

    fn on_message(&mut self, cx: &mut Context<'_, S>, from: NodeId, message: Message) {
        match message {
            Message::Report { report, aoi_radius, budget, list } => {
                let client = self.client(from);
                (client.budget, client.reported_list) = (budget, list);
                self.on_report(cx, Member::new(from, aoi_radius, report), report);
            }
            Message::Relay { update, served } => self.relay(cx, update, served),
            Message::Leave => self.forget(from),
            Message::Object(event) => self.in_vault(cx, |vault, cx| vault.process(cx, *event)),
            Message::Shown(_) | Message::Deliver(_) | Message::Members(_) | Message::Moved { .. } => {}
        }
    }

    fn on_timer(&mut self, cx: &mut Context<'_, S>, timer: Timer) {
        match timer {
            Timer::Refresh(id) => self.refresh(cx, id),
            Timer::Roam(npc) => self.in_vault(cx, |vault, cx| vault.roam(cx, npc)),
        }
    }

    /// The list that was given up is sent again at the next refresh.
    fn on_unreachable(&mut self, _cx: &mut Context<'_, S>, id: NodeId) {
        self.client(id).area = None;
    }
}
