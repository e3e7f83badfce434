//! Which nodes keep each group, what it has promised, and what becomes of those nodes.

use std::collections::BTreeMap;

use crate::ids::NodeId;
use crate::objects::{GroupId, ObjectId, Trade};
use crate::units::{Span, Time};
use crate::workload::Workload;

/// What has become of a group, from the best to the worst excuse for a loss.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    /// One of its keepers has not crashed.
    Kept,
    /// All have, but far enough apart to have found others.
    CrashedInTurn,
    CrashedTogether,
}

pub(super) struct Keepers {
    failure_window: Span,
    /// When each node's player goes, and whether it crashes, by index.
    departures: Vec<(Time, bool)>,
    /// Each group's latest owner, and then its backups.
    keepers: BTreeMap<GroupId, Vec<NodeId>>,
    promises: BTreeMap<GroupId, (Vec<ObjectId>, Vec<Trade>)>,
}

impl Keepers {
    pub fn new(workload: &Workload) -> Self {
        let peers = workload.peers().map(|(_, peer)| (peer.session.departure, peer.session.crashes));
        Self {
            failure_window: workload.objects.failure_window,
            departures: [(Time::NEVER, false)].into_iter().chain(peers).collect(),
            keepers: BTreeMap::new(),
            promises: BTreeMap::new(),
        }
    }

    pub fn on_crash(&mut self, now: Time, node: NodeId) {
        self.departures[node.index()] = (now, true);
    }

    pub fn on_kept_by(&mut self, group: GroupId, nodes: Vec<NodeId>) {
        self.keepers.insert(group, nodes);
    }

    pub fn on_promises(&mut self, holder: (NodeId, GroupId), objects: Vec<ObjectId>, trades: Vec<Trade>) {
        if !self.is_rightful_owner(holder) {
            return;
        }
        if objects.is_empty() && trades.is_empty() {
            self.promises.remove(&holder.1);
        } else {
            self.promises.insert(holder.1, (objects, trades));
        }
    }

    /// When a node's player goes, and whether it crashes. A scheme can name one that was never there.
    pub fn departure(&self, node: NodeId) -> (Time, bool) {
        self.departures.get(node.index()).copied().unwrap_or((Time::START, false))
    }

    /// An owner that has been replaced may not have heard of it yet. Only what it commits can do harm.
    pub fn is_rightful_owner(&self, (node, group): (NodeId, GroupId)) -> bool {
        self.keepers.get(&group).is_none_or(|keepers| keepers.first() == Some(&node))
    }

    /// One that has never named a backup has no excuse.
    pub fn fate(&self, group: GroupId) -> Fate {
        let keepers = self.keepers.get(&group).map_or(&[][..], Vec::as_slice);
        let crashes = keepers.iter().map(|node| Some(self.departure(*node)).filter(|it| it.1).map(|it| it.0));
        let Some(crashes) = crashes.collect::<Option<Vec<Time>>>() else { return Fate::Kept };
        match crashes.iter().min().zip(crashes.iter().max()) {
            None => Fate::Kept,
            Some((first, last))
                if keepers.iter().any(|it| *it != keepers[0]) && *last - *first <= self.failure_window =>
            {
                Fate::CrashedTogether
            }
            Some(_) => Fate::CrashedInTurn,
        }
    }

    pub fn awaiting_object(&self, id: ObjectId) -> impl Iterator<Item = GroupId> {
        self.promises.iter().filter(move |(_, (objects, _))| objects.contains(&id)).map(|(group, _)| *group)
    }

    pub fn awaiting_trade(&self, trade: Trade) -> impl Iterator<Item = GroupId> {
        self.promises.iter().filter(move |(_, (_, trades))| trades.contains(&trade)).map(|(group, _)| *group)
    }
}
