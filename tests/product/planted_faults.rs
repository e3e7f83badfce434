//! Real servers with planted faults, under a harness that is on time and under one that is stopped for a while.

use std::time::Duration;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::processes::{Background, freeze, has_proc, processes, wait_until};
use crate::support::{Row, Sandbox, finish, number};
use crate::target_support::{LONG_HOPS, assert_status_or_open, is_open, with_mock, with_the_udp_example};

/// Each mock's fault, its status, and whether a late harness could show the same.
const FAULTS: [(&str, &str, bool); 6] = [
    ("none", "ok", true),
    ("leak", "lossy", true),
    ("pause", "saturated-server", true),
    ("surge", "saturated-server", true),
    ("exit", "crashed", false),
    ("full", "saturated-server", false),
];

/// The row and the exit code of a run in which the processes with this argument, but for the server's, are stopped
/// for `length`, once `await_moment` has returned.
fn with_a_lapse(
    sandbox: &Sandbox,
    arguments: &str,
    victim: &str,
    length: Duration,
    await_moment: impl FnOnce(&Background),
) -> (Row, i32) {
    _ = std::fs::remove_dir_all(sandbox.path("out"));
    let mut sweep = Background::start(sandbox, sandbox.command(&format!("run {arguments} --out out")));
    await_moment(&sweep);
    let (mut victims, server) =
        (processes(&sandbox.path(""), victim), processes(&sandbox.path(""), "server"));
    victims.retain(|it| !server.contains(it));
    freeze(&victims, length);
    let code = sweep.wait().unwrap();
    (sandbox.table("out/summary.csv").remove(0), code)
}

fn try_case(seed: u8) {
    let rng = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let ((fault, status, may_be_open), is_late) =
        (FAULTS[usize::from(seed / 2) % FAULTS.len()], seed % 2 == 1);
    let Some(sandbox) = with_mock(&format!("'{fault}'")).filter(|_| has_proc()) else { return };
    let run = format!("mock.toml {LONG_HOPS} --set seed={seed} --set duration=7s --require 'p99_ms < 20000'");
    let code = i32::from(fault != "none");
    if !is_late {
        let (row, _) = sandbox.decided_point(code, &run);
        assert!(row["status"] == status || may_be_open && is_open(&row), "{fault}: {row:?}");
        return;
    }
    // What follows holds wherever in the run the lapse falls.
    let [after, length] = [2000..6000, 300..1500].map(|range| Duration::from_millis(rng.random_range(range)));
    let (row, found) = with_a_lapse(&sandbox, &run, "__worker", length, |_| {
        wait_until("the workers are there", || !processes(&sandbox.path(""), "__worker").is_empty());
        std::thread::sleep(after);
    });
    let is_decided = row["status"] == status && found == code;
    // A late harness may leave a verdict open. It never turns it, nor lets a fault pass.
    let is_left_open = is_open(&row) && (found == 3 || found + code == 0);
    assert!(
        is_decided || may_be_open && is_left_open,
        "{fault} with a lapse of {length:?} after {after:?}: exit {found}, {row:?}"
    );
}

/// PEERBENCH_CASES asks for more of them.
#[test]
fn no_faulty_server_passes_and_no_healthy_one_is_blamed() {
    let cases = std::env::var("PEERBENCH_CASES").map_or(12, |cases| cases.parse().unwrap());
    for seeds in Vec::from_iter(0..cases).chunks(4) {
        std::thread::scope(|scope| seeds.iter().for_each(|seed| drop(scope.spawn(|| try_case(*seed)))));
    }
}

#[test]
fn a_stopped_bot_program_leaves_a_tight_gate_undecided_and_blames_no_server() {
    let Some(sandbox) = with_the_udp_example().filter(|_| has_proc()) else { return };
    let run = format!(
        "udp.toml {LONG_HOPS} --set peers=10 --set world.size=200 --set duration=12s --require 'p99_ms < 900'"
    );
    // With 40 events a second, the 160th comes 2 s into the window.
    sandbox.edit("udp_server.py", "MARGIN_CM = 1000", "MARGIN_CM = 1000\nEVENTS = iter(range(10**9))");
    let marks = "elif kind == b'E':\n            if next(EVENTS) == 160: open('in-window', 'w').close()";
    sandbox.edit("udp_server.py", r#"elif kind == b"E":"#, marks);
    let (row, code) = with_a_lapse(&sandbox, &run, "udp_bots.py", Duration::from_secs(2), |_| {
        wait_until("the window is open", || sandbox.path("in-window").exists())
    });
    assert_eq!((code, &*row["status"], &*row["harness"]), (3, "harness-limited", "limited"), "{row:?}");
}

#[test]
fn each_datagram_that_the_network_loses_is_counted_and_the_servers_own_drops_stand_out() {
    const BUSY: &str =
        "--set network.loss_pct=10 --set positions.share=true --set positions.rate=20 --set events.rate=10";
    let spells = |peers, loss| {
        format!("udp.toml {LONG_HOPS} --set peers={peers} --set world.size=300 --set duration=8s {loss}")
    };
    let worlds = [
        (spells(3, "--set network.loss_pct=30 --set network.loss_burst=3s --set duration=15s"), None),
        (spells(20, "--set network.loss_pct=5 --set network.loss_burst=1s"), None),
        (spells(20, "--set network.loss_pct=5 --set network.loss_burst=1s"), Some(10)),
        (spells(8, "--set network.loss_pct=10"), Some(10)),
        // Among so many positions, nearly every miss has a lost datagram beside it.
        (spells(8, BUSY), None),
        (spells(8, BUSY), Some(5)),
    ];
    std::thread::scope(|scope| {
        for (run, drops_one_in) in &worlds {
            scope.spawn(move || {
                let Some(sandbox) = with_the_udp_example() else { return };
                if let Some(one_in) = drops_one_in {
                    sandbox.edit(
                        "udp_server.py",
                        "and address != sender:",
                        &format!("and address != sender and (datagram[:1] == b'P' or time.time_ns() // 1000 % {one_in}):"),
                    );
                }
                let (row, _) = sandbox.decided_point(0, run);
                assert!(number(&row, "missed") > 0.0, "{row:?}");
                assert_status_or_open(&row, if drops_one_in.is_some() { "lossy" } else { "ok" }, "");
            });
        }
    });
}

#[test]
fn identical_live_runs_are_never_beyond_a_limit_by_the_harnesss_lateness() {
    if !has_proc() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", "scheme = 'server'\npeers = 6\nwarmup = '1s'\nduration = '4s'\nworld.size = 300\nnetwork.delay = '100ms'\ndrain = '10s'");
    sandbox.exits(0, "run e.toml --out before");
    let (row, _) = with_a_lapse(&sandbox, "e.toml", "__worker", Duration::from_millis(400), |sweep| {
        sweep.await_window(7, Duration::from_secs(1))
    });
    assert!(number(&row, "p99_ms") > 300.0, "{row:?}");
    for sides in ["before out", "out before"] {
        let outcome = finish(&mut sandbox.command(&format!("compare {sides} --allow p99_ms=+5%")));
        assert!([0, 3].contains(&outcome.code), "{outcome:?}");
    }
    sandbox.exits(0, "run e.toml --out slower --set network.delay=150ms");
    let outcome = finish(&mut sandbox.command("compare before slower --allow p50_ms=+5%"));
    let was_late = sandbox.table("before/summary.csv")[0]["harness"] == "limited";
    assert!(outcome.code == 1 || outcome.code == 3 && was_late, "{outcome:?}");
}
