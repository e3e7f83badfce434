//! A peer, and Algorithm 2.

use super::direct::DirectPositions;
use super::message::{AopScheme, MemberList, Message, Timer};
use super::parameters::MemberUpdates;
use super::rules::{Membership, Rules};
use crate::objects::{Event, GroupId, Report};
use crate::schemes::batch::send_updates;
use crate::schemes::directory::Member;
use crate::schemes::screen::Screen;
use crate::{
    Action, Circle, Context, Length, Node, NodeId, PositionReport, Setup, Shape, ShapeKind, Time, Update,
};

/// The metric of how many members its AoP has.
pub(super) const MEMBERS: &str = "aop_members_mean";

/// Who must deliver an update: the paper's three cases.
#[derive(Debug, PartialEq)]
pub(super) enum Route {
    Direct,
    ViaServer,
    Both,
}

/// What a position report needs comes first, in one cache line.
#[repr(C)]
pub(super) struct Peer {
    aoi_radius: Length,
    budget: u32,
    list_version: u16,
    direct: Option<Box<DirectPositions>>,
    /// Where positions are shared.
    screen: Option<Box<Screen>>,
    /// `None` until the first list arrives, and while it has neither members nor room.
    aop: Option<MemberList>,
    rules: Rules,
}

fn members_of(aop: &Option<MemberList>) -> &[Member] {
    aop.as_ref().map_or(&[], |aop| &aop.members)
}

impl Peer {
    pub fn new(rules: Rules, setup: &Setup) -> Self {
        let (aoi_radius, budget) = (setup.aoi_radius, rules.budget(setup));
        let screen = setup.constants.share_positions.then(|| Screen::hiding_the_silent(setup, rules.bucket));
        let direct = (rules.member_updates == MemberUpdates::Direct).then(Box::default);
        Self { rules, aoi_radius, budget, aop: None, list_version: 0, direct, screen }
    }

    pub fn route(&self, now: Time, effect: Circle) -> Route {
        if self.rules.membership == Membership::Everyone {
            return Route::Direct;
        }
        let Some(aop) = &self.aop else { return Route::ViaServer };
        // A non-member just past the rim can see this far in, and may have come nearer since.
        let core =
            aop.area.shrunk_by(self.rules.max_interest_radius + self.rules.top_speed * (now - aop.as_of));
        if core.is_some_and(|core| core.contains(effect)) {
            Route::Direct
        } else if aop.area.intersects(effect) {
            Route::Both
        } else {
            Route::ViaServer
        }
    }

    pub fn members(&self) -> &[Member] {
        members_of(&self.aop)
    }

    /// The members that may want an update, in the order of their ids.
    #[inline]
    pub fn interested(&self, now: Time, effect: Circle) -> impl Iterator<Item = NodeId> {
        let stalest = self.rules.stalest_at_peer();
        let may_want = move |it: &&Member| {
            it.may_want(effect, self.rules.drift(now, it.seen(), stalest))
                && self.rules.may_have_faced(it, effect, now, stalest)
        };
        self.members().iter().filter(may_want).map(|member| member.id)
    }

    fn publish<S: AopScheme>(&self, cx: &mut Context<'_, S>, update: Update) {
        let (now, effect) = (cx.now(), update.effect());
        let route = self.route(now, effect);
        let served = self.aop.as_ref().filter(|_| route != Route::ViaServer);
        if served.is_some() {
            send_updates(cx, self.interested(now, effect), &[update], &Message::Deliver(update));
        }
        if route != Route::Direct {
            let relay = Message::Relay { update, served: served.map(|aop| aop.version) };
            send_updates(cx, [NodeId::SERVER], &[update], &relay);
        }
    }

    /// Tells its members and its screen. Returns whether its coordinator needs the report too.
    #[inline]
    pub fn move_to<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, report: PositionReport) -> bool {
        if let Some(screen) = &mut self.screen {
            screen.move_to(cx, report.position());
        }
        self.direct
            .as_mut()
            .is_none_or(|direct| direct.report(cx, &self.rules, members_of(&self.aop), report))
    }

    pub fn reported(&self, report: PositionReport) -> Message {
        Message::Report { report, aoi_radius: self.aoi_radius, budget: self.budget, list: self.list_version }
    }

    pub fn adopt(&mut self, mut list: MemberList) {
        // A list that had to be repeated is older than the moves that overtook it.
        for member in &mut list.members {
            if let Some(newer) = self.member_mut(member.id).filter(|known| known.seen() > member.seen()) {
                *member = *newer;
            }
        }
        self.list_version = list.version;
        self.aop = Some(list).filter(|list| !list.members.is_empty() || list.area.radius > Length::ZERO);
    }

    fn member_mut(&mut self, id: NodeId) -> Option<&mut Member> {
        let members = &mut self.aop.as_mut()?.members;
        members.binary_search_by_key(&id, |member| member.id).ok().map(|place| &mut members[place])
    }

    fn on_moved(&mut self, id: NodeId, report: PositionReport) {
        if let Some(member) = self.member_mut(id).filter(|member| member.seen() < report.time()) {
            *member = Member::new(id, member.interest.radius, report);
        }
    }
}

impl<S: AopScheme> Node<S> for Peer {
    fn on_action(&mut self, cx: &mut Context<'_, S>, action: Action) {
        if matches!(action, Action::Join(_)) {
            cx.metric(MEMBERS, 0.0);
        }
        match action {
            Action::Join(report) | Action::Move(report) => {
                let needs_report = self.move_to(cx, report);
                if needs_report {
                    cx.send(NodeId::SERVER, &self.reported(report));
                }
            }
            Action::Publish(update) => self.publish(cx, update),
            Action::Leave => cx.send(NodeId::SERVER, &Message::Leave),
            Action::Object(event) => match event.into_event() {
                Event::Create(object) if self.rules.server_may_restart => {
                    cx.send_reliable(NodeId::SERVER, &Message::Create(object.into(), cx.now()))
                }
                event if event.is_critical() => {
                    cx.send_reliable(NodeId::SERVER, &Message::Object(event.into()))
                }
                event => cx.send(NodeId::SERVER, &Message::Object(event.into())),
            },
            _ => {}
        }
    }

    fn on_message(&mut self, cx: &mut Context<'_, S>, _from: NodeId, message: Message) {
        match message {
            Message::Deliver(update) => cx.deliver(update),
            Message::Members(list) => {
                cx.hold_only_links(list.members.iter().map(|member| member.id));
                if list.members.len() != members_of(&self.aop).len() {
                    cx.metric(MEMBERS, list.members.len() as f64);
                }
                self.adopt(list);
            }
            Message::Moved { member, report } => {
                self.on_moved(member, report);
                if let Some(screen) = &mut self.screen {
                    screen.hear(cx, member, report);
                }
            }
            Message::Batch(batch) => {
                batch.updates.iter().for_each(|update| cx.deliver(*update));
                batch.positions.iter().for_each(|(member, report)| self.on_moved(*member, *report));
                if let Some(screen) = &mut self.screen {
                    screen.update(cx, &batch.positions, &batch.gone);
                }
            }
            Message::Changed(object) => {
                cx.report_objects(GroupId::SERVER, Report::Sees(object.id, object.version))
            }
            _ => {}
        }
    }

    fn on_timer(&mut self, cx: &mut Context<'_, S>, _: Timer) {
        if let Some(direct) = &mut self.direct {
            direct.on_round(cx, &self.rules, members_of(&self.aop));
        }
    }

    fn shapes(&self) -> Vec<Shape> {
        let aop = self.aop.iter().filter(|_| self.rules.membership == Membership::Nearest);
        aop.map(|aop| Shape::circle(ShapeKind::Own, "AoP", aop.area)).collect()
    }
}
