//! A worker's nodes, with all that is due to them. It has no socket and no clock.
//!
//! Every call is made as of the time when it was due, and then takes its turn on the node's own processor. So
//! what comes out is dated as on a machine that the node has to itself, and any later real time is the harness's.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::sender::{FrameBytes, Outgoing};
use crate::engine::station::{NodeFailure, Sink, Station, StationSpec};
use crate::ids::{EventId, NodeId};
use crate::network::{Meter, Processor, ServerSecond, Topology};
use crate::protocol::{Action, Arrival, Datagram, Observation, updates_in};
use crate::registry::NodeFactory;
use crate::units::{Span, Time};
use crate::workload::ScheduledAction;

/// A datagram that has been read, and waits for its node.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Incoming {
    /// When it reached the socket.
    pub came: Time,
    pub sequence: u64,
    pub node: usize,
    pub from: NodeId,
    /// How late it was sent.
    pub lateness: Span,
    pub wire_bytes: u32,
    pub frame: FrameBytes,
}

/// What the last call sent and observed.
#[derive(Default)]
pub(super) struct Output {
    node: usize,
    sent: u64,
    pub datagrams: Vec<Outgoing>,
    pub observations: Vec<(Time, NodeId, Observation)>,
}

impl Sink for Output {
    fn send(&mut self, _: NodeId, due: Time, Datagram { to, frame, wire_bytes, .. }: Datagram<'_>) {
        self.sent += 1;
        let (frame, wire_bytes) = (frame.into(), wire_bytes as u32);
        self.datagrams.push(Outgoing { due, sequence: self.sent, socket: self.node, to, wire_bytes, frame });
    }

    fn observe(&mut self, now: Time, node: NodeId, observation: Observation) {
        self.observations.push((now, node, observation));
    }
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    node: usize,
    pub due: Time,
    pub is_arrival: bool,
}

struct LiveNode {
    id: NodeId,
    station: Station,
    processor: Processor,
}

pub(super) struct Nodes {
    nodes: Vec<LiveNode>,
    indices: FxHashMap<NodeId, usize>,
    /// The peers that have joined or are about to, and have not left yet.
    present: Vec<usize>,
    actions: VecDeque<ScheduledAction>,
    /// Later actions have not come yet.
    scheduled_until: Time,
    wake_ups: BinaryHeap<Reverse<(Time, usize)>>,
    incoming: BinaryHeap<Reverse<Incoming>>,
    /// The orchestrator has been told that nothing more happens before this.
    reported_until: Time,
    pub output: Output,
    /// Nothing that they send is due sooner than this.
    pub shortest_delay: Span,
}

impl Nodes {
    pub fn new(
        factory: &dyn NodeFactory,
        specs: Vec<StationSpec>,
        topology: &Arc<Topology>,
    ) -> Result<Self, NodeFailure> {
        let node = |spec: StationSpec| {
            let (id, processor) = (spec.setup.id, Processor::new(spec.window, &topology.phases));
            Station::new(factory, spec, topology).map(|station| LiveNode { id, processor, station })
        };
        Ok(Self {
            shortest_delay: specs.iter().map(|spec| spec.link.shortest_delay).min().unwrap_or_default(),
            indices: specs.iter().map(|spec| spec.setup.id).zip(0..).collect(),
            nodes: specs.into_iter().map(node).collect::<Result<_, _>>()?,
            present: Vec::new(),
            actions: VecDeque::new(),
            scheduled_until: Time::START,
            wake_ups: BinaryHeap::new(),
            incoming: BinaryHeap::new(),
            reported_until: Time::START,
            output: Output::default(),
        })
    }

    pub fn schedule(&mut self, actions: Vec<ScheduledAction>, until: Time) {
        self.present.retain(|node| !self.nodes[*node].station.free_if_departed(self.reported_until));
        let joining = actions.iter().filter(|scheduled| matches!(scheduled.action, Action::Join(_)));
        self.present.extend(joining.map(|scheduled| self.indices[&scheduled.node]));
        self.actions.extend(actions);
        self.scheduled_until = until;
    }

    pub fn queue(&mut self, incoming: Incoming) {
        self.incoming.push(Reverse(incoming));
    }

    pub fn waiting_datagrams(&self) -> usize {
        self.incoming.len()
    }

    /// The next action's, arrival's and timer's times.
    fn heads(&self) -> [Time; 3] {
        let scheduled = self.actions.front().map(|scheduled| scheduled.time);
        let (arrival, wake_up) =
            (self.incoming.peek().map(|it| it.0.came), self.wake_ups.peek().map(|it| it.0.0));
        // Nothing is due past the actions that have come.
        [scheduled, arrival, wake_up]
            .map(|due| due.filter(|due| *due < self.scheduled_until).unwrap_or(Time::NEVER))
    }

    pub fn next_call(&self) -> Time {
        let [scheduled, arrival, wake_up] = self.heads();
        scheduled.min(arrival).min(wake_up)
    }

    /// The latest time for the next call. An action or a timer can wait until its first datagram could be due,
    /// which saves the process a wake-up.
    pub fn deadline(&self) -> Time {
        let [scheduled, arrival, wake_up] = self.heads();
        arrival.min(scheduled.min(wake_up) + self.shortest_delay)
    }

    /// Promises that no later call has an effect before the returned time, which is at most `latest`.
    pub fn settle(&mut self, latest: Time) -> Time {
        let all_busy_until = self.nodes.iter().map(|node| node.processor.free_at()).min().unwrap_or_default();
        let next = self.next_call().min(self.scheduled_until);
        self.reported_until = self.reported_until.max(next.min(latest));
        next.max(all_busy_until).min(latest)
    }

    /// Makes the next call, and leaves what it did in `output`.
    pub fn call(&mut self) -> Result<Call, NodeFailure> {
        let ([action_due, arrival_due, _], due) = (self.heads(), self.next_call());
        if action_due == due
            && let Some(scheduled) = self.actions.pop_front()
        {
            let call = Call { node: self.indices[&scheduled.node], due, is_arrival: false };
            return self.visit(call, |station, output| station.act(due, scheduled.action, output));
        }
        if arrival_due == due
            && let Some(Reverse(Incoming { came, node, from, lateness, wire_bytes, frame, .. })) =
                self.incoming.pop()
        {
            // It can have lain unread while later calls were made.
            let due = came.max(self.nodes[node].processor.reached()).max(self.reported_until);
            let lateness = lateness + (due - came);
            let arrival = Arrival { from, frame: &frame, wire_bytes, lateness, was_relayed: false };
            let call = Call { node, due, is_arrival: true };
            return self.visit(call, |station, output| station.receive(due, arrival, output));
        }
        let Reverse((_, node)) = self.wake_ups.pop().expect("a call is due");
        let due = due.max(self.nodes[node].processor.reached());
        self.visit(Call { node, due, is_arrival: false }, |station, output| station.wake(due, output))
    }

    /// Runs one call on a station, and books its new deadline.
    fn visit(
        &mut self,
        call: Call,
        work: impl FnOnce(&mut Station, &mut Output) -> Result<(), NodeFailure>,
    ) -> Result<Call, NodeFailure> {
        let station = &mut self.nodes[call.node].station;
        let booked = station.deadline();
        self.output.node = call.node;
        work(station, &mut self.output)?;
        if station.deadline() != booked && station.deadline() != Time::NEVER {
            self.wake_ups.push(Reverse((station.deadline(), call.node)));
        }
        // A deadline that has moved is not worth waking for.
        while self
            .wake_ups
            .peek()
            .is_some_and(|&Reverse((due, node))| self.nodes[node].station.deadline() > due)
        {
            self.wake_ups.pop();
        }
        Ok(call)
    }

    /// Charges a call's computing time to its node, and delays its output to match. Returns when it was done.
    pub fn charge(&mut self, call: Call, computing: Span) -> Time {
        let done = self.nodes[call.node].processor.run(call.due, computing);
        for datagram in &mut self.output.datagrams {
            datagram.due += done - call.due;
        }
        for (time, ..) in &mut self.output.observations {
            *time += done - call.due;
        }
        done
    }

    /// The server's traffic so far in that second of the window.
    pub fn server_second(&self, index: usize) -> Option<ServerSecond> {
        self.nodes[*self.indices.get(&NodeId::SERVER)?].station.meter().seconds.get(index).copied()
    }

    pub fn malformed(&self) -> u64 {
        self.nodes.iter().map(|node| node.station.malformed()).sum()
    }

    /// Ends the run. Leaves in `output` the updates that wait here or in `unsent`, and returns the meters.
    pub fn close(&mut self, now: Time, unsent: Vec<Outgoing>) -> Vec<(NodeId, Meter)> {
        let mut waiting: Vec<(EventId, NodeId)> = Vec::new();
        for scheduled in &self.actions {
            if let Action::Publish(update) = &scheduled.action {
                waiting.push((update.id, scheduled.node));
            }
        }
        let unread = self.incoming.iter().map(|Reverse(it)| (&it.frame, self.nodes[it.node].id));
        for (frame, to) in unread.chain(unsent.iter().map(|it| (&it.frame, it.to))) {
            waiting.extend(updates_in(frame).iter().map(|update| (update.id, to)));
        }
        for (event, to) in waiting {
            self.output.observe(now, to, Observation::UnderWay { event, to });
        }
        let meter = |LiveNode { id, station, processor }: LiveNode| {
            let mut meter = station.close(now, &mut self.output);
            meter.computing = Some(Box::new(processor.into_demand()));
            (id, meter)
        };
        self.nodes.drain(..).map(meter).collect()
    }
}
