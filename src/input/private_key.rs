//! Finds a private key, which must not be kept with results that are then passed on.

use std::path::{Path, PathBuf};

use super::{Unreadable, files_below};

/// What a result folder has in place of a file that holds one.
pub(crate) const STAND_IN: &str =
    "This file held a private key, which peerbench does not keep. Put it back to run the experiment again.\n";

const OPENING_ENDS: &str = "PRIVATE KEY-----";
/// The shortest key has more, and code that only names the opening line has none.
const FEWEST_DIGITS: usize = 40;

/// In PEM form, also as a string of JSON or of a program.
pub(crate) fn holds_private_key(text: &str) -> bool {
    text.split(OPENING_ENDS).skip(1).any(|rest| {
        let body = rest.split("-----").next().unwrap_or_default();
        body.split(|it: char| !it.is_ascii_alphanumeric() && !"+/".contains(it))
            .any(|run| run.len() >= FEWEST_DIGITS)
            && rest[body.len()..].starts_with("-----END")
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
        let code = "'-----BEGIN PRIVATE KEY-----' + body + '-----END PRIVATE KEY-----'";
        assert!(!holds_private_key(code) && !holds_private_key(&key.replace("PRIVATE", "PUBLIC")));
    }
}
