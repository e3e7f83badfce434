//! One node as both engines see it: its runtime behind its modelled link.

mod departed;
mod outages;
mod outside;
mod queued;
mod sink;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::departed::Departed;
use self::outside::{Call, Outside};
pub(crate) use self::sink::Sink;
use crate::ids::NodeId;
use crate::measure::FrameTimes;
use crate::network::{Link, LinkSpec, Meter, Topology};
use crate::protocol::{Action, Arrival, CallError, Endpoint, Loss, Observation, Port, Setup};
use crate::random::{Purpose, Seed};
use crate::registry::NodeFactory;
use crate::units::{Span, Time};
use crate::workload::{FaultKind, Window};

const VIEW_PERIOD: Span = Span::from_secs(1);
const LONGEST_HANDOVER: Span = Span::from_secs(120);

/// All that a process needs, besides the scheme, to run one node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StationSpec {
    pub setup: Setup,
    pub link: LinkSpec,
    pub window: Window,
    pub seed: Seed,
    /// How many ids the run has.
    pub nodes: usize,
    /// From then on it hears nothing, and what is still in its uplink is lost.
    pub crashes_at: Time,
    /// When to ask for its shapes, if at all.
    pub frame_times: Option<FrameTimes>,
    /// Whether its link loses and holds up nothing once the drain is over.
    pub heals: bool,
}

/// A node panicked or broke a rule, which fails the run.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{node} {what}")]
pub(crate) struct NodeFailure {
    pub node: NodeId,
    pub what: String,
}

impl From<(NodeId, String)> for NodeFailure {
    fn from((node, what): (NodeId, String)) -> Self {
        Self { node, what }
    }
}

impl NodeFailure {
    pub fn at_start(node: NodeId, reason: &str) -> Self {
        Self { node, what: format!("could not start: {reason}") }
    }

    fn of_panic(node: NodeId, panic: Box<dyn Any + Send>) -> Self {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Self { node, what: format!("panicked: {}", text.unwrap_or("no message")) }
    }
}

/// Calls must come in order of time.
///
/// A large simulation waits mostly for memory, so all that a peer needs to receive is in the first two cache lines.
#[repr(C, align(64))]
pub(crate) struct Station {
    endpoint: Box<dyn Endpoint>,
    /// When it is in the world: from its first action until it has handed over, crashes or is stopped.
    present: std::ops::Range<Time>,
    /// The node's own, and that of what lies outside it.
    deadline: Time,
    /// The earliest of the next view, the next shapes and its healing.
    next_sample: Time,
    outside: Outside,
    malformed: u32,
    has_yet_to_heal: bool,
    /// [`Time::NEVER`] until its player leaves.
    left_at: Time,
    next_view: Time,
    shapes: Option<Box<ShapeTimes>>,
}

// A million of them take most of a large run's memory.
const _: () = assert!(size_of::<Station>() <= 512);

/// When a node that is in the picture is asked for its shapes.
struct ShapeTimes {
    next: Time,
    all: FrameTimes,
}

impl Station {
    pub fn new(
        factory: &dyn NodeFactory,
        spec: StationSpec,
        topology: &Arc<Topology>,
    ) -> Result<Self, NodeFailure> {
        let StationSpec { setup, link, window, seed, nodes, crashes_at, frame_times, heals } = spec;
        let id = setup.id;
        let new_node = |seed| {
            catch_unwind(AssertUnwindSafe(|| factory.node(&setup, seed)))
                .map_err(|panic| NodeFailure::of_panic(id, panic))
        };
        let (endpoint, link) = (new_node(seed)?, Link::new(link, topology, window, id));
        let mut outside = Outside::new(id, nodes, crashes_at, link, topology);
        for outage in topology.phases.outages().filter(|_| id == NodeId::SERVER) {
            // With the same seed it would draw its former nonces again.
            let successor =
                || new_node(seed.child(Purpose::Fault, outage.during.end.since_start().as_nanos()));
            outside.plan_outage(outage, (outage.kind == FaultKind::Restart).then(successor).transpose()?);
        }
        Ok(Self {
            endpoint,
            present: Time::NEVER..outside.stops_at,
            outside,
            deadline: Time::NEVER,
            malformed: 0,
            left_at: Time::NEVER,
            has_yet_to_heal: heals,
            next_sample: window.opens(),
            next_view: window.opens(),
            shapes: frame_times.map(|all| {
                Box::new(ShapeTimes { next: all.next_after(Time::START).min(window.closes()), all })
            }),
        })
    }

    pub fn id(&self) -> NodeId {
        self.outside.id
    }

    #[inline]
    pub fn is_present(&self, now: Time) -> bool {
        self.present.contains(&now)
    }

    /// When [`wake`](Self::wake) should next be called.
    #[inline]
    pub fn deadline(&self) -> Time {
        if self.deadline < self.present.end { self.deadline } else { Time::NEVER }
    }

    /// Reads a little of the station, to bring it into the cache.
    #[inline]
    pub fn warm(&self) {
        std::hint::black_box((self.deadline, self.outside.link.window().warmup));
    }

    /// The same for its runtime.
    #[inline]
    pub fn warm_node(&self) {
        std::hint::black_box(self.endpoint.deadline());
    }

    /// The same for what sending needs.
    #[inline]
    pub fn warm_link(&self) {
        let link = &self.outside.link;
        std::hint::black_box((link.backlog(Time::START), link.meter.bytes_sent, link.meter.link.offered));
    }

    /// Datagrams that were none of this scheme's.
    pub fn malformed(&self) -> u64 {
        self.malformed.into()
    }

    /// So far.
    pub fn meter(&self) -> &Meter {
        &self.outside.link.meter
    }

    /// Frees the node of a peer that has left for good, and returns whether it is one. No call before `now` may follow.
    pub fn free_if_departed(&mut self, now: Time) -> bool {
        let has_departed = self.id() != NodeId::SERVER && self.present.end <= now;
        if has_departed {
            self.endpoint = Box::new(Departed::after(self.endpoint.close()));
            self.outside.empty();
        }
        has_departed
    }

    /// Ends the run for this node, and reports the updates that it still owes others.
    pub fn close(self, now: Time, sink: &mut impl Sink) -> Meter {
        let (closing, id) = (self.endpoint.close(), self.outside.id);
        let (mut meter, under_way) = self.outside.close();
        (meter.sent_to_peers, meter.sent_without_link) = (closing.sent_to_peers, closing.sent_without_link);
        for (event, to) in
            closing.unacknowledged.into_iter().chain(under_way).filter(|_| self.present.contains(&now))
        {
            sink.observe(now, id, Observation::UnderWay { event, to });
        }
        meter
    }

    #[inline]
    pub fn act(&mut self, now: Time, action: Action, sink: &mut impl Sink) -> Result<(), NodeFailure> {
        self.present.start = self.present.start.min(now);
        if !self.is_present(now) {
            return if matches!(action, Action::Start) { self.resume(now, sink) } else { Ok(()) };
        }
        if matches!(action, Action::Leave) {
            self.left_at = now;
            self.present.end = self.present.end.min(now + LONGEST_HANDOVER);
        }
        self.call(now, sink, |endpoint, port| endpoint.act(now, action, port))
    }

    /// The timeline ends each outage with a `Start`.
    #[cold]
    fn resume(&mut self, now: Time, sink: &mut impl Sink) -> Result<(), NodeFailure> {
        let Some(outages) = self.outside.outages() else { return Ok(()) };
        let Some((outage, successor)) = outages.upcoming.pop_front() else { return Ok(()) };
        let (unread, stops_again) = (std::mem::take(&mut outages.unread), outages.next_start());
        (self.present.end, self.outside.stops_at) = (stops_again, stops_again);
        self.outside.link.resume_after(&outage);
        if let Some(successor) = successor {
            self.endpoint = successor;
            return self.act(now, Action::Start, sink);
        }
        for datagram in unread {
            self.receive(now, datagram.arrival(), sink)?;
        }
        self.wake(now, sink)
    }

    #[inline]
    pub fn receive(
        &mut self,
        now: Time,
        arrival: Arrival<'_>,
        sink: &mut impl Sink,
    ) -> Result<(), NodeFailure> {
        if !self.is_present(now) {
            if !self.outside.outages().is_some_and(|outages| outages.keep_if_paused(now, arrival)) {
                self.outside.lose(now, arrival, Loss::NodeGone, sink);
            }
            return Ok(());
        }
        if self.outside.admit(now, arrival, sink) {
            return self.hand_over(now, arrival, sink);
        }
        self.deadline = self.deadline.min(self.outside.deadline());
        Ok(())
    }

    #[inline(always)]
    fn hand_over(
        &mut self,
        now: Time,
        arrival: Arrival<'_>,
        sink: &mut impl Sink,
    ) -> Result<(), NodeFailure> {
        match self.outside.unwrap(now, arrival, sink) {
            Some(arrival) if !arrival.frame.is_empty() => {
                self.call(now, sink, |endpoint, port| endpoint.receive(now, arrival, port))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn wake(&mut self, now: Time, sink: &mut impl Sink) -> Result<(), NodeFailure> {
        if self.deadline() > now {
            return Ok(());
        }
        if self.outside.deadline() <= now {
            self.outside.wake(now, sink);
            while let Some(queued) = self.outside.pop_through(now) {
                self.hand_over(now, queued.arrival(), sink)?;
            }
        }
        self.call(now, sink, |endpoint, port| endpoint.wake(now, port))
    }

    #[inline]
    fn call<S: Sink>(
        &mut self,
        now: Time,
        sink: &mut S,
        work: impl FnOnce(&mut dyn Endpoint, &mut dyn Port) -> Result<Time, CallError>,
    ) -> Result<(), NodeFailure> {
        let node = self.outside.id;
        // Returning this through `catch_unwind` would cost every call a slow copy.
        let mut broken_rule = None;
        let guarded = AssertUnwindSafe(|| {
            // Before the call, so that a view is not always taken just after news has come.
            if now >= self.next_sample {
                self.sample(now, sink);
            }
            let mut call = Call { now, unknown_receiver: None, outside: &mut self.outside, sink };
            match (work(&mut *self.endpoint, &mut call), call.unknown_receiver) {
                (_, Some(to)) => broken_rule = Some(format!("sent to {to}, which is no node of this run")),
                (Ok(deadline), _) => self.deadline = deadline.min(self.outside.deadline()),
                (Err(CallError::Malformed), _) => self.malformed = self.malformed.saturating_add(1),
                (Err(CallError::BrokenRule(what)), _) => broken_rule = Some(what),
            }
        });
        catch_unwind(guarded).map_err(|panic| NodeFailure::of_panic(node, panic))?;
        if let Some(what) = broken_rule {
            return Err(NodeFailure { node, what });
        }
        if self.present.end != Time::NEVER {
            self.go_once_handed_over(now, sink);
        }
        Ok(())
    }

    #[cold]
    fn go_once_handed_over(&mut self, now: Time, sink: &mut impl Sink) {
        if self.left_at != Time::NEVER && !self.endpoint.is_handing_over() {
            self.present.end = now;
            if now > self.left_at {
                sink.observe(now, self.outside.id, Observation::HandedOver(now - self.left_at));
            }
        }
    }

    /// Looks at the node on its first call after each sampling time, which costs a live run no wake-up.
    #[cold]
    fn sample(&mut self, now: Time, sink: &mut impl Sink) {
        let (id, has_joined) = (self.outside.id, now > self.present.start);
        let window = self.outside.link.window();
        if self.has_yet_to_heal && now >= window.drained() {
            self.has_yet_to_heal = false;
            self.outside.heal(now);
        }
        if now >= self.next_view {
            if has_joined && now <= self.left_at && now < window.closes() {
                for (name, value) in self.endpoint.observe().unwrap_or_default().metrics {
                    sink.observe(now, id, Observation::Metric(name, value));
                }
            }
            self.next_view += VIEW_PERIOD * ((now - self.next_view).as_nanos() / VIEW_PERIOD.as_nanos() + 1);
        }
        if let Some(times) = self.shapes.as_mut().filter(|times| now >= times.next) {
            let shapes = self.endpoint.shapes();
            if !shapes.is_empty() {
                sink.observe(now, id, Observation::Shapes(shapes));
            }
            times.next = times.all.next_after(now);
        }
        let next_shapes = self.shapes.as_ref().map_or(Time::NEVER, |times| times.next);
        let healing = if self.has_yet_to_heal { window.drained() } else { Time::NEVER };
        self.next_sample = self.next_view.min(next_shapes).min(healing);
    }
}
