//! The owner's side of keeping a backup. Founding a ledger, replacing its backup and taking it over are one
//! procedure: copy the book to a new backup, then have the gateway swap the custody.

use super::{Ledger, Origin};
use crate::ids::NodeId;
use crate::protocol::{Fact, LedgerId, Object};
use crate::schemes::vsm::state::book::{Book, Edit};
use crate::schemes::vsm::state::custody::Custody;
use crate::schemes::vsm::state::message::{Nonce, StateMessage, ToBackup, ToOwner};
use crate::schemes::vsm::state::office::Office;

/// A claim on a copy that the gateway has never heard of is dropped after so many time-outs.
const TIMEOUTS_PER_CLAIM: u64 = 10;

/// Only an open ledger changes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Open,
    /// A batch is on its way to the backup.
    Syncing,
    /// It has no one to ask to be its backup.
    Seeking,
    Copying(Custody),
    Swapping(Option<Custody>),
    /// Retired, or another node's.
    Gone,
}

impl Ledger {
    pub fn found(office: &mut Office<'_, '_>, id: LedgerId, avatar: Option<Object>) -> Self {
        let mut book = Book::default();
        avatar.iter().for_each(|avatar| office.cx.record(id, Fact::Expects(avatar.id)));
        book.objects.extend(avatar.map(|avatar| (avatar.id, avatar)));
        let mut ledger = Self::new(office.now(), Custody::founding(id), book, Origin::Founded);
        if office.me() == NodeId::SERVER {
            ledger.stage = Stage::Open;
        } else {
            // A newcomer gets time to meet its neighbours before it falls back on the server.
            ledger.gives_up_at = office.now() + office.policy.takeover_after;
            ledger.seek_backup(office);
        }
        ledger
    }

    /// The backup's bid for a ledger whose owner is silent. It answers that owner no more.
    pub fn claim(office: &mut Office<'_, '_>, custody: Custody, book: Book) -> Self {
        let mut ledger = Self::new(office.now(), custody, book, Origin::Claimed(office.now()));
        ledger.suspects.push(custody.owner);
        ledger.seek_backup(office);
        ledger
    }

    pub(super) fn is_retiring(&self) -> bool {
        self.stage == Stage::Swapping(None)
    }

    pub fn is_gone(&self) -> bool {
        self.stage == Stage::Gone
    }

    fn candidate(&self) -> Option<Custody> {
        match self.stage {
            Stage::Copying(next) | Stage::Swapping(Some(next)) => Some(next),
            _ => None,
        }
    }

    /// Whether the copy that is kept under this custody counts, or may come to.
    pub fn has_use_for(&self, custody: Custody) -> bool {
        self.custody == custody && !self.is_claim() || self.candidate() == Some(custody)
    }

    pub fn tell_backups(&self, office: &mut Office<'_, '_>, message: fn() -> ToBackup) {
        let me = office.me();
        for custody in self.candidate().into_iter().chain([self.custody]).filter(|it| it.backup != me) {
            office.send(custody.backup, StateMessage::ToBackup(custody, message()));
        }
    }

    fn ship(&mut self, office: &mut Office<'_, '_>, custody: Custody, number: u32, edits: Vec<Edit>) {
        office.send(custody.backup, StateMessage::ToBackup(custody, ToBackup::Batch { number, edits }));
        self.renew_patience(office);
    }

    /// A long queue at this node's own uplink is not the backup's fault.
    fn renew_patience(&mut self, office: &Office<'_, '_>) {
        self.gives_up_at = office.now() + office.cx.backlog() + office.policy.takeover_after;
    }

    pub(super) fn send_batch(&mut self, office: &mut Office<'_, '_>) {
        if office.me() == NodeId::SERVER {
            return self.commit(office);
        }
        self.batch += 1;
        self.stage = Stage::Syncing;
        self.ship(office, self.custody, self.batch, self.draft.edits.clone());
    }

    fn seek_backup(&mut self, office: &mut Office<'_, '_>) {
        let (me, attempt) = (office.me(), Nonce::draw(office.cx.rng()));
        if me == NodeId::SERVER {
            return self.ask_gateway(office, Some(self.custody.next(me, me, attempt)));
        }
        let last_resort = (office.now() >= self.gives_up_at).then_some(NodeId::SERVER);
        self.stage = Stage::Seeking;
        if let Some(backup) = office.pick_backup(&self.suspects).or(last_resort) {
            let next = self.custody.next(me, backup, attempt);
            self.stage = Stage::Copying(next);
            self.ship(office, next, 0, self.book.as_edits());
        }
    }

    fn replace_backup(&mut self, office: &mut Office<'_, '_>) {
        self.suspects.push(self.candidate().unwrap_or(self.custody).backup);
        self.gives_up_at = office.now();
        self.seek_backup(office);
    }

    fn ask_gateway(&mut self, office: &mut Office<'_, '_>, to: Option<Custody>) {
        self.stage = Stage::Swapping(to);
        if office.policy.fencing {
            office.send(NodeId::SERVER, StateMessage::Swap { from: self.custody, to });
        } else {
            office.send(office.me(), StateMessage::Entry(self.id(), to));
        }
    }

    pub fn on_tick(&mut self, office: &mut Office<'_, '_>) {
        self.chores_are_due = true;
        self.tell_backups(office, || ToBackup::Pulse);
        let has_timed_out = office.me() != NodeId::SERVER && office.now() >= self.gives_up_at;
        match self.stage {
            Stage::Open | Stage::Syncing | Stage::Copying(_) if has_timed_out => self.replace_backup(office),
            Stage::Seeking => self.seek_backup(office),
            Stage::Swapping(to) => self.ask_gateway(office, to),
            _ => {}
        }
    }

    /// Retires an empty ledger, and moves a copy from the server to a peer, or to an aggregator's new deputy.
    pub(super) fn review_custody(&mut self, office: &mut Office<'_, '_>) {
        let is_on_server = office.me() == NodeId::SERVER;
        if self.book.is_empty() && self.inbox.is_empty() && self.id() != LedgerId::SERVER {
            return self.ask_gateway(office, None);
        }
        let is_new_deputy = std::mem::replace(&mut self.last_deputy, office.deputy) != office.deputy;
        let has_better = match office.deputy {
            Some(deputy) => is_new_deputy && deputy != self.custody.backup,
            None => self.custody.backup == NodeId::SERVER && office.pick_backup(&[]).is_some(),
        };
        if has_better && !is_on_server {
            self.seek_backup(office);
        }
    }

    pub fn on_backup_message(&mut self, office: &mut Office<'_, '_>, custody: Custody, message: ToOwner) {
        let is_current = custody == self.custody && matches!(self.stage, Stage::Open | Stage::Syncing);
        let is_candidate = self.stage == Stage::Copying(custody);
        match message {
            ToOwner::Kept(_) if is_candidate => self.ask_gateway(office, Some(custody)),
            ToOwner::Kept(batch) if is_current && batch == self.batch => {
                self.renew_patience(office);
                self.stage = Stage::Open;
                self.commit(office);
            }
            ToOwner::Resign if is_current || is_candidate => self.replace_backup(office),
            ToOwner::Kept(_) | ToOwner::Resign => {}
        }
    }

    /// Gives up, if the gateway's entry shows that the ledger has gone on without this node.
    pub fn yield_to(&mut self, office: &mut Office<'_, '_>, entry: Option<Custody>) {
        let patience = office.policy.takeover_after * TIMEOUTS_PER_CLAIM;
        let is_hopeless = matches!(self.origin, Origin::Claimed(since) if office.now() - since > patience);
        let is_overtaken = entry.is_none_or(|entry| {
            let is_mine = entry == self.custody || self.candidate() == Some(entry);
            !is_mine && (entry.epoch >= self.custody.epoch || is_hopeless)
        });
        if is_overtaken {
            if !self.is_claim() {
                office.cx.record(self.id(), Fact::Abandoned);
            }
            if self.is_retiring() && entry.is_none() {
                self.tell_backups(office, || ToBackup::Discard);
            }
            self.stage = Stage::Gone;
        }
    }

    /// Carries on, if the gateway's entry is the one that was asked for.
    pub fn accept(&mut self, office: &mut Office<'_, '_>, entry: Custody) {
        if self.stage == Stage::Swapping(Some(entry)) {
            self.stage = Stage::Open;
            self.tell_backups(office, || ToBackup::Discard);
            (self.custody, self.batch) = (entry, 0);
            self.suspects.clear();
            if self.is_claim() {
                self.origin = Origin::Adopted;
            }
            self.renew_patience(office);
            self.commit(office);
        }
    }
}
