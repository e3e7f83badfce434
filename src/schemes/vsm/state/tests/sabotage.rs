//! Faults that the workload cannot make: a crash at a chosen step of a protocol, and a node that only seems dead.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use toml::Table;

use crate::ids::{EventId, NodeId};
use crate::invalid::Invalid;
use crate::protocol::{
    Action, Endpoint, Fact, HostError, LedgerId, Observation, Port, Setup, Shape, View, peek,
};
use crate::random::Seed;
use crate::registry::Blueprint;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::state::book::{Edit, Role, Terms};
use crate::schemes::vsm::state::message::{Request, StateMessage, ToBackup, Wish, Word};
use crate::units::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deal {
    Trade,
    Transfer,
}

/// The messages of a deal in their order, then those of a change of custody.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Ask(Deal),
    BackUpPromise(Deal),
    Ready(Deal),
    BackUpDecision(Deal),
    Commit(Deal),
    BackUpCompletion(Deal),
    Done,
    Copy,
    Swap,
}

impl Step {
    pub fn all() -> Vec<Self> {
        let of_deals = [
            Self::Ask,
            Self::BackUpPromise,
            Self::Ready,
            Self::BackUpDecision,
            Self::Commit,
            Self::BackUpCompletion,
        ];
        let of_deals = of_deals.into_iter().flat_map(|step| [step(Deal::Trade), step(Deal::Transfer)]);
        of_deals.chain([Self::Done, Self::Copy, Self::Swap]).collect()
    }

    pub fn changes_custody(self) -> bool {
        matches!(self, Self::Copy | Self::Swap)
    }

    fn of(message: &StateMessage) -> Option<Self> {
        let deal =
            |terms: &Terms| if matches!(terms, Terms::Trade(_)) { Deal::Trade } else { Deal::Transfer };
        match message {
            StateMessage::Request(Request { wish: Wish::Lock { .. }, .. }) => Some(Self::Ask(Deal::Trade)),
            StateMessage::Offer(_) => Some(Self::Ask(Deal::Transfer)),
            StateMessage::Letter(letter) => match &letter.word {
                Word::Ready(terms) => Some(Self::Ready(deal(terms))),
                Word::Commit(terms, _) => Some(Self::Commit(deal(terms))),
                Word::Done => Some(Self::Done),
                Word::Abort => None,
            },
            StateMessage::ToBackup(_, ToBackup::Batch { number: 0, .. }) => Some(Self::Copy),
            StateMessage::ToBackup(_, ToBackup::Batch { edits, .. }) => match edits.as_slice() {
                [.., Edit::Open((_, Role::Participant), it)] => Some(Self::BackUpPromise(deal(&it.terms))),
                [.., Edit::Open((_, Role::Coordinator), it)] => Some(Self::BackUpDecision(deal(&it.terms))),
                [Edit::Close((_, Role::Participant)), Edit::Put(object), ..] => {
                    Some(Self::BackUpCompletion(object.id.player().map_or(Deal::Transfer, |_| Deal::Trade)))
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
pub enum Mishap {
    Crash,
    /// Nothing gets in or out for so long.
    Silence(Span),
}

/// Strikes the first peer that reaches the step after a time.
#[derive(Clone, Copy, Debug)]
pub struct Trap {
    pub after: Time,
    pub step: Step,
    pub moment: Moment,
    pub mishap: Mishap,
}

#[derive(Default)]
pub struct Plot {
    /// Those that have not sprung.
    pub traps: Vec<Trap>,
    /// Objects that changed hands without being sent, and with it.
    pub light_transfers: usize,
    pub whole_transfers: usize,
    /// The nodes that were sent a new version of an object, once for each datagram.
    pub shown_to: Vec<NodeId>,
}

pub struct Sabotaged {
    pub scheme: Arc<dyn Blueprint>,
    pub plot: Arc<Mutex<Plot>>,
}

impl Blueprint for Sabotaged {
    fn name(&self) -> &'static str {
        self.scheme.name()
    }

    fn parameters(&self) -> Table {
        self.scheme.parameters()
    }

    fn validate(&self, setup: &Setup) -> Result<(), Invalid> {
        self.scheme.validate(setup)
    }

    fn describe(&self, setup: &Setup) -> Vec<(String, String)> {
        self.scheme.describe(setup)
    }

    fn host(&self, setup: &Setup, seed: Seed) -> Box<dyn Endpoint> {
        let fate = Fate { id: setup.id, plot: self.plot.clone(), down: Time::NEVER..Time::NEVER };
        Box::new(Victim { endpoint: self.scheme.host(setup, seed), fate })
    }
}

struct Fate {
    id: NodeId,
    plot: Arc<Mutex<Plot>>,
    down: Range<Time>,
}

impl Fate {
    fn has_crashed(&self) -> bool {
        self.down.start != Time::NEVER && self.down.end == Time::NEVER
    }

    fn meet(&mut self, now: Time, step: Option<Step>, moment: Moment, port: &mut dyn Port) {
        let traps = &mut self.plot.lock().unwrap().traps;
        let is_due = |it: &Trap| now >= it.after && Some(it.step) == step && it.moment == moment;
        let is_spared = self.id == NodeId::SERVER || self.down.start != Time::NEVER;
        match traps.iter().position(is_due).filter(|_| !is_spared).map(|at| traps.remove(at).mishap) {
            Some(Mishap::Silence(span)) => self.down = now..now + span,
            Some(Mishap::Crash) => {
                self.down = now..Time::NEVER;
                port.observe(Observation::State(Box::new((LedgerId::SERVER, Fact::Crashed))));
            }
            None => {}
        }
    }

    fn count(&self, to: NodeId, message: &StateMessage) {
        let mut plot = self.plot.lock().unwrap();
        match message {
            StateMessage::Shown(_) => plot.shown_to.push(to),
            StateMessage::Letter(letter) => {
                if let Word::Commit(Terms::Transfer { objects, .. }, whole) = &letter.word {
                    plot.light_transfers += objects.len() - whole.len();
                    plot.whole_transfers += whole.len();
                }
            }
            _ => {}
        }
    }
}

fn state_message(frame: &[u8]) -> Option<Box<StateMessage>> {
    if let Message::State(message) = peek(frame)? { Some(message) } else { None }
}

struct Victim {
    endpoint: Box<dyn Endpoint>,
    fate: Fate,
}

struct Tap<'a> {
    now: Time,
    fate: &'a mut Fate,
    port: &'a mut dyn Port,
}

impl Port for Tap<'_> {
    fn transmit(&mut self, to: NodeId, frame: &[u8], updates: &[EventId]) -> Time {
        let step = state_message(frame).inspect(|it| self.fate.count(to, it)).and_then(|it| Step::of(&it));
        self.fate.meet(self.now, step, Moment::BeforeSending, self.port);
        let is_up = !self.fate.down.contains(&self.now);
        let leaves = if is_up { self.port.transmit(to, frame, updates) } else { self.now };
        self.fate.meet(self.now, step, Moment::AfterSending, self.port);
        leaves
    }

    fn received(&mut self, updates: &[EventId]) {
        self.port.received(updates);
    }

    fn observe(&mut self, observation: Observation) {
        if !self.fate.has_crashed() {
            self.port.observe(observation);
        }
    }

    fn backlog(&self) -> Span {
        self.port.backlog()
    }

    fn bytes_sent(&self) -> u64 {
        self.port.bytes_sent()
    }
}

impl Victim {
    fn call(
        &mut self,
        now: Time,
        port: &mut dyn Port,
        work: impl FnOnce(&mut dyn Endpoint, &mut dyn Port) -> Result<Time, HostError>,
    ) -> Result<Time, HostError> {
        if !self.fate.has_crashed() {
            work(&mut *self.endpoint, &mut Tap { now, fate: &mut self.fate, port })?;
        }
        Ok(self.deadline())
    }
}

impl Endpoint for Victim {
    fn act(&mut self, now: Time, action: Action, port: &mut dyn Port) -> Result<Time, HostError> {
        self.call(now, port, |endpoint, port| endpoint.act(now, action, port))
    }

    fn receive(
        &mut self,
        now: Time,
        from: NodeId,
        frame: &[u8],
        port: &mut dyn Port,
    ) -> Result<Time, HostError> {
        self.fate.meet(now, state_message(frame).and_then(|it| Step::of(&it)), Moment::OnArrival, port);
        if self.fate.down.contains(&now) {
            return Ok(self.deadline());
        }
        self.call(now, port, |endpoint, port| endpoint.receive(now, from, frame, port))
    }

    fn wake(&mut self, now: Time, port: &mut dyn Port) -> Result<Time, HostError> {
        self.call(now, port, |endpoint, port| endpoint.wake(now, port))
    }

    fn deadline(&self) -> Time {
        if self.fate.has_crashed() { Time::NEVER } else { self.endpoint.deadline() }
    }

    fn observe(&self) -> Option<View> {
        self.endpoint.observe().filter(|_| !self.fate.has_crashed())
    }

    fn shapes(&self) -> Vec<Shape> {
        Vec::new()
    }
}
