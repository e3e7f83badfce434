//! The owner's side of keeping backups.
//!
//! Whenever a ledger has too few keepers, it goes to the server at once: when it is created, when a backup fails or
//! leaves, and when it is claimed. That takes one message, to a node that is seldom dead. Only then does it look for
//! peers: it copies itself to them, and has the gateway swap the ownership. A leaver gives it to the server outright.

use super::Ledger;
use super::status::{Origin, Status};
use crate::objects::{GroupId, Object, Report};
use crate::schemes::vsm::state::contents::Edit;
use crate::schemes::vsm::state::context::StateContext;
use crate::schemes::vsm::state::message::{Heartbeat, StateMessage, ToBackup, ToOwner};
use crate::schemes::vsm::state::nonce::Nonce;
use crate::schemes::vsm::state::ownership::Ownership;
use crate::{NodeId, Time};

impl Ledger {
    pub fn create(cx: &mut StateContext<'_>, id: GroupId, avatar: Option<Object>) -> Self {
        let edits = Vec::from_iter(avatar.map(Edit::Put));
        let mut ledger = Self::new(cx.now(), Ownership::initial(id), edits, Origin::Created);
        if cx.id() != NodeId::SERVER {
            ledger.turn_to_server(cx);
        }
        ledger
    }

    /// The backup's claim to a ledger whose owner is silent. It answers that owner no more.
    pub fn claim(
        cx: &mut StateContext<'_>,
        ownership: Ownership,
        edits: &[Edit],
        unchallenged: Time,
    ) -> Self {
        let mut ledger = Self::new(cx.now(), ownership, edits.into(), Origin::Claimed);
        ownership.keepers().for_each(|keeper| ledger.vouching.note_unchallenged(keeper, unchallenged));
        ledger.watch.suspects.push(ownership.owner);
        ledger.turn_to_server(cx);
        ledger
    }

    /// On the server, from a leaver.
    pub fn inherit(cx: &StateContext<'_>, ownership: Ownership, edits: Vec<Edit>) -> Self {
        Self::new(cx.now(), ownership, edits, Origin::TakenOver)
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

    fn tell_backups(cx: &mut StateContext<'_>, ownership: Ownership, message: impl Fn() -> ToBackup) {
        let me = cx.id();
        for backup in ownership.backups().filter(|_| ownership.owner == me) {
            cx.send(backup, StateMessage::ToBackup(ownership, message()));
        }
    }

    fn send_edits(&mut self, cx: &mut StateContext<'_>, ownership: Ownership, number: u32, edits: &[Edit]) {
        Self::tell_backups(cx, ownership, || ToBackup::Batch { number, edits: edits.into() });
        // A long queue at this node's own uplink is not the backup's fault.
        let leaves = cx.now() + cx.backlog();
        self.watch.expect(leaves, ownership.backups(), leaves + cx.timeouts.answer());
    }

    pub(super) fn send_batch(&mut self, cx: &mut StateContext<'_>) {
        if cx.id() == NodeId::SERVER {
            return self.commit(cx);
        }
        self.batch_number += 1;
        self.status = Status::Syncing;
        self.send_edits(cx, self.ownership, self.batch_number, &self.pending.edits.clone());
    }

    /// Makes the server its backup, or for a leaver its owner.
    pub(super) fn turn_to_server(&mut self, cx: &mut StateContext<'_>) {
        if let Status::Copying(candidate) = self.status {
            Self::tell_backups(cx, candidate, || ToBackup::Discard);
        }
        let owner = if cx.is_leaving { NodeId::SERVER } else { cx.id() };
        let next = self.ownership.next(owner, &[NodeId::SERVER], Nonce::draw(cx.rng()));
        self.ask_gateway(cx, Some(next));
    }

    fn ask_gateway(&mut self, cx: &mut StateContext<'_>, to: Option<Ownership>) {
        self.status = Status::Swapping(to);
        // A swap that a gateway may have granted before it restarted loses the ledger. So none is sent blindly.
        if cx.rules.gateway_may_restart && self.vouching.asked.is_none() && cx.id() != NodeId::SERVER {
            cx.send(NodeId::SERVER, StateMessage::Locate(self.id()));
        } else {
            self.send_swap(cx, to);
        }
    }

    fn send_swap(&mut self, cx: &mut StateContext<'_>, to: Option<Ownership>) {
        self.vouching.asked.get_or_insert(cx.now());
        let is_needed_there = to.is_some_and(Ownership::is_on_server) && cx.id() != NodeId::SERVER;
        let contents = is_needed_there.then(|| self.contents.as_edits(&self.pending.edits));
        cx.send(NodeId::SERVER, StateMessage::Swap { from: self.ownership, to, contents });
        self.watch.deadline = cx.now() + cx.backlog() + cx.timeouts.answer() * 3;
    }

    fn give_up_on(&mut self, cx: &mut StateContext<'_>, nodes: Vec<NodeId>) {
        let has_failed_backup = self.ownership.backups().any(|backup| nodes.contains(&backup));
        self.watch.note_failure(cx.now(), nodes);
        match self.status {
            Status::Copying(candidate) if !has_failed_backup => {
                Self::tell_backups(cx, candidate, || ToBackup::Discard);
                self.watch.keep_only(self.ownership.backups());
                self.status = Status::Open;
            }
            _ => self.turn_to_server(cx),
        }
    }

    pub fn on_tick(&mut self, cx: &mut StateContext<'_>) {
        self.tick_is_due = true;
        let (sent, takeover, round_trip) = (cx.now(), cx.timeouts.takeover(), cx.timeouts.round_trip());
        let heartbeat = Heartbeat { sent, takeover, round_trip };
        if let Some(candidate) = self.candidate() {
            Self::tell_backups(cx, candidate, || ToBackup::Heartbeat(heartbeat));
        }
        let unchallenged = cx.rules.gateway_may_restart.then(|| self.unchallenged(cx));
        Self::tell_backups(cx, self.ownership, || match unchallenged {
            Some(until) => ToBackup::VouchingHeartbeat(heartbeat, until),
            None => ToBackup::Heartbeat(heartbeat),
        });
        // The server's silence is worth a swap only to learn whether it has taken the ledger over, or has restarted.
        let patience =
            |node| if node == NodeId::SERVER { cx.timeouts.answer() + cx.backlog() } else { takeover };
        let is_silent = |node: &NodeId| self.watch.is_silent_since(*node, sent - patience(*node));
        let silent: Vec<NodeId> = self.ownership.backups().filter(is_silent).collect();
        let is_overdue = sent >= self.watch.deadline;
        let has_turn = self.vouching.take_turn(sent);
        match self.status {
            Status::Swapping(_) if !has_turn => {}
            // Its contents are on their reliable way, and only the answer can have been lost.
            Status::Swapping(Some(to)) if to.is_on_server() && !is_overdue => {
                cx.send(NodeId::SERVER, StateMessage::Locate(self.id()));
            }
            Status::Swapping(to) => self.ask_gateway(cx, to),
            Status::Gone => {}
            _ if !silent.is_empty() => self.give_up_on(cx, silent),
            Status::Syncing | Status::Copying(_) if is_overdue => self.give_up_on(cx, self.watch.awaited()),
            _ => {}
        }
    }

    /// Retires an empty ledger, and moves a copy from the server to peers, or to a new backup aggregator.
    pub(super) fn review_ownership(&mut self, cx: &mut StateContext<'_>) {
        let is_servers_own = self.id().founder == NodeId::SERVER;
        if self.contents.is_empty() && self.inbox.is_empty() && !is_servers_own {
            return self.ask_gateway(cx, None);
        }
        let is_unused = |node: &NodeId| {
            *node != NodeId::SERVER
                && !self.watch.suspects.contains(node)
                && self.ownership.backups().all(|it| it != *node)
        };
        let has_better =
            self.ownership.is_on_server() || cx.backup_aggregator.as_ref().is_some_and(is_unused);
        if has_better
            && cx.id() != NodeId::SERVER
            // One that was taken over is about to be handed out.
            && self.origin == Origin::Created
            && self.watch.may_search(cx.now())
            && let Some(backups) = cx.pick_backups(&self.watch.suspects)
        {
            let next = self.ownership.next(cx.id(), &backups, Nonce::draw(cx.rng()));
            self.status = Status::Copying(next);
            self.send_edits(cx, next, 0, &self.contents.as_edits(&[]));
        }
    }

    pub fn on_backup_message(
        &mut self,
        cx: &mut StateContext<'_>,
        from: NodeId,
        ownership: Ownership,
        message: ToOwner,
    ) {
        let is_swapping = matches!(self.status, Status::Swapping(_));
        if matches!(message, ToOwner::Leaving) {
            if !is_swapping {
                self.give_up_on(cx, vec![from]);
            }
            return;
        }
        self.watch.note_heard(cx.now(), from);
        match (message, self.status) {
            (ToOwner::Alive(sent), _) if ownership == self.ownership => {
                self.vouching.note_unchallenged(from, sent)
            }
            (ToOwner::Ack(0), Status::Copying(next))
                if next == ownership && self.watch.note_acknowledged(from) =>
            {
                self.ask_gateway(cx, Some(next));
            }
            (ToOwner::Ack(batch), Status::Syncing)
                if batch == self.batch_number && self.watch.note_acknowledged(from) =>
            {
                self.status = Status::Open;
                self.commit(cx);
            }
            _ => {}
        }
    }

    /// Gives up, if the gateway's entry shows that the ledger has gone on without this node.
    pub fn give_up_if_replaced(&mut self, cx: &mut StateContext<'_>, entry: Option<Ownership>) {
        let is_outdated = |entry: Ownership| entry.epoch < self.ownership.epoch || entry == self.ownership;
        let is_asked_for = |entry: Ownership| self.candidate() == Some(entry) && entry.owner == cx.id();
        if entry.is_some_and(|entry| is_outdated(entry) || is_asked_for(entry)) {
            return;
        }
        self.give_up(cx);
    }

    pub(super) fn give_up(&mut self, cx: &mut StateContext<'_>) {
        if !self.is_claim() {
            cx.record(self.id(), Report::Abandoned);
        }
        Self::tell_backups(cx, self.ownership, || ToBackup::Discard);
        self.status = Status::Gone;
    }

    pub fn on_vetoed(&mut self, cx: &mut StateContext<'_>, ownership: Ownership) {
        if self.is_claim() && self.ownership == ownership {
            self.status = Status::Gone;
        } else if self.status == Status::Swapping(Some(ownership)) {
            self.watch.note_failure(cx.now(), ownership.backups().collect());
            self.turn_to_server(cx);
        }
    }

    /// Asks for its swap now that the gateway has answered, or carries on if the entry is the one that was asked for.
    pub fn on_entry(&mut self, cx: &mut StateContext<'_>, entry: Ownership) {
        match self.status {
            Status::Swapping(to) if to == Some(entry) => self.accept(cx, entry),
            Status::Swapping(to) if entry.ledger == self.id() && self.vouching.asked.is_none() => {
                self.send_swap(cx, to)
            }
            _ => {}
        }
    }

    fn accept(&mut self, cx: &mut StateContext<'_>, entry: Ownership) {
        Self::tell_backups(cx, self.ownership, || ToBackup::Discard);
        (self.ownership, self.batch_number, self.status) = (entry, 0, Status::Open);
        self.watch.keep_only(entry.backups());
        if entry.is_on_server() {
            self.watch.note_heard(cx.now(), NodeId::SERVER);
        }
        if self.is_claim() {
            self.origin = Origin::TakenOver;
        }
        self.start_afresh(cx.now());
        self.commit(cx);
    }
}
