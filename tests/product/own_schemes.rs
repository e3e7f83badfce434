//! Schemes from outside the crate: the `zones` example, and one that misbehaves.

#[allow(dead_code)]
#[path = "../programs/faulty.rs"]
mod faulty;
#[allow(dead_code)]
#[path = "../../examples/zones.rs"]
mod zones;

use std::path::Path;

use peerbench::check_conformance;

use crate::support::{Outcome, Sandbox, finish, number};

pub fn run_example(sandbox: &Sandbox, name: &str, arguments: &str) -> Outcome {
    let program = Path::new(env!("CARGO_BIN_EXE_peerbench")).with_file_name("examples").join(name);
    assert!(program.exists(), "{} is missing; `cargo build --examples` makes it", program.display());
    finish(&mut sandbox.command_of(&program, arguments))
}

/// Twelve peers, each with eight counted events.
fn faulty_sweep(sandbox: &Sandbox, engine: &str, faults: &str) -> Outcome {
    let experiment = "scheme = 'faulty'\npeers = 12\nseed = 77\nwarmup = '1s'\nduration = '2s'\ndrain = '4s'\nworld.size = 1000\nevents.in_aop_pct = 80";
    sandbox.write("faulty.toml", format!("{experiment}\n[sweep]\nschemes.faulty.fault = {faults}"));
    run_example(sandbox, "faulty", &format!("run faulty.toml --engine {engine} --out out"))
}

fn the_oracle_counts_each_fault(engine: &str) {
    let sandbox = Sandbox::new();
    assert_eq!(faulty_sweep(&sandbox, engine, "['none', 'drop', 'double', 'over-send']").code, 0);
    let rows = sandbox.table("out/summary.csv");
    let faults: Vec<_> = rows
        .iter()
        .map(|row| ["missed", "duplicates", "unneeded"].map(|column| number(row, column)))
        .collect();
    let (wanted, others_events) = (number(&rows[0], "measuring_samples"), 11.0 * 8.0);
    assert!(0.0 < wanted && wanted < others_events);
    assert_eq!(
        faults,
        [[0.0; 3], [wanted, 0.0, 0.0], [0.0, wanted, 0.0], [0.0, 0.0, others_events - wanted]]
    );
}

fn a_broken_node_fails_only_its_own_run(engine: &str) {
    let sandbox = Sandbox::new();
    assert_eq!(faulty_sweep(&sandbox, engine, "['panic', 'oversize', 'endless-timers', 'none']").code, 1);
    let rows = sandbox.table("out/summary.csv");
    for (row, what) in rows.iter().zip(["panicked: out of mana", "the limit is 1200", "so time cannot pass"])
    {
        assert_eq!([&row["status"], &row["mean_ms"]], ["failed", ""]);
        assert!(
            ["scheme faulty", "peer 3", "seed 77", what].iter().all(|part| row["note"].contains(part)),
            "{row:?}"
        );
    }
    assert!(number(&rows[3], "delivered") > 0.0);
}

#[test]
fn the_oracle_counts_dropped_doubled_and_unneeded_copies_in_the_simulator() {
    the_oracle_counts_each_fault("sim");
}

#[test]
fn a_panic_an_oversized_datagram_or_endless_timers_fail_one_simulated_run() {
    a_broken_node_fails_only_its_own_run("sim");
}

#[test]
fn zones_conforms() {
    check_conformance::<zones::Zones>(&[]).unwrap();
    check_conformance::<zones::Zones>(&["schemes.zones.size=250"]).unwrap();
}

#[test]
fn the_conformance_check_can_fail() {
    check_conformance::<faulty::Faulty>(&[]).unwrap();
    for (fault, complaint) in [
        ("drop", "were missed"),
        ("double", "came twice"),
        ("oversize", "1200"),
        ("unseeded", "from one seed differ"),
        ("undecodable", "cannot decode"),
        ("multiply", "messages that multiply"),
        ("shares-memory", "no datagram brought it"),
    ] {
        let found = check_conformance::<faulty::Faulty>(&[&format!("schemes.faulty.fault={fault}")])
            .unwrap_err()
            .to_string();
        assert!(found.contains("with static peers") && found.contains(complaint), "{found}");
    }
}

#[test]
fn a_users_parameter_can_be_swept_and_is_checked() {
    let sandbox = Sandbox::new();
    sandbox.write("zones.toml", include_str!("../../examples/zones.toml"));
    assert_eq!(
        run_example(&sandbox, "zones", "run zones.toml --engine sim --set repeats=1 --out out").code,
        0
    );
    let rows = sandbox.table("out/summary.csv");
    assert_eq!(
        [&rows[0]["schemes.zones.size"], &rows[0]["missed"], &rows[5]["schemes.zones.size"]],
        ["250", "0", ""]
    );
    assert!(
        number(&rows[2], "uplink_max_kbps") > number(&rows[0], "uplink_max_kbps"),
        "larger zones load their coordinators more"
    );
    for (setting, complaint) in [("size=1", "zones of at least 50 m"), ("sise=500", "did you mean \"size\"")]
    {
        let refusal =
            run_example(&sandbox, "zones", &format!("check zones.toml --set schemes.zones.{setting}"));
        assert!(refusal.code == 2 && refusal.stderr.contains(complaint), "{refusal:?}");
    }
}

#[test]
fn the_oracle_counts_dropped_doubled_and_unneeded_copies_on_real_processes() {
    the_oracle_counts_each_fault("live");
}

#[test]
fn a_panic_an_oversized_datagram_or_endless_timers_fail_one_live_run() {
    a_broken_node_fails_only_its_own_run("live");
}

#[test]
fn zones_delivers_the_same_on_real_processes_as_in_the_simulator() {
    let sandbox = Sandbox::new();
    let counts = ["sim", "live"].map(|engine| {
        let arguments = format!("run quick --set scheme=zones --set peers=25 --set world.size=2000 --set drain=10s --engine {engine} --out {engine}");
        assert_eq!(run_example(&sandbox, "zones", &arguments).code, 0);
        let row = sandbox.table(&format!("{engine}/summary.csv")).remove(0);
        ["expected", "missed", "duplicates", "unneeded"].map(|column| number(&row, column))
    });
    assert!(counts[0][0] > 100.0);
    assert_eq!(counts, [[counts[0][0], 0.0, 0.0, 0.0]; 2]);
}

#[test]
fn the_built_in_schemes_need_only_the_public_items() {
    let outcome = run_example(&Sandbox::new(), "built_in_schemes", "");
    assert_eq!(outcome.code, 0, "{outcome:?}");
}

#[test]
fn a_users_scheme_keeps_objects_and_is_judged_by_the_state_checker() {
    let sandbox = Sandbox::new();
    let experiment = "scheme = 'vault'\npeers = 12\nduration = '3s'\nworld.size = 300\nnetwork.uplink = '1Mbit/s'
        objects = { count = 20, update_rate = 2, trade_rate = 1 }\nsweep.schemes.vault.pays_sellers = [true, false]";
    sandbox.write("e.toml", experiment);
    assert_eq!(run_example(&sandbox, "faulty", "run e.toml --engine sim --out out").code, 0);
    let [honest, cheat] = <[_; 2]>::try_from(sandbox.table("out/summary.csv")).unwrap();
    let found = |row| ["trades_committed", "trades_torn", "objects_lost"].map(|column| number(row, column));
    let trades = number(&honest, "trades_committed");
    assert!(trades > 10.0 && honest["updates_applied_pct"] == "100", "{honest:?}");
    assert_eq!([found(&honest), found(&cheat)], [[trades, 0.0, 0.0], [0.0, trades, 0.0]]);
}
