//! What is planned to go wrong in a run, and to whom.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::ids::NodeId;
use crate::random::Rng;
use crate::units::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FaultKind {
    /// The server is gone, and then starts with no memory.
    Restart,
    /// The server is frozen, and then works off what has come.
    Pause,
    /// The chosen peers reach each other, and no one else.
    Cut,
    /// The chosen peers' access links get worse.
    Degrade,
    /// The chosen peers vanish, and then log in again.
    Crash,
    /// The user's own command runs beside a real server.
    Command,
}

impl FaultKind {
    pub fn stops_the_server(self) -> bool {
        matches!(self, Self::Restart | Self::Pause)
    }

    pub fn chooses_peers(self) -> bool {
        matches!(self, Self::Cut | Self::Degrade | Self::Crash)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub name: String,
    pub kind: FaultKind,
    pub during: Range<Time>,
    /// What `degrade` adds to an access link.
    pub delay: Span,
    pub jitter: Span,
    pub loss_pct: f64,
    /// What `command` runs.
    pub words: Vec<String>,
    /// The only one of a real server that it strikes, counted from 0.
    pub instance: Option<usize>,
    /// By node. It is empty until the run's peers are drawn.
    pub chosen: Vec<bool>,
}

impl Fault {
    pub fn strikes(&self, instance: usize) -> bool {
        self.instance.is_none_or(|own| own == instance)
    }

    pub fn names_the_pid(&self) -> bool {
        self.words.iter().any(|word| word.contains("{pid}"))
    }

    #[inline]
    pub fn has_chosen(&self, node: NodeId) -> bool {
        self.chosen.get(node.index()) == Some(&true)
    }
}

/// Which peers a fault is for. Each condition that is given must hold.
#[derive(Clone, Debug, Default)]
pub(crate) struct Choice {
    /// As the matrix numbers them.
    pub site: Option<usize>,
    pub class: Option<u16>,
    /// Of the peers that meet the other conditions.
    pub share_pct: Option<f64>,
    /// Counted from 0. Each stands for its first peer, and for those who take its place.
    pub slots: Option<Vec<usize>>,
}

/// What a choice looks at in a peer.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub slot: usize,
    pub site: usize,
    pub class: u16,
}

/// A choice in one run.
pub(super) struct DrawnChoice<'c> {
    choice: &'c Choice,
    /// By slot.
    is_in_share: Vec<bool>,
}

impl Choice {
    fn admits(&self, peer: Candidate) -> bool {
        self.site.is_none_or(|site| site == peer.site)
            && self.class.is_none_or(|class| class == peer.class)
            && self.slots.as_ref().is_none_or(|slots| slots.contains(&peer.slot))
    }

    /// `first_peers` has each slot's. A crash spares the measuring node.
    pub(super) fn draw(&self, kind: FaultKind, first_peers: &[Candidate], rng: &mut Rng) -> DrawnChoice<'_> {
        let mut admitted = rng.permutation(first_peers.len());
        admitted.retain(|slot| self.share_pct.is_none() || self.admits(first_peers[*slot]));
        let exact = admitted.len() as f64 * self.share_pct.unwrap_or(100.0) / 100.0;
        // A share of a few peers is at least one of them.
        let count = exact.round().max(exact.ceil().min(1.0));
        admitted.retain(|slot| kind.chooses_peers() && (kind != FaultKind::Crash || *slot > 0));
        let mut is_in_share = vec![false; first_peers.len()];
        for slot in admitted.into_iter().take(count as usize) {
            is_in_share[slot] = true;
        }
        DrawnChoice { choice: self, is_in_share }
    }
}

impl DrawnChoice<'_> {
    pub fn takes(&self, peer: Candidate) -> bool {
        self.is_in_share[peer.slot] && self.choice.admits(peer)
    }
}
