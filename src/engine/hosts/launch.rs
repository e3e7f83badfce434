//! Starts an agent: here, over ssh or under srun. Where a host lacks the binary, it goes over the same connection.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Duration;

use nix::sys::signal::Signal;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;

use super::cluster::{Cluster, Host, Launcher};
use super::control::{AGENT, GREETING, TETHER};
use super::{slurm, ssh};
use crate::os::platform;

const WANTS_BINARY: &str = "peerbench-wants-binary";
const STARTING: &str = "peerbench-starting";
/// For logging in, and for each later step.
const PATIENCE: Duration = Duration::from_secs(20);
const PATIENCE_WITH_QUEUE: Duration = Duration::from_secs(600);
const MAX_LOGIN_CHATTER_BYTES: u64 = 1 << 20;

/// This program's file.
#[derive(Default)]
pub(crate) struct Binary {
    content: Vec<u8>,
    pub(super) hash: String,
}

impl Binary {
    pub fn own() -> io::Result<Self> {
        let content = std::fs::read(platform().own_binary()?)?;
        let hash = Sha256::digest(&content)[..12].iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self { hash, content })
    }

    /// Where it is on this host. A relative path starts with `./`, so that it cannot pass for an option.
    fn path_on(&self, host: &Host) -> String {
        let folder = if host.work_dir.is_empty() { "." } else { &host.work_dir };
        let path = host.binary.clone().unwrap_or(format!("{folder}/{}/peerbench", self.hash));
        if path.starts_with('/') { path } else { format!("./{}", path.strip_prefix("~/").unwrap_or(&path)) }
    }
}

/// Runs the binary at `$1`. Given its size as `$2`, it first fetches a missing one, and puts it in place only
/// when it is whole, and never over a copy that a host with the same home already runs. It is one line,
/// for the sake of login shells other than sh.
fn bootstrap() -> String {
    format!(
        r#"cd 2>/dev/null; [ -z "$2" ] || [ -x "$1" ] || {{ echo {WANTS_BINARY}; mkdir -p "${{1%/*}}" && part=$(mktemp "$1.XXXXXX") || exit; head -c "$2" >"$part" && [ $(wc -c <"$part") -eq "$2" ] && chmod 755 "$part" && {{ ln "$part" "$1" 2>/dev/null || [ -x "$1" ] || mv -f "$part" "$1"; }}; rm -f "$part"; [ -f "$1" ] || exit; }}; echo {STARTING}; exec "$1" {AGENT} remote"#
    )
}

/// A command for a program that ends with this process, even after a SIGKILL. Closing its input is not enough:
/// an srun in the queue, or an ssh whose host is cut off, would stay.
fn tethered(program: &str) -> io::Result<Command> {
    let mut command = crate::os::own_command(TETHER)?;
    command.arg(program);
    Ok(command)
}

/// The other end of [`tethered`]. It returns only if the program cannot be run.
pub(crate) fn become_tethered(mut line: impl Iterator<Item = OsString>) -> ExitCode {
    platform().die_with_parent(Signal::SIGTERM);
    let program = line.next().unwrap_or_default();
    let mut command = if program == ssh::PROGRAM { ssh::command() } else { Command::new(&program) };
    eprintln!("cannot run {}: {}", program.display(), command.args(line).exec());
    ExitCode::FAILURE
}

/// It may have to wait for Slurm.
pub(crate) fn command(cluster: &Cluster, host: &Host, binary: &Binary) -> io::Result<Command> {
    let size = if host.binary.is_some() { String::new() } else { binary.content.len().to_string() };
    let words = ["sh", "-c", &bootstrap(), "peerbench", &binary.path_on(host), &size].map(String::from);
    match cluster.launcher_of(host) {
        Launcher::Local => crate::os::own_command(AGENT),
        Launcher::Slurm => {
            let mut srun = tethered("srun")?;
            srun.args(slurm::srun_arguments(&host.name, &cluster.slurm_options)).args(words);
            slurm::INHERITED_LIMITS.iter().for_each(|name| _ = srun.env_remove(name));
            Ok(srun)
        }
        Launcher::Ssh => {
            let line = shlex::try_join(words.iter().map(String::as_str)).map_err(io::Error::other)?;
            let mut command = tethered(ssh::PROGRAM)?;
            command.envs(ssh::environment()?).args(ssh::arguments(
                &host.name,
                &cluster.ssh_options,
                &format!("exec {line}"),
            ));
            Ok(command)
        }
    }
}

/// Why an agent did not start, and what to do about it.
pub(crate) struct Refusal {
    pub what: String,
    pub remedy: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    LoggingIn,
    Copying,
    Starting,
}

/// Reads up to the agent's greeting, passing over whatever a login prints.
pub(crate) async fn handshake(
    (input, output): (&mut ChildStdin, &mut BufReader<ChildStdout>),
    launcher: Launcher,
    host: &Host,
    binary: &Binary,
) -> Result<(), Refusal> {
    let mut step = if launcher == Launcher::Local { Step::Starting } else { Step::LoggingIn };
    let mut output = output.take(MAX_LOGIN_CHATTER_BYTES);
    loop {
        let is_queued = launcher == Launcher::Slurm && step == Step::LoggingIn;
        let patience = if is_queued { PATIENCE_WITH_QUEUE } else { PATIENCE };
        let mut line = Vec::new();
        match timeout(patience, output.read_until(b'\n', &mut line)).await {
            Ok(Ok(1..)) => {}
            Ok(_) => return Err(refusal(step, launcher, host, binary)),
            Err(_) => {
                let Refusal { what, remedy } = refusal(step, launcher, host, binary);
                return Err(Refusal { what: format!("{what} within {}s", patience.as_secs()), remedy });
            }
        }
        let line = String::from_utf8_lossy(&line);
        if line.trim_end().ends_with(WANTS_BINARY) {
            step = Step::Copying;
            for chunk in binary.content.chunks(1 << 16) {
                if !matches!(timeout(PATIENCE, input.write_all(chunk)).await, Ok(Ok(()))) {
                    return Err(refusal(step, launcher, host, binary));
                }
            }
        } else if line.trim_end().ends_with(STARTING) {
            step = Step::Starting;
        } else if let Some((_, hash)) = line.split_once(GREETING) {
            let is_ours = launcher == Launcher::Local || hash.trim() == binary.hash;
            return if is_ours { Ok(()) } else { Err(mismatch(host, binary)) };
        }
    }
}

fn refusal(step: Step, launcher: Launcher, host: &Host, binary: &Binary) -> Refusal {
    let path = binary.path_on(host);
    let (what, remedy) = match (step, launcher) {
        (_, Launcher::Local) => {
            ("the agent did not start".into(), "check `ulimit -n` and `ulimit -u`".into())
        }
        (Step::LoggingIn, Launcher::Slurm) => (
            "srun started nothing".into(),
            "check the node's name and slurm_options; where the queue is long, use sbatch".into(),
        ),
        (Step::LoggingIn, _) => (
            "could not log in".into(),
            format!(
                "`ssh {}` must work with no prompt, which takes a host that is up, a loaded key and a known host key",
                host.name
            ),
        ),
        (Step::Copying, _) => (
            format!("could not copy the binary to {path}"),
            "set work_dir to a folder that can be written and has room".into(),
        ),
        (Step::Starting, _) if host.binary.is_some() => (
            format!("the binary {path} did not run"),
            "put a copy of this very binary there, or remove the key `binary`".into(),
        ),
        (Step::Starting, _) => (
            format!("the binary {path} did not run"),
            "the host needs this machine's system and processor type, and a work_dir that allows programs; \
            for an older Linux, run the binary that `make static` builds"
                .into(),
        ),
    };
    Refusal { what, remedy }
}

fn mismatch(host: &Host, binary: &Binary) -> Refusal {
    let remedy = match host.binary {
        Some(_) => "replace it with a copy of this one, or remove the key `binary`",
        None => "delete it, and it will be copied again",
    };
    Refusal {
        what: format!("the binary {} differs from this one", binary.path_on(host)),
        remedy: remedy.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::Stdio;

    use super::*;

    #[test]
    fn a_copy_that_is_cut_short_leaves_no_file() {
        let home = tempfile::tempdir().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", &bootstrap(), "peerbench", "./cache/peerbench", "1000"]).env("HOME", home.path());
        let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        shell.stdin.take().unwrap().write_all(&[0; 999]).unwrap();
        assert!(!shell.wait().unwrap().success());
        assert_eq!(home.path().join("cache").read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_host_name_cannot_pass_for_an_option_of_ssh() {
        let host = Host { name: "-oPort=1".into(), ..Host::default() };
        let ssh = command(&Cluster::default(), &host, &Binary::default()).unwrap();
        let arguments: Vec<_> = ssh.get_args().collect();
        assert_eq!(arguments[arguments.len() - 3..][..2], ["--", "-oPort=1"]);
    }
}
