//! Whose lateness it is in a live run: the scheme's, or the machine's. These hold on a busy machine too.

use std::time::Duration;

use crate::own_schemes::run_example;
use crate::processes::{Background, OwnDelays, freeze, has_proc, own_delays, processes};
use crate::support::{Row, Sandbox, announce, number};

/// Every delivery takes `PATH_MS`, but for what the server or the machine adds.
const WORLD: &str =
    "peers = 10\nwarmup = '1s'\nduration = '4s'\nworld.size = 300\nnetwork.uplink = '1Mbit/s'\n";
const PATH_MS: f64 = 40.0;
const WARMUP: Duration = Duration::from_secs(1);

/// Runs into `out`, and stops the processes with this argument for 0.3 s of the window.
fn frozen(argument: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", format!("scheme = 'server'\n{WORLD}drain = '10s'"));
    let mut sweep =
        Background::start(&sandbox, sandbox.command("run e.toml --out out --require 'p99_ms < 150'"));
    sweep.await_window(11, WARMUP);
    let victims = processes(&sandbox.path(""), argument);
    assert!(!victims.is_empty());
    freeze(&victims, Duration::from_millis(300));
    assert!(matches!(sweep.wait(), Some(0 | 3)), "{}", sandbox.read("stderr"));
    sandbox
}

#[test]
fn a_freeze_of_any_process_is_flagged_as_the_harnesss_or_moves_no_p99() {
    if !has_proc() {
        return;
    }

    std::thread::scope(|scope| {
        for argument in ["server", "peer-4", "__worker", "__agent"] {
            scope.spawn(move || {
                let sandbox = frozen(argument);
                let (row, own) = (sandbox.table("out/runs.csv").remove(0), own_delays(&sandbox, "out", 0));
                let (p99, harness_p99) = (number(&row, "p99_ms"), number(&row, "harness_p99_ms"));
                let context = format!("{argument}: {own:?} in {row:?}");
                assert!(own.max_ms < PATH_MS + 150.0, "half the freeze is laid on the scheme: {context}");
                // A percentile is exact to 0.1%.
                let explained = 0.99 * (harness_p99 + PATH_MS)..1.01 * (harness_p99 + own.max_ms);
                assert!(explained.contains(&p99), "{context}");
                assert!(
                    p99 < 1.11 * own.max_ms || row["note"].contains("the harness's own lateness raised"),
                    "{context}"
                );
                assert!((0.0..=100.0).contains(&number(&row, "steal_pct")));
                // One peer has too few of the deliveries to move the percentile that far each time.
                if ["server", "__worker"].contains(&argument) {
                    assert!(harness_p99 > 150.0, "{context}");
                    let complaints = sandbox.read("stderr");
                    assert!(
                        complaints.contains("undecided: server may or may not meet p99_ms < 150"),
                        "{complaints}"
                    );
                }
            });
        }
    });
}

/// A run whose server works this long in each tick of 33 ms.
fn with_a_server_that_works(fault: &str, millis: u32) -> (Row, OwnDelays) {
    let sandbox = Sandbox::new();
    let scheme = format!("scheme = 'faulty'\nschemes.faulty = {{ fault = '{fault}', work = '{millis}ms' }}");
    sandbox.write("e.toml", format!("{scheme}\n{WORLD}drain = '1s'"));
    let outcome = run_example(&sandbox, "faulty", "run e.toml --out out");
    assert_eq!(outcome.code, 0, "{outcome:?}");
    (sandbox.table("out/runs.csv").remove(0), own_delays(&sandbox, "out", 0))
}

#[test]
fn a_servers_own_time_adds_to_the_delay_and_is_not_the_harnesss() {
    for fault in ["computes", "sleeps"] {
        let (row, own) = with_a_server_that_works(fault, 20);
        // The work needs 60% of a core.
        if row["harness"] == "limited" && row["delivered"] == "0" {
            announce("UNDECIDED", "the machine had no core to spare for the server");
            continue;
        }
        // 20 in 33 updates meet the work, and wait for half of it.
        assert!(own.mean_ms > PATH_MS + 3.0 && row["missed"] == row["unfinished"], "{own:?} in {row:?}");
        // The work takes 20 ms of the CPU clock on any machine, but a sleep lasts longer on a busy one.
        if fault == "computes" {
            assert!(own.mean_ms < PATH_MS + 20.0, "{own:?} in {row:?}");
            assert!(!row["status"].starts_with("saturated"), "{row:?}");
        }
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
