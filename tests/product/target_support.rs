//! Real servers for the tests: a mock with known faults, and the Python example.

use crate::programs::has_python;
use crate::support::{Outcome, Row, Sandbox};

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

/// A busy machine can make any run `harness-limited`, which then blames no server.
#[track_caller]
pub fn assert_status(row: &Row, status: &str, note: &str) {
    let is_as_wanted = row["status"] == status && row["note"].contains(note);
    let is_owned_up =
        row["status"] == "harness-limited" && row["note"].contains("says nothing of the server");
    assert!(is_as_wanted || is_owned_up, "not {status} with {note:?}: {row:?}");
}
