//! A set of objects with one owner and one backup. The owner works in batches, and nothing of a batch is
//! seen outside until the backup has it. So whoever takes over knows all that anyone was ever told.

mod deals;
mod events;
mod replication;
mod transfers;

use std::collections::{BTreeMap, BTreeSet};

use self::deals::Reminder;
use self::replication::Stage;
use self::transfers::Misplaced;
use super::book::{Book, DealKey, Edit, Role, Terms};
use super::custody::Custody;
use super::message::{Letter, Offer, Request, StateMessage};
use super::office::Office;
use super::replicas;
use crate::ids::NodeId;
use crate::protocol::{Fact, LedgerId, Object, ObjectId, Trade};
use crate::units::Time;

pub(super) enum Input {
    Request(Request),
    /// With this node's replicas of what is offered.
    Offer(Offer, Vec<Object>),
    Letter(Letter),
    /// The gateway says that this ledger has gone, with all its deals settled.
    Retired(LedgerId),
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Founded,
    /// A copy whose take-over the gateway has yet to grant, with when it was claimed.
    Claimed(Time),
    /// Taken over. It takes nothing in, and hands out what it has.
    Adopted,
}

/// The batch that the backup does not have yet.
#[derive(Default)]
struct Draft {
    edits: Vec<Edit>,
    /// The objects that it puts, each with whether watchers should be told.
    touched: BTreeMap<ObjectId, bool>,
    messages: Vec<(NodeId, StateMessage)>,
}

pub(super) struct Ledger {
    custody: Custody,
    book: Book,
    draft: Draft,
    inbox: Vec<Input>,
    origin: Origin,
    chores_are_due: bool,
    next_roaming: Time,

    stage: Stage,
    batch: u32,
    /// When the backup, or the candidate for it, is given up.
    gives_up_at: Time,
    suspects: Vec<NodeId>,
    last_deputy: Option<NodeId>,

    /// Trades whose buyer is locked while the seller is asked. They do not survive a take-over, and so abort.
    proposals: BTreeSet<(Trade, Time)>,
    reminders: BTreeMap<DealKey, Reminder>,
    misplaced: BTreeMap<ObjectId, Misplaced>,
}

impl Ledger {
    fn new(now: Time, custody: Custody, book: Book, origin: Origin) -> Self {
        Self {
            custody,
            draft: Draft { edits: book.as_edits(), ..Draft::default() },
            book,
            inbox: Vec::new(),
            origin,
            chores_are_due: true,
            next_roaming: now,
            stage: Stage::Seeking,
            batch: 0,
            gives_up_at: now,
            suspects: Vec::new(),
            last_deputy: None,
            proposals: BTreeSet::new(),
            reminders: BTreeMap::new(),
            misplaced: BTreeMap::new(),
        }
    }

    pub fn id(&self) -> LedgerId {
        self.custody.ledger
    }

    /// Whether new objects go here.
    pub fn is_home(&self) -> bool {
        self.origin == Origin::Founded && !self.is_retiring()
    }

    fn is_claim(&self) -> bool {
        matches!(self.origin, Origin::Claimed(_))
    }

    pub fn holds(&self, object: ObjectId) -> bool {
        self.book.objects.contains_key(&object) && !self.is_claim()
    }

    /// An owner that has been replaced, and does not know it yet, must not answer for its successor.
    pub fn answers_for(&self, address: Custody) -> bool {
        self.custody.is_at_least(address) && !self.is_claim()
    }

    pub fn take(&mut self, input: Input) {
        self.inbox.push(input);
    }

    /// Works through the inbox, if no batch is under way.
    pub fn run(&mut self, office: &mut Office<'_, '_>) {
        while self.stage == Stage::Open {
            for input in std::mem::take(&mut self.inbox) {
                match input {
                    Input::Request(request) => self.on_request(office, request),
                    Input::Offer(offer, replicas) => self.on_offer(office, &offer, replicas),
                    Input::Letter(letter) => self.on_letter(office, letter),
                    Input::Retired(ledger) => self.on_retired(ledger),
                }
            }
            let chores_are_due = std::mem::take(&mut self.chores_are_due);
            if chores_are_due {
                self.time_out_trades(office);
                self.make_offers(office);
                self.roam(office);
            }
            self.remind(office);
            if !self.draft.edits.is_empty() {
                self.send_batch(office);
                continue;
            }
            self.commit(office);
            if chores_are_due {
                self.review_custody(office);
            }
            break;
        }
    }

    fn write(&mut self, edit: Edit) {
        self.book.apply(edit.clone());
        self.draft.edits.push(edit);
    }

    fn put(&mut self, object: Object, is_news: bool) {
        *self.draft.touched.entry(object.id).or_default() |= is_news;
        self.write(Edit::Put(object));
    }

    fn change(&mut self, id: ObjectId, change: impl FnOnce(&mut Object)) {
        if let Some(mut object) = self.book.objects.get(&id).filter(|it| !it.is_destroyed).cloned() {
            change(&mut object);
            self.put(object, true);
        }
    }

    /// Whether it may leave the ledger: it is not locked, and its version is committed.
    fn is_free(&self, office: &Office<'_, '_>, id: ObjectId) -> bool {
        let is_locked = |player| self.is_buying(office, player) || self.is_selling(player);
        !self.draft.touched.contains_key(&id) && !id.player().is_some_and(is_locked)
    }

    /// The backup has the batch, so it has happened.
    fn commit(&mut self, office: &mut Office<'_, '_>) {
        let Draft { edits, touched, messages } = std::mem::take(&mut self.draft);
        for edit in edits {
            let mut record = |fact| office.cx.record(self.custody.ledger, fact);
            match edit {
                Edit::Put(object) => record(Fact::Holds(object)),
                Edit::Remove(id) => record(Fact::Released(id)),
                Edit::Open((_, Role::Participant), deal) => {
                    if let Terms::Transfer { objects, .. } = deal.terms {
                        objects.into_iter().for_each(|(id, _)| record(Fact::Expects(id)));
                    }
                }
                Edit::Open(..) | Edit::Close(_) => {}
            }
        }
        let news = touched.into_iter().filter(|(_, is_news)| *is_news);
        replicas::show(office, news.filter_map(|(id, _)| self.book.objects.get(&id)));
        messages.into_iter().for_each(|(to, message)| office.send(to, message));
    }
}
