//! Real servers with planted faults, under a harness that is on time and under one that is stopped for a while.

use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::processes::{Background, has_proc, processes, wait_until};
use crate::support::{Row, Sandbox, number};
use crate::target_support::{LONG_HOPS, assert_status, with_mock, with_the_udp_example};

/// Each mock's fault, its status, and whether a late harness could show the same.
const FAULTS: [(&str, &str, bool); 6] = [
    ("none", "ok", true),
    ("leak", "lossy", true),
    ("pause", "saturated-server", true),
    ("surge", "saturated-server", true),
    ("exit", "crashed", false),
    ("full", "saturated-server", false),
];

/// The row and the exit code of a run in which the processes with this argument, but for the server's, are stopped.
fn with_a_lapse(sandbox: &Sandbox, arguments: &str, victim: &str, [after, lasts]: [u64; 2]) -> (Row, i32) {
    _ = std::fs::remove_dir_all(sandbox.path("out"));
    let mut sweep = Background::start(sandbox, sandbox.command(&format!("run {arguments} --out out")));
    let victims = || {
        let mut all = processes(&sandbox.path(""), victim);
        all.retain(|it| !processes(&sandbox.path(""), "server").contains(it));
        all
    };
    wait_until(90, "the bots are there", || !victims().is_empty());
    for (wait, signal) in [(after, Signal::SIGSTOP), (lasts, Signal::SIGCONT)] {
        std::thread::sleep(Duration::from_millis(wait));
        victims().into_iter().for_each(|victim| _ = kill(victim, signal));
    }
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
        return assert_status(&sandbox.decided_point(code, &run).0, status, "");
    }
    let lapse = [rng.random_range(2000..6000), rng.random_range(300..1500)];
    let (row, found) = with_a_lapse(&sandbox, &run, "__worker", lapse);
    let is_decided = row["status"] == status && found == code;
    // A late harness may leave a verdict open. It never turns it, nor lets a fault pass.
    let is_open = row["status"] == "harness-limited"
        && row["harness"] == "limited"
        && (found == 3 || found + code == 0);
    assert!(
        is_decided || may_be_open && is_open,
        "{fault} with a lapse of {lapse:?} ms: exit {found}, {row:?}"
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
    let (row, code) = with_a_lapse(&sandbox, &run, "udp_bots.py", [6000, 2000]);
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
                assert_status(&row, if drops_one_in.is_some() { "lossy" } else { "ok" }, "");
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
    sandbox.write("e.toml", "scheme = 'server'\npeers = 6\nwarmup = '1s'\nduration = '4s'\nworld.size = 300\nnetwork.delay = '100ms'");
    sandbox.exits(0, "run e.toml --out before");
    let (row, _) = with_a_lapse(&sandbox, "e.toml", "__worker", [2500, 400]);
    assert!(number(&row, "p99_ms") > 300.0, "{row:?}");
    for sides in ["before out", "out before"] {
        let outcome =
            crate::support::finish(&mut sandbox.command(&format!("compare {sides} --allow p99_ms=+5%")));
        assert!([0, 3].contains(&outcome.code), "{outcome:?}");
    }
    sandbox.exits(0, "run e.toml --out slower --set network.delay=150ms");
    sandbox.exits(1, "compare before slower --allow p50_ms=+5%");
}
