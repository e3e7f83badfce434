//! An owner's watch on its backups, and its search for better ones.

use crate::{NodeId, Span, Time};

/// The server is left for peers after a pause, which doubles while those keep failing.
const SHORTEST_PAUSE: Span = Span::from_millis(250);
const LONGEST_PAUSE: Span = Span::from_secs(16);

#[derive(Default)]
pub(super) struct Watch {
    /// When each backup, and each candidate for one, last answered.
    heard: Vec<(NodeId, Time)>,
    /// Those that have yet to acknowledge the batch or the copy.
    awaited: Vec<NodeId>,
    /// When that is given up, or the gateway is asked anew.
    pub deadline: Time,
    /// Not to be tried again for now.
    pub suspects: Vec<NodeId>,
    last_failure: Option<(Time, Span)>,
}

impl Watch {
    /// A new one gets its time from now.
    pub fn expect(&mut self, now: Time, nodes: impl Iterator<Item = NodeId>, deadline: Time) {
        (self.awaited, self.deadline) = (nodes.collect(), deadline);
        for node in self.awaited.clone() {
            if self.heard.iter().all(|(known, _)| *known != node) {
                self.heard.push((node, now));
            }
        }
    }

    pub fn note_heard(&mut self, now: Time, node: NodeId) {
        self.heard.retain(|(known, _)| *known != node);
        self.heard.push((node, now));
    }

    pub fn keep_only(&mut self, nodes: impl Iterator<Item = NodeId>) {
        let nodes: Vec<NodeId> = nodes.collect();
        self.heard.retain(|(known, _)| nodes.contains(known));
    }

    /// Returns whether it was the last that was awaited.
    pub fn note_acknowledged(&mut self, node: NodeId) -> bool {
        self.awaited.extract_if(.., |awaited| *awaited == node).count() > 0 && self.awaited.is_empty()
    }

    pub fn awaited(&self) -> Vec<NodeId> {
        self.awaited.clone()
    }

    pub fn is_silent_since(&self, node: NodeId, time: Time) -> bool {
        self.heard.iter().any(|(known, heard)| *known == node && *heard <= time)
    }

    pub fn note_failure(&mut self, now: Time, nodes: Vec<NodeId>) {
        let recent = self.last_failure.filter(|(time, _)| now - *time < LONGEST_PAUSE * 2);
        self.last_failure =
            Some((now, recent.map_or(SHORTEST_PAUSE, |(_, pause)| LONGEST_PAUSE.min(pause * 2))));
        self.suspects = nodes;
    }

    pub fn may_search(&self, now: Time) -> bool {
        self.last_failure.is_none_or(|(time, pause)| now >= time + pause)
    }
}
