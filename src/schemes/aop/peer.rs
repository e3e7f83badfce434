//! A peer, and Algorithm 2.

use super::message::{AopScheme, Member, MemberList, Message};
use super::rules::{Membership, Rules};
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

pub(super) struct Peer {
    rules: Rules,
    aoi_radius: Length,
    budget: u32,
    /// `None` until the first list arrives, and while it has no members.
    aop: Option<MemberList>,
    list_version: u16,
}

impl Peer {
    pub fn new(rules: Rules, setup: &Setup) -> Self {
        Self { rules, aoi_radius: setup.aoi_radius, budget: rules.budget(setup), aop: None, list_version: 0 }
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

    fn publish<S: AopScheme>(&self, cx: &mut Context<'_, S>, update: Update) {
        let (now, effect) = (cx.now(), update.effect());
        let route = self.route(now, effect);
        let served = self.aop.as_ref().filter(|_| route != Route::ViaServer);
        if let Some(aop) = served {
            let stalest = self.rules.stalest_at_peer();
            let interested = aop
                .members
                .iter()
                .filter(|member| member.may_want(effect, self.rules.drift(now, member.seen(), stalest)));
            cx.send_to_each(interested.map(|member| member.id), &Message::Deliver(update));
        }
        if route != Route::Direct {
            cx.send(NodeId::SERVER, &Message::Relay { update, served: served.map(|aop| aop.version) });
        }
    }

    pub fn adopt(&mut self, mut list: MemberList) {
        // A list that had to be repeated is older than the moves that overtook it.
        for member in &mut list.members {
            if let Some(newer) = self.member_mut(member.id).filter(|known| known.seen() > member.seen()) {
                *member = *newer;
            }
        }
        self.list_version = list.version;
        self.aop = Some(list).filter(|list| !list.members.is_empty());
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
                let Self { aoi_radius, budget, list_version: list, .. } = *self;
                cx.send(NodeId::SERVER, &Message::Report { report, aoi_radius, budget, list });
            }
            Action::Publish(update) => self.publish(cx, update),
            Action::Leave => cx.send(NodeId::SERVER, &Message::Leave),
            Action::Object(event) => match event.into_event() {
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
                if list.members.len() != self.aop.as_ref().map_or(0, |aop| aop.members.len()) {
                    cx.metric(MEMBERS, list.members.len() as f64);
                }
                self.adopt(list);
            }
            Message::Moved { member, report } => self.on_moved(member, report),
            Message::Report { .. } | Message::Leave | Message::Relay { .. } => {}
            Message::Object(_) | Message::Changed(_) => {}
        }
    }

    fn shapes(&self) -> Vec<Shape> {
        let aop = self.aop.iter().filter(|_| self.rules.membership == Membership::Nearest);
        aop.map(|aop| Shape::circle(ShapeKind::Own, "AoP", aop.area)).collect()
    }
}
