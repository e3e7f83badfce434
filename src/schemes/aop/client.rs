//! What the server knows of one peer, and the member lists that it has sent there.

use super::message::Version;
use super::rules::Rules;
use crate::schemes::directory::Member;
use crate::{Circle, NodeId, Span, Time};

/// A replaced list is kept this long after the peer has reported a newer one, for updates that were overtaken.
const LIST_GRACE: Span = Span::from_secs(21);
/// A peer that never reports a newer list cannot make the history grow without end.
const MAX_LISTS: usize = 1024;

/// A member list that an update under way may still name.
struct SentList {
    version: Version,
    members: Vec<NodeId>,
    /// When the peer was first seen to have a newer one.
    outdated: Option<Time>,
}

/// It outlives the peer's presence, since versions must not start again.
#[derive(Default)]
pub(super) struct Client {
    /// `None` for a peer that has left or fallen silent.
    pub latest: Option<Member>,
    pub budget: u32,
    pub reported_list: Version,
    /// Counted in refreshes, not by the clock, so that a server that stalls forgets no one.
    pub silent_refreshes: u32,
    pub has_timer: bool,
    /// It is near a superpeer's zone, but not in it. Another superpeer tends its AoP, and tells who sees it.
    pub is_visitor: bool,
    /// Oldest first.
    lists: Vec<SentList>,
    pub area: Option<Circle>,
    /// The peers that have this one as a member, where moves are forwarded.
    pub watchers: Vec<NodeId>,
}

impl Client {
    pub fn members(&self) -> &[NodeId] {
        self.lists.last().map_or(&[], |list| &list.members)
    }

    /// Empty if that list is no longer kept.
    pub fn members_in(&self, version: Version) -> &[NodeId] {
        self.lists.iter().rfind(|list| list.version == version).map_or(&[], |list| &list.members)
    }

    pub fn version(&self) -> Version {
        self.lists.last().map_or(0, |list| list.version)
    }

    pub fn is_silent(&self, rules: &Rules) -> bool {
        self.silent_refreshes > 2
            && rules.refresh * u64::from(self.silent_refreshes - 1) >= rules.longest_silence()
    }

    /// A peer that names a list before it was sent any has that from a former server. Versions go on from there.
    pub fn note_reported_list(&mut self, version: Version) {
        self.reported_list = version;
        if self.lists.is_empty() && version != 0 {
            self.lists.push(SentList { version, members: Vec::new(), outdated: None });
        }
    }

    /// Should it come back, its versions go on from those of the superpeer that it has had meanwhile.
    pub fn become_visitor(&mut self) {
        (self.is_visitor, self.budget) = (true, 0);
        self.lists.clear();
    }

    pub fn push_list(&mut self, members: Vec<NodeId>) {
        self.lists.push(SentList { version: self.version().wrapping_add(1), members, outdated: None });
    }

    /// Keeps only its latest version.
    pub fn shrink_if_gone(&mut self) {
        if self.latest.is_none() {
            self.lists.drain(..self.lists.len().saturating_sub(1));
            self.lists.shrink_to_fit();
            self.watchers.shrink_to_fit();
        }
    }

    pub fn prune_lists(&mut self, now: Time) {
        let in_use = self.lists.iter().position(|list| list.version == self.reported_list).unwrap_or(0);
        for list in &mut self.lists[..in_use] {
            list.outdated.get_or_insert(now);
        }
        let has_expired = |list: &&SentList| list.outdated.is_some_and(|since| since + LIST_GRACE < now);
        let expired = self.lists.iter().take_while(has_expired).count();
        self.lists.drain(..expired.max(self.lists.len().saturating_sub(MAX_LISTS)));
    }
}
