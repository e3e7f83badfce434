//! Faults at a chosen step of a protocol. A crash is only timed here: the run is stopped, and repeated with it planned.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::ids::NodeId;
use crate::protocol::{Action, CallError, Endpoint, Observation, Port, Setup, Shape, View, peek};
use crate::protocol::{Arrival, Closing, Datagram};
use crate::random::Seed;
use crate::registry::NodeFactory;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::state::contents::{Edit, Role, Terms};
use crate::schemes::vsm::state::message::{Operation, Phase, Request, StateMessage, ToBackup};
use crate::schemes::vsm::state::nonce::Nonce;
use crate::units::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Trade,
    Transfer,
}

/// The messages of a transaction in their order, then those of a change of ownership.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Ask(Kind),
    BackUpPromise(Kind),
    Ready(Kind),
    BackUpDecision(Kind),
    Commit(Kind),
    BackUpCompletion(Kind),
    Done,
    Copy,
    Swap,
}

impl Step {
    pub fn all() -> Vec<Self> {
        let of_transactions = [
            Self::Ask,
            Self::BackUpPromise,
            Self::Ready,
            Self::BackUpDecision,
            Self::Commit,
            Self::BackUpCompletion,
        ];
        let of_transactions =
            of_transactions.into_iter().flat_map(|step| [step(Kind::Trade), step(Kind::Transfer)]);
        of_transactions.chain([Self::Done, Self::Copy, Self::Swap]).collect()
    }

    pub fn changes_ownership(self) -> bool {
        matches!(self, Self::Copy | Self::Swap)
    }

    fn of(message: &StateMessage) -> Option<Self> {
        let kind =
            |terms: &Terms| if matches!(terms, Terms::Trade(_)) { Kind::Trade } else { Kind::Transfer };
        match message {
            StateMessage::Request(Request { operation: Operation::Lock { .. }, .. })
            | StateMessage::DatedRequest(Request { operation: Operation::Lock { .. }, .. }, _) => {
                Some(Self::Ask(Kind::Trade))
            }
            StateMessage::Offer(_) => Some(Self::Ask(Kind::Transfer)),
            StateMessage::Transaction(message) => match &message.phase {
                Phase::Ready(terms) => Some(Self::Ready(kind(terms))),
                Phase::Commit(terms, _) => Some(Self::Commit(kind(terms))),
                Phase::Done => Some(Self::Done),
                Phase::Abort => None,
            },
            StateMessage::ToBackup(_, ToBackup::Batch { number: 0, .. }) => Some(Self::Copy),
            StateMessage::ToBackup(_, ToBackup::Batch { edits, .. }) => match edits.as_slice() {
                [.., Edit::Open((_, Role::Participant), it)] => Some(Self::BackUpPromise(kind(&it.terms))),
                [.., Edit::Open((_, Role::Coordinator), it)] => Some(Self::BackUpDecision(kind(&it.terms))),
                [Edit::Close((_, Role::Participant)), Edit::Put(object), ..] => {
                    Some(Self::BackUpCompletion(object.id.player().map_or(Kind::Transfer, |_| Kind::Trade)))
                }
                _ => None,
            },
            StateMessage::Swap { .. } => Some(Self::Swap),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    BeforeSending,
    AfterSending,
    OnArrival,
}

#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Crash,
    /// Nothing gets in or out for so long.
    Silence(Span),
    /// The message of that transaction never leaves, however often it is repeated.
    Withhold,
}

/// Strikes the first peer that reaches the step after a time.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub after: Time,
    pub step: Step,
    pub moment: Moment,
    pub failure: Failure,
}

#[derive(Default)]
pub struct FaultPlan {
    /// Those that have not struck.
    pub faults: Vec<Fault>,
    /// When a crash can be planned.
    pub window: Range<Time>,
    /// Those that are planned, and then the one that has stopped this run.
    pub crashes: Vec<(NodeId, Time)>,
    /// Planning a crash can move its peer by a centimetre, so that a run does not quite repeat. This ends the repeats.
    pub most_crashes: usize,
    /// Objects that changed hands without being sent, and with it.
    pub light_transfers: usize,
    pub whole_transfers: usize,
    /// The nodes that were sent a new version of an object, once for each datagram.
    pub versions_sent_to: Vec<NodeId>,
}

pub struct FaultyNodes {
    pub nodes: Box<dyn NodeFactory>,
    pub plan: Arc<Mutex<FaultPlan>>,
}

impl NodeFactory for FaultyNodes {
    fn node(&self, setup: &Setup, seed: Seed) -> Box<dyn Endpoint> {
        let faults = NodeFaults {
            id: setup.id,
            plan: self.plan.clone(),
            down: Time::NEVER..Time::NEVER,
            withholds: None,
            stops_run: false,
        };
        Box::new(FaultyEndpoint { endpoint: self.nodes.node(setup, seed), faults })
    }
}

struct NodeFaults {
    id: NodeId,
    plan: Arc<Mutex<FaultPlan>>,
    down: Range<Time>,
    /// The transaction is that of the next message.
    withholds: Option<Option<Nonce>>,
    stops_run: bool,
}

impl NodeFaults {
    fn has_crashed(&self) -> bool {
        self.down.start != Time::NEVER && self.down.end == Time::NEVER
    }

    fn strike_if_due(&mut self, now: Time, step: Option<Step>, moment: Moment, port: &mut dyn Port) {
        let FaultPlan { faults, window, crashes, most_crashes, .. } = &mut *self.plan.lock().unwrap();
        // All that it has sent still gets out.
        let crash = (self.id, now + port.backlog() + Span::from_millis(1));
        let can_crash = self.id != NodeId::MEASURING
            && window.contains(&now)
            && window.contains(&crash.1)
            && (crashes.len() < *most_crashes || crashes.contains(&crash));
        let is_due = |it: &Fault| {
            let is_possible = can_crash || !matches!(it.failure, Failure::Crash);
            is_possible && now >= it.after && Some(it.step) == step && it.moment == moment
        };
        let is_spared = self.id == NodeId::SERVER || self.down.start != Time::NEVER;
        match faults.iter().position(is_due).filter(|_| !is_spared).map(|at| faults.remove(at).failure) {
            Some(Failure::Silence(span)) => self.down = now..now + span,
            Some(Failure::Withhold) => self.withholds = Some(None),
            Some(Failure::Crash) => {
                self.down = now..Time::NEVER;
                self.stops_run = !crashes.contains(&crash);
                crashes.extend(self.stops_run.then_some(crash));
            }
            None => {}
        }
    }

    fn is_withheld(&mut self, frame: &[u8]) -> bool {
        let Some(withheld) = &mut self.withholds else { return false };
        matches!(state_message(frame).as_deref(), Some(StateMessage::Transaction(it)) if *withheld.get_or_insert(it.id) == it.id)
    }

    fn count(&self, to: NodeId, message: &StateMessage) {
        let mut plan = self.plan.lock().unwrap();
        match message {
            StateMessage::Versions(_) => plan.versions_sent_to.push(to),
            StateMessage::Transaction(message) => {
                if let Phase::Commit(Terms::Transfer { objects, .. }, whole) = &message.phase {
                    plan.light_transfers += objects.len() - whole.len();
                    plan.whole_transfers += whole.len();
                }
            }
            _ => {}
        }
    }
}

fn state_message(frame: &[u8]) -> Option<Box<StateMessage>> {
    if let Message::State(message) = peek(frame)? { Some(message) } else { None }
}

struct FaultyEndpoint {
    endpoint: Box<dyn Endpoint>,
    faults: NodeFaults,
}

struct FaultyPort<'a> {
    now: Time,
    faults: &'a mut NodeFaults,
    port: &'a mut dyn Port,
}

impl Port for FaultyPort<'_> {
    fn transmit(&mut self, datagram: Datagram<'_>) -> Time {
        let Datagram { to, frame, .. } = datagram;
        let step = state_message(frame).inspect(|it| self.faults.count(to, it)).and_then(|it| Step::of(&it));
        self.faults.strike_if_due(self.now, step, Moment::BeforeSending, self.port);
        let is_up = !self.faults.down.contains(&self.now) && !self.faults.is_withheld(frame);
        let leaves = if is_up { self.port.transmit(datagram) } else { self.now };
        self.faults.strike_if_due(self.now, step, Moment::AfterSending, self.port);
        leaves
    }

    fn observe(&mut self, observation: Observation) {
        if !self.faults.has_crashed() {
            self.port.observe(observation);
        }
    }

    fn charge(&mut self, time: Span) {
        self.port.charge(time);
    }

    fn backlog(&self) -> Span {
        self.port.backlog()
    }

    fn processor_backlog(&self) -> Span {
        self.port.processor_backlog()
    }

    fn bytes_sent(&self) -> u64 {
        self.port.bytes_sent()
    }
}

impl FaultyEndpoint {
    fn call(
        &mut self,
        now: Time,
        port: &mut dyn Port,
        work: impl FnOnce(&mut dyn Endpoint, &mut dyn Port) -> Result<Time, CallError>,
    ) -> Result<Time, CallError> {
        if !self.faults.has_crashed() {
            work(&mut *self.endpoint, &mut FaultyPort { now, faults: &mut self.faults, port })?;
        }
        if self.faults.stops_run {
            return Err(CallError::BrokenRule("is to crash".into()));
        }
        Ok(self.deadline())
    }
}

impl Endpoint for FaultyEndpoint {
    fn act(&mut self, now: Time, action: Action, port: &mut dyn Port) -> Result<Time, CallError> {
        self.call(now, port, |endpoint, port| endpoint.act(now, action, port))
    }

    fn receive(&mut self, now: Time, arrival: Arrival<'_>, port: &mut dyn Port) -> Result<Time, CallError> {
        let frame = arrival.frame;
        self.faults.strike_if_due(
            now,
            state_message(frame).and_then(|it| Step::of(&it)),
            Moment::OnArrival,
            port,
        );
        if self.faults.down.contains(&now) && !self.faults.has_crashed() {
            return Ok(self.deadline());
        }
        self.call(now, port, |endpoint, port| endpoint.receive(now, arrival, port))
    }

    fn wake(&mut self, now: Time, port: &mut dyn Port) -> Result<Time, CallError> {
        self.call(now, port, |endpoint, port| endpoint.wake(now, port))
    }

    fn deadline(&self) -> Time {
        if self.faults.has_crashed() { Time::NEVER } else { self.endpoint.deadline() }
    }

    fn is_handing_over(&self) -> bool {
        self.endpoint.is_handing_over()
    }

    fn observe(&self) -> Option<View> {
        self.endpoint.observe()
    }

    fn close(&self) -> Closing {
        self.endpoint.close()
    }

    fn shapes(&self) -> Vec<Shape> {
        Vec::new()
    }
}
