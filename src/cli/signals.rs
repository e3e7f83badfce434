//! Ctrl-C and SIGTERM.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::experiment::BadInput;
use crate::os;
use crate::store::exit_cleanly;

pub(super) const INTERRUPTED_EXIT: u8 = 130;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The first signal sets the flag, so that the sweep ends in good order. A second ends the process at once.
pub(super) fn watch() -> Result<&'static AtomicBool> {
    on_each_signal(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            exit_cleanly(INTERRUPTED_EXIT);
        }
    })?;
    Ok(&INTERRUPTED)
}

/// For a command that has nothing to bring to an end, and only its unfinished files to remove.
pub(super) fn exit_at_once() -> Result<()> {
    on_each_signal(|| exit_cleanly(INTERRUPTED_EXIT))
}

fn on_each_signal(act: fn()) -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let watch = move || signals.forever().for_each(|_| act());
    os::spawn_thread("signals", watch).map_err(|error| BadInput(error.to_string()))?;
    Ok(())
}
