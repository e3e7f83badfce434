//! Finds a private key, which must not be kept with results that are then passed on.

use std::path::Path;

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

pub(crate) fn is_private_file(file: &Path) -> bool {
    std::fs::read(file).is_ok_and(|bytes| holds_private_key(&String::from_utf8_lossy(&bytes)))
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
