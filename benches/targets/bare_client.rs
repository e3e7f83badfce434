//! A WebSocket client that does no more than it must, from the usual crates: one thread, mio, tungstenite, and serde_json into a struct.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use tungstenite::client::client_with_config;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Error, HandshakeError, Message, WebSocket};

/// The argument with which the bench starts itself as this client.
pub const ROLE: &str = "bare-client";
const LIFE: Duration = Duration::from_secs(60);

#[derive(serde::Deserialize)]
struct Snapshot<'a> {
    t: &'a str,
    players: Vec<Player>,
}

#[derive(serde::Deserialize)]
struct Player {
    id: u32,
    x: f64,
    y: f64,
    at: u64,
}

/// It takes a short read to mean that the socket is empty, which saves a system call a message.
struct Socket {
    stream: TcpStream,
    is_empty: bool,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.is_empty) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.stream.read(buffer).inspect(|length| self.is_empty = *length < buffer.len())
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn connect(address: &str, poll: &Poll, id: usize) -> Result<WebSocket<Socket>> {
    let stream = std::net::TcpStream::connect(address)?;
    stream.set_nodelay(true).and_then(|()| stream.set_nonblocking(true))?;
    let mut stream = TcpStream::from_std(stream);
    poll.registry().register(&mut stream, Token(id), Interest::READABLE)?;
    let config = WebSocketConfig::default().read_buffer_size(1024).write_buffer_size(0);
    let mut attempt =
        client_with_config(format!("ws://{address}"), Socket { stream, is_empty: false }, Some(config));
    let asked = Instant::now();
    loop {
        match attempt {
            Ok((socket, _)) => return Ok(socket),
            Err(HandshakeError::Interrupted(half)) if asked.elapsed() < LIFE => attempt = half.handshake(),
            Err(error) => bail!("no handshake: {error}"),
        }
    }
}

fn read(socket: &mut WebSocket<Socket>) -> Result<()> {
    loop {
        match socket.read() {
            Ok(Message::Text(text)) => {
                let snapshot: Snapshot = serde_json::from_str(&text)?;
                let players = snapshot.players.iter().filter(|_| snapshot.t == "snap");
                players.for_each(|it| _ = black_box((it.id, it.x, it.y, it.at)));
            }
            Ok(_) => {}
            Err(Error::Io(error)) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}

/// It takes PORT and CLIENTS from the environment.
pub fn run() -> Result<()> {
    let (address, clients) =
        (format!("127.0.0.1:{}", std::env::var("PORT")?), std::env::var("CLIENTS")?.parse::<u32>()?);
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(1024));
    let mut bots =
        (0..clients as usize).map(|id| connect(&address, &poll, id)).collect::<Result<Vec<_>>>()?;
    for (id, socket) in bots.iter_mut().enumerate() {
        socket.send(Message::text(format!(r#"{{"t":"login","id":{id}}}"#)))?;
    }
    // The bots take turns to send, evenly over each 100 ms.
    let (start, gap, mut sent) = (Instant::now(), Duration::from_millis(100) / clients, 0);
    while start.elapsed() < LIFE {
        poll.poll(&mut events, Some((gap * sent).saturating_sub(start.elapsed())))?;
        events.iter().try_for_each(|event| read(&mut bots[event.token().0]))?;
        let now = start.elapsed();
        while gap * sent <= now {
            let x = 1234.5 + f64::from(sent / clients);
            bots[(sent % clients) as usize]
                .send(Message::text(format!(r#"{{"t":"pos","x":{x},"y":2345.6}}"#)))?;
            sent += 1;
        }
    }
    Ok(())
}
