//! Starting further copies of this program.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::native::platform;

/// Runs this binary with a hidden subcommand.
pub(crate) fn own_command(subcommand: &str) -> io::Result<Command> {
    let mut command = Command::new(platform().own_binary()?);
    command.arg0(std::env::args_os().next().unwrap_or_default()).arg(subcommand);
    Ok(command)
}
