//! One node as both engines see it: the hosted scheme behind its modelled link.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use crate::ids::NodeId;
use crate::measure::Storyboard;
use crate::network::{Link, LinkSpec, Meter};
use crate::protocol::{Action, Arrival, CallError, Datagram, Endpoint, Observation, Port, Setup};
use crate::random::Seed;
use crate::registry::Blueprint;
use crate::units::{Span, Time};
use crate::workload::Window;

const VIEW_PERIOD: Span = Span::from_secs(1);

/// Where a station's output goes.
pub(crate) trait Sink {
    /// The datagram should arrive at `due`.
    fn send(&mut self, from: NodeId, due: Time, datagram: Datagram<'_>);
    fn observe(&mut self, now: Time, node: NodeId, observation: Observation);
}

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
    pub storyboard: Option<Storyboard>,
}

/// A node panicked or broke a rule, which fails the run.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{node} {misdeed}")]
pub(crate) struct Fault {
    pub node: NodeId,
    pub misdeed: String,
}

impl Fault {
    fn of_panic(node: NodeId, panic: Box<dyn Any + Send>) -> Self {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Self { node, misdeed: format!("panicked: {}", text.unwrap_or("no message")) }
    }
}

/// The part of a station that its host can reach.
#[repr(C)]
struct Outside {
    id: NodeId,
    nodes: u32,
    crashes_at: Time,
    link: Link,
}

/// Calls must come in order of time.
///
/// A large simulation waits mostly for memory, so all that a peer needs to receive is in the first cache line.
#[repr(C, align(64))]
pub(crate) struct Station {
    endpoint: Box<dyn Endpoint>,
    /// When it is in the world: from its first action until it leaves or crashes.
    present: std::ops::Range<Time>,
    deadline: Time,
    /// The earlier of `next_view` and `next_shapes`.
    next_sample: Time,
    outside: Outside,
    malformed: u64,
    next_view: Time,
    views_end: Time,
    next_shapes: Time,
    storyboard: Option<Storyboard>,
}

impl Station {
    pub fn new(scheme: &dyn Blueprint, spec: StationSpec) -> Result<Self, Fault> {
        let StationSpec { setup, link, window, seed, nodes, crashes_at, storyboard } = spec;
        let id = setup.id;
        let endpoint = catch_unwind(AssertUnwindSafe(|| scheme.host(&setup, seed)))
            .map_err(|panic| Fault::of_panic(id, panic))?;
        Ok(Self {
            endpoint,
            outside: Outside { id, nodes: nodes as u32, link: Link::new(link, window, id, seed), crashes_at },
            present: Time::NEVER..crashes_at,
            deadline: Time::NEVER,
            malformed: 0,
            next_sample: window.opens(),
            next_view: window.opens(),
            views_end: window.closes(),
            next_shapes: storyboard
                .map_or(Time::NEVER, |storyboard| storyboard.next_after(Time::START).min(window.closes())),
            storyboard,
        })
    }

    /// When [`wake`](Self::wake) should next be called.
    #[inline]
    pub fn deadline(&self) -> Time {
        if self.deadline < self.present.end { self.deadline } else { Time::NEVER }
    }

    /// Reads a little of the station and its host, to bring them into the cache.
    #[inline]
    pub fn warm(&self) {
        std::hint::black_box(self.endpoint.deadline());
    }

    /// The same for what sending needs.
    #[inline]
    pub fn warm_link(&self) {
        let link = &self.outside.link;
        std::hint::black_box((
            link.backlog(Time::START),
            link.meter.bytes_sent,
            link.meter.datagrams_offered,
        ));
    }

    /// Datagrams that were none of this scheme's.
    pub fn malformed(&self) -> u64 {
        self.malformed
    }

    /// Ends the run for this node, and reports the updates that it still owes others.
    pub fn close(self, now: Time, sink: &mut impl Sink) -> Meter {
        let closing = self.endpoint.close();
        if self.present.contains(&now) {
            for (event, to) in closing.unacknowledged {
                sink.observe(now, self.outside.id, Observation::UnderWay { event, to });
            }
        }
        let (sent_to_peers, sent_without_link) = (closing.sent_to_peers, closing.sent_without_link);
        Meter { sent_to_peers, sent_without_link, ..self.outside.link.meter }
    }

    #[inline]
    pub fn act(&mut self, now: Time, action: Action, sink: &mut impl Sink) -> Result<(), Fault> {
        self.present.start = self.present.start.min(now);
        if !self.present.contains(&now) {
            return Ok(());
        }
        if matches!(action, Action::Leave) {
            self.present.end = now;
        }
        self.call(now, sink, |endpoint, port| endpoint.act(now, action, port))
    }

    #[inline]
    pub fn receive(&mut self, now: Time, arrival: Arrival<'_>, sink: &mut impl Sink) -> Result<(), Fault> {
        if !self.present.contains(&now) {
            return Ok(());
        }
        // Only the server pays for what it receives.
        let is_dropped =
            self.outside.id == NodeId::SERVER && self.outside.link.enqueue_incoming(now).is_none();
        if is_dropped || arrival.frame.is_empty() {
            return Ok(());
        }
        self.call(now, sink, |endpoint, port| endpoint.receive(now, arrival, port))
    }

    #[inline]
    pub fn wake(&mut self, now: Time, sink: &mut impl Sink) -> Result<(), Fault> {
        if self.deadline() > now {
            return Ok(());
        }
        self.call(now, sink, |endpoint, port| endpoint.wake(now, port))
    }

    #[inline]
    fn call<S: Sink>(
        &mut self,
        now: Time,
        sink: &mut S,
        work: impl FnOnce(&mut dyn Endpoint, &mut dyn Port) -> Result<Time, CallError>,
    ) -> Result<(), Fault> {
        let node = self.outside.id;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            // Before the call, so that a view is not always taken just after news has come.
            if now >= self.next_sample {
                self.sample(now, sink);
            }
            let mut call = Call { now, unknown_receiver: None, outside: &mut self.outside, sink };
            let outcome = work(&mut *self.endpoint, &mut call);
            call.unknown_receiver.map_or(outcome, |to| {
                Err(CallError::Fault(format!("sent to {to}, which is no node of this run")))
            })
        }));
        match outcome.map_err(|panic| Fault::of_panic(node, panic))? {
            Ok(deadline) => self.deadline = deadline,
            Err(CallError::Malformed) => self.malformed += 1,
            Err(CallError::Fault(misdeed)) => return Err(Fault { node, misdeed }),
        }
        Ok(())
    }

    /// Looks at the node on its first call after each sampling time, which costs a live run no wake-up.
    #[cold]
    fn sample(&mut self, now: Time, sink: &mut impl Sink) {
        let (id, has_joined) = (self.outside.id, now > self.present.start);
        if now >= self.next_view {
            if has_joined && now < self.views_end {
                sink.observe(now, id, Observation::View(self.endpoint.observe()));
            }
            self.next_view += VIEW_PERIOD * ((now - self.next_view).as_nanos() / VIEW_PERIOD.as_nanos() + 1);
        }
        if let Some(storyboard) = self.storyboard.filter(|_| now >= self.next_shapes) {
            let shapes = self.endpoint.shapes();
            if !shapes.is_empty() {
                sink.observe(now, id, Observation::Shapes(shapes));
            }
            self.next_shapes = storyboard.next_after(now);
        }
        self.next_sample = self.next_view.min(self.next_shapes);
    }
}

struct Call<'a, S> {
    now: Time,

    unknown_receiver: Option<NodeId>,
    outside: &'a mut Outside,
    sink: &'a mut S,
}

impl<S: Sink> Port for Call<'_, S> {
    fn transmit(&mut self, datagram: Datagram<'_>) -> Time {
        let to = datagram.to;
        if to.index() >= self.outside.nodes as usize {
            self.unknown_receiver = Some(to);
            return self.now;
        }
        let Some(leaves) = self.outside.link.enqueue_outgoing(self.now, datagram.wire_bytes) else {
            return self.now + self.backlog();
        };
        if leaves >= self.outside.crashes_at {
            return leaves;
        }
        match self.outside.link.flight(to) {
            Some(flight) => self.sink.send(self.outside.id, leaves + flight, datagram),
            None => {
                for update in datagram.updates {
                    self.observe(Observation::Lost { event: update.id, to });
                }
            }
        }
        leaves
    }

    fn observe(&mut self, observation: Observation) {
        self.sink.observe(self.now, self.outside.id, observation);
    }

    fn backlog(&self) -> Span {
        self.outside.link.backlog(self.now)
    }

    fn bytes_sent(&self) -> u64 {
        self.outside.link.meter.bytes_sent
    }
}
