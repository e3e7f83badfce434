//! What a ledger does about a gateway that has restarted, and no longer knows whose it is.
//!
//! The former gateway may have given it to another keeper, which has since handed its objects out. So no keeper is
//! taken at its own word: each must be known not to have asked that gateway for a change. Until then it is stranded.

use super::Ledger;
use super::status::Status;
use super::vouching::STRANDED_PAUSE;
use super::vouching::Vouching;
use crate::objects::{GroupId, Report};
use crate::schemes::vsm::state::contents::Edit;
use crate::schemes::vsm::state::context::StateContext;
use crate::schemes::vsm::state::message::StateMessage;
use crate::{NodeId, Time};

impl Ledger {
    /// Until when this keeper is known not to have asked for a change.
    fn unchallenged_by(&self, cx: &StateContext<'_>, keeper: NodeId) -> Time {
        if keeper == cx.id() {
            self.vouching.asked.unwrap_or(cx.now())
        } else {
            self.vouching.others.get(&keeper).copied().unwrap_or(Time::START)
        }
    }

    /// The same for all keepers.
    pub(super) fn unchallenged(&self, cx: &StateContext<'_>) -> Time {
        self.ownership.keepers().map(|keeper| self.unchallenged_by(cx, keeper)).fold(cx.now(), Time::min)
    }

    /// The gateway does not know that ledger. If this one deals with it, then it may be looked for likewise.
    pub fn on_unknown(&mut self, cx: &mut StateContext<'_>, ledger: GroupId, restarted: Time) {
        if ledger != self.id() && self.retries.values().all(|retry| retry.to.ledger != ledger) {
            return;
        }
        let ownership = self.ownership;
        let keepers =
            Vec::from_iter(ownership.keepers().filter(|it| self.unchallenged_by(cx, *it) >= restarted));
        let waits = ledger == self.id() && matches!(self.status, Status::Swapping(_));
        // The former gateway may have granted what this node asked, or taken over as the backup. No one can tell.
        if waits
            && (!keepers.contains(&cx.id()) || ownership.is_on_server() && self.vouching.since < restarted)
        {
            // Even if it has said so before: a grant that it never heard of may have ended that stranding.
            cx.record(self.id(), Report::Stranded);
            return self.give_up(cx);
        }
        if waits && keepers.len() < ownership.keepers().count() {
            self.strand(cx);
        }
        cx.send(NodeId::SERVER, StateMessage::Vouch { ownership, keepers, restarted });
    }

    fn strand(&mut self, cx: &mut StateContext<'_>) {
        if !self.vouching.is_stranded() {
            self.vouching.next_try = Some(cx.now() + STRANDED_PAUSE);
            cx.record(self.id(), Report::Stranded);
            if !self.is_claim() {
                cx.record(self.id(), Report::Abandoned);
            }
        }
    }

    /// The gateway has granted a new ownership. A ledger that was stranded has its objects again with the next commit.
    pub(super) fn start_afresh(&mut self, now: Time) {
        if std::mem::replace(&mut self.vouching, Vouching { since: now, ..Vouching::default() }).is_stranded()
        {
            self.pending.edits.extend(self.contents.objects.values().cloned().map(Edit::Put));
        }
    }
}
