//! The links that a peer holds open, and whose turn it is for a keep-alive.

use crate::ids::NodeId;
use crate::units::{Span, Time};

const LARGEST_GROUP: usize = 16;
/// Even a few links go in two groups, so that a period never has just one burst.
const FEWEST_GROUPS: usize = 2;

/// Sends each held link one keep-alive a period.
pub(super) struct Keepalives {
    period: Span,
    /// Sorted.
    links: Vec<NodeId>,
    /// The links as they were when this period began.
    round: Vec<NodeId>,
    round_start: Time,
    next_group: usize,
    /// The messages to other peers, and those of them over no held link.
    pub sent_to_peers: u64,
    pub sent_without_link: u64,
}

impl Keepalives {
    pub fn new(period: Span, first_round: Time) -> Self {
        Self {
            period,
            links: Vec::new(),
            round: Vec::new(),
            round_start: first_round,
            next_group: 0,
            sent_to_peers: 0,
            sent_without_link: 0,
        }
    }

    #[inline]
    pub fn note_message(&mut self, to: NodeId) {
        if to != NodeId::SERVER {
            self.sent_to_peers += 1;
            self.sent_without_link += u64::from(self.links.binary_search(&to).is_err());
        }
    }

    pub fn hold(&mut self, node: NodeId) {
        if let Err(place) = self.links.binary_search(&node) {
            self.links.insert(place, node);
        }
    }

    pub fn release(&mut self, node: NodeId) {
        if let Ok(place) = self.links.binary_search(&node) {
            self.links.remove(place);
        }
    }

    pub fn hold_only(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        self.links.clear();
        self.links.extend(nodes);
        self.links.sort_unstable();
        self.links.dedup();
    }

    fn groups(&self) -> usize {
        self.round.len().div_ceil(LARGEST_GROUP).max(FEWEST_GROUPS.min(self.round.len())).max(1)
    }

    pub fn deadline(&self) -> Time {
        self.round_start + self.period * self.next_group as u64 / self.groups() as u64
    }

    /// Calls `send` for each link of the group that is due.
    pub fn send_group(&mut self, mut send: impl FnMut(NodeId)) {
        if self.next_group == 0 {
            self.round.clone_from(&self.links);
        }
        let boundary = |group: usize| self.round.len() * group / self.groups();
        let group = &self.round[boundary(self.next_group)..boundary(self.next_group + 1)];
        for &node in group {
            if self.links.binary_search(&node).is_ok() {
                send(node);
            }
        }
        self.next_group += 1;
        if self.next_group == self.groups() {
            self.next_group = 0;
            self.round_start += self.period;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_link_gets_one_keepalive_a_period_in_groups_of_at_most_16() {
        for links in [0, 1, 2, 14, 16, 17, 119, 399] {
            let mut keepalives = Keepalives::new(Span::from_secs(1), Time::START);
            keepalives.hold_only((1..=links).map(NodeId::from_index));
            let mut sent = vec![0; links + 1];
            while keepalives.deadline() < Time::START + Span::from_secs(3) {
                let mut group = 0;
                keepalives.send_group(|node| {
                    sent[node.index()] += 1;
                    group += 1;
                });
                assert!(group <= 16 && (group < links || links < 2), "{group} of {links}");
            }
            assert_eq!(sent[1..], vec![3; links]);
        }
    }
}
