//! Redis Pub/Sub over RESP3, in which one connection can both subscribe and publish.

use super::syntax::{Incoming, Login, Protocol, Read, Topic, counted, error, line, number};

pub(super) struct Redis;

fn command(words: &[&[u8]], out: &mut Vec<u8>) {
    out.extend(format!("*{}\r\n", words.len()).bytes());
    for word in words {
        out.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
    }
}

impl Protocol for Redis {
    fn hello(&self, Login { user, password, .. }: &Login<'_>) -> Vec<u8> {
        let login = ["HELLO", "3", "AUTH", user.unwrap_or("default"), password.unwrap_or_default()]
            .map(str::as_bytes);
        let mut out = Vec::new();
        command(if user.or(*password).is_some() { &login } else { &login[..2] }, &mut out);
        out
    }

    fn subscribe(&self, topic: Topic, _: u16, out: &mut Vec<u8>) {
        command(&[b"SUBSCRIBE", topic.joined_by(':').as_bytes()], out);
    }

    fn unsubscribe(&self, topic: Topic, _: u16, out: &mut Vec<u8>) {
        command(&[b"UNSUBSCRIBE", topic.joined_by(':').as_bytes()], out);
    }

    fn publish(&self, topic: Topic, payload: &[u8], out: &mut Vec<u8>) {
        command(&[b"PUBLISH", topic.joined_by(':').as_bytes(), payload], out);
    }

    /// Walks one value with all that is nested in it, and keeps its first and its last text.
    fn read<'b>(&self, input: &'b [u8]) -> Read<'b> {
        let (mut rest, mut values, mut first, mut last) = (input, 1_u64, None, &input[..0]);
        while values > 0 {
            let (line, after) = line(rest)?;
            (rest, values) = (after, values - 1);
            match (line.first(), line.get(1..).and_then(number)) {
                (Some(b'$'), Some(length)) => {
                    (last, rest) = counted(rest, length)?;
                    first = first.or(Some(last));
                }
                (Some(b'*' | b'>'), Some(items)) => values += u64::from(items),
                (Some(b'%'), Some(pairs)) => values += 2 * u64::from(pairs),
                (Some(b'-'), _) => return Some((error(&line[1..]), rest)),
                (Some(b':' | b'+' | b'_'), _) => {}
                _ => return Some((Incoming::Garbled, rest)),
            }
        }
        let incoming = match (input[0], first) {
            (b'%', _) => Incoming::Welcome,
            (b'>', Some(b"message")) => Incoming::Message(last),
            _ => Incoming::Other,
        };
        Some((incoming, rest))
    }
}
