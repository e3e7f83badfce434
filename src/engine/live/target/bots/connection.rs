//! One connection of a driver or a script: its socket, its wire and its bot.

use std::io;
use std::net::SocketAddr;

use mio::net::UdpSocket;
use mio::{Interest, Registry, Token};

use super::sockets::{Reader, Received, Stream, datagram_socket};
use crate::engine::live::worker::sockets::ask_for_dates;
use crate::protocol::PositionReport;
use crate::targets::{Bot, Breakdown, Cue, Effect, Transport, Wire};
use crate::units::Time;

/// What a WebSocket server says to a client that does not begin with the handshake.
const WANTS_WEBSOCKET: [&[u8]; 2] = [b"HTTP/1.1 400 ", b"HTTP/1.1 426 "];

pub(super) enum Socket {
    Stream(Stream),
    Datagrams(UdpSocket),
}

impl Socket {
    /// The outer error is this host's own, and the inner one is no fault of the harness's.
    pub fn connect(
        transport: Transport,
        server: SocketAddr,
        registry: &Registry,
        token: Token,
    ) -> io::Result<Result<Self, String>> {
        if transport.is_stream() {
            return Ok(Stream::connect(server, registry, token)?.map(Self::Stream));
        }
        let mut socket = datagram_socket(server)?;
        ask_for_dates(&socket)?;
        registry.register(&mut socket, token, Interest::READABLE)?;
        Ok(Ok(Self::Datagrams(socket)))
    }

    pub fn is_open(&self) -> bool {
        match self {
            Self::Stream(stream) => stream.is_open,
            Self::Datagrams(_) => true,
        }
    }

    pub fn read<'r>(&self, reader: &'r mut Reader) -> io::Result<Option<Received<'r>>> {
        match self {
            Self::Stream(stream) => reader.read(&stream.socket),
            Self::Datagrams(socket) => reader.read(socket),
        }
    }

    /// What it has not read is then reported again.
    pub fn rearm(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        match self {
            Self::Stream(stream) => {
                registry.reregister(&mut stream.socket, token, Interest::READABLE | Interest::WRITABLE)
            }
            Self::Datagrams(socket) => registry.reregister(socket, token, Interest::READABLE),
        }
    }
}

pub(super) struct Connection {
    /// No other of the worker has it, so that nothing of one goes into the next.
    pub number: u32,
    pub socket: Socket,
    pub wire: Wire,
    pub bot: Box<dyn Bot>,
    /// Where the bot will join, until it has been told that its connection stands.
    pub opening: Option<PositionReport>,
    pub was_answered: bool,
    /// The place among the effects at which those of the last message begin.
    pub of_last_message: usize,
    /// What has been read, and has yet to cross the modelled network.
    pub held_bytes: usize,
    /// Whether the socket is left unread: while too much is held, and after its end.
    pub is_paused: bool,
}

impl Connection {
    pub fn open_if_ready(&mut self, now: Time, effects: &mut Vec<Effect>) -> Result<(), Breakdown> {
        let is_ready = |_: &mut _| self.socket.is_open() && self.wire.handshake().is_none();
        self.opening
            .take_if(is_ready)
            .map_or(Ok(()), |report| self.bot.respond(now, Cue::Open(report), effects))
    }

    pub fn receive(&mut self, now: Time, bytes: Vec<u8>, effects: &mut Vec<Effect>) -> Result<(), Breakdown> {
        self.wire.take_in(bytes).map_err(Breakdown::Connection)?;
        self.open_if_ready(now, effects)?;
        while let Some(message) = self.wire.next_message()? {
            if !self.was_answered
                && self.wire.is_bare()
                && WANTS_WEBSOCKET.iter().any(|it| message.starts_with(it))
            {
                let cure = "if it speaks WebSocket, that takes a script and transport = \"websocket\"";
                return Err(Breakdown::Connection(format!("the server answered with an HTTP error; {cure}")));
            }
            (self.was_answered, self.of_last_message) = (true, effects.len());
            self.bot.respond(now, Cue::Message(&message), effects)?;
        }
        Ok(())
    }

    /// Where it got further than to a server that does not answer.
    pub fn why_unconnected(&self) -> Option<String> {
        let has_reached_server = match &self.socket {
            Socket::Stream(stream) => stream.is_open,
            Socket::Datagrams(_) => self.was_answered,
        };
        has_reached_server.then(|| match self.wire.handshake() {
            Some(kind) => format!("the port is open, but no {kind} answer came; check `transport` and `tls`"),
            None => self.bot.why_unconnected(self.was_answered),
        })
    }

    /// `how` is what the socket says of its end.
    pub fn why_ended(&self, how: &str) -> String {
        match self.wire.handshake() {
            Some(kind) => format!("{how} in the {kind} handshake; check `transport`, `path` and `tls`"),
            None => how.into(),
        }
    }
}
