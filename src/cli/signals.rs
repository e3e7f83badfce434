//! Ctrl-C and SIGTERM.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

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
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _entered = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let watch = move || {
        loop {
            runtime.block_on(async {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
            });
            act();
        }
    };
    os::spawn_thread("signals", watch).map_err(|error| BadInput(error.to_string()))?;
    Ok(())
}
