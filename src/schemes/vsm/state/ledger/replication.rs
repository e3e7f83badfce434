//! The owner's side of keeping a backup. Creating a ledger, replacing its backup and taking it over are one
//! procedure: copy the contents to a new backup, then have the gateway swap the ownership.

use super::Ledger;
use super::status::{Origin, Status};
use crate::NodeId;
use crate::objects::{GroupId, Object, Report};
use crate::schemes::vsm::state::contents::{Contents, Edit};
use crate::schemes::vsm::state::context::StateContext;
use crate::schemes::vsm::state::message::{StateMessage, ToBackup, ToOwner};
use crate::schemes::vsm::state::nonce::Nonce;
use crate::schemes::vsm::state::ownership::Ownership;

/// A claim on a copy that the gateway has never heard of is dropped after so many time-outs.
const TIMEOUTS_PER_CLAIM: u64 = 10;

impl Ledger {
    pub fn create(cx: &mut StateContext<'_>, id: GroupId, avatar: Option<Object>) -> Self {
        let mut contents = Contents::default();
        if let Some(avatar) = avatar {
            cx.record(id, Report::Expects(avatar.id));
            contents.objects.insert(avatar.id, avatar);
        }
        let mut ledger = Self::new(cx.now(), Ownership::initial(id), contents, Origin::Created);
        if cx.id() == NodeId::SERVER {
            ledger.status = Status::Open;
        } else {
            // A newcomer gets time to meet its neighbours before it falls back on the server.
            ledger.backup_deadline = cx.now() + cx.parameters.takeover_after;
            ledger.seek_backup(cx);
        }
        ledger
    }

    /// The backup's claim to a ledger whose owner is silent. It answers that owner no more.
    pub fn claim(cx: &mut StateContext<'_>, ownership: Ownership, contents: Contents) -> Self {
        let mut ledger = Self::new(cx.now(), ownership, contents, Origin::Claimed(cx.now()));
        ledger.suspected_nodes.push(ownership.owner);
        ledger.seek_backup(cx);
        ledger
    }

    pub(super) fn is_retiring(&self) -> bool {
        self.status == Status::Swapping(None)
    }

    pub fn is_gone(&self) -> bool {
        self.status == Status::Gone
    }

    fn candidate(&self) -> Option<Ownership> {
        match self.status {
            Status::Copying(next) | Status::Swapping(Some(next)) => Some(next),
            _ => None,
        }
    }

    /// Whether the copy that is kept under this ownership counts, or may come to.
    pub fn has_use_for(&self, ownership: Ownership) -> bool {
        self.ownership == ownership && !self.is_claim() || self.candidate() == Some(ownership)
    }

    pub fn tell_backups(&self, cx: &mut StateContext<'_>, message: fn() -> ToBackup) {
        let me = cx.id();
        for ownership in self.candidate().into_iter().chain([self.ownership]).filter(|it| it.backup != me) {
            cx.send(ownership.backup, StateMessage::ToBackup(ownership, message()));
        }
    }

    fn send_edits(&mut self, cx: &mut StateContext<'_>, ownership: Ownership, number: u32, edits: Vec<Edit>) {
        cx.send(ownership.backup, StateMessage::ToBackup(ownership, ToBackup::Batch { number, edits }));
        self.extend_timeout(cx);
    }

    /// A long queue at this node's own uplink is not the backup's fault.
    fn extend_timeout(&mut self, cx: &StateContext<'_>) {
        self.backup_deadline = cx.now() + cx.backlog() + cx.parameters.takeover_after;
    }

    pub(super) fn send_batch(&mut self, cx: &mut StateContext<'_>) {
        if cx.id() == NodeId::SERVER {
            return self.commit(cx);
        }
        self.batch_number += 1;
        self.status = Status::Syncing;
        self.send_edits(cx, self.ownership, self.batch_number, self.pending.edits.clone());
    }

    fn seek_backup(&mut self, cx: &mut StateContext<'_>) {
        let (me, attempt) = (cx.id(), Nonce::draw(cx.rng()));
        if me == NodeId::SERVER {
            return self.ask_gateway(cx, Some(self.ownership.next(me, me, attempt)));
        }
        let last_resort = (cx.now() >= self.backup_deadline).then_some(NodeId::SERVER);
        self.status = Status::Seeking;
        if let Some(backup) = cx.pick_backup(&self.suspected_nodes).or(last_resort) {
            let next = self.ownership.next(me, backup, attempt);
            self.status = Status::Copying(next);
            self.send_edits(cx, next, 0, self.contents.as_edits());
        }
    }

    fn replace_backup(&mut self, cx: &mut StateContext<'_>) {
        self.suspected_nodes.push(self.candidate().unwrap_or(self.ownership).backup);
        self.backup_deadline = cx.now();
        self.seek_backup(cx);
    }

    fn ask_gateway(&mut self, cx: &mut StateContext<'_>, to: Option<Ownership>) {
        self.status = Status::Swapping(to);
        if cx.parameters.fencing {
            cx.send(NodeId::SERVER, StateMessage::Swap { from: self.ownership, to });
        } else {
            cx.send(cx.id(), StateMessage::Entry(self.id(), to));
        }
    }

    pub fn on_tick(&mut self, cx: &mut StateContext<'_>) {
        self.tick_is_due = true;
        self.tell_backups(cx, || ToBackup::Heartbeat);
        let has_timed_out = cx.id() != NodeId::SERVER && cx.now() >= self.backup_deadline;
        match self.status {
            Status::Open | Status::Syncing | Status::Copying(_) if has_timed_out => self.replace_backup(cx),
            Status::Seeking => self.seek_backup(cx),
            Status::Swapping(to) => self.ask_gateway(cx, to),
            _ => {}
        }
    }

    /// Retires an empty ledger, and moves a copy from the server to a peer, or to a new backup aggregator.
    pub(super) fn review_ownership(&mut self, cx: &mut StateContext<'_>) {
        let is_on_server = cx.id() == NodeId::SERVER;
        if self.contents.is_empty() && self.inbox.is_empty() && self.id() != GroupId::SERVER {
            return self.ask_gateway(cx, None);
        }
        let is_new =
            std::mem::replace(&mut self.last_backup_aggregator, cx.backup_aggregator) != cx.backup_aggregator;
        let has_better = match cx.backup_aggregator {
            Some(backup) => is_new && backup != self.ownership.backup,
            None => self.ownership.backup == NodeId::SERVER && cx.pick_backup(&[]).is_some(),
        };
        if has_better && !is_on_server {
            self.seek_backup(cx);
        }
    }

    pub fn on_backup_message(&mut self, cx: &mut StateContext<'_>, ownership: Ownership, message: ToOwner) {
        let is_current = ownership == self.ownership && matches!(self.status, Status::Open | Status::Syncing);
        let is_candidate = self.status == Status::Copying(ownership);
        match message {
            ToOwner::Ack(_) if is_candidate => self.ask_gateway(cx, Some(ownership)),
            ToOwner::Ack(batch) if is_current && batch == self.batch_number => {
                self.extend_timeout(cx);
                self.status = Status::Open;
                self.commit(cx);
            }
            ToOwner::Leaving if is_current || is_candidate => self.replace_backup(cx),
            ToOwner::Ack(_) | ToOwner::Leaving => {}
        }
    }

    /// Gives up, if the gateway's entry shows that the ledger has gone on without this node.
    pub fn give_up_if_replaced(&mut self, cx: &mut StateContext<'_>, entry: Option<Ownership>) {
        if entry.is_some_and(|entry| !self.is_replaced_by(cx, entry)) {
            return;
        }
        if !self.is_claim() {
            cx.record(self.id(), Report::Abandoned);
        }
        if self.is_retiring() && entry.is_none() {
            self.tell_backups(cx, || ToBackup::Discard);
        }
        self.status = Status::Gone;
    }

    fn is_replaced_by(&self, cx: &StateContext<'_>, entry: Ownership) -> bool {
        let is_mine = entry == self.ownership || self.candidate() == Some(entry);
        let timeout = cx.parameters.takeover_after * TIMEOUTS_PER_CLAIM;
        let claim_has_expired = matches!(self.origin, Origin::Claimed(since) if cx.now() - since > timeout);
        !is_mine && (entry.epoch >= self.ownership.epoch || claim_has_expired)
    }

    /// Carries on, if the gateway's entry is the one that was asked for.
    pub fn accept(&mut self, cx: &mut StateContext<'_>, entry: Ownership) {
        if self.status == Status::Swapping(Some(entry)) {
            self.status = Status::Open;
            self.tell_backups(cx, || ToBackup::Discard);
            (self.ownership, self.batch_number) = (entry, 0);
            self.suspected_nodes.clear();
            if self.is_claim() {
                self.origin = Origin::TakenOver;
            }
            self.extend_timeout(cx);
            self.commit(cx);
        }
    }
}
