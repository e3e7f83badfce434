//! What a text says once its escapes are undone: those of JSON, Python, C and Rust, of URLs, and of HTML.

use itertools::Itertools;

/// As in JSON within a Python `repr` within JSON.
const DEEPEST_NESTING: usize = 3;

/// The bytes that the escape at the start of a text stands for, and its length.
type Unescape = fn(&[u8]) -> Option<(Vec<u8>, usize)>;

/// One way to read a text.
pub(super) struct Decoded {
    pub bytes: Vec<u8>,
    /// Where in the text each byte's spelling starts, and then the text's length.
    starts: Vec<usize>,
}

impl Decoded {
    /// The text as it is, and with each sequence of escapes undone that changes it.
    pub fn all_of(text: &[u8]) -> Vec<Self> {
        let mut all = vec![Self { bytes: text.into(), starts: (0..=text.len()).collect() }];
        let mut done = 0;
        for _ in 0..DEEPEST_NESTING {
            let newest = done..all.len();
            done = all.len();
            for (outer, unescape) in newest.cartesian_product([backslash as Unescape, percent, form, entity])
            {
                let inner = all[outer].undo(unescape);
                all.extend(inner.filter(|inner| all.iter().all(|known| known.bytes != inner.bytes)));
            }
        }
        all
    }

    /// The part of the text that spells these of its bytes.
    pub fn source_of(&self, bytes: std::ops::Range<usize>) -> std::ops::Range<usize> {
        // One escape can stand for several bytes.
        let last = self.starts[bytes.end - 1];
        let end = self.starts[bytes.end..].iter().find(|start| **start > last);
        self.starts[bytes.start]..*end.expect("the text's length comes last")
    }

    /// `None` if it has no such escape.
    fn undo(&self, unescape: Unescape) -> Option<Self> {
        let mut at = (0..self.bytes.len()).find(|at| unescape(&self.bytes[*at..]).is_some())?;
        let (mut bytes, mut starts) = (self.bytes[..at].to_vec(), self.starts[..at].to_vec());
        while at < self.bytes.len() {
            let start = self.starts[at];
            if let Some((meant, length)) = unescape(&self.bytes[at..]) {
                bytes.extend(meant);
                at += length;
            } else {
                bytes.push(self.bytes[at]);
                at += 1;
            }
            starts.resize(bytes.len(), start);
        }
        starts.push(self.starts[at]);
        Some(Self { bytes, starts })
    }
}

fn number(digits: Option<&[u8]>, radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits?).ok()?, radix).ok()
}

fn letter(code: u32, length: usize) -> Option<(Vec<u8>, usize)> {
    Some((char::from_u32(code)?.to_string().into(), length))
}

/// Where this byte ends an escape.
fn end_at(byte: u8, text: &[u8]) -> Option<usize> {
    text.iter().take(12).position(|it| *it == byte)
}

fn backslash(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let hex = |digits| number(text.get(digits), 16);
    match text.strip_prefix(b"\\")? {
        [b'u', b'{', ..] => end_at(b'}', text).and_then(|end| letter(hex(3..end)?, end + 1)),
        [b'u', ..] => letter(hex(2..6)?, 6).or_else(|| {
            let surrogates = [hex(2..6)? as u16, hex(8..12)? as u16];
            Some((String::from_utf16(&surrogates).ok()?.into(), 12))
        }),
        [b'U', ..] => letter(hex(2..10)?, 10),
        [b'x', ..] => Some((vec![hex(2..4)? as u8], 4)),
        [b'0'..=b'3', ..] => Some((vec![number(text.get(1..4), 8)? as u8], 4)),
        [b'n', ..] => Some((vec![b'\n'], 2)),
        [b'r', ..] => Some((vec![b'\r'], 2)),
        [b't', ..] => Some((vec![b'\t'], 2)),
        [other, ..] => Some((vec![*other], 2)),
        [] => None,
    }
}

fn percent(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    Some((vec![number(text.strip_prefix(b"%")?.get(..2), 16)? as u8], 3))
}

/// A form's field, in which a plus is a space.
fn form(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    if text.starts_with(b"+") { Some((vec![b' '], 1)) } else { percent(text) }
}

fn entity(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let name = text.strip_prefix(b"&")?;
    let name = &name[..end_at(b';', name)?];
    let meant = quick_xml::escape::unescape(str::from_utf8(&text[..name.len() + 2]).ok()?).ok()?;
    Some((meant.into_owned().into(), name.len() + 2))
}
