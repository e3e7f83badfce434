//! What lies between a bot's messages and its socket's bytes: WebSocket and TLS, where the target has them.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};
use tungstenite::client::IntoClientRequest;
use tungstenite::handshake::MidHandshake;
use tungstenite::handshake::client::Request;
use tungstenite::http::HeaderName;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{ClientHandshake, Error, HandshakeError, Message, WebSocket};

use super::placeholders::Placeholders;
use super::settings::TargetSettings;
use super::tls::{self, Trust};
use super::transport::Transport;
use crate::ids::NodeId;
use crate::os::Secret;

/// Each bot holds this much, and more only while a longer message comes.
const READ_BUFFER_BYTES: usize = 1024;
const LONGEST_MESSAGE: usize = 16 << 20;
const LONGEST_GREETING: usize = 1 << 16;

/// A key, and what is wrong with it.
type Objection = (&'static str, String);

/// Makes a wire for each connection.
pub(crate) struct Dialler {
    settings: TargetSettings,
    tls: Option<Arc<ClientConfig>>,
    login: Placeholders,
}

impl Dialler {
    pub(super) fn new(
        settings: &TargetSettings,
        trust: Option<&Trust>,
        password: Option<&Secret>,
    ) -> Result<Self, String> {
        let login = Placeholders::of_login(settings.user.as_deref(), password);
        Ok(Self { settings: settings.clone(), tls: trust.map(Trust::config).transpose()?, login })
    }

    pub(super) fn validate(settings: &TargetSettings) -> Result<(), Objection> {
        settings.tls().and_then(|tls| tls.name).as_deref().map(server_name).transpose()?;
        let stand_ins = Placeholders::of_login(None, None).with("id", 1);
        request("localhost", settings.path.as_deref(), &settings.headers, &stand_ins).map(drop)
    }

    pub fn wire(&self, bot: NodeId, instance: usize, server: SocketAddr) -> Result<Wire, String> {
        self.try_wire(bot, instance, server).map_err(|(key, reason)| format!("`{key}`: {reason}"))
    }

    fn try_wire(&self, bot: NodeId, instance: usize, server: SocketAddr) -> Result<Wire, Objection> {
        let TargetSettings { transport, path, headers, driver, .. } = &self.settings;
        let given = self
            .settings
            .tls()
            .and_then(|tls| tls.name)
            .or(self.settings.host_of(instance).map(String::from));
        let name = given.unwrap_or(if server.ip().is_loopback() {
            "localhost".into()
        } else {
            server.ip().to_string()
        });
        let session = |config: &Arc<ClientConfig>| {
            let mut connection = ClientConnection::new(config.clone(), server_name(&name)?)
                .map_err(|error| ("tls", error.to_string()))?;
            connection.set_buffer_limit(None);
            Ok(Box::new(Session {
                connection,
                awaits_greeting: driver.is_some_and(|it| it.protocol().is_greeted()),
            }))
        };
        let framing = match transport {
            Transport::Tcp | Transport::Udp => Framing::Bare(Pipe::default()),
            Transport::WebSocket => {
                let host = if name.contains(':') { format!("[{name}]") } else { name.clone() };
                let is_usual_port = server.port() == if self.tls.is_some() { 443 } else { 80 };
                let host = if is_usual_port { host } else { format!("{host}:{}", server.port()) };
                let request =
                    request(&host, path.as_deref(), headers, &self.login.clone().with("id", bot.index()))?;
                Framing::upgrade(request).map_err(|reason| ("headers", reason))?
            }
        };
        Ok(Wire { tls: self.tls.as_ref().map(session).transpose()?, framing })
    }
}

fn server_name(name: &str) -> Result<ServerName<'static>, Objection> {
    name.to_owned()
        .try_into()
        .map_err(|_| ("tls.name", "give a host's name or its IP address, with no port".into()))
}

/// No error quotes it, since it may hold the password.
fn request(
    host: &str,
    path: Option<&str>,
    headers: &BTreeMap<String, String>,
    placeholders: &Placeholders,
) -> Result<Request, Objection> {
    let url = format!("ws://{host}{}", placeholders.fill_in_url(path.unwrap_or("/")));
    let mut request = url
        .into_client_request()
        .map_err(|_| ("path", "a URL cannot hold it; write a space as %20".into()))?;
    for (name, value) in headers {
        let header = name.parse::<HeaderName>().ok().zip(placeholders.fill_in(value).parse().ok());
        let (name, value) =
            header.ok_or_else(|| ("headers", format!("{name:?} or its value is no valid HTTP")))?;
        request.headers_mut().insert(name, value);
    }
    Ok(request)
}

/// Stands in for a socket that never blocks a write.
#[derive(Default)]
struct Pipe {
    incoming: Bytes,
    outgoing: Vec<u8>,
}

impl Pipe {
    fn add(&mut self, bytes: Vec<u8>) {
        self.incoming =
            if self.incoming.is_empty() { bytes } else { [&self.incoming[..], &bytes].concat() }.into();
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.incoming.is_empty() {
            self.incoming = Bytes::new();
            return Err(io::ErrorKind::WouldBlock.into());
        }
        (&mut self.incoming).reader().read(buffer)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Framing {
    Bare(Pipe),
    Upgrading(Box<MidHandshake<ClientHandshake<Pipe>>>),
    WebSocket(Box<WebSocket<Pipe>>),
}

impl Framing {
    fn upgrade(request: Request) -> Result<Self, String> {
        let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES).write_buffer_size(0);
        let config = config.max_message_size(Some(LONGEST_MESSAGE));
        let handshake = ClientHandshake::start(Pipe::default(), request, Some(config));
        Self::go_on(handshake.map_err(|error| error.to_string())?)
    }

    fn go_on(handshake: MidHandshake<ClientHandshake<Pipe>>) -> Result<Self, String> {
        match handshake.handshake() {
            Ok((socket, _)) => Ok(Self::WebSocket(socket.into())),
            Err(HandshakeError::Interrupted(handshake)) => Ok(Self::Upgrading(handshake.into())),
            Err(HandshakeError::Failure(Error::Http(answer))) => Err(format!(
                "the server answered the WebSocket request with {}; check `path`, `headers` and `tls`",
                answer.status()
            )),
            Err(HandshakeError::Failure(error)) => Err(format!(
                "the WebSocket handshake failed ({error}); check `transport`, `headers` and `tls`"
            )),
        }
    }

    fn pipe(&mut self) -> &mut Pipe {
        match self {
            Self::Bare(pipe) => pipe,
            Self::Upgrading(handshake) => handshake.get_mut().get_mut(),
            Self::WebSocket(socket) => socket.get_mut(),
        }
    }
}

struct Session {
    connection: ClientConnection,
    /// NATS sends one line in the clear, before the handshake.
    awaits_greeting: bool,
}

impl Session {
    fn decrypt(&mut self, mut bytes: &[u8]) -> Result<Vec<u8>, String> {
        let mut plain = Vec::new();
        if self.awaits_greeting {
            _ = io::BufRead::read_until(&mut bytes, b'\n', &mut plain);
            self.awaits_greeting = !plain.ends_with(b"\n");
        }
        // It reads nothing once the server has said that it closes.
        while !bytes.is_empty()
            && self.connection.read_tls(&mut bytes).map_err(|error| error.to_string())? > 0
        {
            self.connection.process_new_packets().map_err(|error| tls::explain(&error))?;
            // It ends with an error where more may come.
            _ = self.connection.reader().read_to_end(&mut plain);
        }
        Ok(plain)
    }

    fn encrypt(&mut self, plain: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.connection.writer().write_all(plain).expect("it has no limit");
        while !self.awaits_greeting && self.connection.wants_write() {
            self.connection.write_tls(&mut bytes).expect("a vector takes all");
        }
        bytes
    }
}

/// An error says why the connection has ended.
pub(crate) struct Wire {
    tls: Option<Box<Session>>,
    framing: Framing,
}

impl Wire {
    /// The handshake that has yet to end, if there is one.
    pub fn handshake(&self) -> Option<&'static str> {
        if self.tls.as_ref().is_some_and(|tls| tls.connection.is_handshaking()) {
            return Some("TLS");
        }
        matches!(self.framing, Framing::Upgrading(_)).then_some("WebSocket")
    }

    pub fn take_in(&mut self, bytes: Vec<u8>) -> Result<(), String> {
        let plain = match &mut self.tls {
            Some(tls) => tls.decrypt(&bytes)?,
            None => bytes,
        };
        self.framing.pipe().add(plain);
        if self.handshake().is_some() && self.framing.pipe().incoming.len() > LONGEST_GREETING {
            return Err("the server's greeting does not end".into());
        }
        self.framing = match std::mem::replace(&mut self.framing, Framing::Bare(Pipe::default())) {
            Framing::Upgrading(handshake) => Framing::go_on(*handshake)?,
            framing => framing,
        };
        Ok(())
    }

    /// It answers WebSocket's pings by itself.
    pub fn next_message(&mut self) -> Result<Option<Bytes>, String> {
        let socket = match (self.handshake(), &mut self.framing) {
            (None, Framing::WebSocket(socket)) => socket,
            (None, Framing::Bare(pipe)) => {
                return Ok(Some(std::mem::take(&mut pipe.incoming)).filter(|it| !it.is_empty()));
            }
            _ => return Ok(None),
        };
        loop {
            match socket.read() {
                Ok(message @ (Message::Text(_) | Message::Binary(_))) => {
                    return Ok(Some(message.into_data()));
                }
                Ok(Message::Close(frame)) => {
                    let words =
                        frame.map(|it| format!(" with code {} {}", it.code, it.reason)).unwrap_or_default();
                    return Err(format!("the server closed the connection{}", words.trim_end()));
                }
                Ok(_) => {}
                Err(Error::Io(error)) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error.to_string()),
            }
        }
    }

    /// Bytes that are no UTF-8 go as binary. What comes after a goodbye is dropped.
    pub fn send(&mut self, bytes: Vec<u8>, is_text: bool) {
        match &mut self.framing {
            Framing::WebSocket(socket) => {
                let bytes = Bytes::from(bytes);
                let text = is_text.then(|| bytes.clone().try_into().ok()).flatten();
                _ = socket.send(text.map_or(Message::Binary(bytes), Message::Text));
            }
            framing => framing.pipe().outgoing.extend(bytes),
        }
    }

    pub fn say_goodbye(&mut self) {
        if let Framing::WebSocket(socket) = &mut self.framing {
            _ = socket.close(None);
        }
    }

    /// What is to be written to the socket.
    pub fn take_outgoing(&mut self) -> Vec<u8> {
        let plain = std::mem::take(&mut self.framing.pipe().outgoing);
        match &mut self.tls {
            Some(tls) => tls.encrypt(&plain),
            None => plain,
        }
    }
}
