//! How many logins are under way at once.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{Semaphore, SemaphorePermit};

/// sshd's default MaxStartups begins to refuse at 10, as on a jump host.
const AT_ONCE: usize = 6;

/// The first goes alone, since many refusals from a jump host can lock an account.
pub(super) struct Logins {
    turns: Semaphore,
    is_open: AtomicBool,
}

impl Logins {
    pub fn new(first_alone: bool) -> Self {
        Self { turns: Semaphore::new(if first_alone { 1 } else { AT_ONCE }), is_open: (!first_alone).into() }
    }

    /// `None` once a jump host has refused the first.
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.turns.acquire().await.ok()
    }

    pub fn note_outcome(&self, was_refused_by_jump_host: bool) {
        match (self.is_open.swap(true, Ordering::Relaxed), was_refused_by_jump_host) {
            (true, _) => {}
            (false, true) => self.turns.close(),
            (false, false) => self.turns.add_permits(AT_ONCE - 1),
        }
    }
}
