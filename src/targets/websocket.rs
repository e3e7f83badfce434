//! A client's side of WebSocket, with no socket. tungstenite reads and writes the handshake and the frames. Its own client
//! would copy each message through buffers that every bot must keep, which takes a twentieth of a script's time.

use std::io::Cursor;

use bytes::{Buf, BytesMut};
use tungstenite::handshake::client::{Request, Response, generate_request};
use tungstenite::handshake::derive_accept_key;
use tungstenite::handshake::machine::TryParse;
use tungstenite::http::StatusCode;
use tungstenite::http::header::{SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_PROTOCOL};
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};
use tungstenite::protocol::frame::{CloseFrame, Frame, FrameHeader};

use super::bot::Breakdown;

const LONGEST_MESSAGE: u64 = 16 << 20;
const LONGEST_CONTROL: u64 = 125;
const LONGEST_HEADER: usize = 14;
/// A mask keeps a web page from choosing what a proxy sees. Bots need no such guard, and a server does the same work for any.
const MASK: [u8; 4] = [0x9e, 0x37, 0x79, 0xb9];

#[derive(Default)]
pub(super) struct WebSocket {
    /// What the server's answer must hold, until that has come.
    awaited_key: Option<String>,
    asks_for_a_protocol: bool,
    /// The kind and the start of a message that comes in several frames.
    unfinished: Option<(Data, BytesMut)>,
    has_said_goodbye: bool,
}

impl WebSocket {
    /// Returns the bytes of the request too.
    pub fn open(request: Request) -> Result<(Self, Vec<u8>), String> {
        let asks_for_a_protocol = request.headers().contains_key(SEC_WEBSOCKET_PROTOCOL);
        let (bytes, key) = generate_request(request).map_err(|error| error.to_string())?;
        Ok((
            Self {
                awaited_key: Some(derive_accept_key(key.as_bytes())),
                asks_for_a_protocol,
                ..Self::default()
            },
            bytes,
        ))
    }

    pub fn is_open(&self) -> bool {
        self.awaited_key.is_none()
    }

    /// Takes the server's answer to the request, once that is whole.
    pub fn shake_hands(&mut self, unread: &mut BytesMut) -> Result<(), String> {
        let Some(key) = &self.awaited_key else { return Ok(()) };
        let failure = |why: &str| {
            format!("the WebSocket handshake failed ({why}); check `transport`, `headers` and `tls`")
        };
        let Some((length, answer)) =
            Response::try_parse(unread).map_err(|error| failure(&error.to_string()))?
        else {
            return Ok(());
        };
        if answer.status() != StatusCode::SWITCHING_PROTOCOLS {
            let (status, body) = (answer.status(), String::from_utf8_lossy(&unread[length..]));
            let words =
                if body.trim().is_empty() { String::new() } else { format!(". It says: {}", body.trim()) };
            return Err(format!(
                "the server answered the WebSocket request with {status}; check `path`, `headers` and `tls`{words}"
            ));
        } else if answer.headers().get(SEC_WEBSOCKET_ACCEPT).is_none_or(|given| given != key) {
            return Err(failure("its Sec-WebSocket-Accept is wrong"));
        } else if answer.headers().contains_key(SEC_WEBSOCKET_PROTOCOL) != self.asks_for_a_protocol {
            return Err(failure("the two sides do not agree on a Sec-WebSocket-Protocol"));
        }
        unread.advance(length);
        self.awaited_key = None;
        Ok(())
    }

    /// It answers pings by itself.
    pub fn next_message(
        &mut self,
        unread: &mut BytesMut,
        unsent: &mut Vec<u8>,
    ) -> Result<Option<BytesMut>, Breakdown> {
        while let Some((header, payload)) = self.next_frame(unread)? {
            let (kind, message) = match (header.opcode, &mut self.unfinished) {
                (OpCode::Control(Control::Close), _) => {
                    self.close(payload.first_chunk().map(|code| u16::from_be_bytes(*code).into()), unsent);
                    return Err(farewell(&payload));
                }
                (OpCode::Control(kind), _) => {
                    if kind == Control::Ping {
                        self.write(Frame::pong(payload), unsent);
                    }
                    continue;
                }
                (OpCode::Data(kind @ (Data::Text | Data::Binary)), None) => (kind, payload),
                (OpCode::Data(Data::Continue), Some((kind, start))) => {
                    start.extend_from_slice(&payload);
                    (*kind, std::mem::take(start))
                }
                (OpCode::Data(_), _) => return Err(breach("the frames of a message are out of order")),
            };
            self.unfinished = None;
            if !header.is_final {
                self.unfinished = Some((kind, message));
            } else if kind == Data::Text && str::from_utf8(&message).is_err() {
                return Err(breach("a text is not UTF-8"));
            } else {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    fn next_frame(&self, unread: &mut BytesMut) -> Result<Option<(FrameHeader, BytesMut)>, Breakdown> {
        let mut cursor = Cursor::new(&unread[..]);
        let Some((header, length)) =
            FrameHeader::parse(&mut cursor).map_err(|error| breach(&error.to_string()))?
        else {
            return Ok(None);
        };
        let (start, earlier) =
            (cursor.position() as usize, self.unfinished.as_ref().map_or(0, |it| it.1.len()));
        if header.rsv1 || header.rsv2 || header.rsv3 || header.mask.is_some() {
            return Err(breach("a frame is compressed or masked"));
        } else if matches!(header.opcode, OpCode::Control(_))
            && (length > LONGEST_CONTROL || !header.is_final)
        {
            return Err(breach("a control frame is too long"));
        } else if length > LONGEST_MESSAGE - earlier as u64 {
            let reason = "the server has sent a message of over 16 MiB, and bots take none so long";
            return Err(Breakdown::Run(reason.into()));
        } else if unread.len() < start + length as usize {
            return Ok(None);
        }
        unread.advance(start);
        Ok(Some((header, unread.split_to(length as usize))))
    }

    pub fn send(&self, bytes: Vec<u8>, is_text: bool, unsent: &mut Vec<u8>) {
        let kind = if is_text { Data::Text } else { Data::Binary };
        self.write(Frame::message(bytes, OpCode::Data(kind), true), unsent);
    }

    pub fn say_goodbye(&mut self, unsent: &mut Vec<u8>) {
        self.close(Some(CloseCode::Normal), unsent);
    }

    /// What would follow is dropped.
    fn close(&mut self, code: Option<CloseCode>, unsent: &mut Vec<u8>) {
        self.write(Frame::close(code.map(|code| CloseFrame { code, reason: "".into() })), unsent);
        self.has_said_goodbye = true;
    }

    fn write(&self, mut frame: Frame, unsent: &mut Vec<u8>) {
        if self.is_open() && !self.has_said_goodbye {
            frame.header_mut().mask = Some(MASK);
            unsent.reserve(LONGEST_HEADER + frame.payload().len());
            frame.format(unsent).expect("a vector takes all");
        }
    }
}

fn breach(what: &str) -> Breakdown {
    Breakdown::Connection(format!("the server has broken the rules of WebSocket: {what}"))
}

fn farewell(payload: &[u8]) -> Breakdown {
    let words = payload.split_first_chunk().map_or(String::new(), |(code, reason)| {
        format!(" with code {} {}", u16::from_be_bytes(*code), String::from_utf8_lossy(reason))
    });
    Breakdown::Connection(format!("the server closed the connection{}", words.trim_end()))
}

#[cfg(test)]
mod tests {
    use tungstenite::Message;
    use tungstenite::client::IntoClientRequest;
    use tungstenite::protocol::Role;

    use super::*;

    /// The messages that it gets from bytes that come in pieces of that size, and what it sends back.
    fn receive(bytes: &[u8], piece: usize) -> Result<(Vec<Vec<u8>>, Vec<u8>), Breakdown> {
        let (mut client, _) = WebSocket::open("ws://host/".into_client_request().unwrap()).unwrap();
        let key = client.awaited_key.clone().unwrap();
        let answer = format!("HTTP/1.1 101 OK\r\nsec-websocket-accept: {key}\r\n\r\n");
        let (mut unread, mut messages, mut unsent) = (BytesMut::new(), Vec::new(), Vec::new());
        for piece in [answer.as_bytes(), bytes].concat().chunks(piece) {
            unread.extend_from_slice(piece);
            client.shake_hands(&mut unread).unwrap();
            while client.is_open()
                && let Some(message) = client.next_message(&mut unread, &mut unsent)?
            {
                messages.push(message.to_vec());
            }
        }
        Ok((messages, unsent))
    }

    fn bytes_of(frames: impl IntoIterator<Item = Frame>) -> Vec<u8> {
        let mut bytes = Vec::new();
        frames.into_iter().for_each(|frame| frame.format(&mut bytes).unwrap());
        bytes
    }

    fn data(kind: Data, payload: &[u8], is_final: bool) -> Frame {
        Frame::message(payload.to_vec(), OpCode::Data(kind), is_final)
    }

    /// As tungstenite's own server reads them.
    fn served(bytes: Vec<u8>, count: usize) -> Vec<Message> {
        let mut server =
            tungstenite::WebSocket::from_partially_read(Cursor::new(Vec::new()), bytes, Role::Server, None);
        Vec::from_iter((0..count).map(|_| server.read().unwrap()))
    }

    #[test]
    fn messages_come_whole_however_they_are_cut_and_pings_are_answered() {
        let wholes = [0, 125, 126, 65_535, 65_536].map(|length| vec![0xff; length]);
        let parts = [
            data(Data::Text, b"a\xc3", false),
            Frame::ping(&b"hi"[..]),
            Frame::pong(Vec::new()),
            data(Data::Continue, b"", false),
            data(Data::Continue, b"\xa9", true),
        ];
        let bytes = bytes_of(parts.into_iter().chain(wholes.iter().map(|it| data(Data::Binary, it, true))));
        for piece in [1, 2, 7, 1000, usize::MAX] {
            let (messages, answers) = receive(&bytes, piece).unwrap();
            assert!(messages[0] == "aé".as_bytes() && messages[1..] == wholes, "in pieces of {piece}");
            assert_eq!(served(answers, 1), [Message::Pong("hi".into())]);
        }
    }

    #[test]
    fn a_server_reads_what_is_sent_and_nothing_follows_a_goodbye() {
        let (mut client, mut bytes, long) = (WebSocket::default(), Vec::new(), "é".repeat(40_000));
        for (message, is_text) in [(long.as_bytes(), true), (b"\xff", false), (b"", false)] {
            client.send(message.into(), is_text, &mut bytes);
        }
        client.say_goodbye(&mut bytes);
        let length = bytes.len();
        client.send(vec![1], false, &mut bytes);
        assert_eq!(bytes.len(), length);
        let expected = [
            Message::text(long),
            Message::binary(vec![0xff]),
            Message::binary(""),
            Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() })),
        ];
        assert_eq!(served(bytes, 4), expected);
    }

    #[test]
    fn each_end_has_its_reason() {
        let half = vec![0; 9 << 20];
        for (bytes, reason) in [
            (
                bytes_of([Frame::close(Some(CloseFrame { code: 4001.into(), reason: "full".into() }))]),
                "with code 4001 full",
            ),
            (bytes_of([Frame::close(None)]), "closed the connection"),
            (bytes_of([data(Data::Text, b"\xff", true)]), "not UTF-8"),
            (bytes_of([data(Data::Continue, b"", true)]), "out of order"),
            (bytes_of([data(Data::Text, b"", false), data(Data::Text, b"", true)]), "out of order"),
            (bytes_of([data(Data::Binary, &half, false), data(Data::Continue, &half, true)]), "over 16 MiB"),
            (vec![0x82, 127, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff], "over 16 MiB"),
            (vec![0xc1, 0], "compressed"),
            (vec![0x89, 126, 0, 126], "too long"),
            (vec![0x83, 0], "opcode"),
        ] {
            let error = receive(&bytes, 1 << 16).unwrap_err();
            let (Breakdown::Connection(words) | Breakdown::Run(words)) = &error;
            assert!(words.contains(reason), "{words}");
            assert_eq!(matches!(error, Breakdown::Run(_)), reason == "over 16 MiB", "{words}");
        }
        for (answer, reason) in [
            ("HTTP/1.1 101 OK\r\n\r\n", "Accept is wrong"),
            ("HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: KEY\r\n\r\n", "do not agree"),
            ("HTTP/1.1 401 No\r\n\r\ntoken expired", "It says: token expired"),
            ("-ERR\r\n", "handshake failed"),
        ] {
            let mut request = "ws://host/".into_client_request().unwrap();
            request.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, "game".parse().unwrap());
            let (mut client, _) = WebSocket::open(request).unwrap();
            let answer = answer.replace("KEY", client.awaited_key.as_ref().unwrap());
            assert!(client.shake_hands(&mut answer.as_str().into()).unwrap_err().contains(reason));
        }
    }
}
