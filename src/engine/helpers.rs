//! The jobs for which the engines start this binary again.

use std::process::ExitCode;

use super::hosts::control::{AGENT, SIMULATOR, TETHER, WORKER};
use super::hosts::{agent, launch, ssh};
use super::{live, sim};
use crate::os::platform;
use crate::registry::Registry;

/// If this process was started as an agent, a worker or a tether, or by our ssh, does that job and returns how it ended.
pub(crate) fn serve_if_asked(registry: &Registry) -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let Some(job) = arguments.next().filter(|job| [AGENT, WORKER, TETHER].iter().any(|hidden| job == hidden))
    else {
        return ssh::serve_if_asked();
    };
    if job == TETHER {
        return Some(launch::become_tethered(arguments));
    }
    platform().take_own_name();
    let served = match arguments.next() {
        Some(label) if job == WORKER && label == SIMULATOR => sim::worker::main(registry),
        _ if job == WORKER => return Some(live::worker::main(registry)),
        remote => agent::main(remote.is_some()).inspect_err(|error| eprintln!("{error}")),
    };
    Some(if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
