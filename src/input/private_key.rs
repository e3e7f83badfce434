//! Finds a private key, which must not be kept with results that are then passed on.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::{Unreadable, files_below};

/// What a result folder has in place of a file that holds one.
pub(crate) const STAND_IN: &str =
    "This file held a private key, which peerbench does not keep. Put it back to run the experiment again.\n";

const OPENING_ENDS: &str = "PRIVATE KEY-----";
/// The shortest key has more, and code that only names the opening line has none.
const FEWEST_DIGITS: usize = 40;
const DIGITS_OF_A_LINE: RangeInclusive<usize> = 64..=76;
/// The rest of the opening line, an encrypted key's headers, and the first of its digits.
const FIRST_LINES: usize = 5;

/// In PEM form, also as a string of JSON or of a program.
pub(crate) fn holds_private_key(text: &str) -> bool {
    let is_digit = |it: char| it.is_ascii_alphanumeric() || "+/".contains(it);
    let is_line = |line: &str| {
        DIGITS_OF_A_LINE.contains(&line.len()) && line.trim_end_matches('=').chars().all(is_digit)
    };
    text.split(OPENING_ENDS).skip(1).any(|rest| {
        let body = rest.split("-----").next().unwrap_or_default();
        // A compiled program has the opening line among other words, so one with no end must at least begin as a key does.
        match rest[body.len()..].starts_with("-----END") {
            true => body.split(|it| !is_digit(it)).any(|run| run.len() >= FEWEST_DIGITS),
            false => {
                let lines = body.lines().flat_map(|line| line.split("\\n")).take(FIRST_LINES);
                lines.map(|line| line.replace("\\r", "")).any(|line| is_line(line.trim()))
            }
        }
    })
}

/// Those at or below a path that hold one. It refuses a stand-in.
pub(crate) fn private_files(path: &Path) -> Result<Vec<PathBuf>, Unreadable> {
    let mut private = Vec::new();
    for file in files_below(path)? {
        let bytes = std::fs::read(&file).map_err(|error| Unreadable::cannot_read(&file, error))?;
        if bytes == STAND_IN.as_bytes() {
            let reason =
                "the results did not keep it, since it held a private key; put the original in its place";
            return Err(Unreadable::new(&file, reason));
        } else if holds_private_key(&String::from_utf8_lossy(&bytes)) {
            private.push(file);
        }
    }
    Ok(private)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_found_in_any_quoting_and_a_mention_of_one_is_not() {
        let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
        let forms =
            [key.replace('\n', "\r\n"), format!("{{\"key\":{key:?}}}"), key.replace("PRIVATE", "EC PRIVATE")];
        assert!(forms.iter().all(|text| holds_private_key(text)));
        let encrypted = key.replacen('\n', "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1);
        assert!(
            forms
                .iter()
                .chain([&encrypted])
                .all(|text| holds_private_key(text.split("-----END").next().unwrap()))
        );
        assert!(!holds_private_key(&format!("-----BEGIN PRIVATE KEY-----\n{}", "NextConstant".repeat(9))));
        let code = "'-----BEGIN PRIVATE KEY-----' + body + '-----END PRIVATE KEY-----'";
        assert!(!holds_private_key(&code.replace("body", &format!("\n{}\n", "=".repeat(70)))));
        assert!(!holds_private_key(code) && !holds_private_key(&key.replace("PRIVATE", "PUBLIC")));
    }
}
