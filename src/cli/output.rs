//! Results go to stdout, and everything else to stderr.

use std::io::{self, Write};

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
