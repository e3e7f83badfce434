//! Real servers for the tests: a mock with known faults, and the Python example.

use crate::programs::has_python;
use crate::support::{Outcome, Row, Sandbox, finish};

const MOST_RETRIES: usize = 8;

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
    let sandbox = has_python().then(Sandbox::new)?;
    sandbox.write("mock_nats.py", include_str!("../programs/mock_nats.py"));
    let start = format!("start = ['python3', 'mock_nats.py', '{{port}}', {arguments}]");
    sandbox.write(
        "mock.toml",
        format!("{WORLD}[targets.mock]\n{start}\ndriver = 'nats'\nfiles = ['mock_nats.py']\n"),
    );
    Some(sandbox)
}

pub fn with_the_udp_example() -> Option<Sandbox> {
    let sandbox = has_python().then(Sandbox::new)?;
    sandbox.exits(0, "init udp");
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

    /// The same for a test of the verdict, which a busy machine can leave open. The run is then made again.
    #[track_caller]
    pub fn decided_point(&self, code: i32, arguments: &str) -> (Row, Outcome) {
        for _ in 0..MOST_RETRIES {
            _ = std::fs::remove_dir_all(self.path("out"));
            let outcome = finish(&mut self.command(&format!("run {arguments} --out out")));
            let row = self.table("out/summary.csv").remove(0);
            if row["status"] != "harness-limited" && outcome.code != 3 {
                assert_eq!(outcome.code, code, "{arguments}: {outcome:?}");
                return (row, outcome);
            }
        }
        self.point(code, arguments)
    }

    pub fn server_log(&self) -> String {
        self.read("out/runs/point-0000-repeat-000.server.log")
    }

    /// The shortest delay of that point, which a busy machine leaves as it is.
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

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert_eq!(text.matches(old).count(), 1, "{old}");
        self.write(file, text.replace(old, new));
    }
}

#[track_caller]
pub fn assert_status(row: &Row, status: &str, note: &str) {
    assert!(row["status"] == status && row["note"].contains(note), "not {status} with {note:?}: {row:?}");
}
