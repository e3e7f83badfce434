//! Whose lateness it is in a live run: the scheme's, or the machine's. These hold on a busy machine too.

use std::time::Duration;

use nix::sys::signal::{Signal, kill};

use crate::own_schemes::run_example;
use crate::processes::{Background, has_proc, processes};
use crate::support::{Row, Sandbox, number};

/// Every delivery takes 40 ms, but for what the server or the machine adds.
const WORLD: &str =
    "peers = 10\nwarmup = '1s'\nduration = '4s'\nworld.size = 300\nnetwork.uplink = '1Mbit/s'\n";

/// The run's row and its stderr, after the processes with this argument were stopped for 0.3 s.
fn frozen(argument: &str) -> (Row, String) {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", format!("scheme = 'server'\n{WORLD}"));
    let mut sweep =
        Background::start(&sandbox, sandbox.command("run e.toml --out out --require 'p99_ms < 150'"));
    sweep.await_workers(11);
    std::thread::sleep(Duration::from_millis(500));
    let victims = processes(&sandbox.path(""), argument);
    assert!(!victims.is_empty());
    for signal in [Signal::SIGSTOP, Signal::SIGCONT] {
        victims.iter().for_each(|victim| kill(*victim, signal).unwrap());
        std::thread::sleep(Duration::from_millis(300));
    }
    assert!(matches!(sweep.wait(), Some(0 | 3)), "{}", sandbox.read("stderr"));
    (sandbox.table("out/runs.csv").remove(0), sandbox.read("stderr"))
}

#[test]
fn a_freeze_of_any_process_is_flagged_with_its_true_lateness_or_moves_no_p99() {
    if !has_proc() {
        return;
    }

    std::thread::scope(|scope| {
        for argument in ["server", "peer-4", "__worker", "__agent"] {
            scope.spawn(move || {
                let (row, complaints) = frozen(argument);
                let added = number(&row, "p99_ms") - 40.0;
                let note = &row["note"];
                assert!(
                    added < 5.0 || note.contains("the harness's own lateness raised"),
                    "{argument}: {row:?}"
                );
                assert!((number(&row, "harness_p99_ms") - added).abs() < 2.0, "{argument}: {row:?}");
                assert!((0.0..=100.0).contains(&number(&row, "steal_pct")));
                // One peer has too few of the deliveries to move the percentile that far each time.
                if ["server", "__worker"].contains(&argument) {
                    assert!(added > 150.0, "{argument}: {row:?}");
                    assert!(
                        complaints.contains("undecided: server may or may not meet p99_ms < 150"),
                        "{complaints}"
                    );
                }
            });
        }
    });
}

/// The run's row, and its mean delay less the harness's lateness.
fn with_a_server_that_works(fault: &str, millis: u32) -> (Row, f64) {
    let sandbox = Sandbox::new();
    let scheme = format!("scheme = 'faulty'\nschemes.faulty = {{ fault = '{fault}', work = '{millis}ms' }}");
    sandbox.write("e.toml", format!("{scheme}\n{WORLD}drain = '1s'"));
    let outcome = run_example(&sandbox, "faulty", "run e.toml --out out");
    assert_eq!(outcome.code, 0, "{outcome:?}");
    let row = sandbox.table("out/runs.csv").remove(0);
    let record: serde_json::Value =
        serde_json::from_str(&sandbox.read("out/runs/point-0000-repeat-000.json")).unwrap();
    let own_ms = record["measurements"]["all"]["lateness"]["rest"]["sum_ns"].as_f64().unwrap()
        / number(&row, "delivered")
        / 1e6;
    (row, own_ms)
}

#[test]
fn a_servers_own_time_adds_to_the_delay_and_is_not_the_harnesss() {
    for fault in ["computes", "sleeps"] {
        let (row, own_ms) = with_a_server_that_works(fault, 20);
        // 20 in 33 updates meet the work, and wait for half of it. A sleep lasts longer on a busy machine.
        let most = if fault == "computes" { 50.0 } else { 60.0 };
        assert!(
            (43.0..most).contains(&own_ms) && row["missed"] == row["unfinished"],
            "{fault}: {own_ms} ms in {row:?}"
        );
        assert!(!row["status"].starts_with("saturated"), "{row:?}");
    }
}

#[test]
fn a_server_that_cannot_keep_up_is_saturated_however_far_behind_it_falls() {
    for (fault, millis) in [("computes", 45), ("sleeps", 45), ("sleeps", 400)] {
        let (row, _) = with_a_server_that_works(fault, millis);
        assert_eq!(row["status"], "saturated-server", "{row:?}");
        assert!(row["note"].contains("the server's own computing needs"), "{row:?}");
        assert!(number(&row, "missed") > 0.0 && row["unfinished"] == row["missed"], "{row:?}");
    }
}

#[test]
fn a_modelled_server_that_delivers_nothing_in_time_is_saturated_live_too() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "e.toml",
        format!("scheme = 'server'\n{WORLD}server.cost_per_datagram = '30ms'\ndrain = '200ms'"),
    );
    sandbox.exits(0, "run e.toml --out out --set duration=1s");
    let row = sandbox.table("out/runs.csv").remove(0);
    assert_eq!(
        [&row["status"], &row["delivered"], &row["unfinished"]],
        ["saturated-server", "0", &row["missed"]]
    );
}
