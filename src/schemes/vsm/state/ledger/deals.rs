//! Trades and transfers are both a two-phase commit between ledgers. The participant promises, the
//! coordinator decides once, and each repeats itself until it is answered. What was not decided is aborted.

use super::{Input, Ledger};
use crate::ids::NodeId;
use crate::protocol::{LedgerId, Object, ObjectId};
use crate::schemes::vsm::state::book::{Deal, DealKey, Edit, Role, Terms};
use crate::schemes::vsm::state::custody::Custody;
use crate::schemes::vsm::state::message::{Letter, Nonce, StateMessage, Word};
use crate::schemes::vsm::state::office::Office;
use crate::units::{Span, Time};

/// A letter is repeated after a quarter of the deal's age, within these bounds.
const SHORTEST_PAUSE: Span = Span::from_millis(300);
const LONGEST_PAUSE: Span = Span::from_secs(5);

pub(super) struct Reminder {
    /// The latest that is known of the counterpart.
    to: Custody,
    since: Time,
    due: Time,
}

impl Ledger {
    pub(super) fn promise(
        &mut self,
        office: &mut Office<'_, '_>,
        counterpart: Custody,
        terms: Terms,
        cargo: Vec<Object>,
    ) {
        let key = (Nonce::draw(office.cx.rng()), Role::Participant);
        self.write(Edit::Open(key, Deal { counterpart, terms, cargo }));
    }

    fn close(&mut self, key: DealKey) -> Option<Deal> {
        let deal = self.book.deals.get(&key)?.clone();
        self.reminders.remove(&key);
        self.write(Edit::Close(key));
        Some(deal)
    }

    fn post(&mut self, to: Custody, deal: Nonce, word: Word) {
        let letter = Letter { from: self.custody, to, deal, word };
        self.draft.messages.push((to.owner, StateMessage::Letter(letter)));
    }

    pub(super) fn on_letter(&mut self, office: &Office<'_, '_>, letter: Letter) {
        let Letter { from, deal, word, .. } = letter;
        self.on_located(office.now(), from.ledger, Some(from));
        match word {
            // The decision is being repeated anyway.
            Word::Ready(_) if self.book.deals.contains_key(&(deal, Role::Coordinator)) => {}
            Word::Ready(terms) => match self.decide(office, terms) {
                Some((terms, cargo)) => {
                    self.write(Edit::Open(
                        (deal, Role::Coordinator),
                        Deal { counterpart: from, terms, cargo },
                    ));
                }
                None => self.post(from, deal, Word::Abort),
            },
            Word::Commit(terms, whole) => {
                match (self.close((deal, Role::Participant)), terms) {
                    (Some(_), Terms::Trade(trade)) => {
                        self.change(ObjectId::Avatar(trade.seller), |seller| seller.settle(trade, 1));
                    }
                    (Some(promise), Terms::Transfer { objects, .. }) => {
                        self.install(&objects, whole, promise.cargo)
                    }
                    (None, _) if office.policy.undo_on_timeout => return,
                    (None, _) => {}
                }
                self.post(from, deal, Word::Done);
            }
            Word::Abort => _ = self.close((deal, Role::Participant)),
            Word::Done => _ = self.close((deal, Role::Coordinator)),
        }
    }

    /// Does the coordinator's half, unless it has given the deal up or never knew of it.
    fn decide(&mut self, office: &Office<'_, '_>, terms: Terms) -> Option<(Terms, Vec<Object>)> {
        match terms {
            Terms::Trade(trade) => {
                self.proposals.extract_if(.., |proposal| proposal.0 == trade).next()?;
                self.change(ObjectId::Avatar(trade.buyer), |buyer| buyer.settle(trade, 1));
                Some((terms, Vec::new()))
            }
            Terms::Transfer { offer, objects } => self.release(office, offer, objects),
        }
    }

    pub(super) fn time_out_trades(&mut self, office: &Office<'_, '_>) {
        let now = office.now();
        self.proposals.retain(|proposal| proposal.1 > now);
        if !office.policy.undo_on_timeout {
            return;
        }
        let overdue = self.reminders.iter().filter(|(_, it)| now - it.since >= office.policy.trade_timeout);
        for key in overdue.map(|(key, _)| *key).collect::<Vec<_>>() {
            if let Terms::Trade(trade) = self.book.deals[&key].terms {
                self.close(key);
                if key.1 == Role::Coordinator {
                    self.change(ObjectId::Avatar(trade.buyer), |buyer| buyer.settle(trade, -1));
                }
            }
        }
    }

    /// Announces new promises and decisions, and repeats the unanswered.
    pub(super) fn remind(&mut self, office: &mut Office<'_, '_>) {
        let (now, mut letters, mut silent) = (office.now(), Vec::new(), Vec::new());
        for (&key, deal) in &self.book.deals {
            let reminder =
                self.reminders.entry(key).or_insert(Reminder { to: deal.counterpart, since: now, due: now });
            let age = now - reminder.since;
            let is_said_once = office.policy.undo_on_timeout && matches!(deal.terms, Terms::Trade(_));
            if reminder.due > now || is_said_once && age > Span::ZERO {
                continue;
            }
            reminder.due = now + (age / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            silent.extend((age >= office.policy.takeover_after).then_some(reminder.to.ledger));
            let word = match key.1 {
                Role::Participant => Word::Ready(deal.terms.clone()),
                Role::Coordinator => Word::Commit(deal.terms.clone(), deal.cargo.clone()),
            };
            letters.push((reminder.to, key.0, word));
        }
        letters.into_iter().for_each(|(to, deal, word)| self.post(to, deal, word));
        silent.sort_unstable();
        silent.dedup();
        silent.into_iter().for_each(|ledger| office.send(NodeId::SERVER, StateMessage::Locate(ledger)));
    }

    /// Notes who has another ledger now.
    pub fn on_located(&mut self, now: Time, ledger: LedgerId, entry: Option<Custody>) {
        for reminder in self.reminders.values_mut().filter(|reminder| reminder.to.ledger == ledger) {
            match entry {
                Some(entry) if entry.epoch > reminder.to.epoch => (reminder.to, reminder.due) = (entry, now),
                Some(_) => {}
                None => return self.inbox.push(Input::Retired(ledger)),
            }
        }
    }

    /// A ledger retires only without deals. So it decided none of these promises, and has done all these decisions.
    pub(super) fn on_retired(&mut self, ledger: LedgerId) {
        let theirs = self.book.deals.iter().filter(|(_, deal)| deal.counterpart.ledger == ledger);
        for key in theirs.map(|(key, _)| *key).collect::<Vec<_>>() {
            self.close(key);
        }
    }
}
