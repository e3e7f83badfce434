//! Every node's address from each host, where some hosts are behind a NAT.
//!
//! A node behind one greets the server, which tells where the greeting came from. The node then greets all that are
//! outside, so that its NAT lets their datagrams in.

use std::net::SocketAddr;

use super::control::Instruction;
use crate::engine::hosts::control::{self, Order};
use crate::engine::hosts::fleet::Fleet;
use crate::ids::NodeId;

#[derive(Clone, Copy, Default)]
pub(super) struct Location {
    pub host: usize,
    pub worker: usize,
    pub port: u16,
    /// Behind a NAT, once the server has heard it.
    pub outer: Option<SocketAddr>,
}

impl Location {
    pub fn address_from(self, host: usize, fleet: &Fleet) -> SocketAddr {
        let outer = self.outer.filter(|_| fleet.crosses_nat(host, self.host));
        outer.unwrap_or_else(|| fleet.route(host, self.host, self.port))
    }
}

/// Those behind a NAT that the server has not heard yet.
pub(super) fn unheard(locations: &[Location], fleet: &Fleet) -> Vec<NodeId> {
    let is_unheard = |it: &Location| it.outer.is_none() && fleet.connected(it.host).nat.is_some();
    (0..locations.len()).filter(|node| is_unheard(&locations[*node])).map(NodeId::from_index).collect()
}

pub(super) fn have_greet_server(nodes: &[NodeId], locations: &[Location], fleet: &Fleet) {
    let server = locations[NodeId::SERVER.index()];
    for host in fleet.hosts() {
        let nodes: Vec<NodeId> =
            nodes.iter().copied().filter(|it| locations[it.index()].host == host).collect();
        if !nodes.is_empty() {
            let greet = Instruction::Greet { nodes, server: server.address_from(host, fleet) };
            fleet.send(host, Order::TellAll(control::encode(&greet)));
        }
    }
    fleet.send(server.host, Order::TellAll(control::encode(&Instruction::TellOfGreetings)));
}

pub(super) fn send_addresses(locations: &[Location], fleet: &Fleet) {
    for host in fleet.hosts() {
        let all: Vec<SocketAddr> = locations.iter().map(|it| it.address_from(host, fleet)).collect();
        let outside = locations.iter().zip(&all).filter(|(it, _)| fleet.crosses_nat(it.host, host));
        let outside_nat = outside.map(|(_, address)| *address).collect();
        fleet.send(host, Order::TellAll(control::encode(&Instruction::Addresses { all, outside_nat })));
    }
}
