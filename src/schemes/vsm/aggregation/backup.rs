//! The backup aggregator.

use super::message::{
    AggregationScheme, BACKUP_TIMEOUT, Snapshot, SphereId, ToAggregator, ToBackupAggregator, ToGateway,
};
use crate::{Context, NodeId, Time};

struct BackedUpSphere {
    id: SphereId,
    aggregator: NodeId,
    claim_at: Time,
    snapshot: Snapshot,
}

#[derive(Default)]
pub(crate) struct BackupAggregator {
    spheres: Vec<BackedUpSphere>,
}

impl BackupAggregator {
    pub fn on_message(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        from: NodeId,
        message: ToBackupAggregator,
    ) {
        match message {
            ToBackupAggregator::Heartbeat(id) => {
                self.heard_of(cx.now(), id, from);
                cx.send(from, &ToAggregator::HeartbeatAck(id).into());
            }
            ToBackupAggregator::Snapshot(id, snapshot) => {
                self.heard_of(cx.now(), id, from).snapshot = snapshot
            }
            ToBackupAggregator::Leaving(id) => {
                self.heard_of(cx.now(), id, from).claim_at = cx.now();
                self.on_tick(cx);
            }
        }
    }

    /// Puts off the claim to a sphere, which may be a new one.
    fn heard_of(&mut self, now: Time, id: SphereId, aggregator: NodeId) -> &mut BackedUpSphere {
        let claim_at = now + BACKUP_TIMEOUT;
        let at = self.index(id).unwrap_or(self.spheres.len());
        match self.spheres.get_mut(at) {
            Some(sphere) => (sphere.aggregator, sphere.claim_at) = (aggregator, claim_at),
            None => {
                self.spheres.push(BackedUpSphere { id, aggregator, claim_at, snapshot: Snapshot::default() })
            }
        }
        &mut self.spheres[at]
    }

    fn index(&self, id: SphereId) -> Option<usize> {
        self.spheres.iter().position(|sphere| sphere.id == id)
    }

    /// Claims the spheres of silent aggregators, until the gateway has granted or refused them.
    pub fn on_tick(&self, cx: &mut Context<'_, impl AggregationScheme>) {
        for sphere in &self.spheres {
            if sphere.claim_at <= cx.now() {
                cx.send(NodeId::SERVER, &ToGateway::Claim(sphere.id).into());
            }
        }
    }

    /// Stops backing a sphere up, and returns its last aggregator with the snapshot.
    pub fn remove(&mut self, id: SphereId) -> Option<(NodeId, Snapshot)> {
        let sphere = self.spheres.remove(self.index(id)?);
        Some((sphere.aggregator, sphere.snapshot))
    }
}
