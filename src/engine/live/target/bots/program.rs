//! Bots that are a user's program, which reaches the server through the relay.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};

use super::clients::{Clients, Step};
use super::pings::Pings;
use super::relay::{Relay, Traffic};
use super::roster::Roster;
use crate::engine::live::control::WorkerSpec;
use crate::engine::live::worker::failure::Failure;
use crate::ids::EventId;
use crate::os::ProcessTree;
use crate::programs::{Child, Complaint, MAX_LINE_BYTES, Pose, Request, quote};
use crate::protocol::{Action, PositionReport, TargetNews};
use crate::random::{Purpose, Seed};
use crate::targets::{BotLine, Statement, Target};
use crate::units::{Span, Time};

const PIPES: Token = Token(usize::MAX - 8);
/// A program that is this far behind gets no more lines for now. Its lag has long shown.
const MOST_UNSENT_BYTES: usize = 64 << 20;
/// A shorter lag is much the same at both ends of a delivery, and is counted at the receiving one.
const SHORTEST_PAUSE: Span = Span::from_millis(20);

#[derive(Clone, Default)]
struct ProgramBot {
    /// It was sent `connect`, and since then has neither been sent `leave` nor written `closed`.
    is_held: bool,
    says_connected: bool,
    has_joined: bool,
}

pub(super) struct BotProgram {
    child: Child,
    unsent: Vec<u8>,
    unread: Vec<u8>,
    pings: Pings,
    /// The events that it may not have read yet, each with the ping that follows it, and its bot.
    unconfirmed: VecDeque<(u64, usize, EventId)>,
    relay: Relay,
    bots: Vec<ProgramBot>,
    user: Option<String>,
    seed: Seed,
    nodes: usize,
}

impl BotProgram {
    pub fn start(spec: &WorkerSpec, target: &Target, registry: Registry) -> Result<Self, Failure> {
        let child = Child::spawn(&target.program(), spec.password.clone()).map_err(Failure::Target)?;
        registry.register(&mut SourceFd(&child.output.as_raw_fd()), PIPES, Interest::READABLE)?;
        if let Some(input) = &child.input {
            registry.register(&mut SourceFd(&input.as_raw_fd()), PIPES, Interest::WRITABLE)?;
        }
        let first = &spec.stations[0];
        let mut program = Self {
            child,
            unsent: Vec::new(),
            unread: Vec::new(),
            pings: Pings::new(),
            unconfirmed: VecDeque::new(),
            relay: Relay::new(target.settings.transport, spec.stations.len(), registry)?,
            bots: vec![ProgramBot::default(); spec.stations.len()],
            user: target.settings.user.clone(),
            seed: first.seed,
            nodes: first.nodes,
        };
        tell(&mut program.unsent, &Request::init(&target.settings.params, &first.setup.constants));
        Ok(program)
    }

    fn give_up(&mut self, complaint: &Complaint) -> Failure {
        Failure::Target(format!("the bots' program {}", self.child.give_up(complaint)))
    }

    fn ended(&mut self) -> Failure {
        let complaint = self.child.ended();
        self.give_up(&complaint)
    }

    /// A pipe takes a short write whole or not at all. So however late the program is, its input never ends within a line.
    fn flush(&mut self) -> Result<(), Failure> {
        let mut sent = 0;
        while let Some(input) = self.child.input.as_mut().filter(|_| sent < self.unsent.len()) {
            let short = &self.unsent[sent..self.unsent.len().min(sent + nix::libc::PIPE_BUF)];
            let length = short.iter().rposition(|byte| *byte == b'\n').map_or(short.len(), |end| end + 1);
            match input.write(&short[..length]) {
                Ok(written) => sent += written,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(_) => return Err(self.ended()),
            }
        }
        self.unsent.drain(..sent);
        Ok(())
    }

    fn read_lines(&mut self, roster: &mut Roster) -> Result<(), Failure> {
        let (mut unread, room) = (std::mem::take(&mut self.unread), MAX_LINE_BYTES as u64 + 1);
        // It stops at the end of what has come with an error, and otherwise at the end of the pipe or of the room.
        let has_ended =
            self.child.output.by_ref().take(room).read_to_end(&mut unread).is_ok_and(|it| (it as u64) < room);
        let (now, whole) =
            (roster.now(), unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        for line in unread[..whole].split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty())
        {
            if let Err(Complaint { what, cure }) =
                BotLine::read(line, self.nodes).and_then(|it| self.take_in(roster, now, it))
            {
                let what = crate::os::without(roster.password.as_ref(), what.as_bytes());
                let what = format!("{what}: `{}`", quote(roster.password.as_ref(), line));
                return Err(self.give_up(&Complaint { what, cure }));
            }
        }
        unread.drain(..whole);
        self.unread = unread;
        if self.unread.len() > MAX_LINE_BYTES {
            let cure = "end each line with a newline";
            return Err(self.give_up(&Complaint { what: "wrote a line of over 16 MiB".into(), cure }));
        }
        if has_ended { Err(self.ended()) } else { Ok(()) }
    }

    fn take_in(&mut self, roster: &mut Roster, now: Time, line: BotLine) -> Result<(), Complaint> {
        let (node, statement) = match line {
            BotLine::Pong(id) => {
                self.on_pong(roster, now, id);
                return Ok(());
            }
            BotLine::Statement(node, statement) => (node, statement),
        };
        let bot = *roster.indices.get(&node).ok_or_else(|| Complaint {
            what: "spoke for a bot that it does not have".into(),
            cure: "give the \"node\" that its `connect` line had",
        })?;
        // The relay cannot tell which bytes a line is about, so the bot's latest stand for them.
        let Traffic { lateness: [up, down], last_written, .. } = self.relay.traffic[bot];
        let ([sent, written], mut lateness) = (last_written.unwrap_or([now; 2]), Span::ZERO);
        match statement {
            Statement::Connected => {
                self.bots[bot].says_connected = true;
                self.note_if_connected(roster, bot);
                return Ok(());
            }
            Statement::Closed(_) => self.bots[bot] = ProgramBot::default(),
            Statement::Deliver(_) if last_written.is_none() => {
                return Err(Complaint {
                    what: "delivered an update to a bot that has got nothing through its own connection"
                        .into(),
                    cure: "each bot must reach the server at the host and port of its own `connect` line",
                });
            }
            Statement::Deliver(_) => lateness = self.pings.lag().max(now - written) + up + down,
            _ => {}
        }
        roster.take_in(bot, [sent, now], lateness, statement);
        Ok(())
    }

    /// What was written just before the ping has waited as long.
    fn on_pong(&mut self, roster: &mut Roster, now: Time, id: u64) {
        self.pings.on_pong(id, &mut roster.progress.read_lags);
        let (lateness, read) =
            (self.pings.last_lag(), self.unconfirmed.partition_point(|(ping, ..)| *ping <= id));
        for (_, bot, event) in self.unconfirmed.drain(..read).filter(|_| lateness >= SHORTEST_PAUSE) {
            roster.report(now, bot, TargetNews::Published { event, lateness });
        }
    }

    /// The relay accepts a bot before it knows whether the server does.
    fn note_if_connected(&self, roster: &mut Roster, bot: usize) {
        if self.bots[bot].says_connected && self.relay.traffic[bot].has_reached_server {
            roster.note_connected(bot);
        }
    }

    fn tell_of(&mut self, roster: &mut Roster, bot: usize, time: Time, Step { action, velocity }: &Step) {
        let setup = &roster.members[bot].setup;
        let rng = &mut self.seed.stream(Purpose::Scheme, setup.id.index());
        if let Some(request) = Request::of_bots_action(action, setup, time, rng) {
            tell(&mut self.unsent, &request.moving_at(*velocity));
        }
        match action {
            Action::Join(_) => self.bots[bot].has_joined = true,
            Action::Leave => self.bots[bot] = ProgramBot::default(),
            Action::Publish(update) => {
                let now = roster.now();
                self.unconfirmed.push_back((self.pings.next_id(), bot, update.id));
                roster.report(now, bot, TargetNews::Published { event: update.id, lateness: now - time })
            }
            _ => {}
        }
    }
}

fn tell(unsent: &mut Vec<u8>, request: &Request<'_>) {
    if unsent.len() < MOST_UNSENT_BYTES {
        serde_json::to_writer(&mut *unsent, request).expect("a request is JSON");
        unsent.push(b'\n');
    }
}

impl Clients for BotProgram {
    fn is_ready(&self) -> bool {
        self.pings.has_answered()
    }

    fn connect(&mut self, roster: &mut Roster, bot: usize, report: PositionReport) -> Result<(), Failure> {
        // Over UDP, nothing else tells the program that the last try is over.
        if self.bots[bot].is_held {
            self.tell_of(roster, bot, roster.now(), &Action::Leave.into());
        }
        self.bots[bot] = ProgramBot { is_held: true, ..ProgramBot::default() };
        let address = self.relay.open(bot, roster.server_of(bot).1)?;
        let (node, user) = (roster.members[bot].setup.id, self.user.as_deref());
        tell(
            &mut self.unsent,
            &Request::Connect { node, host: address.ip(), port: address.port(), user, at: Pose::of(&report) },
        );
        Ok(())
    }

    fn act(&mut self, roster: &mut Roster, bot: usize, time: Time, step: &Step) -> Result<(), Failure> {
        self.tell_of(roster, bot, time, step);
        Ok(())
    }

    /// The program is told too, so that it frees the bot.
    fn cut(&mut self, roster: &mut Roster, bot: usize) {
        self.relay.close(bot);
        if self.bots[bot].has_joined {
            self.tell_of(roster, bot, roster.now(), &Action::Leave.into());
        }
    }

    fn on_ready(&mut self, roster: &mut Roster, event: &Event, _: Span) -> Result<(), Failure> {
        if event.token() == PIPES {
            return self.read_lines(roster);
        }
        if let Some(bot) = self.relay.on_ready(roster, event)? {
            self.note_if_connected(roster, bot);
        }
        Ok(())
    }

    fn catch_up(&mut self, roster: &mut Roster) -> Result<Span, Failure> {
        if let Some(patience) = self.pings.exceeded_patience() {
            return Err(self.give_up(&Complaint {
                what: format!("answered no ping within {} s", patience.as_secs()),
                cure: "answer each `ping` with a `pong`, end it with a newline and flush stdout; or else look for a call that blocks",
            }));
        }
        let now = roster.now();
        let is_counted = roster.is_counted(now);
        while let Some(id) = self.pings.pop_due(is_counted) {
            tell(&mut self.unsent, &Request::Ping { id });
        }
        let findings = self.relay.unread.findings();
        roster.totals.bots_left_unread |= findings.is_left_unread && is_counted;
        roster.note_drops(now, findings.drops);

        self.flush()?;
        Ok(self.pings.until_next().min(self.relay.catch_up(roster) - roster.now()))
    }

    fn why_unconnected(&self, bot: usize) -> Option<String> {
        self.relay.traffic[bot]
            .was_answered
            .then(|| "the server answered, but the bots' program wrote no `connected` line".into())
    }

    fn processes(&self) -> Option<ProcessTree> {
        Some(self.child.tree())
    }

    fn finish(&mut self, roster: &mut Roster) {
        self.pings.on_pong(u64::MAX, &mut roster.progress.read_lags);
    }
}
