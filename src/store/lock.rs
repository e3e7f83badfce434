//! The lock on a result folder. A sweep has it alone, and commands that only add reports share it.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::files::RUNS;
use super::manifest::Manifest;
use crate::experiment::BadInput;

pub(super) const LOCK: &str = ".lock";

/// The system releases it however this process ends.
pub(crate) struct Lock {
    file: File,
    /// Why nothing keeps a second writer out, where the file system cannot lock, as on some cluster mounts.
    pub warning: Option<String>,
}

impl Lock {
    /// Refuses a folder that a sweep is filling, and keeps one from starting there. `None` if no sweep has used it.
    pub fn share(folder: &Path) -> Result<Option<Self>, BadInput> {
        // A copy of a folder may have come without its hidden files.
        let is_result_folder = Manifest::read(folder).is_ok() && folder.join(RUNS).exists();
        open(folder, is_result_folder).ok().map(|file| Self::share_file(file, folder)).transpose()
    }

    /// Refuses a folder that another sweep is filling, and waits for the other commands, which are soon done.
    pub(super) fn take(folder: &Path) -> Result<Self, BadInput> {
        let file = open(folder, true)
            .map_err(|error| BadInput(format!("cannot write in {}: {error}", folder.display())))?;
        let lock = Self::share_file(file, folder)?;
        if lock.warning.is_none() {
            (lock.file.unlock().and_then(|()| lock.file.lock()))
                .map_err(|error| BadInput(format!("cannot lock {}: {error}", folder.display())))?;
        }
        Ok(lock)
    }

    fn share_file(file: File, folder: &Path) -> Result<Self, BadInput> {
        let folder = folder.display();
        let warning = match file.try_lock_shared() {
            Ok(()) => None,
            Err(TryLockError::WouldBlock) => {
                return Err(BadInput(format!(
                    "another peerbench is writing {folder}, and keeps its tables and report up to date; wait for it, or write elsewhere"
                )));
            }
            Err(TryLockError::Error(error)) => Some(format!(
                "the file system of {folder} cannot lock ({error}), so see to it that no second peerbench writes there"
            )),
        };
        Ok(Self { file, warning })
    }
}

/// NFS wants a reader for a shared lock, and a writer for a sole one.
fn open(folder: &Path, create: bool) -> std::io::Result<File> {
    let mut options = File::options();
    options.read(true).append(true).create(create).custom_flags(nix::libc::O_NOFOLLOW).open(folder.join(LOCK))
}
