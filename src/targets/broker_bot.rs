//! A bot for a broker: it subscribes to the cells around it, and publishes to the cell of each event.

use std::rc::Rc;

use super::bot::{Bot, Breakdown, Cue, Effect, Statement};
use super::grid::{self, Grid};
use super::protocols::{Driver, Incoming, Login, Protocol, Topic};
use crate::ids::{EventId, NodeId};
use crate::os::Secret;
use crate::protocol::{Action, HEADER_BYTES, Setup};
use crate::units::{Length, Span, Time};

/// No message of ours is near this long, nor is a broker's greeting.
const LONGEST_MESSAGE: usize = 1 << 16;
/// A bot that has been quiet this long, or up to twice that, tells the broker that it is still there.
const LONGEST_QUIET: Span = Span::from_secs(20);

/// What all bots of a run have in common.
pub(crate) struct Broker {
    pub driver: Driver,
    pub cell: Length,
    pub has_tls: bool,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// It is in each topic, payload and client id, so that two runs can share a broker.
    pub tag: u32,
    pub nodes: usize,
}

pub(crate) struct BrokerBot {
    broker: Rc<Broker>,
    id: NodeId,
    protocol: &'static dyn Protocol,
    grid: Grid,
    reach: Length,
    payload_bytes: usize,
    cells: Vec<u64>,
    /// The start of a message whose rest has not come.
    unread: Vec<u8>,
    /// A login with a password, until the server has said that it needs no TLS.
    withheld: Vec<u8>,
    last_request: u16,
    has_spoken: bool,
}

impl BrokerBot {
    pub fn new(broker: &Rc<Broker>, setup: &Setup, longest_delay: Span) -> Self {
        Self {
            broker: broker.clone(),
            id: setup.id,
            protocol: broker.driver.protocol(),
            grid: Grid::new(broker.cell, setup.constants.world_size),
            reach: grid::reach(&setup.constants, setup.aoi_radius, longest_delay),
            // What a scheme's datagram of this size would hold.
            payload_bytes: setup.constants.event_bytes as usize - HEADER_BYTES,
            cells: Vec::new(),
            unread: Vec::new(),
            withheld: Vec::new(),
            last_request: 0,
            has_spoken: false,
        }
    }

    fn hello(&mut self) -> Vec<u8> {
        self.withheld = self.protocol.hello(&Login {
            client: format!("pb{:08x}n{}", self.broker.tag, self.id.index()),
            user: self.broker.user.as_deref(),
            password: self.broker.password.as_ref().map(Secret::expose),
        });
        let waits = self.protocol.is_greeted() && self.broker.password.is_some();
        if waits { Vec::new() } else { std::mem::take(&mut self.withheld) }
    }

    fn act(&mut self, action: &Action) -> Vec<u8> {
        let (topic, mut out) = (|cell| Topic { tag: self.broker.tag, cell }, Vec::new());
        match action {
            Action::Join(report) | Action::Move(report) => {
                let mut request = || {
                    self.last_request = self.last_request % u16::MAX + 1;
                    self.last_request
                };
                let cells = self.grid.cells_within(self.reach, report.position());
                for cell in cells.iter().filter(|cell| self.cells.binary_search(cell).is_err()) {
                    self.protocol.subscribe(topic(*cell), request(), &mut out);
                }
                for cell in self.cells.iter().filter(|cell| cells.binary_search(cell).is_err()) {
                    self.protocol.unsubscribe(topic(*cell), request(), &mut out);
                }
                self.cells = cells;
            }
            Action::Publish(update) => {
                let mut payload = [self.broker.tag, update.id.source.index() as u32, update.id.round]
                    .map(u32::to_be_bytes)
                    .concat();
                payload.resize(self.payload_bytes.max(payload.len()), 0);
                self.protocol.publish(topic(self.grid.cell_of(update.effect.centre)), &payload, &mut out);
            }
            Action::Leave => out.extend(self.protocol.goodbye()),
            Action::Start | Action::Object(_) => {}
        }
        out
    }

    fn receive(&mut self, bytes: &[u8], effects: &mut Vec<Effect>) -> Result<Vec<u8>, Breakdown> {
        let mut unread = std::mem::take(&mut self.unread);
        let mut rest = if unread.is_empty() {
            bytes
        } else {
            unread.extend_from_slice(bytes);
            &unread
        };
        let (garbled, mut answer) = (
            || Breakdown::Connection(format!("the server's answer is not {}", self.broker.driver.name())),
            Vec::new(),
        );
        while let Some((incoming, after)) = self.protocol.read(rest) {
            match incoming {
                Incoming::Welcome => effects.push(Effect::Say(Statement::Connected)),
                Incoming::Message(payload) => match event_in(payload, &self.broker) {
                    // Most brokers send a publisher its own messages, which every client drops.
                    Some(event) if event.source == self.id => {}
                    event => effects.push(event.map(Statement::Deliver).map_or(Effect::Stray, Effect::Say)),
                },
                Incoming::Question { answer: text } => answer.extend(text),
                Incoming::Error(text) => {
                    return Err(Breakdown::Connection(format!("the server said \"{text}\"")));
                }
                Incoming::Unfit(reason) => return Err(Breakdown::Run(reason.into())),
                Incoming::Greeting { requires_tls: true } if !self.broker.has_tls => {
                    return Err(Breakdown::Run("the server requires TLS; set `tls`".into()));
                }
                Incoming::Greeting { .. } => answer.append(&mut self.withheld),
                Incoming::Garbled => return Err(garbled()),
                Incoming::Other => {}
            }
            rest = after;
        }
        if rest.len() > LONGEST_MESSAGE {
            return Err(garbled());
        }
        self.unread = rest.into();
        Ok(answer)
    }
}

impl Bot for BrokerBot {
    fn respond(&mut self, _: Time, cue: Cue<'_>, effects: &mut Vec<Effect>) -> Result<(), Breakdown> {
        if matches!(cue, Cue::Open(_) | Cue::Timer(_)) {
            effects.push(Effect::Timer { after: LONGEST_QUIET, id: 0 });
        }
        let bytes = match cue {
            Cue::Open(_) => self.hello(),
            Cue::Act(action, _) => self.act(action),
            Cue::Message(bytes) => self.receive(bytes, effects)?,
            Cue::Timer(_) if std::mem::take(&mut self.has_spoken) => Vec::new(),
            Cue::Timer(_) => self.protocol.keep_alive().into(),
        };
        self.has_spoken |= !bytes.is_empty();
        effects.extend((!bytes.is_empty()).then_some(Effect::Send { bytes, is_text: false }));
        Ok(())
    }

    fn why_unconnected(&self, _: bool) -> String {
        format!("the port is open, but no {} answer came", self.broker.driver.name())
    }
}

fn event_in(payload: &[u8], broker: &Broker) -> Option<EventId> {
    let [tag, source, round] = payload.as_chunks().0.first_chunk()?.map(u32::from_be_bytes);
    let is_ours = tag == broker.tag && (1..broker.nodes).contains(&(source as usize));
    is_ours.then(|| EventId { source: NodeId::from_index(source as usize), round })
}
