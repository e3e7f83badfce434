//! The throwaway clusters of scripts/cluster, for the tests that run across hosts.

use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::processes::wait_until;
use crate::support::{Outcome, Sandbox, find_program, finish, require};

/// The drain is long for the sake of a busy machine, and ends as soon as all has arrived.
const SMALL: &str = "peers = 12\nwarmup = '1500ms'\nduration = '1s'\ndrain = '5s'\nworld.size = 1000\n";

/// A sandbox with the experiment small.toml, and a running cluster in its folder `hosts`.
pub struct TestCluster {
    pub sandbox: Sandbox,
    script: PathBuf,
}

fn has(programs: &[&str]) -> bool {
    require("Linux", cfg!(target_os = "linux"))
        && programs.iter().all(|program| require(program, find_program(program).is_some()))
}

fn can_make_namespaces() -> bool {
    let mut unshare = Command::new("unshare");
    let works =
        unshare.args(["--net", "--time", "true"]).output().is_ok_and(|output| output.status.success());
    require("root, with network and time namespaces", works)
}

impl TestCluster {
    /// The hosts blade1 and so on, server and home.
    pub fn on_loopback(blades: usize) -> Option<Self> {
        has(&["ssh", "sshd"])
            .then(|| Self::start("loopback.sh", &blades.to_string()))
            .filter(Self::admits_this_user)
    }

    pub fn in_namespaces() -> Option<Self> {
        (has(&["ssh", "sshd", "ip", "nft"]) && can_make_namespaces())
            .then(|| Self::start("namespaces.sh", ""))
            .filter(Self::admits_this_user)
    }

    pub fn of_slurm() -> Option<Self> {
        let programs = ["srun", "slurmctld", "slurmd", "munged", "ip"];
        (has(&programs) && can_make_namespaces()).then(|| Self::start("slurm.sh", ""))
    }

    fn start(script: &str, arguments: &str) -> Self {
        let (sandbox, script) =
            (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/cluster").join(script));
        sandbox.write("small.toml", SMALL);
        let started = finish(&mut sandbox.command_of(&script, &format!("start hosts {arguments}")));
        assert_eq!(started.code, 0, "{started:?}");
        Self { sandbox, script }
    }

    /// sshd lets no locked account in.
    fn admits_this_user(&self) -> bool {
        let login = finish(&mut self.command("ssh -F hosts/ssh_config -o BatchMode=yes server true"));
        require("an account that sshd lets in", login.code == 0)
    }

    /// A command line, ready to start where the hosts can be reached.
    pub fn command(&self, line: &str) -> Command {
        self.sandbox.command_of(&self.script, &format!("run hosts {line}"))
    }

    pub fn peerbench(&self, arguments: &str) -> Command {
        let program = shlex::try_quote(env!("CARGO_BIN_EXE_peerbench")).unwrap();
        self.command(&format!("{program} {arguments} --cluster hosts/cluster.toml"))
    }

    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &str) -> Outcome {
        let outcome = finish(&mut self.peerbench(arguments));
        assert_eq!(outcome.code, code, "peerbench {arguments}\n{}\n{}", outcome.stdout, outcome.stderr);
        outcome
    }

    /// Runs a command line in one host's network namespace.
    #[track_caller]
    pub fn on_host(&self, host: &str, line: &str) {
        let outcome = finish(self.command(line).env("ON", host));
        assert_eq!(outcome.code, 0, "{line}: {outcome:?}");
    }

    /// Replaces a text in one of the cluster's files.
    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.sandbox.read(&format!("hosts/{file}"));
        assert!(text.contains(old), "{old} is not in {text}");
        self.sandbox.write(&format!("hosts/{file}"), text.replacen(old, new, 1));
    }

    /// Has a host's sshd read its configuration again.
    pub fn restart_sshd(&self, host: &str) {
        let starts = || self.sandbox.read(&format!("hosts/{host}.log")).matches("Server listening").count();
        let (before, sshd) =
            (starts(), self.sandbox.read(&format!("hosts/{host}.pid")).trim().parse().unwrap());
        kill(Pid::from_raw(sshd), Signal::SIGHUP).unwrap();
        wait_until("sshd has restarted", || starts() > before);
    }

    /// Adds keys to a host of the cluster file.
    #[track_caller]
    pub fn configure(&self, host: &str, keys: &str) {
        let name = format!("name = \"{host}\"\n");
        self.edit("cluster.toml", &name, &format!("{name}{keys}\n"));
    }
}

impl Drop for TestCluster {
    fn drop(&mut self) {
        _ = self.sandbox.command_of(&self.script, "stop hosts").status();
    }
}
