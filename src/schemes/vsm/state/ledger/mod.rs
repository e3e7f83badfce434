//! A set of objects with one owner and its backups. The owner works in batches, and nothing of a batch is
//! seen outside until they have it. So whoever takes over knows all that anyone was ever told.

mod events;
mod input;
mod replication;
mod restarts;
mod status;
mod timers;
mod transactions;
mod transfers;
mod vouching;
mod watch;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use self::input::Input;
use self::status::{Origin, Status};
use self::timers::{Misplaced, Retry};
use self::vouching::Vouching;
use self::watch::Watch;
use super::contents::{Contents, Edit, Role, TransactionKey};
use super::context::StateContext;
use super::message::StateMessage;
use super::ownership::Ownership;
use super::replicas::send_versions;
use crate::objects::{GroupId, Object, ObjectId, Report, Trade};
use crate::{NodeId, Time};

/// The batch that the backup does not have yet.
#[derive(Default)]
struct Batch {
    edits: Vec<Edit>,
    /// The objects that it puts, each with whether those who see it should be told.
    touched: BTreeMap<ObjectId, bool>,
    messages: Vec<(NodeId, StateMessage)>,
}

pub(super) struct Ledger {
    ownership: Ownership,
    contents: Contents,
    pending: Batch,
    inbox: Vec<Input>,
    origin: Origin,
    tick_is_due: bool,
    next_roaming: Time,

    status: Status,
    batch_number: u32,
    watch: Watch,
    vouching: Vouching,

    /// Trades whose money is set aside while the seller is asked. They do not survive a take-over, and so abort.
    proposals: BTreeSet<(Trade, Time)>,
    retries: BTreeMap<TransactionKey, Retry>,
    misplaced: BTreeMap<ObjectId, Misplaced>,
}

impl Ledger {
    fn new(now: Time, ownership: Ownership, edits: Vec<Edit>, origin: Origin) -> Self {
        Self {
            ownership,
            contents: Contents::of(&edits),
            pending: Batch { edits, ..Batch::default() },
            inbox: Vec::new(),
            origin,
            tick_is_due: true,
            next_roaming: now,
            status: Status::Open,
            batch_number: 0,
            watch: Watch::default(),
            vouching: Vouching::default(),
            proposals: BTreeSet::new(),
            retries: BTreeMap::new(),
            misplaced: BTreeMap::new(),
        }
    }

    pub fn id(&self) -> GroupId {
        self.ownership.ledger
    }

    /// Whether new objects go here.
    pub fn takes_new_objects(&self) -> bool {
        self.origin == Origin::Created && !self.is_retiring() && !self.vouching.is_stranded()
    }

    fn is_claim(&self) -> bool {
        self.origin == Origin::Claimed
    }

    pub fn holds(&self, object: ObjectId) -> bool {
        self.contents.objects.contains_key(&object) && !self.is_claim() && !self.vouching.is_stranded()
    }

    /// An owner that has been replaced, and does not know it yet, must not answer for its successor.
    pub fn answers_for(&self, address: Ownership) -> bool {
        self.ownership.is_at_least(address) && !self.is_claim()
    }

    pub fn enqueue(&mut self, input: Input) {
        if !self.vouching.is_stranded() {
            self.inbox.push(input);
        }
    }

    /// Works through the inbox, if no batch is under way.
    pub fn run(&mut self, cx: &mut StateContext<'_>) {
        if cx.is_leaving && !matches!(self.status, Status::Swapping(_) | Status::Gone) {
            return self.turn_to_server(cx);
        }
        while self.status == Status::Open {
            self.process_inbox(cx);
            let tick_is_due = std::mem::take(&mut self.tick_is_due);
            if tick_is_due {
                self.time_out_trades(cx);
                self.make_offers(cx);
                self.roam(cx);
            }
            self.send_due_phases(cx);
            if self.pending.edits.is_empty() {
                self.commit(cx);
                if tick_is_due {
                    self.review_ownership(cx);
                }
                return;
            }
            // The server has no backup to wait for, and so goes round again.
            self.send_batch(cx);
        }
    }

    fn process_inbox(&mut self, cx: &mut StateContext<'_>) {
        for input in std::mem::take(&mut self.inbox) {
            match input {
                Input::Request(request) => self.on_request(cx, request),
                Input::Offer(offer, replicas) => self.on_offer(cx, &offer, replicas),
                Input::Transaction(message) => self.on_transaction_message(cx, message),
                Input::Retired(ledger) => self.on_retired(ledger),
            }
        }
    }

    fn write(&mut self, edit: Edit) {
        self.contents.apply(edit.clone());
        self.pending.edits.push(edit);
    }

    fn put(&mut self, object: Object, is_news: bool) {
        *self.pending.touched.entry(object.id).or_default() |= is_news;
        self.write(Edit::Put(object));
    }

    fn change(&mut self, id: ObjectId, change: impl FnOnce(&mut Object)) {
        if let Some(mut object) = self.contents.objects.get(&id).filter(|it| !it.is_destroyed).cloned() {
            change(&mut object);
            self.put(object, true);
        }
    }

    /// Whether it may leave the ledger: no trade has a hold on it, and its version is committed.
    fn is_free(&self, cx: &StateContext<'_>, id: ObjectId) -> bool {
        !self.pending.touched.contains_key(&id)
            && id.player().is_none_or(|player| self.open_trades_of(cx, player).next().is_none())
    }

    /// The backup has the batch, so it has happened.
    fn commit(&mut self, cx: &mut StateContext<'_>) {
        let Batch { edits, touched, messages } = std::mem::take(&mut self.pending);
        self.record(cx, edits);
        let news = touched.into_iter().filter(|(_, is_news)| *is_news);
        send_versions(cx, news.filter_map(|(id, _)| self.contents.objects.get(&id)));
        for (to, message) in messages {
            cx.send(to, message);
        }
    }

    /// Tells the checker of committed edits.
    fn record(&self, cx: &mut StateContext<'_>, edits: Vec<Edit>) {
        let mut promises_changed = false;
        for edit in edits {
            match edit {
                Edit::Put(object) => cx.record(self.id(), Report::Holds(object)),
                Edit::Passed(object) => cx.record(self.id(), Report::Passed(object)),
                Edit::Remove(id) => cx.record(self.id(), Report::Released(id)),
                Edit::Open((_, role), _) | Edit::Close((_, role)) => {
                    promises_changed |= role == Role::Participant
                }
            }
        }
        if promises_changed {
            let (objects, trades) =
                (self.contents.awaited().collect(), self.contents.trades_as(Role::Participant).collect());
            cx.record(self.id(), Report::Awaits { objects, trades });
        }
    }
}
