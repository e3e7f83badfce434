//! A node's way into the network and out of it: its queues, and each leg's loss, delay and jitter.

use std::sync::Arc;

use super::demand::Demand;
use super::meter::Meter;
use super::queue::Queue;
use super::settings::{LONGEST_QUEUE, Leg};
use super::topology::{LinkSpec, Topology};
use crate::ids::NodeId;
use crate::protocol::Loss;
use crate::random::{Purpose, Rng};
use crate::units::{Span, Time};
use crate::workload::{Fault, FaultKind, Phases, Window};

/// A queue that most runs do not have.
struct Bottleneck {
    queue: Queue,
    demand: Demand,
}

impl Bottleneck {
    fn of(queue: Option<Queue>, phases: &Arc<Phases>) -> Option<Box<Self>> {
        queue.map(|queue| Box::new(Self { queue, demand: Demand::over(phases) }))
    }

    fn offer(&mut self, window: Window, now: Time, bytes: usize) -> Option<Time> {
        let (work, limit) = (self.queue.cost(bytes), self.queue.limit);
        self.demand.offer(window, now, &mut self.queue, work, limit)
    }
}

/// What a peer needs to receive comes first, in one cache line.
#[repr(C)]
pub(crate) struct Link {
    downlink: Option<Box<Bottleneck>>,
    bytes_in: u64,
    window: Window,
    node: NodeId,
    topology: Arc<Topology>,
    queue: Queue,
    server_uplink: Option<Box<Bottleneck>>,
    delays: Arc<[Span]>,
    pub meter: Meter,
    rng: Rng,
    has_healed: bool,
}

impl Link {
    pub fn new(spec: LinkSpec, topology: &Arc<Topology>, window: Window, node: NodeId) -> Self {
        Self {
            downlink: Bottleneck::of(spec.downlink, &topology.phases),
            bytes_in: 0,
            window,
            node,
            topology: topology.clone(),
            queue: spec.queue,
            server_uplink: Bottleneck::of(spec.server_uplink, &topology.phases),
            delays: spec.delays,
            rng: topology.seed.stream(Purpose::Link, node.index()),
            meter: Meter { link: Demand::over(&topology.phases), ..Meter::default() },
            has_healed: false,
        }
    }

    pub fn window(&self) -> Window {
        self.window
    }

    pub fn phases(&self) -> &Arc<Phases> {
        &self.topology.phases
    }

    /// How long a datagram that is sent now would wait.
    pub fn backlog(&self, now: Time) -> Span {
        let behind = self.server_uplink.as_ref().map_or(Span::ZERO, |uplink| uplink.queue.backlog(now));
        self.queue.backlog(now).max(behind)
    }

    /// The part of that which is a peer's uplink, or the server's FIFO.
    pub fn first_backlog(&self, now: Time) -> Span {
        self.queue.backlog(now)
    }

    /// The same for one that arrives now.
    pub fn downlink_backlog(&self, now: Time) -> Span {
        self.downlink.as_ref().map_or(Span::ZERO, |downlink| downlink.queue.backlog(now))
    }

    /// Queues a datagram to be sent. Returns when it leaves, or `None` if a queue is full. A busy server sends
    /// late, and drops only what comes in.
    #[inline]
    pub fn enqueue_outgoing(&mut self, now: Time, bytes: usize) -> Option<Time> {
        self.meter.datagrams_sent += 1;
        self.meter.bytes_sent += bytes as u64;
        let mut leaves = self.enqueue(
            now,
            bytes,
            if self.node == NodeId::SERVER { LONGEST_QUEUE } else { self.queue.limit },
        );
        if let Some(uplink) = &mut self.server_uplink {
            leaves = leaves.and_then(|served| uplink.offer(self.window, served, bytes));
        }
        self.meter.note(self.window, now, leaves);
        if let Some(leaves) = leaves.filter(|leaves| self.window.contains(*leaves)) {
            self.meter.bytes_out += bytes as u64;
            if self.node == NodeId::SERVER {
                self.meter.second(self.window, leaves).bytes_out += bytes as u64;
            }
        }
        leaves
    }

    /// Takes in a datagram that has arrived. Returns when its node may have it, or `None` if a queue is full. The
    /// server may at once, since what it sends in answer queues behind it.
    #[inline]
    pub fn enqueue_incoming(&mut self, now: Time, bytes: usize) -> Option<Time> {
        let mut through = now;
        if self.node == NodeId::SERVER {
            let served = self.enqueue(now, bytes, self.queue.limit);
            self.meter.note(self.window, now, served);
            served?;
        } else if let Some(downlink) = &mut self.downlink {
            let passed = downlink.offer(self.window, now, bytes);
            self.meter.note(self.window, now, passed);
            through = passed?;
        }
        if self.window.contains(through) {
            self.bytes_in += bytes as u64;
            if self.node == NodeId::SERVER {
                self.meter.second(self.window, through).bytes_in += bytes as u64;
            }
        }
        Some(through)
    }

    #[inline(always)]
    fn enqueue(&mut self, now: Time, bytes: usize, limit: Span) -> Option<Time> {
        let work = self.queue.cost(bytes);
        let through = self.meter.link.offer(self.window, now, &mut self.queue, work, limit);
        if let Some(done) = through.filter(|_| self.node == NodeId::SERVER) {
            self.meter.note_service(self.window, done, work);
        }
        through
    }

    /// Gives the server's FIFO work that is no datagram.
    pub fn charge(&mut self, now: Time, work: Span) {
        self.meter.link.note(self.window, now, &self.queue, work);
        self.meter.note_service(self.window, self.queue.add(now, work), work);
    }

    /// When a datagram that leaves then reaches `to`, or `None` if it is lost.
    #[inline]
    pub fn fly(&mut self, leaves: Time, to: NodeId) -> Option<Time> {
        if self.topology.is_exact {
            return Some(leaves + self.delays[self.topology.site_of(to)]);
        }
        self.fly_by_chance(leaves, to)
    }

    #[inline]
    fn fly_by_chance(&mut self, mut leaves: Time, to: NodeId) -> Option<Time> {
        if !self.topology.phases.faults.is_empty() {
            leaves = self.pass_faults(leaves, to)?;
        }
        let core = Leg { delay: self.delays[self.topology.site_of(to)], ..self.topology.core };
        let path = [self.node.min(to), self.node.max(to)];
        if !self.topology.has_access_links {
            return self.cross(core, path, leaves);
        }
        let entered = self.cross(self.topology.access(self.node), [self.node; 2], leaves)?;
        let crossed = self.cross(core, path, entered)?;
        self.cross(self.topology.access(to), [to; 2], crossed)
    }

    #[inline(never)]
    fn pass_faults(&mut self, leaves: Time, to: NodeId) -> Option<Time> {
        let ends = [self.node, to];
        if self.topology.cut_until(ends, leaves).is_some() {
            return None;
        }
        let legs = Vec::from_iter(ends.into_iter().flat_map(|end| self.topology.degradations(end, leaves)));
        legs.into_iter().try_fold(leaves, |time, leg| self.cross(leg, ends, time))
    }

    /// To `to` and back at that time, with no jitter and no queue.
    pub fn round_trip(&self, to: NodeId, time: Time) -> Span {
        let legs = [self.node, to]
            .into_iter()
            .flat_map(|end| self.topology.degradations(end, time).chain([self.topology.access(end)]));
        legs.fold(self.delays[self.topology.site_of(to)], |sum, leg| sum + leg.delay) * 2
    }

    /// Why a datagram that left then was lost in flight. On a link that a fault has made lossy, that is the fault.
    pub fn loss_in_flight(&self, leaves: Time, to: NodeId) -> Loss {
        let ends = [self.node, to];
        let mut legs = ends.into_iter().flat_map(|end| self.topology.degradations(end, leaves));
        let is_planned =
            self.topology.cut_until(ends, leaves).is_some() || legs.any(|leg| leg.loss.pct > 0.0);
        if is_planned { Loss::Fault } else { Loss::Link }
    }

    /// The server goes on: after a pause with the work that it had, and after a restart with none.
    pub fn resume_after(&mut self, outage: &Fault) {
        for queue in self.server_uplink.iter_mut().map(|it| &mut it.queue).chain([&mut self.queue]) {
            if outage.kind == FaultKind::Pause { queue.put_off(&outage.during) } else { queue.clear() }
        }
    }

    /// `ends` name the leg, whose spells of loss are the same in both directions.
    #[inline(always)]
    fn cross(&mut self, Leg { delay, jitter, loss }: Leg, ends: [NodeId; 2], time: Time) -> Option<Time> {
        if !self.has_healed && loss.strikes(time, || self.topology.seed_of_leg(ends), &mut self.rng) {
            return None;
        }
        // Close sites get less jitter, so that the mean stays the matrix's.
        let jitter = jitter.min(delay);
        Some(
            time + if jitter == Span::ZERO {
                delay
            } else {
                delay + self.rng.span_below(jitter * 2) - jitter
            },
        )
    }

    /// From now on nothing is lost, and nothing waits.
    pub fn heal(&mut self) {
        self.has_healed = true;
        let bottlenecks = self.downlink.iter_mut().chain(&mut self.server_uplink).map(|it| &mut it.queue);
        for queue in bottlenecks.chain([&mut self.queue]) {
            *queue = Queue::fifo(Span::ZERO, Span::ZERO, queue.limit);
        }
    }

    pub fn into_meter(self) -> Meter {
        let demand = |bottleneck: Option<Box<Bottleneck>>| bottleneck.map(|it| Box::new(it.demand));
        let (downlink, server_uplink) = (demand(self.downlink), demand(self.server_uplink));
        Meter { bytes_in: self.bytes_in, downlink, server_uplink, ..self.meter }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::run_setup::RunSetup;
    use crate::testing::scenario;

    /// From one node to another, a millisecond apart.
    fn flights(network: &str, [from, to]: [NodeId; 2]) -> Vec<Option<Span>> {
        let scenario = scenario(&format!("peers = 2\n[network]\n{network}"));
        let RunSetup { network, workload, .. } = RunSetup::new(&scenario, 0);
        let mut link = Link::new(network.link(from), &network.topology, workload.window, from);
        let times = (0..200_000).map(|ms| Time::START + Span::from_millis(ms));
        times.map(|time| Some(link.fly(time, to)? - time)).collect()
    }

    const UP: [NodeId; 2] = [NodeId::MEASURING, NodeId::SERVER];
    const DOWN: [NodeId; 2] = [NodeId::SERVER, NodeId::MEASURING];

    #[test]
    fn losses_come_at_their_rate_and_independently() {
        let flights = flights("loss_pct = 5", UP);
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
        for flight in flights("jitter = '5ms'", UP) {
            per_millisecond[flight.unwrap().as_nanos() as usize / 1_000_000 - 15] += 1;
        }
        assert!(per_millisecond.iter().all(|count| count.abs_diff(20_000) < 550), "{per_millisecond:?}");
    }

    #[test]
    fn an_access_link_delays_both_directions_and_loses_both_in_the_same_spells() {
        let wifi = "classes = [{ share_pct = 100, delay = '15ms', loss_pct = 20, loss_burst = '200ms' }]";
        let (up, down) = (flights(wifi, UP), flights(wifi, DOWN));
        assert!(up.contains(&None) && up.iter().flatten().all(|flight| *flight == Span::from_millis(35)));
        assert_eq!(up[20..], down[..down.len() - 20], "what comes down meets the link 20 ms after it left");
    }
}
