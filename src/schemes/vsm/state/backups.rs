//! The backup's side: copies of other nodes' ledgers, and the watch on their owners.

use std::collections::BTreeMap;

use super::contents::{Contents, Edit};
use super::context::StateContext;
use super::ledger::Ledger;
use super::message::{Heartbeat, StateMessage, ToBackup, ToOwner};
use super::ownership::Ownership;
use crate::{NodeId, Span, Time};

/// A second backup gives the first this long to claim.
const SECOND_BACKUPS_WAIT: Span = Span::from_millis(500);

struct LedgerCopy {
    contents: Contents,
    /// The latest batch. The owner may have crashed before it saw that committed.
    latest: Vec<Edit>,
    heard: Time,
    takeover: Span,
    /// Until when the owner knew of no keeper that had asked to change the ownership.
    unchallenged: Time,
}

impl LedgerCopy {
    fn on_heartbeat(&mut self, cx: &mut StateContext<'_>, heartbeat: Heartbeat) -> ToOwner {
        (self.heard, self.takeover) = (cx.now(), heartbeat.takeover);
        // The server has no backup to measure its own by.
        if cx.id() == NodeId::SERVER {
            cx.timeouts.note_round_trip(heartbeat.round_trip);
        }
        if cx.is_leaving { ToOwner::Leaving } else { ToOwner::Alive(heartbeat.sent) }
    }
}

#[derive(Default)]
pub(super) struct Backups(BTreeMap<Ownership, LedgerCopy>);

impl Backups {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn keep(&mut self, cx: &StateContext<'_>, ownership: Ownership, edits: Vec<Edit>) {
        let (contents, takeover) = (Contents::of(&edits), cx.timeouts.takeover());
        let copy =
            LedgerCopy { contents, latest: edits, heard: cx.now(), takeover, unchallenged: Time::START };
        self.0.insert(ownership, copy);
    }

    pub fn discard(&mut self, ownership: Ownership) {
        self.0.remove(&ownership);
    }

    pub fn on_message(&mut self, cx: &mut StateContext<'_>, ownership: Ownership, message: ToBackup) {
        let answer = match (message, self.0.get_mut(&ownership)) {
            (ToBackup::Discard, _) => return self.discard(ownership),
            (ToBackup::Batch { number: 0, .. }, _) if cx.is_leaving => ToOwner::Leaving,
            (ToBackup::Batch { number: 0, edits }, _) => {
                self.keep(cx, ownership, edits);
                ToOwner::Ack(0)
            }
            (_, None) => return,
            (ToBackup::Batch { number, edits }, Some(copy)) => {
                edits.iter().for_each(|edit| copy.contents.apply(edit.clone()));
                (copy.latest, copy.heard) = (edits, cx.now());
                ToOwner::Ack(number)
            }
            (ToBackup::Heartbeat(heartbeat), Some(copy)) => copy.on_heartbeat(cx, heartbeat),
            (ToBackup::VouchingHeartbeat(heartbeat, unchallenged), Some(copy)) => {
                copy.unchallenged = copy.unchallenged.max(unchallenged);
                // The owner needs this answer to vouch for a leaver too.
                if cx.is_leaving {
                    cx.send(
                        ownership.owner,
                        StateMessage::ToOwner(ownership, ToOwner::Alive(heartbeat.sent)),
                    );
                }
                copy.on_heartbeat(cx, heartbeat)
            }
        };
        cx.send(ownership.owner, StateMessage::ToOwner(ownership, answer));
    }

    /// Turns the copies of silent owners into claims. Their owners can commit nothing more with this node.
    pub fn claim_due(&mut self, cx: &mut StateContext<'_>) -> Vec<Ledger> {
        let (now, me) = (cx.now(), cx.id());
        let is_due = |ownership: &Ownership, copy: &mut LedgerCopy| {
            let wait = if ownership.backups().next() == Some(me) { Span::ZERO } else { SECOND_BACKUPS_WAIT };
            now - copy.heard >= copy.takeover + wait
        };
        let due = self.0.extract_if(.., is_due);
        let claim = |(ownership, copy): (Ownership, LedgerCopy)| {
            Ledger::claim(cx, ownership, &copy.contents.as_edits(&copy.latest), copy.unchallenged)
        };
        due.map(claim).collect()
    }

    pub fn announce_leaving(&self, cx: &mut StateContext<'_>) {
        for &ownership in self.0.keys() {
            cx.send(ownership.owner, StateMessage::ToOwner(ownership, ToOwner::Leaving));
        }
    }
}
