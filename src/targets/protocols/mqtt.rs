//! MQTT 3.1.1, at QoS 0.

use super::syntax::{Incoming, Login, Protocol, Read, Topic};

/// Brokers may refuse both none and a long one.
const KEEP_ALIVE_SECONDS: u8 = 60;

pub(super) struct Mqtt;

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

fn packet(first_byte: u8, parts: &[&[u8]], out: &mut Vec<u8>) {
    out.push(first_byte);
    let mut length: usize = parts.iter().map(|part| part.len()).sum();
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
    parts.iter().for_each(|part| out.extend(*part));
}

impl Protocol for Mqtt {
    fn hello(&self, Login { client, user, password }: &Login<'_>) -> Vec<u8> {
        const CLEAN_SESSION: u8 = 0x02;
        let flags = CLEAN_SESSION | u8::from(user.is_some()) << 7 | u8::from(password.is_some()) << 6;
        let [user, password] = [user, password].map(|given| given.map(text).unwrap_or_default());
        let mut out = Vec::new();
        packet(
            0x10,
            &[&text("MQTT"), &[4, flags, 0, KEEP_ALIVE_SECONDS], &text(client), &user, &password],
            &mut out,
        );
        out
    }

    fn subscribe(&self, topic: Topic, request: u16, out: &mut Vec<u8>) {
        packet(0x82, &[&request.to_be_bytes(), &text(&topic.joined_by('/')), &[0]], out);
    }

    fn unsubscribe(&self, topic: Topic, request: u16, out: &mut Vec<u8>) {
        packet(0xa2, &[&request.to_be_bytes(), &text(&topic.joined_by('/'))], out);
    }

    fn publish(&self, topic: Topic, payload: &[u8], out: &mut Vec<u8>) {
        packet(0x30, &[&text(&topic.joined_by('/')), payload], out);
    }

    fn read<'b>(&self, input: &'b [u8]) -> Read<'b> {
        let (&first_byte, rest) = input.split_first()?;
        let digits = 1 + rest.iter().position(|byte| *byte < 0x80)?;
        if digits > 4 || ![0x20, 0x30, 0x31, 0x90, 0xb0, 0xd0].contains(&first_byte) {
            return Some((Incoming::Garbled, rest));
        }
        let length = rest[..digits].iter().rfold(0, |length, digit| length << 7 | usize::from(digit & 0x7f));
        let (body, rest) = rest[digits..].split_at_checked(length)?;
        let incoming = match (first_byte, body) {
            (0x20, [_, 0]) => Incoming::Welcome,
            (0x20, [_, code]) => Incoming::Error(refusal(*code).into()),
            (0x30 | 0x31, [high, low, after @ ..]) => after
                .get(usize::from(u16::from_be_bytes([*high, *low]))..)
                .map_or(Incoming::Garbled, Incoming::Message),
            (0x90, [_, _, 0x80]) => Incoming::Error("subscription refused".into()),
            (0x90 | 0xb0 | 0xd0, _) => Incoming::Other,
            _ => Incoming::Garbled,
        };
        Some((incoming, rest))
    }

    fn keep_alive(&self) -> &'static [u8] {
        &[0xc0, 0]
    }

    fn goodbye(&self) -> &'static [u8] {
        &[0xe0, 0]
    }
}

fn refusal(code: u8) -> &'static str {
    match code {
        1 => "unacceptable protocol version",
        2 => "identifier rejected",
        3 => "server unavailable",
        4 => "bad user name or password",
        5 => "not authorised: check the user name and password",
        _ => "connection refused",
    }
}
