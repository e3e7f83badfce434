//! A node program's stderr. It is read in step with the calls, so that each line belongs to a node and a time.

use std::io::{ErrorKind, Read};
use std::process::ChildStderr;

use super::child::{LONGEST_LOG_LINE, Log};
use crate::ids::NodeId;
use crate::os::Excerpt;
use crate::units::Time;

/// Of the start and of the end of what one call writes.
const MOST_BYTES_A_CALL: usize = 1 << 18;
/// More than a pipe holds. A program that never stops writing must not keep its reader from its deadline.
const READS_AT_ONCE: usize = 32;

pub(super) struct Stderr {
    /// It never blocks. `None` once it is closed.
    pub pipe: Option<ChildStderr>,
    /// The call that is going on, or was the last. `None` for `init`.
    pub call: Option<(Time, NodeId)>,
    partial_line: Vec<u8>,
    /// Since they were last taken.
    lines: Option<Excerpt>,
}

impl Stderr {
    pub fn new(pipe: ChildStderr) -> Self {
        Self { pipe: Some(pipe), call: None, partial_line: Vec::new(), lines: None }
    }

    pub fn read(&mut self, chunk: &mut [u8], log: &Log) {
        for _ in 0..READS_AT_ONCE {
            let length = match self.pipe.as_mut().map(|pipe| pipe.read(chunk)) {
                Some(Ok(length @ 1..)) => length,
                Some(Err(error)) if error.kind() == ErrorKind::Interrupted => continue,
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => return,
                _ => return self.pipe = None,
            };
            for part in chunk[..length].split_inclusive(|byte| *byte == b'\n') {
                self.partial_line.extend_from_slice(part);
                if part.ends_with(b"\n") || self.partial_line.len() >= LONGEST_LOG_LINE {
                    self.end_line(log);
                }
            }
        }
    }

    /// A line that lacks its end still belongs to this call.
    pub fn end_line(&mut self, log: &Log) {
        if self.partial_line.is_empty() {
            return;
        }
        let stamp = self.call.map(|(time, node)| format!("{time}, {node}: ")).unwrap_or_default();
        let line = format!("{stamp}{}\n", String::from_utf8_lossy(self.partial_line.trim_ascii_end()));
        self.partial_line.clear();
        log.add(&line);
        self.lines.get_or_insert_with(|| Excerpt::new(MOST_BYTES_A_CALL)).add(&line);
    }

    pub fn take(&mut self) -> Option<String> {
        Some(self.lines.take()?.to_string())
    }
}
