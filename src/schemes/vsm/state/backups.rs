//! The backup's side: copies of other nodes' ledgers, and the watch on their owners.

use std::collections::BTreeMap;

use super::contents::Contents;
use super::context::StateContext;
use super::ledger::Ledger;
use super::message::{StateMessage, ToBackup, ToOwner};
use super::ownership::Ownership;
use crate::Time;

#[derive(Default)]
struct LedgerCopy {
    contents: Contents,
    batch: u32,
    claim_at: Time,
}

#[derive(Default)]
pub(super) struct Backups(BTreeMap<Ownership, LedgerCopy>);

impl Backups {
    pub fn on_message(&mut self, cx: &mut StateContext<'_>, ownership: Ownership, message: ToBackup) {
        if let ToBackup::Batch { number: 0, .. } = message {
            self.0.insert(ownership, LedgerCopy::default());
        }
        let Some(copy) = self.0.get_mut(&ownership) else { return };
        copy.claim_at = cx.now() + cx.parameters.takeover_after;
        match message {
            ToBackup::Batch { number, edits } => {
                copy.batch = number;
                for edit in edits {
                    copy.contents.apply(edit);
                }
            }
            ToBackup::Heartbeat => {}
            ToBackup::Leaving => {
                copy.claim_at = cx.now();
                return;
            }
            ToBackup::Discard => {
                self.0.remove(&ownership);
                return;
            }
        }
        cx.send(ownership.owner, StateMessage::ToOwner(ownership, ToOwner::Ack(copy.batch)));
    }

    /// Turns the copies of silent owners into claims. Their owners can commit nothing more with this node.
    pub fn claim_due(&mut self, cx: &mut StateContext<'_>) -> Vec<Ledger> {
        let now = cx.now();
        let due = self.0.extract_if(.., |_, copy| copy.claim_at <= now);
        due.map(|(ownership, copy)| Ledger::claim(cx, ownership, copy.contents)).collect()
    }

    pub fn leave(&self, cx: &mut StateContext<'_>) {
        for &ownership in self.0.keys() {
            cx.send(ownership.owner, StateMessage::ToOwner(ownership, ToOwner::Leaving));
        }
    }
}
