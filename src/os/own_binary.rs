//! Starting further copies of this program.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

/// On Linux it is still this binary if a build replaces the file in the middle of a sweep.
pub(crate) fn own_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Runs this binary with a hidden subcommand.
pub(crate) fn own_command(subcommand: &str) -> io::Result<Command> {
    let mut command = Command::new(own_binary()?);
    command.arg0(std::env::args_os().next().unwrap_or_default()).arg(subcommand);
    Ok(command)
}
