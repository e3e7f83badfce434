//! The gateway's book of aggregators. It alone decides who holds a post, so no sphere has two for long.

use super::sphere::reach_for;
use super::{Appointment, PostId, Referral, ToAggregator, ToGateway};
use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::rules::Rules;
use crate::units::{Span, Time};

/// A new aggregator must answer within this, and gets this long to find out how many peers it can take.
const PROBATION: Span = Span::from_millis(1500);
/// A post whose aggregator and deputy are both silent for this long is struck out.
const VACANCY: Span = Span::from_secs(3);

struct Post {
    terms: Appointment,
    aggregator: NodeId,
    vacancies: Option<u32>,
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
        // It could not carry a second sphere.
        for other in 0..self.posts.len() {
            if aggregator != NodeId::SERVER && self.posts[other].terms.deputy == Some(aggregator) {
                self.appoint(cx, other);
            }
        }
    }

    /// Refers a peer to the nearest sphere with room, or founds one around it.
    fn find_sphere(&mut self, cx: &mut Cx<'_>, rules: &Rules, founder: NodeId, spot: Point) {
        let (now, sphere) = (cx.now(), Circle::new(spot, rules.first_sphere));
        let is_near = |post: &Post| post.terms.sphere.intersects(sphere);
        let reach = |post: &Post| reach_for(post.terms.sphere, spot);
        let can_take =
            |post: &Post| post.vacancies > Some(0) && is_near(post) && reach(post) <= rules.largest_sphere;
        if let Some(post) = self.posts.iter_mut().filter(|post| can_take(post)).min_by_key(|post| reach(post))
        {
            post.terms.sphere.radius = post.terms.sphere.radius.max(reach(post));
            post.vacancies = post.vacancies.map(|vacancies| vacancies - 1);
            let referral = Referral { post: post.terms.post, peer: founder, spot };
            return cx.send(post.aggregator, &Message::ToAggregator(ToAggregator::Refer(referral)));
        }
        if self
            .posts
            .iter()
            .any(|post| post.vacancies.is_none() && now - post.founded < PROBATION && is_near(post))
        {
            return;
        }
        self.founded += 1;
        let terms = Appointment { post: PostId(self.founded), sphere, founder, deputy: None };
        self.posts.push(Post {
            terms,
            aggregator: self.pick(None),
            vacancies: None,
            founded: now,
            expires: now + PROBATION,
        });
        self.appoint(cx, self.posts.len() - 1);
    }

    pub fn on_message(&mut self, cx: &mut Cx<'_>, rules: &Rules, from: NodeId, message: ToGateway) {
        let held = |id| self.posts.iter().position(|it| it.terms.post == id && it.aggregator == from);
        let dismiss = |cx: &mut Cx<'_>, id| cx.send(from, &Message::ToAggregator(ToAggregator::Dismiss(id)));
        match message {
            // It has been invited, or is about to be.
            ToGateway::Overloaded(spot)
                if self
                    .posts
                    .iter()
                    .any(|post| reach_for(post.terms.sphere, spot) <= post.terms.sphere.radius) => {}
            ToGateway::Overloaded(spot) | ToGateway::Rehouse(spot) => self.find_sphere(cx, rules, from, spot),
            ToGateway::Status { post, radius, vacancies, silent_deputy } => {
                let Some(at) = held(post) else {
                    self.enrol(from);
                    return dismiss(cx, post);
                };
                let post = &mut self.posts[at];
                (post.terms.sphere.radius, post.expires) = (radius, cx.now() + VACANCY);
                post.vacancies = vacancies;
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
