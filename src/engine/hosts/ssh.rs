//! How `ssh` is called, so that it sends no password and no one else's session comes to depend on it.
//!
//! Options do not reach the ssh that ssh starts for a jump host. But it starts that by its own name, which we give as
//! this binary's. A ProxyCommand is out of reach even so, and its prompts come here as SSH_ASKPASS.

use std::env;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use nix::sys::signal::{Signal, kill};
use nix::unistd::getppid;

use crate::os::platform;

pub(super) const PROGRAM: &str = "ssh";
/// Set for all that our ssh starts.
const MARK: &str = "PEERBENCH_UNDER_SSH";
/// The first value of an option holds, so these come before the user's.
const FIRM_OPTIONS: [&str; 2] = ["-oBatchMode=yes", "-oControlMaster=no"];
const PROMPTED: &str = "a jump host asks";

pub(super) const JUMP_HOST_REMEDY: &str = "peerbench sends no password, so give the jump host a key, or log in to it first with ControlMaster and ControlPath set";

/// The arguments that run this line on the host.
pub(super) fn arguments(host: &str, options: &[String], line: &str) -> Vec<String> {
    let defaults = ["-oConnectTimeout=10", "-oRemoteCommand=none", "-T", "--", host, line];
    options.iter().cloned().chain(defaults.map(String::from)).collect()
}

/// It must be made by a process that outlives it.
pub(super) fn environment() -> io::Result<[(&'static str, OsString); 3]> {
    let askpass = platform().own_binary()?.into();
    Ok([(MARK, "1".into()), ("SSH_ASKPASS_REQUIRE", "force".into()), ("SSH_ASKPASS", askpass)])
}

pub(super) fn command() -> Command {
    let mut ssh = Command::new(PROGRAM);
    // ssh hands its name to a shell as it is.
    let is_plain = |path: &String| path.chars().all(|it| it.is_alphanumeric() || "/._-+".contains(it));
    let names = [env::current_exe().ok(), env::var_os("SSH_ASKPASS").map(Into::into)];
    if let Some(name) =
        names.into_iter().flatten().filter_map(|it| it.to_str().map(String::from)).find(is_plain)
    {
        ssh.arg0(name);
    }
    ssh.args(FIRM_OPTIONS);
    ssh
}

/// If our ssh started this process, stands in for a jump host's ssh, or turns a prompt down.
pub(crate) fn serve_if_asked() -> Option<ExitCode> {
    env::var_os(MARK)?;
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let [prompt] = &arguments[..] else {
        eprintln!("cannot run ssh: {}", command().args(arguments).exec());
        return Some(ExitCode::FAILURE);
    };
    // With no passphrase, ssh goes on to the next key. With no password, it would send an empty one.
    let prompt = prompt.to_string_lossy();
    if !prompt.starts_with("Enter passphrase") && env::var_os("SSH_ASKPASS_PROMPT").is_none() {
        eprintln!("{PROMPTED} {:?}", prompt.lines().last().unwrap_or_default().trim());
        _ = kill(getppid(), Signal::SIGKILL);
    }
    Some(ExitCode::FAILURE)
}

/// By ssh's last words, in which a jump host's refusal is followed by the end of the tunnel.
pub(super) fn was_refused_by_jump_host(words: &str) -> bool {
    let then_closed =
        words.split_once("Permission denied (").is_some_and(|(_, rest)| rest.contains("Connection closed"));
    then_closed || words.contains(PROMPTED)
}
