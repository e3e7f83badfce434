//! What the protocols have in common.

pub(in crate::targets) struct Login<'l> {
    pub client: String,
    pub user: Option<&'l str>,
    pub password: Option<&'l str>,
}

#[derive(Clone, Copy)]
pub(in crate::targets) struct Topic {
    pub tag: u32,
    pub cell: u64,
}

impl Topic {
    pub(super) fn joined_by(self, separator: char) -> String {
        format!("peerbench{separator}{:08x}{separator}{}", self.tag, self.cell)
    }
}

#[derive(Debug, PartialEq)]
pub(in crate::targets) enum Incoming<'b> {
    /// The server's first words.
    Greeting {
        requires_tls: bool,
    },
    /// The login is accepted.
    Welcome,
    Message(&'b [u8]),
    Question {
        answer: &'static [u8],
    },
    Error(String),
    /// Why no bot can use this server, and the cure.
    Unfit(&'static str),
    Garbled,
    Other,
}

/// A message, and what follows it. `None` until all of it has come.
pub(in crate::targets) type Read<'b> = Option<(Incoming<'b>, &'b [u8])>;

pub(in crate::targets) trait Protocol {
    fn hello(&self, login: &Login<'_>) -> Vec<u8>;
    /// Each `request` of a connection has the next number, which is never 0.
    fn subscribe(&self, topic: Topic, request: u16, out: &mut Vec<u8>);
    fn unsubscribe(&self, topic: Topic, request: u16, out: &mut Vec<u8>);
    fn publish(&self, topic: Topic, payload: &[u8], out: &mut Vec<u8>);
    fn read<'b>(&self, input: &'b [u8]) -> Read<'b>;

    /// Whether the server speaks first.
    fn is_greeted(&self) -> bool {
        false
    }

    /// For a bot that has long had nothing to say.
    fn keep_alive(&self) -> &'static [u8] {
        &[]
    }

    fn goodbye(&self) -> &'static [u8] {
        &[]
    }
}

/// The first line without its CRLF, and the rest.
pub(super) fn line(input: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = input.iter().position(|byte| *byte == b'\n')?;
    Some((input[..end].trim_ascii_end(), &input[end + 1..]))
}

/// So many bytes, and what follows their CRLF.
pub(super) fn counted(input: &[u8], length: u32) -> Option<(&[u8], &[u8])> {
    let (bytes, rest) = input.split_at_checked(length as usize)?;
    Some((bytes, rest.get(2..)?))
}

pub(super) fn number(digits: &[u8]) -> Option<u32> {
    str::from_utf8(digits).ok()?.parse().ok()
}

pub(super) fn error(text: &[u8]) -> Incoming<'_> {
    Incoming::Error(String::from_utf8_lossy(text).trim_matches([' ', '\'']).into())
}
