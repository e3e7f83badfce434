//! The messages of aggregation, which can touch several of a node's roles at once.

use super::VsmNode;
use crate::NodeId;
use crate::schemes::vsm::aggregation::{ToAggregator, ToClient};
use crate::schemes::vsm::overlay::{Contact, SiteId};
use crate::schemes::vsm::parameters::Cx;

impl VsmNode {
    pub(super) fn on_aggregator_message(&mut self, cx: &mut Cx<'_>, from: NodeId, message: ToAggregator) {
        let (now, overlay) = (cx.now(), &mut self.overlay);
        match message {
            ToAggregator::Assign(assignment) => {
                if let Some(peer) = &mut self.peer {
                    peer.client.detach(cx, overlay, &peer.avatar);
                }
                let backed_up = self.backup_aggregator.remove(assignment.sphere);
                self.aggregator.on_assignment(cx, overlay, assignment, backed_up);
            }
            ToAggregator::Revoke(sphere) => {
                self.backup_aggregator.remove(sphere);
                self.aggregator.dissolve(cx, overlay, sphere);
            }
            ToAggregator::Describe(sphere) => self.aggregator.describe(cx, sphere),
            ToAggregator::Refer(referral) => self.aggregator.on_referral(cx, overlay, referral),
            ToAggregator::Attach(request) => self.aggregator.on_attach(cx, overlay, request),
            ToAggregator::Report(site) => self.aggregator.on_report(now, overlay, from, site),
            ToAggregator::Detach { successor } => self.aggregator.release(cx, overlay, from, Some(successor)),
            ToAggregator::HandOver { site, neighbours } => self.on_hand_over(cx, from, site, &neighbours),
            ToAggregator::HeartbeatAck(sphere) => self.aggregator.on_heartbeat_ack(now, sphere, from),
        }
    }

    fn on_hand_over(&mut self, cx: &mut Cx<'_>, from: NodeId, site: SiteId, neighbours: &[Contact]) {
        if let Some(peer) = &mut self.peer
            && peer.avatar.id == site
        {
            peer.client.on_released(cx, &mut self.overlay, &peer.avatar, from);
        }
        if self.my_aggregator().is_none() {
            self.overlay.accept_hand_over(cx.now(), site, neighbours);
        }
    }

    pub(super) fn on_client_message(&mut self, cx: &mut Cx<'_>, from: NodeId, message: ToClient) {
        if matches!(message, ToClient::Invite { .. }) {
            if self.aggregator.is_active() {
                return;
            }
            // It may be about to give up the neighbours that these events are for.
            self.process_bucket(cx);
        }
        if let Some(peer) = &mut self.peer {
            peer.on_client_message(cx, &mut self.overlay, from, message);
        }
    }
}
