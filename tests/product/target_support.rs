//! Real servers for the tests: a mock with known faults, and the examples.

use std::path::Path;

use crate::processes::own_delays;
use crate::support::{Outcome, Row, Sandbox, announce, find_program, finish, has_python, number, require};

const MOST_TRIES: usize = 3;

/// Hops so long that a busy machine seldom adds a tenth to them.
pub const LONG_HOPS: &str = "--set network.delay=100ms";

/// Ten bots publish 40 events a second, and all see each of them. A mock's fault begins 2.5 s in.
const WORLD: &str = "
scheme = 'mock'
peers = 10
warmup = '1500ms'
duration = '3s'
drain = '3s'
world.size = 100
events.placement = 'in-aoi'
network.uplink = 'unlimited'
";

/// A sandbox whose mock.toml starts the mock broker with these arguments.
pub fn with_mock(arguments: &str) -> Option<Sandbox> {
    let sandbox = has_python("asyncio").then(Sandbox::new)?;
    sandbox.write("mock_nats.py", include_str!("../programs/mock_nats.py"));
    let start = format!("start = ['python3', 'mock_nats.py', '{{port}}', {arguments}]");
    sandbox.write(
        "mock.toml",
        format!("{WORLD}[targets.mock]\n{start}\ndriver = 'nats'\nfiles = ['mock_nats.py']\n"),
    );
    Some(sandbox)
}

pub fn with_the_udp_example() -> Option<Sandbox> {
    let sandbox = has_python("selectors").then(Sandbox::new)?;
    sandbox.exits(0, "init udp");
    Some(sandbox)
}

pub fn with_the_colyseus_example() -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    let succeeds = |program: &str, arguments: &str| {
        find_program(program).is_some_and(|path| finish(&mut sandbox.command_of(&path, arguments)).code == 0)
    };
    if !require(
        "Node 22 or later",
        succeeds("node", "-e 'process.exit(+(parseInt(process.versions.node) < 22))'"),
    ) {
        return None;
    }
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/colyseus");
    let modules = example.join("node_modules");
    if !require("Colyseus, from `npm ci` in examples/colyseus", modules.is_dir()) {
        return None;
    }
    for file in ["colyseus.toml", "server.mjs", "bots.mjs", "package.json"] {
        sandbox.write(file, std::fs::read(example.join(file)).unwrap());
    }
    // A login to a test cluster's host has another PATH.
    let node = format!("{:?}", find_program("node").unwrap());
    sandbox.write("colyseus.toml", sandbox.read("colyseus.toml").replace(r#""node""#, &node));
    std::os::unix::fs::symlink(modules, sandbox.path("node_modules")).unwrap();
    Some(sandbox)
}

impl Sandbox {
    /// Runs one point into `out`, and returns its row.
    #[track_caller]
    pub fn point(&self, code: i32, arguments: &str) -> (Row, Outcome) {
        _ = std::fs::remove_dir_all(self.path("out"));
        let outcome = self.exits(code, &format!("run {arguments} --out out"));
        (self.table("out/summary.csv").remove(0), outcome)
    }

    /// The same for a test of the verdict, which a busy machine can leave [open](is_open). The run is then made
    /// again, and the last try stands.
    #[track_caller]
    pub fn decided_point(&self, code: i32, arguments: &str) -> (Row, Outcome) {
        let mut tries = 0;
        loop {
            tries += 1;
            _ = std::fs::remove_dir_all(self.path("out"));
            let outcome = finish(&mut self.command(&format!("run {arguments} --out out")));
            let row = self.table("out/summary.csv").remove(0);
            if !is_open(&row) && outcome.code != 3 {
                assert_eq!(outcome.code, code, "{arguments}: {outcome:?}");
                return (row, outcome);
            }
            // A late harness may leave a gate undecided. It never turns the answer.
            assert!([code, 3].contains(&outcome.code), "{arguments}: {outcome:?}");
            if tries == MOST_TRIES {
                announce("UNDECIDED", &format!("the machine is too busy for a verdict: {}", row["note"]));
                return (row, outcome);
            }
        }
    }

    pub fn server_log(&self) -> String {
        self.read("out/runs/point-0000-repeat-000.server.log")
    }

    /// The shortest delay of that point.
    pub fn least_delay_ms(&self) -> f64 {
        use base64::Engine;
        use hdrhistogram::serialization::Deserializer;
        use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

        let log = self.read("out/runs/point-0000-repeat-000.hlog");
        let least = IntervalLogIterator::new(log.as_bytes()).filter_map(|entry| {
            let LogEntry::Interval(interval) = entry.unwrap() else { return None };
            let bytes = base64::prelude::BASE64_STANDARD.decode(interval.encoded_histogram()).unwrap();
            let histogram = Deserializer::new().deserialize::<u64, _>(&mut &bytes[..]).unwrap();
            (!histogram.is_empty()).then(|| histogram.min())
        });
        least.min().unwrap() as f64 / 1e6
    }

    /// Asserts that no delivery of that point beat the model. A busy machine can only add, so the fastest is held
    /// to `wrong_ms`, which a mistake in the model would give, after the harness's mean lateness is taken off.
    #[track_caller]
    pub fn assert_least_delay(&self, model_ms: f64, wrong_ms: f64) {
        let row = self.table("out/summary.csv").remove(0);
        let lateness = number(&row, "mean_ms") - own_delays(self, "out", 0).mean_ms;
        let least = self.least_delay_ms();
        assert!(least > model_ms - 0.5 && least - lateness < wrong_ms - 0.5, "{least} ms in {row:?}");
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert_eq!(text.matches(old).count(), 1, "{old}");
        self.write(file, text.replace(old, new));
    }
}

/// Whether the harness was too late for a verdict. `make bench` checks that an idle machine leaves none open.
pub fn is_open(row: &Row) -> bool {
    row["status"] == "harness-limited" && row["harness"] == "limited"
}

/// Asserts the status and its reason, or else that no other verdict was given.
#[track_caller]
pub fn assert_status_or_open(row: &Row, status: &str, note: &str) {
    if !is_open(row) {
        assert_status(row, status, note);
    }
}

#[track_caller]
pub fn assert_status(row: &Row, status: &str, note: &str) {
    assert!(row["status"] == status && row["note"].contains(note), "not {status} with {note:?}: {row:?}");
}
