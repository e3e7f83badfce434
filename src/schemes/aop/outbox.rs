//! What the server has for its peers. It goes out at once, or gathered into one datagram for each peer and bucket.

use super::message::{AopScheme, MemberList, Message, Timer};
use crate::schemes::batch::{Batch, Packing, send_updates};
use crate::{Constants, Context, NodeId, PositionReport, Span, Update};

#[derive(Default)]
struct Bucket {
    /// Each peer has its own, or the server would send all at once.
    phase: Option<Span>,
    contents: Option<Box<Batch>>,
}

pub(super) struct Outbox {
    period: Span,
    packing: Packing,
    /// By node index.
    buckets: Vec<Bucket>,
    /// What a superpeer has for its own player.
    pub own: Vec<Message>,
}

impl Outbox {
    pub fn new(period: Span, constants: &Constants) -> Self {
        Self { period, packing: Packing::new(constants), buckets: Vec::new(), own: Vec::new() }
    }

    #[inline]
    pub fn relay<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, to: &[NodeId], update: Update) {
        self.send(cx, to, &[update], || Message::Deliver(update), |batch| batch.updates.push(update));
    }

    /// A bucket keeps only a peer's newest position.
    #[inline]
    pub fn forward<S: AopScheme>(
        &mut self,
        cx: &mut Context<'_, S>,
        to: &[NodeId],
        member: NodeId,
        report: PositionReport,
    ) {
        let add = |batch: &mut Batch| match batch.positions.binary_search_by_key(&member, |it| it.0) {
            Ok(place) => batch.positions[place].1 = report,
            Err(place) => batch.positions.insert(place, (member, report)),
        };
        self.send(cx, to, &[], || Message::Moved { member, report }, add);
    }

    pub fn send_list<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, to: NodeId, list: MemberList) {
        let message = Message::Members(list);
        if to == cx.id() { self.own.push(message) } else { cx.send_reliable(to, &message) }
    }

    pub fn tell_of_leaver<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, to: &[NodeId], leaver: NodeId) {
        let alone = || Message::Batch(Box::new(Batch { gone: vec![leaver], ..Batch::default() }));
        self.send(cx, to, &[], alone, |batch| batch.gone.push(leaver));
    }

    #[inline]
    fn send<S: AopScheme>(
        &mut self,
        cx: &mut Context<'_, S>,
        to: &[NodeId],
        updates: &[Update],
        alone: impl Fn() -> Message,
        add: impl Fn(&mut Batch),
    ) {
        let id = cx.id();
        if id != NodeId::SERVER && to.contains(&id) {
            self.own.push(alone());
        }
        let others = to.iter().copied().filter(|peer| *peer != id);
        if self.period == Span::ZERO {
            return send_updates(cx, others, updates, &alone());
        }
        for peer in others {
            add(self.open(cx, peer));
        }
    }

    fn open<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, peer: NodeId) -> &mut Batch {
        if self.buckets.len() <= peer.index() {
            self.buckets.resize_with(peer.index() + 1, Bucket::default);
        }
        let (Bucket { phase, contents }, period) = (&mut self.buckets[peer.index()], self.period);
        contents.get_or_insert_with(|| {
            let phase = *phase.get_or_insert_with(|| cx.rng().span_below(period));
            let elapsed = (cx.now().since_start() + phase).as_nanos() % period.as_nanos();
            cx.set_timer(period - Span::from_nanos(elapsed), Timer::Bucket(peer));
            Box::default()
        })
    }

    pub fn on_bucket_end<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, peer: NodeId) {
        let Some(contents) = self.buckets[peer.index()].contents.take() else { return };
        contents.send(cx, peer, self.packing, |batch| Message::Batch(Box::new(batch)));
    }
}
