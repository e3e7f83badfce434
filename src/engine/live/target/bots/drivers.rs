//! Built-in bots, each with one connection to the broker.
//!
//! What a bot sends is held until it would have reached the server. What it receives is only dated later.

use std::rc::Rc;
use std::time::{Duration, Instant};

use mio::event::Event;
use mio::{Registry, Token};

use super::agenda::Agenda;
use super::clients::Clients;
use super::roster::{Direction, Roster, State};
use super::sockets::{MOST_PENDING_BYTES, Reader, Stream};
use crate::engine::live::control::WorkerSpec;
use crate::engine::live::worker::failure::Failure;
use crate::ids::EventId;
use crate::protocol::{Action, TargetNews};
use crate::targets::{Bot, Breakdown, Broker, BrokerBot, Heard, TargetSettings};
use crate::units::{Span, Time};

const LONGEST_SLACK: Span = Span::from_nanos(500_000);
/// A bot that has been quiet this long, or up to twice that, tells the broker that it is still there.
const LONGEST_QUIET: Duration = Duration::from_secs(20);
/// A server that floods one bot must not keep the worker from the others.
const READS_PER_TURN: usize = 64;

struct Client {
    bot: Box<dyn Bot>,
    stream: Option<Stream>,
    /// Counts its connections, so that nothing of one goes into the next.
    connection: u32,
    has_spoken: bool,
}

struct Outgoing {
    bot: usize,
    bytes: Vec<u8>,
    event: Option<EventId>,
}

pub(super) struct Drivers {
    clients: Vec<Client>,
    registry: Registry,
    reader: Reader,
    heard: Vec<Heard>,
    /// Each with its connection.
    outgoing: Agenda<(u32, Outgoing)>,
    welcomes: Agenda<(u32, usize)>,
    /// The run's clock stands still while the first bots log in.
    next_keep_alives: Instant,
    slack: Span,
}

impl Drivers {
    pub fn new(spec: &WorkerSpec, settings: &TargetSettings, registry: Registry) -> Option<Self> {
        let broker = Rc::new(Broker {
            driver: settings.driver?,
            user: settings.user.clone(),
            password: spec.password.clone(),
            tag: u32::from_le_bytes(spec.tag),
            nodes: spec.stations[0].nodes,
        });
        let clients = spec.stations.iter().map(|station| Client {
            bot: Box::new(BrokerBot::new(&broker, settings, &station.setup, station.link.longest_delay)),
            stream: None,
            connection: 0,
            has_spoken: false,
        });
        let shortest_delay = spec.stations.iter().map(|station| station.link.shortest_delay).min()?;
        Some(Self {
            clients: clients.collect(),
            registry,
            reader: Reader::new(),
            heard: Vec::new(),
            outgoing: Agenda::new(),
            welcomes: Agenda::new(),
            next_keep_alives: Instant::now() + LONGEST_QUIET,
            slack: LONGEST_SLACK.min(shortest_delay / 20),
        })
    }

    fn queue(&mut self, roster: &mut Roster, time: Time, outgoing: Outgoing) {
        if !outgoing.bytes.is_empty()
            && let Some(due) = roster.arrival(outgoing.bot, Direction::Up, time, outgoing.bytes.len())
        {
            let client = &mut self.clients[outgoing.bot];
            client.has_spoken = true;
            self.outgoing.add(due, (client.connection, outgoing));
        }
    }

    fn close(&mut self, roster: &mut Roster, bot: usize, reason: &str) {
        self.clients[bot].stream = None;
        roster.note_closed(bot, reason);
    }

    fn send(&mut self, roster: &mut Roster, due: Time, Outgoing { bot, bytes, event }: Outgoing) {
        let Some(stream) = &mut self.clients[bot].stream else { return };
        let now = roster.now();
        let lateness = roster.note_sent(due, now);
        if let Some(event) = event {
            roster.report(now, bot, TargetNews::Published { event, lateness });
        }
        roster.count(Direction::Up, now, bytes.len());
        match stream.send(&bytes) {
            Err(error) if !stream.is_open => self.close(roster, bot, &roster.unreachable(&error)),
            _ if stream.unsent.len() > MOST_PENDING_BYTES => {
                self.close(roster, bot, "the server has stopped reading")
            }
            // A broken connection is closed where it is read, after the server's last words.
            _ => {}
        }
    }

    fn read(&mut self, roster: &mut Roster, event: &Event, unwatched: Span) -> Result<(), Breakdown> {
        let bot = event.token().0;
        for _ in 0..READS_PER_TURN {
            let Client { bot: decoder, stream: Some(stream), connection, .. } = &mut self.clients[bot] else {
                return Ok(());
            };
            let Some(received) = self.reader.read(&stream.socket)? else {
                return Ok(());
            };
            if received.bytes.is_empty() {
                return Err(Breakdown::Connection("the server closed the connection".into()));
            }
            let (came, is_cut_short) = (roster.now() - received.waited, received.is_cut_short);
            roster.count(Direction::Down, came, received.bytes.len());
            let arrival = roster.arrival(bot, Direction::Down, came, received.bytes.len()).unwrap_or(came);
            let answer = decoder.receive(received.bytes, &mut self.heard);
            // The kernel dates only the last message. The others came at some time since the worker last looked.
            let (last, misdated) = (self.heard.len(), (unwatched - received.waited) / 2);
            for (number, heard) in (1..).zip(self.heard.drain(..)) {
                let lateness = if number == last { Span::ZERO } else { misdated };
                match heard {
                    Heard::Welcome if arrival > came => self.welcomes.add(arrival, (*connection, bot)),
                    Heard::Welcome => roster.note_connected(bot),
                    Heard::Update(event) => {
                        roster.report(arrival, bot, TargetNews::Received { event, lateness })
                    }
                    Heard::Stray => roster.strays += 1,
                }
            }
            self.queue(roster, arrival, Outgoing { bot, bytes: answer?, event: None });
            if !is_cut_short && !event.is_read_closed() {
                return Ok(());
            }
        }
        // So that it is reported again.
        let Some(stream) = &mut self.clients[bot].stream else { return Ok(()) };
        let interest = mio::Interest::READABLE | mio::Interest::WRITABLE;
        Ok(self.registry.reregister(&mut stream.socket, event.token(), interest)?)
    }
}

impl Clients for Drivers {
    fn connect(&mut self, roster: &mut Roster, bot: usize) -> Result<(), Failure> {
        let (server, client) = (roster.server.expect("it is known by now"), &mut self.clients[bot]);
        client.connection += 1;
        match Stream::connect(server, &self.registry, Token(bot))? {
            Ok(stream) => {
                client.stream = Some(stream);
                let hello = Outgoing { bot, bytes: client.bot.hello(), event: None };
                self.queue(roster, roster.now(), hello);
            }
            Err(reason) => roster.note_closed(bot, &reason),
        }
        Ok(())
    }

    fn act(&mut self, roster: &mut Roster, bot: usize, time: Time, action: &Action) {
        let event = if let Action::Publish(update) = action { Some(update.id) } else { None };
        let bytes = self.clients[bot].bot.act(action);
        self.queue(roster, time, Outgoing { bot, bytes, event });
    }

    fn why_unconnected(&self, bot: usize) -> Option<String> {
        let is_open = self.clients[bot].stream.as_ref()?.is_open;
        is_open.then(|| {
            format!("the port is open, but no {} answer came", self.clients[bot].bot.protocol_name())
        })
    }

    fn cut(&mut self, _: &mut Roster, bot: usize) {
        self.clients[bot].stream = None;
    }

    fn on_ready(&mut self, roster: &mut Roster, event: &Event, unwatched: Span) -> Result<(), Failure> {
        let bot = event.token().0;
        let Some(stream) = &mut self.clients[bot].stream else { return Ok(()) };
        let outcome = match stream.flush() {
            Err(error) if !stream.is_open => Err(Breakdown::Connection(roster.unreachable(&error))),
            _ if event.is_readable() || event.is_error() => self.read(roster, event, unwatched),
            _ => Ok(()),
        };
        match outcome {
            Ok(()) => {}
            Err(Breakdown::Connection(reason)) => self.close(roster, bot, &reason),
            Err(Breakdown::Run(reason)) => return Err(Failure::Target(reason.into())),
        }
        Ok(())
    }

    fn catch_up(&mut self, roster: &mut Roster) -> Result<Span, Failure> {
        let now = roster.now();
        if Instant::now() >= self.next_keep_alives {
            self.next_keep_alives = Instant::now() + LONGEST_QUIET;
            for bot in 0..self.clients.len() {
                if !std::mem::take(&mut self.clients[bot].has_spoken)
                    && roster.members[bot].state == State::Connected
                {
                    self.queue(
                        roster,
                        now,
                        Outgoing { bot, bytes: self.clients[bot].bot.keep_alive(), event: None },
                    );
                }
            }
        }
        while let Some((due, (connection, outgoing))) = self.outgoing.pop_due(now) {
            if connection == self.clients[outgoing.bot].connection {
                self.send(roster, due, outgoing);
            }
        }
        while let Some((_, (connection, bot))) = self.welcomes.pop_due(now) {
            if connection == self.clients[bot].connection {
                roster.note_connected(bot);
            }
        }
        Ok(self.outgoing.next_due().min(self.welcomes.next_due()) - roster.now())
    }

    fn slack(&self) -> Span {
        self.slack
    }
}
