//! A sweep that runs in the background, and the processes that belong to it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Row, Sandbox, number, require};

/// Only a test that fails waits this long. How soon things happen is measured by `make bench`.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn has_proc() -> bool {
    require("Linux's /proc", Path::new("/proc/self/cwd").exists())
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "after {PATIENCE:?}, still not: {what}");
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
pub fn assert_none_left(sandbox: &Sandbox) {
    // ssh and srun both have the argument `--`.
    wait_until("no process is left", || {
        ["__worker", "__agent", "__guard", "--"]
            .iter()
            .all(|argument| processes(&sandbox.path(""), argument).is_empty())
    });
}

/// Whether a scheme's worker has set its timer, which it first does when the run's clock starts.
fn has_started(worker: Pid) -> bool {
    let files = fs::read_dir(format!("/proc/{worker}/fdinfo")).into_iter().flatten().flatten();
    let timer = files.flat_map(|file| fs::read_to_string(file.path())).find(|it| it.contains("it_value:"));
    timer.is_some_and(|it| !it.contains("it_value: (0, 0)") || !it.contains("ticks: 0"))
}

/// Stops the processes for at least this long.
pub fn freeze(victims: &[Pid], length: Duration) {
    // One may have ended since it was found.
    let signal_all = |signal| victims.iter().for_each(|victim| _ = kill(*victim, signal));
    signal_all(Signal::SIGSTOP);
    std::thread::sleep(length);
    signal_all(Signal::SIGCONT);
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

    /// Waits until the clock of a scheme's run with this many workers has started.
    pub fn await_start(&self, count: usize) {
        wait_until("the run has started", || {
            let workers = processes(&self.folder, "__worker");
            workers.len() == count && workers.into_iter().any(has_started)
        });
    }

    /// The same, and then until its warm-up is over. That goes by the clock, on a machine of any speed.
    pub fn await_window(&self, count: usize, warmup: Duration) {
        self.await_start(count);
        std::thread::sleep(warmup);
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
        wait_until("peerbench has ended", || self.child.try_wait().unwrap().is_some());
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

pub fn measurements(sandbox: &Sandbox, out: &str, point: usize) -> serde_json::Value {
    let record = sandbox.read(&format!("{out}/runs/point-{point:04}-repeat-000.json"));
    serde_json::from_str::<serde_json::Value>(&record).unwrap()["measurements"].take()
}

pub fn health(sandbox: &Sandbox, out: &str, point: usize) -> serde_json::Value {
    measurements(sandbox, out, point)["health"].take()
}

/// A live run's delays, each less the lateness that the harness reported for it.
#[derive(Debug)]
pub struct OwnDelays {
    pub mean_ms: f64,
    pub max_ms: f64,
}

/// Of a sweep with one repeat.
pub fn own_delays(sandbox: &Sandbox, out: &str, point: usize) -> OwnDelays {
    let rest = measurements(sandbox, out, point)["all"]["lateness"]["rest"].take();
    let millis = |field: &str| rest[field].as_f64().unwrap() / 1e6;
    let delivered = number(&sandbox.table(&format!("{out}/runs.csv"))[point], "delivered");
    OwnDelays { mean_ms: millis("sum_ns") / delivered, max_ms: millis("max_ns") }
}

/// Whether the harness was so far behind that peers went unseen, or traffic moved out of the window.
pub fn had_a_lapse(row: &Row) -> bool {
    number(row, "harness_p99_ms") > 200.0
}

/// A quarter of a hop, and about a hundred times what the nodes on a delivery's way compute.
const MOST_COMPUTING_MS: f64 = 5.0;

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
        let (model_ms, clock_error) = (number(simulated, "mean_ms"), number(live, "clock_error_ms"));
        assert!(number(live, "mean_ms") >= model_ms - clock_error - 0.01, "under {model_ms} ms: {live:?}");
        let own = own_delays(sandbox, out, point);
        assert!(
            own.mean_ms <= model_ms + clock_error + MOST_COMPUTING_MS,
            "{own:?} against {model_ms} ms: {live:?}"
        );
    }
    live
}
