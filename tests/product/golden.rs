//! Pins the simulator's results, which must be the same on every machine.

use crate::support::Sandbox;

const EXPERIMENT: &str = "
peers = 60
repeats = 2
seed = 42
duration = '3s'
world = { size = 2000, aoi_spread_pct = 20 }
events.in_aop_pct = 80
schemes.p2p.member_updates = 'each-move'
network = { jitter = '5ms', loss_pct = 1, uplink = '256kbit/s', keepalive = '1s' }
server.cost_per_datagram = '100us'
churn = { mean_session = '60s', crash_pct = 50 }

[sweep]
scheme = ['aop', 'p2p', 'server', 'vsm']
movement.model = ['static', 'waypoint', 'hotspots']
";

const PINNED: [&str; 14] = [
    "scheme",
    "movement.model",
    "status",
    "events",
    "expected",
    "missed",
    "duplicates",
    "unneeded",
    "via_server_pct",
    "mean_ms",
    "p99_ms",
    "mean_ci95_ms",
    "uplink_mean_kbps",
    "datagrams",
];

#[test]
fn the_simulator_gives_its_golden_results() {
    let sandbox = Sandbox::new();
    sandbox.write("golden.toml", EXPERIMENT);
    sandbox.exits(0, "run golden.toml --engine sim --out out");
    let rows = sandbox
        .table("out/summary.csv")
        .into_iter()
        .map(|row| PINNED.map(|column| row[column].clone()).join(",") + "\n");
    let found = PINNED.join(",") + "\n" + &rows.collect::<String>();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/product/golden.csv");
    if std::env::var_os("PEERBENCH_BLESS").is_some() {
        std::fs::write(path, &found).unwrap();
    }
    assert_eq!(
        found,
        std::fs::read_to_string(path).unwrap(),
        "if this change is meant, run the test with PEERBENCH_BLESS=1"
    );
}
