//! Which nodes keep each group, what it has promised, and what becomes of those nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::ids::NodeId;
use crate::objects::{GroupId, ObjectId, Trade};
use crate::units::{Span, Time};
use crate::workload::{FaultKind, Workload};

/// What has become of a group, from the best to the worst excuse for a loss.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    /// One of its keepers has not crashed.
    Kept,
    /// All have, but far enough apart to have found others.
    CrashedInTurn,
    CrashedTogether,
    /// A restart has taken the last of its keepers, or the record of who they are.
    Restarted,
}

pub(super) struct Keepers {
    failure_window: Span,
    /// When each node's player goes, and whether it crashes, by index.
    /// After the peers come the servers that a restart ends.
    pub(super) departures: Vec<(Time, bool)>,
    restarts: Vec<Range<Time>>,
    stranded: BTreeSet<GroupId>,
    /// Each group's latest owner, and then its backups.
    keepers: BTreeMap<GroupId, Vec<NodeId>>,
    promises: BTreeMap<GroupId, (Vec<ObjectId>, Vec<Trade>)>,
}

impl Keepers {
    pub fn new(workload: &Workload) -> Self {
        let peers = workload.peers().map(|(_, peer)| (peer.session.departure, peer.session.crashes));
        let restarts = workload.phases.outages().filter(|outage| outage.kind == FaultKind::Restart);
        let restarts = Vec::from_iter(restarts.map(|restart| restart.during.clone()));
        let former_servers = restarts.iter().map(|restart| (restart.start, true));
        Self {
            failure_window: workload.objects.failure_window,
            departures: [(Time::NEVER, false)].into_iter().chain(peers).chain(former_servers).collect(),
            restarts,
            stranded: BTreeSet::new(),
            keepers: BTreeMap::new(),
            promises: BTreeMap::new(),
        }
    }

    /// To the checker, a server that will restart is a node of its own, which crashes then.
    pub fn identify(&self, now: Time, node: NodeId) -> NodeId {
        match self.restarts.iter().filter(|restart| restart.end > now).count() {
            to_come @ 1.. if node == NodeId::SERVER => NodeId::from_index(self.departures.len() - to_come),
            _ => node,
        }
    }

    /// Likewise for a group that only the server has ever kept, since the next server may use the name again.
    pub fn identify_group(&self, now: Time, group: GroupId) -> GroupId {
        let has_named_keepers = self.keepers.contains_key(&group);
        if has_named_keepers {
            group
        } else {
            GroupId { founder: self.identify(now, group.founder), ..group }
        }
    }

    fn is_former_server(&self, node: NodeId) -> bool {
        (self.departures.len() - self.restarts.len()..self.departures.len()).contains(&node.index())
    }

    /// When the server last starts.
    pub fn last_start(&self) -> Time {
        self.restarts.last().map_or(Time::START, |restart| restart.end)
    }

    pub fn on_kept_by(&mut self, now: Time, group: GroupId, nodes: Vec<NodeId>) {
        self.stranded.remove(&group);
        self.keepers.insert(group, nodes.into_iter().map(|node| self.identify(now, node)).collect());
    }

    /// It counts only after a restart, and not from a keeper that has been replaced.
    pub fn on_stranded(&mut self, now: Time, (node, group): (NodeId, GroupId)) {
        let is_keeper = self.keepers.get(&group).map_or(node == group.founder, |it| it.contains(&node));
        if is_keeper && self.restarts.first().is_some_and(|restart| restart.end <= now) {
            self.stranded.insert(group);
        }
    }

    pub fn on_rightful_commit(&mut self, group: GroupId) {
        self.stranded.remove(&group);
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

    /// One that has never named a backup has no excuse, unless it was the server's.
    pub fn fate(&self, group: GroupId) -> Fate {
        if self.stranded.contains(&group) || self.is_former_server(group.founder) {
            return Fate::Restarted;
        }
        let keepers = self.keepers.get(&group).map_or(&[][..], Vec::as_slice);
        let crashes = keepers.iter().map(|node| Some(self.departure(*node)).filter(|it| it.1).map(|it| it.0));
        let Some(crashes) = crashes.collect::<Option<Vec<Time>>>() else { return Fate::Kept };
        match crashes.iter().min().zip(crashes.iter().max()) {
            None => Fate::Kept,
            Some((first, last)) if *last - *first > self.failure_window => Fate::CrashedInTurn,
            Some(_) if keepers.iter().any(|it| self.is_former_server(*it)) => Fate::Restarted,
            Some(_) if keepers.iter().any(|it| *it != keepers[0]) => Fate::CrashedTogether,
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
