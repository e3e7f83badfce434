//! How large the peers' AoPs are, for the schemes that have them.

use serde::{Deserialize, Serialize};

use super::column::{Better, Column, Reading, Tally, ratio};
use crate::ids::NodeId;
use crate::units::Time;
use crate::workload::Workload;

/// The member lists that the peers held when the window closed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct MemberCount {
    pub peers: u64,
    pub members: u64,
}

impl Tally for MemberCount {
    const COLUMNS: &[Reading<Self>] =
        &[(Column::mean("aop_members_mean", "Mean AoP size (members)").better(Better::Neither), |it| {
            ratio(it.members as f64, it.peers as f64)
        })];

    fn merge(&mut self, other: &Self) {
        self.peers += other.peers;
        self.members += other.members;
    }
}

/// Each node's latest count, by index.
#[derive(Default)]
pub(super) struct MemberLists(Vec<Option<u32>>);

impl MemberLists {
    pub fn note(&mut self, workload: &Workload, now: Time, node: NodeId, members: u32) {
        if now < workload.window.closes() {
            self.0.resize(workload.nodes(), None);
            self.0[node.index()] = Some(members);
        }
    }

    pub fn count(&self, workload: &Workload) -> MemberCount {
        let present = workload.peers().filter(|(_, peer)| peer.session.departure >= workload.window.closes());
        present.filter_map(|(id, _)| *self.0.get(id.index())?).fold(MemberCount::default(), |sum, members| {
            MemberCount { peers: sum.peers + 1, members: sum.members + u64::from(members) }
        })
    }
}
