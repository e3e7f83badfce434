//! Takes a password out of what other programs write, however they spell it and wherever they cut it.

use std::io::{BufRead, BufReader, Read};

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use itertools::Itertools;

use super::escapes::Decoded;
use super::secret::{Secret, TELLING_BYTES};

const BLOT: &[u8] = b"***";
/// Less of base64 turns up by chance.
const SHORTEST_BASE64: usize = 4;
/// A longer line is passed on in parts.
const LONGEST_PART: usize = 1 << 16;
/// So much of a part waits for the next. It is more than any spelling of a piece takes.
const OVERLAP: usize = 1024;

/// What another program wrote, fit to be stored or shown.
pub(crate) fn without(secret: Option<&Secret>, output: &[u8]) -> String {
    let mut hidden = vec![false; output.len()];
    Pieces::of(secret).mark(output, &mut hidden);
    blotted(output, &hidden)
}

/// Gives `take` each line of a log until that ends: as it was written, and fit to be stored or shown.
pub(crate) fn read_log(secret: Option<&Secret>, log: impl Read, mut take: impl FnMut(&[u8], String)) {
    let (pieces, mut log) = (Pieces::of(secret), BufReader::new(log));
    let (mut line, mut hidden) = (Vec::new(), Vec::new());
    loop {
        let length = log.by_ref().take(LONGEST_PART as u64).read_until(b'\n', &mut line).unwrap_or(0);
        if line.is_empty() {
            return;
        }
        hidden.resize(line.len(), false);
        pieces.mark(&line, &mut hidden);
        let goes_on = length == LONGEST_PART && !line.ends_with(b"\n");
        let end = if goes_on { line.len() - OVERLAP } else { line.len() };
        take(&line, blotted(&line[..end], &hidden[..end]));
        line.drain(..end);
        hidden.drain(..end);
    }
}

fn blotted(text: &[u8], hidden: &[bool]) -> String {
    let (mut kept, mut start) = (Vec::with_capacity(text.len()), 0);
    for stretch in hidden.chunk_by(|a, b| a == b) {
        kept.extend_from_slice(if stretch[0] { BLOT } else { &text[start..start + stretch.len()] });
        start += stretch.len();
    }
    String::from_utf8_lossy(&kept).into_owned()
}

/// All that must not be shown: each telling stretch of each spelling, and the shorter spellings whole.
struct Pieces(Option<AhoCorasick>);

impl Pieces {
    fn of(secret: Option<&Secret>) -> Self {
        let Some(password) = secret.map(Secret::expose) else { return Self(None) };
        // Logs are read by the line, and messages are trimmed.
        let lines = password.lines().map(str::trim).chain([password]);
        let spellings = lines.flat_map(charsets).chain(base64(password)).filter(|it| !it.is_empty());
        let spellings: Vec<Vec<u8>> = spellings.collect();
        let pieces = spellings.iter().flat_map(|it| it.windows(it.len().min(TELLING_BYTES))).unique();
        Self(Some(AhoCorasick::new(pieces).expect("a password is far below the automaton's limits")))
    }

    /// Sets `hidden` for each byte of the text that helps to spell a piece.
    fn mark(&self, text: &[u8], hidden: &mut [bool]) {
        let Some(pieces) = &self.0 else { return };
        for decoded in Decoded::all_of(text) {
            for piece in pieces.find_overlapping_iter(&decoded.bytes) {
                hidden[decoded.source_of(piece.range())].fill(true);
            }
        }
    }
}

/// As UTF-8, as Latin-1 where that has the letter, and as UTF-8 that was taken for Latin-1.
fn charsets(text: &str) -> [Vec<u8>; 3] {
    let latin1 =
        |letter: char| u8::try_from(letter).map_or_else(|_| letter.to_string().into(), |it| vec![it]);
    let misread: String = text.bytes().map(char::from).collect();
    [text.into(), text.chars().flat_map(latin1).collect(), misread.into()]
}

/// The letters that depend on it alone, at each of the three places that it can have in a longer text.
fn base64(password: &str) -> Vec<Vec<u8>> {
    let mut spellings = Vec::new();
    for before in 0..3 {
        let placed = " ".repeat(before) + password;
        let own = (before * 4).div_ceil(3)..placed.len() * 4 / 3;
        for alphabet in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            spellings.push(alphabet.encode(&placed)[own.clone()].into());
        }
    }
    spellings.retain(|spelling: &Vec<u8>| spelling.len() >= SHORTEST_BASE64);
    spellings
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(password: &str, text: impl AsRef<[u8]>) -> String {
        without(Some(&Secret::of(password)), text.as_ref())
    }

    #[test]
    fn a_password_is_blotted_out_in_every_spelling() {
        for spelling in [
            "a\"ö @/'\\😀+z",
            r#"a\"ö @\/'\\😀+z"#,
            r#"a\"\u00f6 @/'\\\ud83d\ude00+z"#,
            r#"a\\\"\\u00F6 @/'\\\\\\uD83D\\uDE00+z"#,
            r#"a"\xf6 @/\'\\\U0001f600+z"#,
            r#"a"\xc3\xb6 @/\'\\\xf0\x9f\x98\x80+z"#,
            r#"a\"\303\266 @/'\\\360\237\230\200+z"#,
            r#"a\"\u{f6} @/\'\\\u{1f600}+z"#,
            r#"a\"\u00c3\u00b6 @/'\\\u00f0\u009f\u0098\u0080+z"#,
            "a%22%C3%B6%20%40%2F%27%5C%F0%9F%98%80+z",
            "a%22%c3%b6+%40/'%5c%f0%9f%98%80%2bz",
            "a%5C%22%5Cu00f6%20%40/'%5C%5C%5Cud83d%5Cude00%2Bz",
            "a&quot;&#246; @/&#x27;\\😀+z",
        ] {
            let line = format!("é 5% \\ ?pw={spelling}&a");
            assert_eq!(shown("a\"ö @/'\\😀+z", line), "é 5% \\ ?pw=***&a", "{spelling}");
        }
    }

    #[test]
    fn eight_characters_from_anywhere_in_it_are_blotted_out() {
        let password = "0123456789abcdefghij";
        assert_eq!(shown(password, "'0123456789ab...' 9abcdefg, cdefghij"), "'***...' ***, ***");
        assert_eq!(shown(password, "0123456 and defghij"), "0123456 and defghij");
    }

    #[test]
    fn a_short_password_is_blotted_out_whole_even_without_its_newline() {
        assert_eq!(shown("pö", r"p, pö, p\u00f6 and p%C3%B6"), "p, ***, *** and ***");
        assert_eq!(shown("pö", b"p\xf6"), "***");
        assert_eq!(shown("hunter\n", "hunt, hunter."), "hunt, ***.");
    }

    #[test]
    fn base64_keeps_only_the_letters_that_it_shares_with_its_neighbours() {
        for (user, left) in [("me:", "bWU6***Q"), ("you:", "eW91Om***U"), ("them:", "dGhlbTp***")] {
            let header = BASE64_STANDARD_NO_PAD.encode(format!("{user}correct horse"));
            assert_eq!(shown("correct horse", header), left);
        }
    }

    #[test]
    fn a_password_across_the_cut_of_a_long_line_is_blotted_out() {
        for cut in [LONGEST_PART - OVERLAP, LONGEST_PART] {
            for before in cut - 20..=cut {
                let (log, mut read) =
                    (".".repeat(before) + r"open s\u00e9same" + &".".repeat(2000), String::new());
                read_log(Some(&Secret::of("open sésame")), log.as_bytes(), |_, line| read += &line);
                assert_eq!(read.matches('.').count(), before + 2000);
                assert_eq!(read.replace(['.', '*'], ""), "");
            }
        }
    }

    proptest::proptest! {
        #[test]
        fn any_text_around_a_password_leaves_it_blotted_out(around in r"[\\%&+#;{}uUx0-9d ö]{0,30}") {
            let line = shown("password", format!("{around}password{around}"));
            assert!(line.contains("***") && !line.contains("password"), "{line}");
        }
    }
}
