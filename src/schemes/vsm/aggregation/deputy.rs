//! The backup aggregator.

use super::{DEPUTY_PATIENCE, PostId, Replica, ToAggregator, ToDeputy, ToGateway};
use crate::ids::NodeId;
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::message::Message;
use crate::units::Time;

struct Watch {
    post: PostId,
    aggregator: NodeId,
    claim_at: Time,
    replica: Replica,
}

#[derive(Default)]
pub(crate) struct Deputy(Vec<Watch>);

impl Deputy {
    pub fn on_message(&mut self, cx: &mut Cx<'_>, from: NodeId, message: ToDeputy) {
        let (ToDeputy::Pulse(post) | ToDeputy::Copy(post, _) | ToDeputy::Abdicate(post)) = message;
        let at = self.0.iter().position(|watch| watch.post == post).unwrap_or_else(|| {
            self.0.push(Watch { post, aggregator: from, claim_at: Time::NEVER, replica: Replica::default() });
            self.0.len() - 1
        });
        let watch = &mut self.0[at];
        (watch.aggregator, watch.claim_at) = (from, cx.now() + DEPUTY_PATIENCE);
        match message {
            ToDeputy::Pulse(_) => cx.send(from, &Message::ToAggregator(ToAggregator::Echo(post))),
            ToDeputy::Copy(_, replica) => watch.replica = replica,
            ToDeputy::Abdicate(_) => {
                watch.claim_at = cx.now();
                self.on_tick(cx);
            }
        }
    }

    /// Claims the posts of the silent, until the gateway has granted or refused them.
    pub fn on_tick(&self, cx: &mut Cx<'_>) {
        let now = cx.now();
        for watch in self.0.iter().filter(|watch| watch.claim_at <= now) {
            cx.send(NodeId::SERVER, &Message::ToGateway(ToGateway::Claim(watch.post)));
        }
    }

    /// Stops watching a post, and returns its last aggregator with the copy.
    pub fn stand_down(&mut self, post: PostId) -> Option<(NodeId, Replica)> {
        let watch = self.0.remove(self.0.iter().position(|watch| watch.post == post)?);
        Some((watch.aggregator, watch.replica))
    }
}
