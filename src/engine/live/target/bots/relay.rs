//! The modelled network between a bot program and its server. Each bot has a port of its own on loopback, and what
//! comes to it, or back from the server, is held until it would have arrived.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use mio::event::Event;
use mio::net::{TcpListener, UdpSocket};
use mio::{Interest, Registry, Token};
use rustc_hash::FxHashMap;

use super::path::Direction;
use super::roster::Roster;
use super::sockets::{MOST_PENDING_BYTES, Reader, Stream, datagram_socket};
use super::unread::UnreadWatch;
use crate::engine::live::agenda::Agenda;
use crate::engine::live::worker::sockets::ask_for_dates;
use crate::targets::Transport;
use crate::units::{Span, Time};

const ANY_LOOPBACK_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
const DIRECTIONS: [Direction; 2] = [Direction::Up, Direction::Down];

/// Each pair is by the direction of what is read from it: the bot's side, and then the server's.
enum Sockets {
    Listener(TcpListener),
    Streams { streams: [Stream; 2], is_paused: [bool; 2], has_ended: [bool; 2] },
    Datagrams { sockets: [UdpSocket; 2], bot_address: Option<SocketAddr> },
}

struct Channel {
    bot: usize,
    sockets: Sockets,
    /// By direction.
    held_bytes: [usize; 2],
}

/// On a stream, no bytes stand for its end.
struct Held {
    channel: usize,
    direction: Direction,
    came: Time,
    bytes: Vec<u8>,
}

#[derive(Clone, Default)]
pub(super) struct Traffic {
    /// These two are of its latest connection.
    pub has_reached_server: bool,
    pub was_answered: bool,
    /// How late the relay last passed something on, by direction.
    pub lateness: [Span; 2],
    /// When the server sent what it last wrote to the bot, and when it wrote that.
    pub last_written: Option<[Time; 2]>,
}

pub(super) struct Relay {
    transport: Transport,
    registry: Registry,
    reader: Reader,
    /// A socket's token is twice its channel's key, plus its direction.
    channels: FxHashMap<usize, Channel>,
    next_key: usize,
    held: Agenda<Held>,
    /// By bot.
    pub traffic: Vec<Traffic>,
    pub unread: UnreadWatch,
}

/// Names the socket of a channel that reads what goes in a direction.
fn token(key: usize, direction: Direction) -> Token {
    Token(key * 2 + direction as usize)
}

fn socket_of(Token(token): Token) -> (usize, Direction) {
    (token / 2, DIRECTIONS[token % 2])
}

impl Relay {
    pub fn new(transport: Transport, bots: usize, registry: Registry) -> io::Result<Self> {
        Ok(Self {
            transport,
            registry,
            reader: Reader::new(),
            channels: FxHashMap::default(),
            next_key: 0,
            held: Agenda::new(),
            traffic: vec![Traffic::default(); bots],
            unread: UnreadWatch::start(transport)?,
        })
    }

    fn add(&mut self, bot: usize, sockets: Sockets) {
        self.channels.insert(self.next_key, Channel { bot, sockets, held_bytes: [0; 2] });
        self.next_key += 1;
    }

    /// Returns where the bot is to connect.
    pub fn open(&mut self, bot: usize, server: SocketAddr) -> io::Result<SocketAddr> {
        (self.traffic[bot].has_reached_server, self.traffic[bot].was_answered) = (false, false);
        match self.transport {
            Transport::Tcp | Transport::WebSocket => self.open_listener(bot),
            Transport::Udp => self.open_datagrams(bot, server),
        }
    }

    fn open_listener(&mut self, bot: usize) -> io::Result<SocketAddr> {
        let mut listener = TcpListener::bind(ANY_LOOPBACK_PORT)?;
        self.registry.register(&mut listener, token(self.next_key, Direction::Up), Interest::READABLE)?;
        let address = listener.local_addr();
        self.add(bot, Sockets::Listener(listener));
        address
    }

    fn open_datagrams(&mut self, bot: usize, server: SocketAddr) -> io::Result<SocketAddr> {
        let mut sockets = [UdpSocket::bind(ANY_LOOPBACK_PORT)?, datagram_socket(server)?];
        for (socket, direction) in sockets.iter_mut().zip(DIRECTIONS) {
            ask_for_dates(socket)?;
            self.unread.watch(socket.local_addr()?.port());
            self.registry.register(socket, token(self.next_key, direction), Interest::READABLE)?;
        }
        let address = sockets[0].local_addr();
        self.traffic[bot].has_reached_server = true;
        self.add(bot, Sockets::Datagrams { sockets, bot_address: None });
        address
    }

    pub fn close(&mut self, bot: usize) {
        self.channels.retain(|_, channel| channel.bot != bot);
    }

    /// Returns the bot whose socket it was.
    pub fn on_ready(&mut self, roster: &mut Roster, event: &Event) -> io::Result<Option<usize>> {
        let (key, direction) = socket_of(event.token());
        let Some(Channel { bot, sockets, .. }) = self.channels.get_mut(&key) else { return Ok(None) };
        let bot = *bot;
        match sockets {
            Sockets::Listener(_) => self.accept(roster, key)?,
            Sockets::Datagrams { .. } => self.read_datagrams(roster, key, direction),
            Sockets::Streams { .. } => {
                // The socket that reads one direction writes the other.
                self.write_stream(roster, key, direction.reversed(), &[]);
                self.read_stream(roster, key, direction, event.is_read_closed() || event.is_error());
            }
        }
        Ok(Some(bot))
    }

    fn accept(&mut self, roster: &mut Roster, key: usize) -> io::Result<()> {
        while let Some(&Channel { bot, sockets: Sockets::Listener(ref listener), .. }) =
            self.channels.get(&key)
        {
            let (socket, bot_address) = match listener.accept() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                accepted => accepted?,
            };
            self.unread.watch(bot_address.port());
            let near = Stream {
                is_open: true,
                ..Stream::new(socket, &self.registry, token(self.next_key, Direction::Up))?
            };
            match Stream::connect(
                roster.server_of(bot).1,
                &self.registry,
                token(self.next_key, Direction::Down),
            )? {
                Ok(far) => self.add(
                    bot,
                    Sockets::Streams { streams: [near, far], is_paused: [false; 2], has_ended: [false; 2] },
                ),
                Err(reason) => roster.note_closed(bot, &reason),
            }
        }
        Ok(())
    }

    fn read_datagrams(&mut self, roster: &mut Roster, key: usize, direction: Direction) {
        let Some(Channel { bot, sockets: Sockets::Datagrams { sockets, bot_address }, held_bytes }) =
            self.channels.get_mut(&key)
        else {
            return;
        };
        // An error only tells of a closed port, and more may wait behind it.
        while let Some(outcome) = self.reader.read(&sockets[direction as usize]).transpose() {
            let received = match outcome {
                Ok(received) => received,
                Err(error) if direction == Direction::Down && roster.heeds_closed_ports => {
                    return roster.note_closed(*bot, &roster.unreachable(*bot, &error));
                }
                Err(_) => continue,
            };
            let (came, bytes) = (roster.now() - received.waited, received.bytes);
            match direction {
                Direction::Down => roster.count(direction, came, bytes.len()),
                Direction::Up if *bot_address == received.source => {}
                Direction::Up => {
                    *bot_address = received.source.inspect(|source| self.unread.watch(source.port()))
                }
            }
            let Some(due) = roster.arrival(*bot, direction, came, bytes.len()) else { continue };
            if held_bytes[direction as usize] < MOST_PENDING_BYTES {
                held_bytes[direction as usize] += bytes.len();
                self.held.add(due, Held { channel: key, direction, came, bytes: bytes.into() });
            } else if direction == Direction::Down {
                roster.note_drops(came, 1);
            }
        }
    }

    /// It pauses where the other end takes no more, so that each end feels the other, as over a real path.
    fn read_stream(&mut self, roster: &mut Roster, key: usize, direction: Direction, may_have_ended: bool) {
        let Some(Channel { bot, sockets: Sockets::Streams { streams, is_paused, has_ended }, held_bytes }) =
            self.channels.get_mut(&key)
        else {
            return;
        };
        let from = direction as usize;
        while streams[from].is_open && !has_ended[from] {
            is_paused[from] = held_bytes[from] + streams[1 - from].unsent.len() > MOST_PENDING_BYTES;
            if is_paused[from] {
                return;
            }
            let (waited, bytes, is_cut_short) = match self.reader.read(&streams[from].socket) {
                Ok(None) => return,
                Ok(Some(received)) => (received.waited, received.bytes, received.is_cut_short),
                Err(_) => (Span::ZERO, &[][..], false),
            };
            let came = roster.now() - waited;
            if direction == Direction::Down {
                roster.count(direction, came, bytes.len());
            }
            (has_ended[from], held_bytes[from]) = (bytes.is_empty(), held_bytes[from] + bytes.len());
            let due = roster.arrival(*bot, direction, came, bytes.len()).unwrap_or(came);
            self.held.add(due, Held { channel: key, direction, came, bytes: bytes.into() });
            if !is_cut_short && !may_have_ended {
                return;
            }
        }
    }

    fn write_stream(&mut self, roster: &mut Roster, key: usize, direction: Direction, bytes: &[u8]) {
        let Some(Channel { bot, sockets: Sockets::Streams { streams, is_paused, .. }, .. }) =
            self.channels.get_mut(&key)
        else {
            return;
        };
        let stream = &mut streams[direction.reversed() as usize];
        match stream.send(bytes) {
            Err(error) if !stream.is_open => {
                roster.note_closed(*bot, &roster.unreachable(*bot, &error));
                self.channels.remove(&key);
                return;
            }
            // Reading from it finds the end, and passes that on.
            Err(_) => stream.unsent.clear(),
            Ok(()) => {}
        }
        self.traffic[*bot].has_reached_server |= streams[1].is_open;
        if streams.iter().all(|stream| stream.is_closing && stream.unsent.is_empty()) {
            self.channels.remove(&key);
        } else if is_paused[direction as usize] {
            self.read_stream(roster, key, direction, true);
        }
    }

    /// Passes on all that is due, and returns when more is.
    pub fn catch_up(&mut self, roster: &mut Roster) -> Time {
        let until = roster.now();
        while let Some((due, Held { channel: key, direction, came, bytes })) = self.held.pop_due(until) {
            let Some(Channel { bot, sockets, held_bytes }) = self.channels.get_mut(&key) else { continue };
            let now = roster.now();
            held_bytes[direction as usize] -= bytes.len();
            self.traffic[*bot].lateness[direction as usize] = roster.note_sent(due, now);
            match direction {
                Direction::Up => roster.count(direction, now, bytes.len()),
                Direction::Down => {
                    (self.traffic[*bot].last_written, self.traffic[*bot].was_answered) =
                        (Some([came, now]), true)
                }
            }
            match (sockets, direction) {
                (Sockets::Datagrams { sockets, .. }, Direction::Up) => _ = sockets[1].send(&bytes),
                (Sockets::Datagrams { sockets, bot_address: Some(to) }, _) => {
                    _ = sockets[0].send_to(&bytes, *to)
                }
                (Sockets::Streams { streams, .. }, _) => {
                    streams[direction.reversed() as usize].is_closing = bytes.is_empty();
                    self.write_stream(roster, key, direction, &bytes);
                }
                _ => {}
            }
        }
        self.held.next_due()
    }
}
