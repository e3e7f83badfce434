//! A node's way into the network: its queue, then loss, delay and jitter.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::queue::Queue;
use super::{Matrix, Meter, NetworkSettings, ServerSettings};
use crate::ids::NodeId;
use crate::protocol::Setup;
use crate::random::{Purpose, Rng, Seed};
use crate::units::{Span, Time};
use crate::workload::Window;

/// One run's network, from which each node's link is cut.
pub(crate) struct Network {
    settings: NetworkSettings,
    server_cost: Span,
    /// A row for each site. Node `n` is at site `n % rows.len()`.
    rows: Vec<Arc<[Span]>>,
}

impl Network {
    pub fn new(settings: &NetworkSettings, server: &ServerSettings) -> Self {
        Self {
            settings: settings.clone(),
            server_cost: server.cost_per_datagram,
            rows: vec![Arc::from([settings.delay])],
        }
    }

    /// Gives each of at most so many nodes a site of its own, as far as they go round.
    pub fn with_matrix(mut self, matrix: &Matrix, nodes: usize, seed: Seed) -> Self {
        self.rows = matrix.draw(nodes, &mut seed.stream(Purpose::Sites, 0));
        self
    }

    /// Leaves delay and jitter to a real network. Queues and loss are still modelled.
    pub fn without_delay(mut self) -> Self {
        self.settings.jitter = Span::ZERO;
        self.rows = vec![Arc::from([Span::ZERO])];
        self
    }

    pub fn longest_delay(&self) -> Span {
        self.rows.iter().flat_map(|row| row.iter().copied()).max().unwrap_or_default() + self.settings.jitter
    }

    pub fn link(&self, node: &Setup) -> LinkSpec {
        let queue = match node.id {
            NodeId::SERVER => Queue::fifo(self.server_cost),
            _ => Queue::token_bucket(node.uplink, self.settings.burst_bytes),
        };
        let delays = self.rows[node.id.index() % self.rows.len()].clone();
        LinkSpec { queue, delays, jitter: self.settings.jitter, loss_pct: self.settings.loss_pct }
    }
}

/// All that one node needs to know of the network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LinkSpec {
    queue: Queue,
    /// One way, to each site.
    delays: Arc<[Span]>,
    jitter: Span,
    loss_pct: f64,
}

impl LinkSpec {
    /// Nothing that this node sends arrives sooner than this.
    pub fn shortest_delay(&self) -> Span {
        self.delays.iter().copied().min().unwrap_or_default() - self.jitter
    }

    pub fn longest_delay(&self) -> Span {
        self.delays.iter().copied().max().unwrap_or_default() + self.jitter
    }
}

pub(crate) struct Link {
    spec: LinkSpec,
    window: Window,
    at_server: bool,
    rng: Rng,
    pub meter: Meter,
}

impl Link {
    pub fn new(spec: LinkSpec, window: Window, node: NodeId, seed: Seed) -> Self {
        let rng = seed.stream(Purpose::Link, node.index());
        Self { spec, window, at_server: node == NodeId::SERVER, rng, meter: Meter::default() }
    }

    pub fn backlog(&self, now: Time) -> Span {
        self.spec.queue.backlog(now)
    }

    /// Queues a datagram to be sent. Returns when it leaves, or `None` if the queue is full.
    #[inline]
    pub fn enqueue_outgoing(&mut self, now: Time, bytes: usize) -> Option<Time> {
        self.meter.datagrams_sent += 1;
        self.meter.bytes_sent += bytes as u64;
        self.enqueue(now, bytes)
    }

    /// Queues a datagram that has arrived at the server, which may handle it at once, since what it sends in
    /// answer queues behind it.
    #[inline]
    pub fn enqueue_incoming(&mut self, now: Time) -> Option<Time> {
        self.enqueue(now, 0)
    }

    #[inline]
    fn enqueue(&mut self, now: Time, bytes: usize) -> Option<Time> {
        let work = self.spec.queue.cost(bytes);
        self.meter.link.note(self.window, now, &self.spec.queue, work);
        let through = self.spec.queue.admit(now, work);
        self.meter.note(self.window, now, through, bytes);
        if let Some(done) = through.filter(|_| self.at_server) {
            self.meter.note_service(self.window, done, work);
        }
        through
    }

    /// Gives the server's FIFO work that is no datagram.
    pub fn charge(&mut self, now: Time, work: Span) {
        self.meter.link.note(self.window, now, &self.spec.queue, work);
        self.meter.note_service(self.window, self.spec.queue.add(now, work), work);
    }

    pub fn window(&self) -> Window {
        self.window
    }

    /// How long a datagram that has left takes to reach `to`, or `None` if it is lost.
    #[inline]
    pub fn flight(&mut self, to: NodeId) -> Option<Span> {
        let LinkSpec { ref delays, jitter, loss_pct, .. } = self.spec;
        if loss_pct > 0.0 && self.rng.chance_pct(loss_pct) {
            return None;
        }
        let delay = if delays.len() == 1 { delays[0] } else { delays[to.index() % delays.len()] };
        // Close sites get less jitter, so that the mean stays the matrix's.
        let jitter = jitter.min(delay);
        Some(if jitter == Span::ZERO { delay } else { delay + self.rng.span_below(jitter * 2) - jitter })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flights(jitter: Span, loss_pct: f64) -> Vec<Option<Span>> {
        let spec = LinkSpec {
            queue: Queue::fifo(Span::ZERO),
            delays: Arc::from([Span::from_millis(20)]),
            jitter,
            loss_pct,
        };
        let window = Window { warmup: Span::ZERO, duration: Span::from_secs(1), drain: Span::ZERO };
        let mut link = Link::new(spec, window, NodeId::MEASURING, Seed::of_run(1, 0));
        (0..200_000).map(|_| link.flight(NodeId::SERVER)).collect()
    }

    #[test]
    fn losses_come_at_their_rate_and_independently() {
        let flights = flights(Span::ZERO, 5.0);
        let lost = flights.iter().filter(|flight| flight.is_none()).count();
        let lost_twice = flights.windows(2).filter(|pair| pair == &[None, None]).count();
        assert!(lost.abs_diff(10_000) < 400, "{lost} lost; the standard deviation is 97");
        assert!(
            lost_twice.abs_diff(500) < 95,
            "{lost_twice} lost twice in a row; the standard deviation is 23"
        );
    }

    #[test]
    fn jitter_is_uniform_about_the_delay() {
        let mut per_millisecond = [0usize; 10];
        for flight in flights(Span::from_millis(5), 0.0) {
            per_millisecond[flight.unwrap().as_nanos() as usize / 1_000_000 - 15] += 1;
        }
        assert!(per_millisecond.iter().all(|count| count.abs_diff(20_000) < 550), "{per_millisecond:?}");
    }
}
