//! Keeps the start of a long run's interval log on the disk, where it takes no memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const MOST_HELD_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Spill {
    /// It has no name, and so is never left behind.
    file: Option<File>,
    length: usize,
}

impl Spill {
    /// Empties a long `log`. Where the disk takes nothing, it stays in memory.
    pub fn take_from(&mut self, log: &mut Vec<u8>) {
        if log.len() < MOST_HELD_BYTES {
            return;
        }
        self.file = self.file.take().or_else(|| tempfile::tempfile().ok());
        if self.file.as_ref().is_some_and(|file| file.write_all_at(log, self.length as u64).is_ok()) {
            self.length += log.len();
            log.clear();
        }
    }

    /// All that it has taken, and then the `rest`.
    pub fn whole(self, rest: &[u8]) -> io::Result<Vec<u8>> {
        let mut log = vec![0; self.length];
        self.file.map_or(Ok(()), |file| file.read_exact_at(&mut log, 0))?;
        log.extend(rest);
        Ok(log)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_takes_little_memory_and_comes_back_whole() {
        let (mut spill, mut log, mut all) = (Spill::default(), Vec::new(), Vec::new());
        for line in (0..50_000).map(|number| format!("{number}\n")) {
            log.extend(line.bytes());
            all.extend(line.bytes());
            spill.take_from(&mut log);
            assert!(log.len() < MOST_HELD_BYTES);
        }
        assert!(spill.whole(&log).unwrap() == all);
    }
}
