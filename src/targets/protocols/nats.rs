//! Core NATS.

use super::syntax::{Incoming, Login, Protocol, Read, Topic, counted, error, line, number};

pub(super) struct Nats;

impl Protocol for Nats {
    fn hello(&self, Login { client, user, password }: &Login<'_>) -> Vec<u8> {
        let mut options =
            serde_json::json!({ "name": client, "verbose": false, "protocol": 1, "echo": false });
        for (key, given) in [("user", user), (if user.is_some() { "pass" } else { "auth_token" }, password)] {
            if let Some(given) = *given {
                options[key] = given.into();
            }
        }
        // A login gets no answer of its own.
        format!("CONNECT {options}\r\nPING\r\n").into()
    }

    fn subscribe(&self, topic: Topic, _: u16, out: &mut Vec<u8>) {
        out.extend(format!("SUB {} {}\r\n", topic.joined_by('.'), topic.cell).bytes());
    }

    fn unsubscribe(&self, topic: Topic, _: u16, out: &mut Vec<u8>) {
        out.extend(format!("UNSUB {}\r\n", topic.cell).bytes());
    }

    fn publish(&self, topic: Topic, payload: &[u8], out: &mut Vec<u8>) {
        out.extend(
            [format!("PUB {} {}\r\n", topic.joined_by('.'), payload.len()).as_bytes(), payload, b"\r\n"]
                .concat(),
        );
    }

    fn read<'b>(&self, input: &'b [u8]) -> Read<'b> {
        let (line, rest) = line(input)?;
        let mut words = line.split(|byte| *byte == b' ');
        let incoming = match (words.next()?, words.next_back().and_then(number)) {
            (b"MSG", Some(length)) => {
                return counted(rest, length).map(|(it, rest)| (Incoming::Message(it), rest));
            }
            (b"PONG", _) => Incoming::Welcome,
            (b"PING", _) => Incoming::Question { answer: b"PONG\r\n" },
            (b"-ERR", _) if line.to_ascii_lowercase().ends_with(b"maximum subscriptions exceeded'") => {
                Incoming::Unfit(
                    "the server limits each connection's subscriptions, which no capacity cures; raise its max_subs, or `cell`",
                )
            }
            (b"-ERR", _) => error(&line[4..]),
            (b"INFO", _) => Incoming::Greeting { requires_tls: requires_tls(&line[4..]) },
            (b"+OK", _) => Incoming::Other,
            _ => Incoming::Garbled,
        };
        Some((incoming, rest))
    }

    fn is_greeted(&self) -> bool {
        true
    }
}

fn requires_tls(info: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(info).is_ok_and(|info| info["tls_required"] == true)
}
