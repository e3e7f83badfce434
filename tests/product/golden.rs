//! Pins the simulator's results, which must be the same on every machine.

use crate::support::Sandbox;

const WORLDS: &str = "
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

const GAME: &str = "
peers = 30
repeats = 1
seed = 42
duration = '2s'
world.size = 600
movement.model = 'waypoint'
positions = { rate = 10, share = true }
events = { rate = 2, reliable_pct = 25, placement = 'at-sender' }
schemes.tick.rate = 10

[network]
uplink = '2Mbit/s'
downlink = '5Mbit/s'
keepalive = '1s'
classes = [{ share_pct = 70, nat = 'cone' }, { share_pct = 30, nat = 'symmetric', delay = '10ms', loss_pct = 2, loss_burst = '100ms' }]

[sweep]
scheme = ['tick', 'server', 'aop', 'p2p', 'vsm']
";

const OBJECTS: &str = "
scheme = 'vsm'
peers = 30
repeats = 1
seed = 42
duration = '4s'
world.size = 600
movement.model = 'waypoint'
network.uplink = '2Mbit/s'
events.placement = 'in-aoi'
churn = { mean_session = '20s' }
objects = { count = 60, update_rate = 1, trade_rate = 0.5 }

[sweep]
churn.crash_pct = [0, 100]
";

/// Compares these columns with tests/product/golden/NAME.csv.
fn assert_golden(name: &str, experiment: &str, columns: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("golden.toml", experiment);
    sandbox.exits(0, "run golden.toml --engine sim --out out");
    let mut found = format!("{columns}\n");
    for row in sandbox.table("out/summary.csv") {
        found +=
            &(columns.split(',').map(|column| row[column].as_str()).collect::<Vec<_>>().join(",") + "\n");
    }
    let path = format!("{}/tests/product/golden/{name}.csv", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("PEERBENCH_BLESS").is_some() {
        std::fs::write(&path, &found).unwrap();
    }
    assert_eq!(
        found,
        std::fs::read_to_string(path).unwrap(),
        "if this change is meant, run the test with PEERBENCH_BLESS=1"
    );
}

#[test]
fn worlds_with_loss_and_churn_give_their_golden_results() {
    let columns = "scheme,movement.model,status,events,expected,missed,duplicates,unneeded,via_server_pct,mean_ms,p99_ms,\
        mean_ci95_ms,uplink_mean_kbps,datagrams";
    assert_golden("worlds", WORLDS, columns);
}

#[test]
fn a_game_behind_nat_gives_its_golden_results() {
    let columns = "scheme,status,expected,missed,reliable_missed_pct,mean_ms,p99_ms,age_mean_ms,age_p99_ms,unseen_pct,\
        ghost_pct,relayed_pct,introductions,server_out_mbps,datagrams";
    assert_golden("game", GAME, columns);
}

#[test]
fn objects_and_trades_give_their_golden_results() {
    let columns = "churn.crash_pct,status,missed,mean_ms,double_owned,objects_lost,trades_committed,trades_aborted,datagrams";
    assert_golden("objects", OBJECTS, columns);
}
