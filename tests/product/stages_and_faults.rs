//! Stages and faults as users write them, in both engines.

use crate::support::{Row, Sandbox, number, without_wall_time};

/// All see each other.
const ROOM: &str = "scheme = 'server'\npeers = 20\nworld.size = 100\nnetwork.uplink = '10Mbit/s'\n";

fn phase<'r>(rows: &'r [Row], scheme: &str, name: &str) -> &'r Row {
    rows.iter().find(|row| row["scheme"] == scheme && row["phase"] == name).unwrap()
}

#[test]
fn what_cannot_happen_is_refused_by_its_name_and_line() {
    let fault = |keys: &str| format!("[[faults]]\nname = 'deploy'\n{}", keys.replace(", ", "\n"));
    let sites = "network.latency_matrix = { sites = ['fra', 'nyc'], delays = [[0, 80], [80, 0]], peer_sites = { fra = 1 } }\n";
    let cases = [
        (fault("kind = 'restart', at = '13s', lasts = '1s'"), ":8: faults.deploy.at: 13s is outside"),
        (fault("kind = 'restart', at = '1s', lasts = '1s'"), "warm-up included"),
        (fault("kind = 'restart', at = '12s', lasts = '2s'"), ":9: faults.deploy.lasts: it would end at 14s"),
        (fault("kind = 'restart', at = '5s', lasts = '0s'"), "faults.deploy.lasts: 0s is out of range"),
        (fault("kind = 'restart', at = '5s'"), "faults.deploy: say for how long"),
        (fault("kind = 'reboot', at = '5s', lasts = '1s'"), "faults.deploy.kind: unknown value"),
        (fault("kind = 'restart', at = '5s', lasts = '1s', share_pct = 5"), "faults.deploy.share_pct: a fault of the kind"),
        (fault("kind = 'cut', at = '5s', lasts = '1s', site = 'fra'"), "sites come from network.latency_matrix"),
        (sites.to_owned() + &fault("kind = 'cut', at = '5s', lasts = '1s', site = 'syd'"), "syd"),
        (sites.to_owned() + &fault("kind = 'cut', at = '5s', lasts = '1s', site = 'nyc'"), "no peer is at the site \"nyc\""),
        (fault("kind = 'cut', at = '5s', lasts = '1s', class = 'wifi'"), "unknown class \"wifi\""),
        (fault("kind = 'crash', at = '5s', lasts = '1s', peers = [21]"), "faults.deploy.peers: 21 is out of range"),
        (fault("kind = 'degrade', at = '5s', lasts = '1s'"), "say what gets worse"),
        (fault("kind = 'command', at = '5s', words = ['true']"), "a command is for real servers"),
        ("[faults]\nkind = 'cut'\nat = '5s'".into(), "write [[faults]]"),
        ("faults = [{ kind = 'cut', at = '5s', lasts = '1s' }, { kind = 'cut', at = '7s', lasts = '1s' }]".into(), "two faults are called \"cut\""),
        ("faults = [{ kind = 'pause', at = '5s', lasts = '2s' }, { kind = 'restart', at = '6s', lasts = '1s' }]".into(), "faults.restart.at: \"pause\" has the server stopped"),
        ("faults = [{ name = 'a.b', kind = 'cut', at = '5s', lasts = '1s' }]".into(), "cannot name a phase"),
        ("load.stages = [{ name = 'spike', online_pct = 100, over = '0s' }]".into(), "the stage \"spike\" has no length"),
        ("load.stages = [{ online_pct = 120, over = '1s' }]".into(), "load.stages[0].online_pct: 120 is out of range"),
        ("load.stages = [{ over = '10s' }]".into(), "no one is ever online"),
        ("load.start_pct = 50".into(), "start_pct needs stages"),
        ("movement = { model = 'hotspots', hotspots.gather_at = '1min' }".into(), "gather_at: 60s is outside the run"),
    ];
    let sandbox = Sandbox::new();
    for (keys, complaint) in cases {
        sandbox.write("e.toml", format!("{ROOM}{keys}"));
        let refusal = sandbox.exits(2, "check e.toml --engine sim").stderr;
        assert!(refusal.contains(complaint), "{keys}\n{refusal}");
    }
}

#[test]
fn a_faults_keys_are_set_and_swept_by_its_name_and_the_stored_experiment_repeats() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "e.toml",
        format!("{ROOM}[[faults]]\nname = 'deploy'\nkind = 'restart'\nat = '5s'\nlasts = '1s'"),
    );
    sandbox.exits(
        0,
        "run e.toml --engine sim --out a --set faults.deploy.at=6s --set sweep.faults.deploy.lasts=[1s,3s]",
    );
    let phases = sandbox.table("a/phases.csv");
    let times =
        Vec::from_iter(phases.iter().map(|row| ["from_s", "to_s", "missed"].map(|it| number(row, it))));
    // Each second has 20 x 4 events, for 19 peers each.
    assert!(times[0][..2] == [6.0, 7.0] && times[1][..2] == [6.0, 9.0], "{times:?}");
    assert!((times[1][2] - times[0][2] - 2.0 * 1520.0).abs() < 1.0, "{times:?}");
    sandbox.exits(0, "run a/experiment.toml --engine sim --out b");
    assert_eq!(
        without_wall_time(sandbox.table("a/summary.csv")),
        without_wall_time(sandbox.table("b/summary.csv"))
    );
}

#[test]
fn a_fault_takes_the_peers_of_its_site_and_class() {
    let sandbox = Sandbox::new();
    let network = "network.latency_matrix = { sites = ['fra', 'nyc'], delays = [[4, 80], [80, 4]], server_site = 'fra', peer_sites = { fra = 3, nyc = 1 } }
network.classes = [{ name = 'wired', share_pct = 60 }, { name = 'wifi', share_pct = 40 }]";
    let faults = "faults = [{ kind = 'cut', at = '4s', lasts = '1s', site = 'nyc' }, { kind = 'degrade', at = '6s', lasts = '1s', class = 'wifi', delay = '5ms' },
{ name = 'half', kind = 'cut', at = '8s', lasts = '1s', class = 'wifi', share_pct = 50 }, { kind = 'crash', at = '10s', lasts = '1s' }]";
    sandbox.write("e.toml", format!("{ROOM}{network}\n{faults}"));
    sandbox.exits(0, "run e.toml --engine sim --out out");
    let chosen =
        Vec::from_iter(sandbox.table("out/phases.csv").iter().map(|row| number(row, "chosen_peers")));
    assert_eq!(chosen, [5.0, 8.0, 4.0, 19.0]);
}

#[test]
fn a_slow_ramp_breaks_where_the_capacity_is() {
    let sandbox = Sandbox::new();
    let world = "scheme = 'server'\nworld.size = 2000\nserver.cost_per_datagram = '400us'\nrequire = ['p99_ms < 100']\n";
    sandbox.write("steady.toml", format!("{world}peers = 50"));
    sandbox.write(
        "ramp.toml",
        format!("{world}peers = 130\nload.stages = [{{ online_pct = 100, over = '260s' }}]"),
    );
    sandbox.exits(0, "capacity steady.toml --engine sim --out steady");
    sandbox.exits(1, "run ramp.toml --engine sim --out ramp");
    let capacity = number(&sandbox.table("steady/capacity.csv")[0], "max_peers");
    let seconds = sandbox.table("ramp/timeline.csv");
    let last_good =
        seconds.iter().rfind(|row| row["p99_ms"].parse().is_ok_and(|it: f64| it < 100.0)).unwrap();
    assert!((number(last_good, "online") / capacity - 1.0).abs() < 0.1, "{capacity} against {last_good:?}");
}

#[test]
fn real_processes_lose_what_the_simulator_loses() {
    let sandbox = Sandbox::new();
    let plan = "warmup = '2s'\nsweep.scheme = ['server', 'p2p']
load = { start_pct = 50, stages = [{ online_pct = 100, over = '1s' }, { over = '8s' }] }
faults = [{ kind = 'cut', at = '5s', lasts = '2s', share_pct = 25 }, { kind = 'restart', at = '8s', lasts = '1s' }]";
    sandbox.write("e.toml", format!("{ROOM}{plan}"));
    sandbox.exits(0, "run e.toml --engine sim --out sim");
    sandbox.exits(0, "run e.toml --out live");
    let [simulated, live] = ["sim", "live"].map(|folder| sandbox.table(&format!("{folder}/phases.csv")));
    // Of 20 peers 5 are cut off, and a pair is of two different ones.
    for (scheme, missed_pct) in [("p2p", 100.0 * 150.0 / 380.0), ("server", 100.0 * (1.0 - 210.0 / 380.0))] {
        for rows in [&simulated, &live] {
            let cut = phase(rows, scheme, "cut");
            assert!((number(cut, "missed_pct") / missed_pct - 1.0).abs() < 0.03, "{cut:?}");
        }
    }
    assert!(number(phase(&live, "server", "restart"), "missed_pct") > 90.0);
    assert_eq!(number(phase(&live, "p2p", "restart"), "missed"), 0.0);
}

#[test]
fn a_phases_name_can_have_accents_of_their_own() {
    let sandbox = Sandbox::new();
    let name = "de\u{301}ploiement";
    sandbox.write(
        "e.toml",
        format!("{ROOM}faults = [{{ name = '{name}', kind = 'pause', at = '5s', lasts = '1s' }}]"),
    );
    sandbox.exits(0, &format!("run e.toml --engine sim --out out --require '{name}: missed < 1'"));
    assert_eq!(sandbox.table("out/phases.csv")[0]["phase"], name);
}
