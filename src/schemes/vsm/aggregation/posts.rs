//! The gateway's book of aggregators. It alone decides who holds a post, so no sphere has two for long.

use super::{Appointment, PostId, ToAggregator, ToGateway};
use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::rules::Rules;
use crate::units::{Span, Time};

/// A new aggregator must answer within this, and gets this long to relieve the peers around its sphere.
const PROBATION: Span = Span::from_millis(1500);
/// A post whose aggregator and deputy are both silent for this long is struck out.
const VACANCY: Span = Span::from_secs(3);

struct Post {
    terms: Appointment,
    aggregator: NodeId,
    founded: Time,
    expires: Time,
}

#[derive(Default)]
pub(crate) struct Posts {
    posts: Vec<Post>,
    /// In order of joining. The newest are picked first, being the least likely to have crashed since.
    capable: Vec<NodeId>,
    founded: u32,
}

impl Posts {
    pub fn enrol(&mut self, peer: NodeId) {
        if peer != NodeId::SERVER && !self.capable.contains(&peer) {
            self.capable.push(peer);
        }
    }

    fn strike_off(&mut self, peer: NodeId) {
        self.capable.retain(|&capable| capable != peer);
    }

    /// A capable peer that is no aggregator and if possible no deputy, or else the server.
    fn pick(&self, besides: Option<NodeId>) -> NodeId {
        let is_free =
            |peer: &NodeId| Some(*peer) != besides && self.posts.iter().all(|it| it.aggregator != *peer);
        let is_idle = |peer: &NodeId| self.posts.iter().all(|post| post.terms.deputy != Some(*peer));
        let mut free = self.capable.iter().rev().copied().filter(is_free);
        free.clone().find(is_idle).or_else(|| free.next()).unwrap_or(NodeId::SERVER)
    }

    /// Gives the post a new deputy, and tells its aggregator.
    fn appoint(&mut self, cx: &mut Cx<'_>, at: usize) {
        let aggregator = self.posts[at].aggregator;
        self.posts[at].terms.deputy = (aggregator != NodeId::SERVER).then(|| self.pick(Some(aggregator)));
        cx.send_reliable(aggregator, &Message::ToAggregator(ToAggregator::Appoint(self.posts[at].terms)));
    }

    fn on_overloaded(&mut self, cx: &mut Cx<'_>, rules: &Rules, founder: NodeId, spot: Point) {
        let (now, sphere) = (cx.now(), Circle::new(spot, rules.first_sphere));
        let will_help = |post: &Post| {
            post.terms.sphere.covers(spot)
                || now - post.founded < PROBATION && post.terms.sphere.intersects(sphere)
        };
        if self.posts.iter().any(will_help) {
            return;
        }
        self.founded += 1;
        let terms = Appointment { post: PostId(self.founded), sphere, founder, deputy: None };
        self.posts.push(Post { terms, aggregator: self.pick(None), founded: now, expires: now + PROBATION });
        self.appoint(cx, self.posts.len() - 1);
    }

    pub fn on_message(&mut self, cx: &mut Cx<'_>, rules: &Rules, from: NodeId, message: ToGateway) {
        let held = |id| self.posts.iter().position(|it| it.terms.post == id && it.aggregator == from);
        let dismiss = |cx: &mut Cx<'_>, id| cx.send(from, &Message::ToAggregator(ToAggregator::Dismiss(id)));
        match message {
            ToGateway::Overloaded(spot) => self.on_overloaded(cx, rules, from, spot),
            ToGateway::Status { post, radius, silent_deputy } => {
                let Some(at) = held(post) else {
                    self.enrol(from);
                    return dismiss(cx, post);
                };
                let post = &mut self.posts[at];
                (post.terms.sphere.radius, post.expires) = (radius, cx.now() + VACANCY);
                if let Some(silent) = silent_deputy.filter(|_| silent_deputy == post.terms.deputy) {
                    self.strike_off(silent);
                    self.appoint(cx, at);
                }
            }
            ToGateway::Claim(post) if held(post).is_some() => {}
            ToGateway::Claim(post) => {
                let is_deputy = |it: &Post| it.terms.post == post && it.terms.deputy == Some(from);
                let Some(at) = self.posts.iter().position(is_deputy) else {
                    self.enrol(from);
                    return dismiss(cx, post);
                };
                let failed = std::mem::replace(&mut self.posts[at].aggregator, from);
                self.posts[at].expires = cx.now() + VACANCY;
                self.strike_off(failed);
                self.appoint(cx, at);
            }
            ToGateway::Dissolved(post) => {
                if let Some(at) = held(post) {
                    self.posts.remove(at);
                }
            }
            ToGateway::Unavailable => self.strike_off(from),
        }
    }

    pub fn expire(&mut self, now: Time) {
        for post in self.posts.extract_if(.., |post| post.expires <= now) {
            self.capable.retain(|&capable| capable != post.aggregator);
        }
    }
}
