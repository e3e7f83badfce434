//! A sweep that runs in the background, and the processes that belong to it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Row, Sandbox, number, require};

pub fn has_proc() -> bool {
    require("Linux's /proc", Path::new("/proc/self/cwd").exists())
}

#[track_caller]
pub fn wait_until(seconds: u64, what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    while !holds() {
        assert!(Instant::now() < deadline, "after {seconds} s, still not: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// The living processes that work in this folder or below it, and have this argument.
pub fn processes(folder: &Path, argument: &str) -> Vec<Pid> {
    let folder = folder.canonicalize().unwrap();
    let belongs = |entry: &Path| {
        let arguments = fs::read_to_string(entry.join("cmdline")).unwrap_or_default();
        arguments.split('\0').any(|given| given == argument)
            && entry.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&folder))
    };
    let entries = fs::read_dir("/proc").unwrap().flatten().filter(|entry| belongs(&entry.path()));
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw).collect()
}

#[track_caller]
pub fn assert_none_left_after(seconds: u64, sandbox: &Sandbox) {
    // ssh and srun both have the argument `--`.
    wait_until(seconds, "no process is left", || {
        ["__worker", "__agent", "__guard", "--"]
            .iter()
            .all(|argument| processes(&sandbox.path(""), argument).is_empty())
    });
}

/// It is killed if the test ends first.
pub struct Background {
    child: Child,
    folder: PathBuf,
}

impl Background {
    /// Its stderr goes to the sandbox's file `stderr`.
    pub fn start(sandbox: &Sandbox, mut command: Command) -> Self {
        let stderr = File::create(sandbox.path("stderr")).unwrap();
        Self {
            child: command.stdout(Stdio::null()).stderr(stderr).spawn().unwrap(),
            folder: sandbox.path(""),
        }
    }

    /// Waits until a run with this many workers has been under way for a moment.
    pub fn await_workers(&self, count: usize) {
        wait_until(90, "the workers are there", || processes(&self.folder, "__worker").len() == count);
        std::thread::sleep(Duration::from_secs(1));
    }

    /// Its one process with this argument, as in `server` or `peer-3`.
    #[track_caller]
    pub fn process(&self, argument: &str) -> Pid {
        let found = processes(&self.folder, argument);
        assert_eq!(found.len(), 1, "processes with the argument {argument}");
        found[0]
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    fn stderr(&self) -> String {
        fs::read_to_string(self.folder.join("stderr")).unwrap()
    }

    /// Its exit code, or `None` for death by a signal.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        wait_until(90, "peerbench has ended", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    #[track_caller]
    pub fn assert_exits(&mut self, code: Option<i32>) {
        assert_eq!(self.wait(), code, "{}", self.stderr());
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn health(sandbox: &Sandbox, out: &str, point: usize) -> serde_json::Value {
    let record = sandbox.read(&format!("{out}/runs/point-{point:04}-repeat-000.json"));
    serde_json::from_str::<serde_json::Value>(&record).unwrap()["measurements"]["health"].take()
}

/// Asserts that the live runs in `out` met the simulator's world, delivered each update once, and took the
/// simulator's time but for the lateness and the clock error that they own up to. That holds on a busy machine too.
#[track_caller]
pub fn assert_agrees_with_simulator(sandbox: &Sandbox, out: &str) -> Vec<Row> {
    sandbox.exits(0, &format!("run {out}/experiment.toml --engine sim --out {out}-sim"));
    let [live, simulated] =
        [out.into(), format!("{out}-sim")].map(|it| sandbox.table(&format!("{it}/runs.csv")));
    assert_eq!(live.len(), simulated.len());
    for (point, (live, simulated)) in live.iter().zip(&simulated).enumerate() {
        assert!(number(live, "expected") > 0.0);
        for column in ["events", "expected", "missed", "duplicates", "unneeded"] {
            assert_eq!(live[column], simulated[column], "{column} in {live:?}");
        }
        assert_eq!(health(sandbox, out, point)["lost_datagrams"], 0, "{live:?}");
        let millis = |host: &serde_json::Value| {
            humantime::parse_duration(host["lateness"].as_str().unwrap()).unwrap().as_secs_f64() * 1e3
        };
        let lateness =
            health(sandbox, out, point)["hosts"].as_array().unwrap().iter().map(millis).fold(0.0, f64::max);
        let (added, clock_error) =
            (number(live, "mean_ms") - number(simulated, "mean_ms"), number(live, "clock_error_ms"));
        // Lateness is a mean over all datagrams, of which the deliveries are a sample.
        let allowed = -clock_error - 0.01..=clock_error + 4.0 * lateness * number(live, "hops_mean") + 1.0;
        assert!(allowed.contains(&added), "{added} ms were added, not {allowed:?}, in {live:?}");
    }
    live
}
