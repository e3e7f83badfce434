//! The live engine on this machine.

use std::fs;
use std::net::UdpSocket;
use std::path::Path;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::processes::{
    Background, assert_agrees_with_simulator, assert_none_left, freeze, has_proc, health, wait_until,
};
use crate::support::{Outcome, Sandbox, finish, number};

/// Eleven processes. The drain is long for the sake of a busy machine, and ends as soon as all has arrived.
const SMALL: &str = "peers = 10\nwarmup = '1500ms'\nduration = '1s'\ndrain = '5s'\nworld.size = 1000\n";

fn sandbox_with(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("small.toml", format!("{SMALL}{more}"));
    sandbox
}

fn start(sandbox: &Sandbox, options: &str) -> Background {
    let sweep = Background::start(sandbox, sandbox.command(&format!("run small.toml --out out {options}")));
    sweep.await_start(11);
    sweep
}

#[test]
fn each_scheme_delivers_on_real_processes_what_it_does_in_the_simulator() {
    let sandbox = sandbox_with("sweep.scheme = ['aop', 'p2p', 'server']");
    sandbox.exits(0, "run small.toml --out out");
    for row in assert_agrees_with_simulator(&sandbox, "out") {
        assert!(number(&row, "server_cpu_pct") > 0.0 && number(&row, "timer_lag_p99_ms") > 0.0, "{row:?}");
        assert_eq!([&row["missed"], &row["stray_datagrams"], &row["clock_error_ms"]], ["0"; 3]);
    }
    assert_eq!(health(&sandbox, "out", 0)["hosts"][0]["processes"], 11);
}

#[test]
fn packed_peers_and_their_newcomers_share_a_process() {
    let sandbox = sandbox_with("scheme = 'server'\nchurn.mean_session = '10s'\nlive.peers_per_process = 20");
    sandbox.exits(0, "run small.toml --out out --set peers=61 --set duration=3s");
    assert_agrees_with_simulator(&sandbox, "out");
    assert_eq!(
        health(&sandbox, "out", 0)["hosts"][0]["processes"],
        5,
        "the server, the measuring node and three packs"
    );
}

#[test]
fn a_run_longer_than_the_first_batch_of_cues_is_fed_to_its_end() {
    let sandbox = sandbox_with("");
    sandbox.exits(0, "run small.toml --out out --set duration=5s");
    assert_eq!(assert_agrees_with_simulator(&sandbox, "out")[0]["events"], "200");
}

#[test]
fn cores_are_kept_awake_at_idle_priority_and_only_in_the_runs_that_ask() {
    if !has_proc() {
        return;
    }
    const SCHED_IDLE: &str = "5";
    let sandbox = sandbox_with("sweep.live.keep_cores_awake = [true, false]");
    let sweep = start(&sandbox, "--set duration=1h");
    let tasks = format!("/proc/{}/task", sweep.process("__agent"));
    let policies = || -> Vec<String> {
        let stats = fs::read_dir(&tasks)
            .unwrap()
            .filter_map(|task| fs::read_to_string(task.ok()?.path().join("stat")).ok());
        stats
            .filter(|stat| stat.contains("(keep-awake)"))
            .map(|stat| stat.split(' ').nth(40).unwrap().into())
            .collect()
    };
    let cores = std::thread::available_parallelism().unwrap().get();
    wait_until("each core has an idle thread", || {
        policies().iter().filter(|policy| *policy == SCHED_IDLE).count() >= cores
    });
    kill(sweep.process("peer-7"), Signal::SIGKILL).unwrap();
    wait_until("the first run is stored", || sandbox.path("out/runs.csv").exists());
    sweep.await_start(11);
    wait_until("the threads have ended", || policies().is_empty());
}

#[test]
fn a_run_without_deliveries_has_no_data() {
    let sandbox = sandbox_with("network.loss_pct = 100");
    sandbox.exits(0, "run small.toml --out out --set warmup=0s --set drain=0s");
    let row = &sandbox.table("out/summary.csv")[0];
    assert_eq!([&row["status"], &row["mean_ms"]], ["no-data", ""]);
}

#[test]
fn no_signal_leaves_a_process_behind_or_harms_a_finished_run() {
    if !has_proc() {
        return;
    }
    for (signal, code) in [(Signal::SIGINT, Some(130)), (Signal::SIGTERM, Some(130)), (Signal::SIGKILL, None)]
    {
        let sandbox = sandbox_with("");
        let command = sandbox.command("run small.toml --out out --set warmup=0s --set 'sweep.duration=[\"10ms\", \"1h\"]' --set drain=0s");
        let mut sweep = Background::start(&sandbox, command);
        wait_until("the first run is stored", || sandbox.path("out/runs.csv").exists());
        sweep.await_start(11);
        // Not even a worker that cannot see its input close.
        kill(sweep.process("peer-3"), Signal::SIGSTOP).unwrap();
        sweep.signal(signal);
        assert_none_left(&sandbox);
        sweep.assert_exits(code);
        assert_eq!(sandbox.table("out/runs.csv").len(), 1);
    }
}

#[test]
fn a_worker_that_dies_fails_its_run_and_the_sweep_goes_on() {
    if !has_proc() {
        return;
    }
    let sandbox = sandbox_with("sweep.duration = ['1h', '1s']");
    let mut sweep = start(&sandbox, "");
    kill(sweep.process("peer-7"), Signal::SIGKILL).unwrap();
    sweep.assert_exits(Some(1));
    let rows = sandbox.table("out/runs.csv");
    assert_eq!([&rows[0]["status"], &rows[1]["missed"]], ["failed", "0"]);
    assert!(rows[0]["note"].contains("peer 7: it died (signal: 9"), "{rows:?}");
}

#[test]
fn a_frozen_server_shows_as_delay() {
    if !has_proc() {
        return;
    }
    let sandbox = sandbox_with("scheme = 'server'");
    let command = sandbox.command("run small.toml --out out --set warmup=1s --set duration=4s");
    let mut sweep = Background::start(&sandbox, command);
    sweep.await_window(11, Duration::from_secs(1));
    freeze(&[sweep.process("server")], Duration::from_millis(1500));
    sweep.assert_exits(Some(0));
    let row = &sandbox.table("out/runs.csv")[0];
    assert!(
        number(row, "max_ms") > 1000.0 && number(row, "mean_ms") > 150.0 && row["missed"] == "0",
        "{row:?}"
    );
    assert!(row["status"] == "harness-limited" && row["note"].contains("host local"), "{row:?}");
}

#[test]
fn a_server_that_stays_frozen_fails_its_run() {
    if !has_proc() {
        return;
    }
    let sandbox = sandbox_with("");
    let mut sweep = start(&sandbox, "--set duration=3s --set drain=1s");
    kill(sweep.process("server"), Signal::SIGSTOP).unwrap();
    sweep.assert_exits(Some(1));
    assert!(sandbox.table("out/runs.csv")[0]["note"].contains("the server has been silent"));
    assert_none_left(&sandbox);
}

fn udp_port(process: Pid) -> u16 {
    let files = fs::read_dir(format!("/proc/{process}/fd")).unwrap().flatten();
    let files: Vec<_> = files.flat_map(|file| file.path().read_link()).collect();
    let table = fs::read_to_string("/proc/net/udp").unwrap();
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let row = rows.find(|row| files.contains(&format!("socket:[{}]", row[9]).into())).unwrap();
    u16::from_str_radix(row[1].split_once(':').unwrap().1, 16).unwrap()
}

#[test]
fn stray_datagrams_are_counted_and_harm_nothing() {
    if !has_proc() {
        return;
    }
    let sandbox = sandbox_with("");
    let mut sweep = start(&sandbox, "--set duration=3s");
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    for port in ["server", "peer-2"].map(|label| udp_port(sweep.process(label))) {
        for length in [0, 3, 34, 1200, 9000] {
            socket.send_to(&vec![7; length], ("127.0.0.1", port)).unwrap();
        }
    }
    sweep.assert_exits(Some(0));
    assert_eq!(assert_agrees_with_simulator(&sandbox, "out")[0]["stray_datagrams"], "10");
}

fn under_limit(sandbox: &Sandbox, limit: &str, arguments: &str) -> Outcome {
    let mut shell =
        sandbox.command_of(Path::new("sh"), &format!("-c 'ulimit {limit} && exec \"$0\" {arguments}'"));
    finish(shell.arg(env!("CARGO_BIN_EXE_peerbench")))
}

#[test]
fn a_soft_limit_on_files_is_raised_and_a_hard_one_is_named_at_the_start() {
    let sandbox = sandbox_with("");
    let refused = under_limit(&sandbox, "-n 256", "run fig4 --out out");
    assert!(refused.code == 2 && refused.stderr.contains("`ulimit -n 433`"), "{refused:?}");
    assert!(!sandbox.path("out").exists());
    let diagnosis = under_limit(&sandbox, "-n 256", "doctor");
    assert!(diagnosis.code == 1 && diagnosis.stdout.contains("`ulimit -n 433`"), "{diagnosis:?}");
    let raised = under_limit(
        &sandbox,
        "-Sn 32",
        "run small.toml --set peers=50 --set warmup=0s --set drain=0s --out out",
    );
    assert_eq!(raised.code, 0, "{raised:?}");
}

#[test]
fn more_peers_than_a_host_has_ports_are_refused() {
    let refusal = Sandbox::new().exits(2, "run quick --set scheme=aop --set peers=100000");
    assert!(refusal.stderr.contains("--engine sim"), "{refusal:?}");
}

#[test]
fn the_path_of_other_systems_runs_here_too() {
    let sandbox = Sandbox::new();
    let small = "--set peers=20 --set world.size=1000 --set warmup=2s --set duration=1s --set drain=5s --set repeats=1";
    let outcome =
        finish(sandbox.command(&format!("run quick {small} --out out")).env("PEERBENCH_PORTABLE", "1"));
    assert_eq!(outcome.code, 0, "{outcome:?}");
    for row in assert_agrees_with_simulator(&sandbox, "out") {
        assert!(
            row["kernel_drops"].is_empty() && row["steal_pct"].is_empty() && row["missed"] == "0",
            "{row:?}"
        );
    }
}
