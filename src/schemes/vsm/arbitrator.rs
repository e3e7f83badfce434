//! Time buckets: events wait at their arbitrator for the end of the bucket, and leave together as updates.

use super::message::{Message, Timer};
use super::overlay::Overlay;
use super::parameters::Cx;
use super::rules::Rules;
use crate::schemes::batch::{ROOM_BYTES, send_updates};
use crate::{NodeId, Span, Update};

#[derive(Default)]
pub(super) struct Bucket {
    events: Vec<Update>,
    /// Each node has its own, or all would send at once.
    phase: Option<Span>,
    is_open: bool,
}

impl Bucket {
    pub fn add(&mut self, cx: &mut Cx<'_>, rules: &Rules, event: Update) {
        self.events.push(event);
        self.open(cx, rules);
    }

    /// Sees to it that the current bucket is closed. One with nothing to do costs no wake-up.
    pub fn open(&mut self, cx: &mut Cx<'_>, rules: &Rules) {
        if self.is_open {
            return;
        }
        self.is_open = true;
        let phase = *self.phase.get_or_insert_with(|| cx.rng().span_below(rules.bucket));
        let elapsed = (cx.now().since_start() + phase).as_nanos().checked_rem(rules.bucket.as_nanos());
        cx.set_timer(rules.bucket - Span::from_nanos(elapsed.unwrap_or(0)), Timer::Bucket);
    }

    pub fn on_timer(&mut self) {
        self.is_open = false;
    }

    /// Sends the updates to the other arbitrators whose peers see them, and returns them for this node's own.
    pub fn process(&mut self, cx: &mut Cx<'_>, rules: &Rules, overlay: &Overlay) -> Vec<Update> {
        let (now, updates) = (cx.now(), std::mem::take(&mut self.events));
        let mut copies: Vec<((NodeId, bool), usize)> = Vec::new();
        for (index, update) in updates.iter().enumerate() {
            copies.extend(
                overlay
                    .arbitrators_seeing(now, update.effect(), update.source())
                    .map(|to| ((to, update.is_reliable()), index)),
            );
        }
        copies.sort_unstable();
        copies.dedup();
        let per_datagram = ROOM_BYTES / rules.packing.update_bytes;
        for for_one_node in copies.chunk_by(|a, b| a.0 == b.0) {
            let ((to, _), first) = for_one_node[0];
            for datagram in for_one_node.chunks(per_datagram) {
                let contents = datagram.iter().map(|&(_, index)| updates[index]).collect();
                send_updates(cx, [to], &[updates[first]], &Message::Updates(contents));
            }
        }
        updates
    }
}
