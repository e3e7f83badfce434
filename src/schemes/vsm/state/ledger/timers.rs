//! When a ledger repeats what has not been answered. None of this is backed up: a new owner starts afresh.

use crate::schemes::vsm::state::nonce::Nonce;
use crate::schemes::vsm::state::ownership::Ownership;
use crate::{Span, Time};

/// A message is repeated after a quarter of its transaction's age, but no less often than this.
const LONGEST_PAUSE: Span = Span::from_secs(5);
/// So many offers stand at a time, since a slow network answers one after the next has been made.
pub(super) const STANDING_OFFERS: usize = 4;

/// For the message of an open transaction.
pub(super) struct Retry {
    /// The latest that is known of the counterpart.
    pub to: Ownership,
    pub since: Time,
    pub due: Time,
}

impl Retry {
    pub fn note_sent(&mut self, now: Time, shortest_pause: Span) {
        self.due = now + ((now - self.since) / 4).min(LONGEST_PAUSE).max(shortest_pause);
    }
}

/// For an object that should be another ledger's.
pub(super) struct Misplaced {
    /// When it was last known to have a place in the world, which an avatar has while its player is heard of.
    pub located: Time,
    /// Oldest first.
    pub offers: Vec<Nonce>,
    pub next_offer: Time,
}

impl Misplaced {
    pub fn note_offer(&mut self, now: Time, nonce: Nonce, pause: Span) {
        self.offers.drain(..self.offers.len().saturating_sub(STANDING_OFFERS - 1));
        self.offers.push(nonce);
        self.next_offer = now + pause;
    }
}
