//! Files that are removed again unless they are finished, also where a signal ends the process.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The oldest first.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it removes the file.
pub(crate) struct Unfinished(PathBuf);

impl Unfinished {
    /// Fails where anything has that name, even a link that leads nowhere.
    pub fn create(path: &Path) -> io::Result<(Self, File)> {
        let mut all = unfinished();
        let file = File::create_new(path)?;
        all.push(path.into());
        Ok((Self(path.into()), file))
    }

    pub fn keep(self) {
        unfinished().retain(|path| *path != self.0);
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        for path in unfinished().extract_if(.., |path| *path == self.0) {
            _ = fs::remove_file(path);
        }
    }
}

/// Ends the process at once, and leaves no unfinished file.
pub(crate) fn exit_cleanly(code: u8) -> ! {
    // The lock is held to the end, so that no other thread begins a file.
    let all = unfinished();
    // A newer one may be about to take an older one's name.
    for path in all.iter().rev() {
        _ = fs::remove_file(path);
    }
    std::process::exit(code.into())
}
