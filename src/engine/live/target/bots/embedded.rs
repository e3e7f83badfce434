//! Bots that run inside the worker: a driver's, or a script's.
//!
//! What a bot sends is held until it would have reached the server. What it receives is dated by the kernel, and held until it
//! would have arrived. The bot is then told that time, however late the worker is.

use std::io;
use std::time::Instant;

use mio::event::Event;
use mio::{Registry, Token};
use rustc_hash::FxHashMap;

use super::clients::{Clients, Step};
use super::connection::{Connection, Socket};
use super::maker::{MakeBot, bot_maker};
use super::outbox::{Outbox, Owner, Write};
use super::path::Direction;
use super::roster::{Roster, State};
use super::sockets::{MOST_PENDING_BYTES, Reader, Stream};
use super::unread::UnreadWatch;
use crate::engine::live::agenda::Agenda;
use crate::engine::live::control::WorkerSpec;
use crate::engine::live::worker::failure::Failure;
use crate::ids::EventId;
use crate::protocol::{Action, PositionReport, TargetNews};
use crate::targets::{Breakdown, Cue, Dialler, Effect, Statement, Target, Transport};
use crate::units::{Span, Time};

/// A server that floods one bot must not keep the worker from the others.
const READS_PER_TURN: usize = 64;

enum Incoming {
    /// The kernel dates only the last message in them. The others may have come up to `misdated` sooner.
    Bytes {
        bytes: Vec<u8>,
        came: Time,
        misdated: Span,
    },
    End(String),
}

pub(super) struct Embedded {
    connections: Vec<Option<Connection>>,
    last_number: u32,
    /// By their numbers: the streams that have ended but for their goodbye, and when that is due.
    parting: FxHashMap<u32, (Stream, Time)>,
    make_bot: MakeBot,
    dialler: Dialler,
    transport: Transport,
    registry: Registry,
    reader: Reader,
    /// Over UDP.
    overflows: Option<UnreadWatch>,
    effects: Vec<Effect>,
    outbox: Outbox,
    incoming: Agenda<(Owner, Incoming)>,
    /// By the time since `born`, since the run's clock stands still while the first bots log in.
    timers: Agenda<(Owner, u32)>,
    born: Instant,
}

impl Embedded {
    pub fn new(spec: &WorkerSpec, target: &Target, registry: Registry) -> Result<Self, Failure> {
        let transport = target.settings.transport;
        Ok(Self {
            connections: spec.stations.iter().map(|_| None).collect(),
            last_number: 0,
            parting: FxHashMap::default(),
            make_bot: bot_maker(spec, target)?,
            dialler: target.dialler(spec.password.as_ref()).map_err(Failure::Target)?,
            transport,
            registry,
            reader: Reader::new(),
            overflows: (!transport.is_stream()).then(|| UnreadWatch::start(transport)).transpose()?,
            effects: Vec::new(),
            outbox: Outbox::new(),
            incoming: Agenda::new(),
            timers: Agenda::new(),
            born: Instant::now(),
        })
    }

    fn age(&self) -> Time {
        Time::START + self.born.elapsed().into()
    }

    fn close(&mut self, roster: &mut Roster, bot: usize, reason: &str) {
        self.connections[bot] = None;
        roster.note_closed(bot, reason);
    }

    /// The same after a goodbye, where its wire has one. A server takes an end without it for a failure of the network.
    fn part(&mut self, roster: &mut Roster, bot: usize, time: Time, reason: &str) {
        if let Some(due) = self.say_goodbye(roster, bot, time)
            && let Some(Connection { number, socket: Socket::Stream(mut stream), .. }) =
                self.connections[bot].take()
        {
            _ = self.registry.deregister(&mut stream.socket);
            self.parting.insert(number, (stream, due));
        }
        self.close(roster, bot, reason);
    }

    /// Returns when it reaches the server.
    fn say_goodbye(&mut self, roster: &mut Roster, bot: usize, time: Time) -> Option<Time> {
        self.connections[bot].as_mut()?.wire.say_goodbye();
        self.queue(roster, bot, time, None)
    }

    /// Has a connection do something at `time`, and carries out what comes of it.
    fn call(
        &mut self,
        roster: &mut Roster,
        (bot, number): Owner,
        occasion: Occasion,
        call: impl FnOnce(&mut Connection, &mut Vec<Effect>) -> Result<(), Breakdown>,
    ) -> Result<(), Failure> {
        let Some(connection) = self.connections[bot].as_mut().filter(|it| it.number == number) else {
            return Ok(());
        };
        let mut effects = std::mem::take(&mut self.effects);
        let outcome = call(connection, &mut effects);
        let of_last_message = std::mem::take(&mut connection.of_last_message);
        let Occasion { time, sent, misdated, late, mut event } = occasion;
        // Only the bot knows where the messages of a bare stream end.
        let last_delivery =
            || effects.iter().rposition(|it| matches!(it, Effect::Say(Statement::Deliver(_))));
        let well_dated =
            if self.transport == Transport::Tcp { last_delivery() } else { Some(of_last_message) };
        for (place, effect) in effects.drain(..).enumerate() {
            match effect {
                Effect::Send { bytes, is_text } => {
                    if let Some(connection) = &mut self.connections[bot] {
                        connection.wire.send(bytes, is_text);
                    }
                    self.queue(roster, bot, time, event.take());
                }
                Effect::Timer { after, id } => {
                    let age = self.age();
                    self.timers.add((age - (roster.now() - time) + after).max(age), ((bot, number), id));
                }
                // Its goodbye is still to be sent.
                Effect::Say(Statement::Closed(_)) if roster.members[bot].state == State::Leaving => {}
                Effect::Say(Statement::Closed(reason)) => self.part(roster, bot, time, &reason),
                Effect::Say(statement) => {
                    let lateness = late + if Some(place) < well_dated { misdated } else { Span::ZERO };
                    roster.take_in(bot, [sent, time], lateness, statement);
                }
                Effect::Stray => roster.strays += 1,
            }
        }
        self.effects = effects;
        match outcome {
            Err(Breakdown::Run(reason)) => return Err(Failure::Target(reason)),
            Err(Breakdown::Connection(reason)) => self.part(roster, bot, time, &reason),
            Ok(()) if self.outbox.is_overfull() => {
                let what =
                    "over 256 MiB wait for the bots' modelled uplinks; send less, or raise network.uplink";
                return Err(Failure::Target(format!(
                    "{what} (bot {})",
                    roster.members[bot].setup.id.index()
                )));
            }
            // A wire also speaks for itself.
            Ok(()) => _ = self.queue(roster, bot, time, None),
        }
        Ok(())
    }

    /// Takes what a wire has to send, and returns when that reaches the server.
    fn queue(&mut self, roster: &mut Roster, bot: usize, time: Time, event: Option<EventId>) -> Option<Time> {
        let connection = self.connections[bot].as_mut()?;
        let bytes = Some(connection.wire.take_outgoing()).filter(|it| !it.is_empty())?;
        let due = roster.arrival(bot, Direction::Up, time, bytes.len())?;
        self.outbox.add(due, Write { owner: (bot, connection.number), bytes, event });
        Some(due)
    }

    fn send_until(&mut self, roster: &mut Roster, until: Time) {
        while let Some((due, Write { owner: (bot, number), bytes, event })) = self.outbox.pop_due(until) {
            let Some(connection) = self.connections[bot].as_mut().filter(|it| it.number == number) else {
                if let Some((stream, _)) = self.parting.get_mut(&number) {
                    roster.count(Direction::Up, roster.now(), bytes.len());
                    _ = stream.send(&bytes);
                }
                continue;
            };
            let now = roster.now();
            let lateness = roster.note_sent(due, now);
            if let Some(event) = event {
                roster.report(now, bot, TargetNews::Published { event, lateness });
            }
            roster.count(Direction::Up, now, bytes.len());
            let refusal = match &mut connection.socket {
                Socket::Stream(stream) if stream.unsent.len() > MOST_PENDING_BYTES => {
                    self.close(roster, bot, "the server has stopped reading");
                    continue;
                }
                // A broken connection is closed where it is read, after the server's last words.
                Socket::Stream(stream) => stream.send(&bytes).err().filter(|_| !stream.is_open),
                Socket::Datagrams(socket) => {
                    socket.send(&bytes).err().filter(|it| is_closed_port(roster, it))
                }
            };
            refusal.inspect(|error| self.close(roster, bot, &roster.unreachable(bot, error)));
        }
        self.parting.retain(|_, (_, due)| *due > until);
    }

    /// `unwatched` is `None` after a pause.
    fn read(
        &mut self,
        roster: &mut Roster,
        bot: usize,
        unwatched: Option<Span>,
        may_have_ended: bool,
    ) -> io::Result<()> {
        let Some(connection) = self.connections[bot].as_mut().filter(|it| !it.is_paused) else {
            return Ok(());
        };
        let (owner, is_stream) = ((bot, connection.number), self.transport.is_stream());
        for _ in 0..READS_PER_TURN {
            let is_full = connection.held_bytes > MOST_PENDING_BYTES;
            if is_full && is_stream {
                connection.is_paused = true;
                return Ok(());
            }
            let how = match connection.socket.read(&mut self.reader) {
                Ok(None) => return Ok(()),
                Ok(Some(received)) if !received.bytes.is_empty() || !is_stream => {
                    // What was left unread counts as sent now, as it would be behind a closed window.
                    let waited = if unwatched.is_some() { received.waited } else { Span::ZERO };
                    let (came, length) = (roster.now() - waited, received.bytes.len());
                    roster.count(Direction::Down, came, length);
                    match roster.arrival(bot, Direction::Down, came, length) {
                        Some(_) if is_full => roster.note_drops(came, 1),
                        Some(arrives) => {
                            let misdated = (unwatched.filter(|_| is_stream).unwrap_or_default() - waited) / 2;
                            connection.held_bytes += length;
                            self.incoming.add(
                                arrives,
                                (owner, Incoming::Bytes { bytes: received.bytes.into(), came, misdated }),
                            );
                        }
                        None => {}
                    }
                    if is_stream && !received.is_cut_short && !may_have_ended {
                        return Ok(());
                    }
                    continue;
                }
                Ok(Some(_)) => "the server closed the connection".into(),
                Err(error) if is_stream => error.to_string(),
                Err(error) if is_closed_port(roster, &error) => roster.unreachable(bot, &error),
                Err(_) => continue,
            };
            let now = roster.now();
            connection.is_paused = true;
            let arrives = if is_stream { roster.arrival(bot, Direction::Down, now, 0) } else { None };
            self.incoming.add(arrives.unwrap_or(now), (owner, Incoming::End(how)));
            return Ok(());
        }
        connection.socket.rearm(&self.registry, Token(bot))
    }

    fn receive_until(&mut self, roster: &mut Roster, until: Time) -> Result<(), Failure> {
        while self.incoming.next_due() <= until
            && !roster.is_turn_over()
            && let Some((due, (owner, incoming))) = self.incoming.pop_due(until)
        {
            let time = due.max(roster.reported);
            if time > due && roster.is_counted(time) {
                roster.progress.read_lags.push(time - due);
            }
            let (bytes, came, misdated) = match incoming {
                Incoming::Bytes { bytes, came, misdated } => (bytes, came, misdated),
                Incoming::End(how) => {
                    self.call(roster, owner, Occasion::at(time), |it, _| {
                        Err(Breakdown::Connection(it.why_ended(&how)))
                    })?;
                    continue;
                }
            };
            let (occasion, mut goes_on) =
                (Occasion { sent: came, misdated, late: time - due, ..Occasion::at(time) }, false);
            self.call(roster, owner, occasion, |connection, effects| {
                let was_full = connection.held_bytes > MOST_PENDING_BYTES;
                connection.held_bytes -= bytes.len();
                goes_on = was_full && connection.is_paused && connection.held_bytes <= MOST_PENDING_BYTES;
                connection.is_paused &= !goes_on;
                connection.receive(time, bytes, effects)
            })?;
            if goes_on {
                self.read(roster, owner.0, None, true)?;
            }
        }
        Ok(())
    }

    fn open_if_ready(&mut self, roster: &mut Roster, bot: usize) -> Result<(), Failure> {
        let now = roster.now();
        self.call(roster, self.owner(bot), Occasion::at(now), |it, effects| it.open_if_ready(now, effects))
    }

    fn owner(&self, bot: usize) -> Owner {
        (bot, self.connections[bot].as_ref().map_or(0, |connection| connection.number))
    }
}

/// What a call of a bot is about.
struct Occasion {
    time: Time,
    /// When the server sent that.
    sent: Time,
    misdated: Span,
    /// By how much `time` is after its arrival, where the bots could not keep up.
    late: Span,
    event: Option<EventId>,
}

impl Occasion {
    fn at(time: Time) -> Self {
        Self { time, sent: time, misdated: Span::ZERO, late: Span::ZERO, event: None }
    }
}

fn is_closed_port(roster: &Roster, error: &io::Error) -> bool {
    roster.heeds_closed_ports && error.kind() == io::ErrorKind::ConnectionRefused
}

impl Clients for Embedded {
    fn connect(&mut self, roster: &mut Roster, bot: usize, report: PositionReport) -> Result<(), Failure> {
        let ((instance, server), setup) = (roster.server_of(bot), &roster.members[bot].setup);
        let socket = match Socket::connect(self.transport, server, &self.registry, Token(bot))? {
            Ok(socket) => socket,
            Err(reason) => {
                roster.note_closed(bot, &reason);
                return Ok(());
            }
        };
        if let (Some(overflows), Socket::Datagrams(socket)) = (&self.overflows, &socket) {
            overflows.watch(socket.local_addr()?.port());
        }
        self.last_number += 1;
        self.connections[bot] = Some(Connection {
            number: self.last_number,
            socket,
            wire: self.dialler.wire(setup.id, instance, server).map_err(Failure::Target)?,
            bot: (self.make_bot)(bot, setup).map_err(Failure::Target)?,
            opening: Some(report),
            was_answered: false,
            of_last_message: 0,
            held_bytes: 0,
            is_paused: false,
        });
        self.open_if_ready(roster, bot)
    }

    fn act(&mut self, roster: &mut Roster, bot: usize, time: Time, step: &Step) -> Result<(), Failure> {
        self.receive_until(roster, time)?;
        let event = if let Action::Publish(update) = &step.action { Some(update.id) } else { None };
        let cue = Cue::Act(&step.action, step.velocity);
        self.call(roster, self.owner(bot), Occasion { event, ..Occasion::at(time) }, |it, effects| {
            it.bot.respond(time, cue, effects)
        })?;
        if let Action::Leave = step.action {
            self.say_goodbye(roster, bot, time);
        }
        Ok(())
    }

    fn why_unconnected(&self, bot: usize) -> Option<String> {
        self.connections[bot].as_ref()?.why_unconnected()
    }

    fn cut(&mut self, _: &mut Roster, bot: usize) {
        self.connections[bot] = None;
    }

    fn on_ready(&mut self, roster: &mut Roster, event: &Event, unwatched: Span) -> Result<(), Failure> {
        let bot = event.token().0;
        if let Some(Connection { socket: Socket::Stream(stream), opening, .. }) = &mut self.connections[bot] {
            if let Some(error) = stream.flush().err().filter(|_| !stream.is_open) {
                self.close(roster, bot, &roster.unreachable(bot, &error));
            } else if opening.is_some() {
                self.open_if_ready(roster, bot)?;
            }
        }
        if event.is_readable() || event.is_error() {
            self.read(roster, bot, Some(unwatched), event.is_read_closed() || event.is_error())?;
        }
        Ok(())
    }

    fn catch_up(&mut self, roster: &mut Roster) -> Result<Span, Failure> {
        let (now, age) = (roster.now(), self.age());
        self.send_until(roster, now);
        self.receive_until(roster, now)?;
        while self.timers.next_due() <= age
            && !roster.is_turn_over()
            && let Some((due, (owner, id))) = self.timers.pop_due(age)
        {
            let time = now - (age - due);
            self.call(roster, owner, Occasion::at(time), |it, effects| {
                it.bot.respond(time, Cue::Timer(id), effects)
            })?;
        }
        self.send_until(roster, now);
        self.overflows.iter().for_each(|watch| roster.note_drops(now, watch.findings().drops));
        // What a bot answers has its uplink before it, so it need not be called on the dot.
        let (now, leeway) = (roster.now(), roster.slack * 10);
        let next_call = (self.incoming.next_due() - now).min(self.timers.next_due() - self.age()) + leeway;
        Ok((self.outbox.next_round(roster.slack) - now).min(next_call))
    }

    fn finish(&mut self, roster: &mut Roster) {
        if self.transport == Transport::WebSocket {
            (0..self.connections.len()).for_each(|bot| _ = self.say_goodbye(roster, bot, roster.now()));
            self.send_until(roster, Time::NEVER);
        }
    }

    fn keeps_time(&self) -> bool {
        true
    }
}
