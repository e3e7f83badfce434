//! Opens the mappings that a worker's nodes need in their host's NAT, and keeps them open. None of it is the scheme's
//! traffic, or is counted.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use super::packet;
use crate::engine::hosts::control::Tag;
use crate::ids::NodeId;
use crate::units::{Span, Time};

/// Linux forgets a mapping that has had no answer after 30 s.
const RENEWAL_PERIOD: Span = Span::from_secs(15);
/// Renewals are spread over the period, but wake the worker no more often than this.
const SHORTEST_PAUSE: Span = Span::from_millis(50);

pub(super) struct Mappings {
    sockets: Arc<[UdpSocket]>,
    /// By socket.
    nodes: Vec<NodeId>,
    tag: Tag,
    outside: Vec<SocketAddr>,
    /// Since the start.
    renewed: u64,
    pub next_due: Time,
}

impl Mappings {
    pub fn new(sockets: Arc<[UdpSocket]>, nodes: Vec<NodeId>, tag: Tag) -> Self {
        Self { sockets, nodes, tag, outside: Vec::new(), renewed: 0, next_due: Time::NEVER }
    }

    /// One that is lost beyond the NAT has done its work.
    fn greet(&self, socket: usize, to: SocketAddr) {
        _ = self.sockets[socket].send_to(&packet::greeting(self.tag, self.nodes[socket]), to);
    }

    /// From those of these nodes that are here. They are in order.
    pub fn greet_server(&self, nodes: &[NodeId], server: SocketAddr) {
        let own = (0..self.nodes.len()).filter(|socket| nodes.binary_search(&self.nodes[*socket]).is_ok());
        own.for_each(|socket| self.greet(socket, server));
    }

    fn count(&self) -> u64 {
        (self.nodes.len() * self.outside.len()) as u64
    }

    fn renew(&self, number: u64) {
        let place = (number % self.count()) as usize;
        self.greet(place % self.nodes.len(), self.outside[place / self.nodes.len()]);
    }

    pub fn open(&mut self, outside: Vec<SocketAddr>) {
        self.next_due = if outside.is_empty() { Time::NEVER } else { Time::START };
        self.outside = outside;
        (0..self.count()).for_each(|number| self.renew(number));
    }

    pub fn renew_due(&mut self, now: Time) {
        if now < self.next_due {
            return;
        }
        let step = RENEWAL_PERIOD / self.count();
        let due = now.since_start().as_nanos() / step.as_nanos();
        (self.renewed..due).take(self.count() as usize).for_each(|number| self.renew(number));
        (self.renewed, self.next_due) = (due, (Time::START + step * (due + 1)).max(now + SHORTEST_PAUSE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mapping_is_opened_at_once_and_renewed_once_in_each_period() {
        let [own, near, far] = [(); 3].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        let mut mappings = Mappings::new([own].into(), vec![NodeId::MEASURING], [1, 2, 3, 4]);
        mappings.open([&near, &far].map(|it| it.local_addr().unwrap()).into());
        while mappings.next_due <= Time::START + RENEWAL_PERIOD * 2 {
            mappings.renew_due(mappings.next_due);
        }
        for socket in [near, far] {
            socket.set_read_timeout(Some(SHORTEST_PAUSE.into())).unwrap();
            assert_eq!(std::iter::from_fn(|| socket.recv(&mut [0; 16]).ok()).count(), 3);
        }
    }
}
