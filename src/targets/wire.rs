//! What lies between a bot's messages and its socket's bytes: WebSocket and TLS, where the target has them.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};
use tungstenite::client::IntoClientRequest;
use tungstenite::handshake::client::Request;
use tungstenite::http::HeaderName;

use super::bot::Breakdown;
use super::placeholders::Placeholders;
use super::settings::TargetSettings;
use super::tls::{self, Trust};
use super::transport::Transport;
use super::websocket::WebSocket;
use crate::ids::NodeId;
use crate::os::Secret;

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
        let (websocket, unsent) = match transport {
            Transport::Tcp | Transport::Udp => (None, Vec::new()),
            Transport::WebSocket => {
                let host = if name.contains(':') { format!("[{name}]") } else { name.clone() };
                let is_usual_port = server.port() == if self.tls.is_some() { 443 } else { 80 };
                let host = if is_usual_port { host } else { format!("{host}:{}", server.port()) };
                let request =
                    request(&host, path.as_deref(), headers, &self.login.clone().with("id", bot.index()))?;
                let (websocket, request) = WebSocket::open(request).map_err(|reason| ("headers", reason))?;
                (Some(websocket), request)
            }
        };
        Ok(Wire {
            tls: self.tls.as_ref().map(session).transpose()?,
            websocket,
            unread: BytesMut::new(),
            unsent,
        })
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
    websocket: Option<WebSocket>,
    /// These two are not encrypted.
    unread: BytesMut,
    unsent: Vec<u8>,
}

impl Wire {
    /// The handshake that has yet to end, if there is one.
    pub fn handshake(&self) -> Option<&'static str> {
        if self.tls.as_ref().is_some_and(|tls| tls.connection.is_handshaking()) {
            return Some("TLS");
        }
        self.websocket.as_ref().filter(|it| !it.is_open()).map(|_| "WebSocket")
    }

    pub fn is_bare(&self) -> bool {
        self.websocket.is_none()
    }

    pub fn take_in(&mut self, bytes: Vec<u8>) -> Result<(), String> {
        let plain = match &mut self.tls {
            Some(tls) => tls.decrypt(&bytes)?,
            None => bytes,
        };
        self.unread.unsplit(Bytes::from(plain).into());
        self.websocket.iter_mut().try_for_each(|it| it.shake_hands(&mut self.unread))?;
        if self.handshake().is_some() && self.unread.len() > LONGEST_GREETING {
            return Err("the server's greeting does not end".into());
        }
        Ok(())
    }

    pub fn next_message(&mut self) -> Result<Option<BytesMut>, Breakdown> {
        if self.unread.is_empty() {
            // Even an empty rest keeps its buffer.
            self.unread = BytesMut::new();
            return Ok(None);
        }
        match (self.handshake(), &mut self.websocket) {
            (Some(_), _) => Ok(None),
            (None, Some(websocket)) => websocket.next_message(&mut self.unread, &mut self.unsent),
            (None, None) => Ok(Some(std::mem::take(&mut self.unread))),
        }
    }

    pub fn send(&mut self, bytes: Vec<u8>, is_text: bool) {
        match &self.websocket {
            Some(websocket) => websocket.send(bytes, is_text, &mut self.unsent),
            None => self.unsent.extend(bytes),
        }
    }

    pub fn say_goodbye(&mut self) {
        self.websocket.iter_mut().for_each(|it| it.say_goodbye(&mut self.unsent));
    }

    /// What is to be written to the socket.
    pub fn take_outgoing(&mut self) -> Vec<u8> {
        let plain = std::mem::take(&mut self.unsent);
        match &mut self.tls {
            Some(tls) => tls.encrypt(&plain),
            None => plain,
        }
    }
}
