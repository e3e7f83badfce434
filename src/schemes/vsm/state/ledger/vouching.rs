//! Until when each keeper of a ledger is known not to have asked the gateway for a change.

use std::collections::BTreeMap;

use crate::{NodeId, Span, Time};

/// A stranded ledger asks the gateway again after this long.
pub(super) const STRANDED_PAUSE: Span = Span::from_secs(1);

/// What this node knows of the keepers of the present ownership. Each new ownership starts afresh.
#[derive(Default)]
pub(super) struct Vouching {
    /// When this node got it.
    pub since: Time,
    /// When this node first asked the gateway to change it.
    pub asked: Option<Time>,
    /// Until when each of the others is known not to have.
    pub others: BTreeMap<NodeId, Time>,
    /// If it is stranded: when it next asks the gateway.
    pub next_try: Option<Time>,
}

impl Vouching {
    pub fn note_unchallenged(&mut self, keeper: NodeId, until: Time) {
        let known = self.others.entry(keeper).or_default();
        *known = until.max(*known);
    }

    pub fn is_stranded(&self) -> bool {
        self.next_try.is_some()
    }

    /// Whether it is time to ask the gateway, as it is on each tick unless it is stranded.
    pub fn take_turn(&mut self, now: Time) -> bool {
        let is_due = self.next_try.is_none_or(|time| time <= now);
        if is_due && self.is_stranded() {
            self.next_try = Some(now + STRANDED_PAUSE);
        }
        is_due
    }
}
