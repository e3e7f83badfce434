//! The program's entry point, for peerbench's own binary and for a user's.

use std::process::ExitCode;

use clap::Parser;
use smart_default::SmartDefault;

use super::commands::Cli;
use super::{output, schemes, signals};
use crate::engine::{Stopped, serve_if_asked};
use crate::experiment::BadInput;
use crate::os;
use crate::protocol::Scheme;
use crate::registry::Registry;

/// The whole `peerbench` program, with room for more schemes.
///
/// Workers are this same binary, so a scheme that is added here runs in the simulator, on this machine's
/// processes and on a cluster. `main` should do nothing else, since it also runs in every worker.
#[must_use]
#[derive(SmartDefault)]
pub struct Harness {
    #[default(schemes::built_in())]
    registry: Registry,
}

impl Harness {
    /// A harness with the built-in schemes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a scheme.
    ///
    /// # Panics
    /// If another scheme has its name.
    pub fn scheme<S: Scheme>(self) -> Self {
        Self { registry: self.registry.with::<S>() }
    }

    /// Reads the command line and does what it says.
    pub fn main(self) -> ExitCode {
        if std::env::args_os().nth(1).is_some_and(|job| job == os::GUARD) {
            return os::guard();
        }
        if let Some(code) = serve_if_asked(&self.registry) {
            return code;
        }
        Cli::parse().command.execute(&self.registry).unwrap_or_else(|error| {
            if matches!(error.downcast_ref(), Some(Stopped::Interrupted)) {
                return ExitCode::from(signals::INTERRUPTED_EXIT);
            }
            output::complain("error", &format!("{error:#}"));
            ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
        })
    }
}
