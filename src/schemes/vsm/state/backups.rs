//! The backup's side: copies of other nodes' books, and the watch on their owners.

use std::collections::BTreeMap;

use super::book::Book;
use super::custody::Custody;
use super::ledger::Ledger;
use super::message::{StateMessage, ToBackup, ToOwner};
use super::office::Office;
use crate::units::Time;

#[derive(Default)]
struct Copy {
    book: Book,
    batch: u32,
    claim_at: Time,
}

#[derive(Default)]
pub(super) struct Backups(BTreeMap<Custody, Copy>);

impl Backups {
    pub fn on_message(&mut self, office: &mut Office<'_, '_>, custody: Custody, message: ToBackup) {
        if let ToBackup::Batch { number: 0, .. } = message {
            self.0.insert(custody, Copy::default());
        }
        let Some(copy) = self.0.get_mut(&custody) else { return };
        copy.claim_at = office.now() + office.policy.takeover_after;
        match message {
            ToBackup::Batch { number, edits } => {
                copy.batch = number;
                edits.into_iter().for_each(|edit| copy.book.apply(edit));
            }
            ToBackup::Pulse => {}
            ToBackup::Abdicate => return copy.claim_at = office.now(),
            ToBackup::Discard => return drop(self.0.remove(&custody)),
        }
        office.send(custody.owner, StateMessage::ToOwner(custody, ToOwner::Kept(copy.batch)));
    }

    /// Turns the copies of the silent into claims. Their owners can commit nothing more with this node.
    pub fn claim_due(&mut self, office: &mut Office<'_, '_>) -> Vec<Ledger> {
        let now = office.now();
        let due = self.0.extract_if(.., |_, copy| copy.claim_at <= now);
        due.map(|(custody, copy)| Ledger::claim(office, custody, copy.book)).collect()
    }

    pub fn resign(&self, office: &mut Office<'_, '_>) {
        self.0.keys().for_each(|&it| office.send(it.owner, StateMessage::ToOwner(it, ToOwner::Resign)));
    }
}
