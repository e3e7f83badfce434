//! Results go to stdout, and everything else to stderr.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::report::Outcome;

/// A reader that has had enough, such as `head`, is no error.
pub(super) fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// `kind` is `error`, `warning` or the like.
pub(super) fn complain(kind: &str, message: &str) {
    _ = writeln!(io::stderr(), "{kind}: {message}");
}

pub(super) fn warn(warnings: impl IntoIterator<Item = impl AsRef<str>>) {
    for warning in warnings {
        complain("warning", warning.as_ref());
    }
}

/// Tells of each part of a gate that does not pass, and returns the exit code.
pub(super) fn close_gate(parts: impl IntoIterator<Item = (Outcome, String)>) -> ExitCode {
    let mut gravest = Outcome::Met;
    for (outcome, sentence) in parts {
        complain(if outcome == Outcome::Undecided { "undecided" } else { "not met" }, &sentence);
        gravest = gravest.max(outcome);
    }
    ExitCode::from(match gravest {
        Outcome::Met => 0,
        Outcome::NotMet => 1,
        Outcome::Undecided => 3,
    })
}
