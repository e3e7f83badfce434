//! Trades and transfers are both a two-phase commit between ledgers. The participant promises, the
//! coordinator decides once, and each repeats itself until it is answered. What was not decided is aborted.

use std::collections::BTreeSet;

use super::Ledger;
use super::input::Input;
use super::timers::Retry;
use crate::objects::{GroupId, Object, ObjectId};
use crate::schemes::vsm::state::contents::{Edit, Role, Terms, Transaction, TransactionKey};
use crate::schemes::vsm::state::context::StateContext;
use crate::schemes::vsm::state::message::{Phase, StateMessage, TransactionMessage};
use crate::schemes::vsm::state::nonce::Nonce;
use crate::schemes::vsm::state::ownership::Ownership;
use crate::{NodeId, Span, Time};

impl Ledger {
    pub(super) fn promise(
        &mut self,
        cx: &mut StateContext<'_>,
        counterpart: Ownership,
        terms: Terms,
        payload: Vec<Object>,
    ) {
        let key = (Nonce::draw(cx.rng()), Role::Participant);
        self.write(Edit::Open(key, Transaction { counterpart, terms, payload }));
    }

    fn close(&mut self, key: TransactionKey) -> Option<Transaction> {
        let transaction = self.contents.transactions.get(&key)?.clone();
        self.retries.remove(&key);
        self.write(Edit::Close(key));
        Some(transaction)
    }

    /// The message leaves once the batch is committed.
    fn queue(&mut self, to: Ownership, id: Nonce, phase: Phase) {
        let message = TransactionMessage { from: self.ownership, to, id, phase };
        self.pending.messages.push((to.owner, StateMessage::Transaction(message)));
    }

    pub(super) fn on_transaction_message(&mut self, cx: &StateContext<'_>, message: TransactionMessage) {
        let TransactionMessage { from, id, phase, .. } = message;
        self.on_located(cx.now(), from.ledger, Some(from));
        match phase {
            Phase::Ready(terms) => self.on_ready(cx, from, id, terms),
            Phase::Commit(terms, whole) => self.on_commit(cx, from, id, terms, whole),
            Phase::Abort => _ = self.close((id, Role::Participant)),
            Phase::Done => _ = self.close((id, Role::Coordinator)),
        }
    }

    fn on_ready(&mut self, cx: &StateContext<'_>, from: Ownership, id: Nonce, terms: Terms) {
        let key = (id, Role::Coordinator);
        // The decision is being repeated anyway.
        if self.contents.transactions.contains_key(&key) {
            return;
        }
        match self.decide(cx, terms) {
            Some((terms, payload)) => {
                self.write(Edit::Open(key, Transaction { counterpart: from, terms, payload }))
            }
            None => self.queue(from, id, Phase::Abort),
        }
    }

    fn on_commit(
        &mut self,
        cx: &StateContext<'_>,
        from: Ownership,
        id: Nonce,
        terms: Terms,
        whole: Vec<Object>,
    ) {
        match (self.close((id, Role::Participant)), terms) {
            (Some(_), Terms::Trade(trade)) => {
                self.change(ObjectId::Avatar(trade.seller), |seller| seller.settle(trade, 1));
            }
            (Some(promise), Terms::Transfer { objects, .. }) => {
                self.install(&objects, whole, promise.payload)
            }
            (None, _) if cx.timeouts.parameters.undo_on_timeout => return,
            (None, _) => {}
        }
        self.queue(from, id, Phase::Done);
    }

    /// Does the coordinator's half, unless it has given the transaction up or never knew of it.
    fn decide(&mut self, cx: &StateContext<'_>, terms: Terms) -> Option<(Terms, Vec<Object>)> {
        match terms {
            Terms::Trade(trade) => {
                self.proposals.extract_if(.., |proposal| proposal.0 == trade).next()?;
                self.change(ObjectId::Avatar(trade.buyer), |buyer| buyer.settle(trade, 1));
                Some((terms, Vec::new()))
            }
            Terms::Transfer { offer, objects } => self.release(cx, offer, objects),
        }
    }

    pub(super) fn time_out_trades(&mut self, cx: &StateContext<'_>) {
        self.proposals.retain(|&(_, expires)| expires > cx.now());
        if cx.timeouts.parameters.undo_on_timeout {
            self.undo_overdue_trades(cx);
        }
    }

    /// The paper's rule, which can tear a trade.
    fn undo_overdue_trades(&mut self, cx: &StateContext<'_>) {
        let is_overdue = |retry: &Retry| cx.now() - retry.since >= cx.timeouts.trade();
        let overdue: Vec<_> =
            self.retries.iter().filter(|(_, retry)| is_overdue(retry)).map(|(&key, _)| key).collect();
        for key @ (_, role) in overdue {
            let Terms::Trade(trade) = self.contents.transactions[&key].terms else { continue };
            self.close(key);
            if role == Role::Coordinator {
                self.change(ObjectId::Avatar(trade.buyer), |buyer| buyer.settle(trade, -1));
            }
        }
    }

    /// Announces new promises and decisions, repeats the unanswered, and asks the gateway about silent ledgers.
    pub(super) fn send_due_phases(&mut self, cx: &mut StateContext<'_>) {
        let now = cx.now();
        let mut due = Vec::new();
        let mut silent = BTreeSet::new();
        for (&(id, role), transaction) in &self.contents.transactions {
            let first_try = Retry { to: transaction.counterpart, since: now, due: now };
            let retry = self.retries.entry((id, role)).or_insert(first_try);
            let age = now - retry.since;
            let is_sent_once =
                cx.timeouts.parameters.undo_on_timeout && matches!(transaction.terms, Terms::Trade(_));
            if retry.due > now || is_sent_once && age > Span::ZERO {
                continue;
            }
            retry.note_sent(now, cx.timeouts.repeat());
            due.push((retry.to, id, Phase::announcing(transaction, role)));
            if age >= cx.timeouts.takeover() {
                silent.insert(retry.to.ledger);
            }
        }
        for (to, id, phase) in due {
            self.queue(to, id, phase);
        }
        for ledger in silent {
            cx.send(NodeId::SERVER, StateMessage::Locate(ledger));
        }
    }

    /// Notes who has another ledger now.
    pub fn on_located(&mut self, now: Time, ledger: GroupId, entry: Option<Ownership>) {
        for retry in self.retries.values_mut().filter(|retry| retry.to.ledger == ledger) {
            match entry {
                Some(entry) if entry.epoch > retry.to.epoch => (retry.to, retry.due) = (entry, now),
                Some(_) => {}
                None => return self.enqueue(Input::Retired(ledger)),
            }
        }
    }

    /// A ledger retires only without transactions. So it decided none of these promises, and has done all these decisions.
    pub(super) fn on_retired(&mut self, ledger: GroupId) {
        let theirs = self
            .contents
            .transactions
            .iter()
            .filter(|(_, transaction)| transaction.counterpart.ledger == ledger);
        for key in theirs.map(|(key, _)| *key).collect::<Vec<_>>() {
            self.close(key);
        }
    }
}
