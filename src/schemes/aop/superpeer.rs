//! The coordinator that an elected peer runs.

use super::coordinator::Coordinator;
use super::election::{BEAT, POLL};
use super::message::{AopScheme, Message};
use super::rules::Rules;
use crate::schemes::directory::Member;
use crate::{Constants, Context, Node, NodeId, Span, Time, Update};

/// For this long after it has gained a zone, it keeps the updates for the peers that have not reported to it yet.
const CATCH_UP: Span = Span::from_secs(3);

struct Kept {
    update: Update,
    came: Time,
    /// Those who have been sent it, by anyone.
    served: Vec<NodeId>,
}

pub(super) struct Superpeer {
    pub coordinator: Coordinator,
    rules: Rules,
    kept: Vec<Kept>,
    keeps_until: Time,
}

impl Superpeer {
    pub fn new(rules: Rules, constants: &Constants) -> Self {
        Self {
            coordinator: Coordinator::new(rules, constants),
            rules,
            kept: Vec::new(),
            keeps_until: Time::START,
        }
    }

    pub fn gain_zone(&mut self, now: Time) {
        self.keeps_until = now + CATCH_UP + self.rules.report_period;
        self.coordinator.lists_from = now + POLL + BEAT;
    }

    pub fn tidy(&mut self, now: Time) {
        if now > self.keeps_until {
            self.kept = Vec::new();
        }
    }

    /// `served` is sorted.
    pub fn relay<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, update: Update, mut served: Vec<NodeId>) {
        let recipients = self.coordinator.relay_to_all_but(cx, update, &served);
        if cx.now() <= self.keeps_until {
            served.extend(recipients.into_iter().chain([update.source()]));
            self.kept.push(Kept { update, came: cx.now(), served });
        }
    }

    /// `message` is the report or the visit that tells of this peer.
    pub fn hear<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, peer: Member, message: Message) {
        let (now, stalest) = (cx.now(), self.rules.stalest_at_server());
        if !self.kept.is_empty()
            && self.coordinator.latest(peer.id).is_none_or(|it| now - it.seen() > stalest)
        {
            for Kept { update, came, served } in &mut self.kept {
                let age = now - *came + stalest;
                let area = update.effect().grown_by(self.rules.drift_in(age));
                if peer.interest.intersects(area)
                    && self.rules.cones.may_have_faced(peer.interest, peer.stamp, age, area)
                    && !served.contains(&peer.id)
                {
                    served.push(peer.id);
                    self.coordinator.outbox.relay(cx, &[peer.id], *update);
                }
            }
        }
        self.coordinator.on_message(cx, peer.id, message);
    }
}
