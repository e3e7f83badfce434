//! Stages and planned faults against real servers, and how their bots come back.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::clusters::TestCluster;
use crate::processes::{Background, assert_none_left, has_proc, measurements, processes, wait_until};
use crate::support::{Row, Sandbox, finish, number};
use crate::target_support::{
    LONG_HOPS, assert_status, assert_status_or_open, with_mock, with_the_colyseus_example,
    with_the_udp_example,
};

/// The fault's aftermath is over before the last two seconds.
const RESTART: &str = "--set warmup=1s --set duration=10s --set drain=5s --set churn.grace=3s \
    --set 'faults=[{ name = \"deploy\", kind = \"restart\", at = \"3s\", lasts = \"2s\" }]'";

fn with_faults(faults: &str) -> String {
    format!("mock.toml {LONG_HOPS} --set 'faults=[{}]'", faults.replace('\'', "\""))
}

fn seconds(sandbox: &Sandbox) -> Vec<Value> {
    let record: Value = serde_json::from_str(&sandbox.read("out/runs/point-0000-repeat-000.json")).unwrap();
    record["seconds"].as_array().unwrap().clone()
}

/// What the bots met in each phase.
fn tallies(sandbox: &Sandbox) -> Vec<Value> {
    let phases = measurements(sandbox, "out", 0)["phases"].take();
    phases.as_array().unwrap().iter().map(|phase| phase["measured"]["target"].clone()).collect()
}

/// Of a run with [`RESTART`].
#[track_caller]
fn assert_all_came_back(sandbox: &Sandbox, row: &Row) {
    assert_status_or_open(row, "ok", "");
    assert_eq!([&row["peers_never_back"], &row["disconnects"], &row["duplicates"]], ["0"; 3], "{row:?}");
    assert!(number(row, "missed") > 0.0 && row["missed"] == row["missed_in_faults"], "{row:?}");
    let seconds = seconds(sandbox);
    let (down, last) = (&seconds[2], &seconds[9]);
    assert!(down["deliveries"] == 0 && last["deliveries"] != 0, "{down} {last}");
    assert_eq!(last["deliveries"], last["counts"]["expected"]);
    assert_eq!(sandbox.server_log().matches("[peerbench starts the server again]").count(), 1);
}

fn a_broker_is_killed_for_two_seconds(name: &str, program: &str) {
    if !crate::brokers::has(&[program]) {
        return;
    }
    let sandbox = Sandbox::new();
    let (row, _) = sandbox
        .decided_point(0, &format!("brokers --set scheme={name} --set peers=30 {LONG_HOPS} {RESTART}"));
    assert_all_came_back(&sandbox, &row);

    let seconds = seconds(&sandbox);
    let bytes_out = |second: &Value| second["server_bytes"][1].as_f64().unwrap();
    assert!(bytes_out(&seconds[3]) < bytes_out(&seconds[0]) && bytes_out(&seconds[9]) > 0.0);
    let mbps = seconds.iter().map(bytes_out).sum::<f64>() * 8e-6 / 10.0;
    assert!((mbps - number(&row, "server_out_mbps")).abs() < 0.001, "{mbps} in {row:?}");
    if has_proc() {
        let has_memory = [0, 2, 9].map(|second| seconds[second]["server_memory_bytes"].is_u64());
        assert_eq!(has_memory, [true, false, true]);
        assert!(number(&row, "server_cpu_pct") > 0.0, "{row:?}");
    }
}

#[test]
fn all_come_back_to_redis() {
    a_broker_is_killed_for_two_seconds("redis", "redis-server");
}

#[test]
fn all_come_back_to_nats() {
    a_broker_is_killed_for_two_seconds("nats", "nats-server");
}

#[test]
fn all_come_back_to_mosquitto() {
    a_broker_is_killed_for_two_seconds("mosquitto", "mosquitto");
}

#[test]
fn the_udp_examples_bots_come_back_on_a_cluster() {
    let Some(sandbox) = with_the_udp_example() else { return };
    let Some(cluster) = TestCluster::on_loopback(2) else { return };
    let file = sandbox.path("udp.toml");
    cluster.exits(0, &format!("run {} --set peers=12 {LONG_HOPS} {RESTART} --out out", file.display()));
    assert_all_came_back(&cluster.sandbox, &cluster.sandbox.table("out/summary.csv")[0]);
}

#[test]
fn the_colyseus_examples_bots_come_back() {
    let Some(sandbox) = with_the_colyseus_example() else { return };
    // Node takes as long to start as the machine makes it, and the run waits for that.
    let patient = "--set duration=20s --set targets.colyseus.start_timeout=60s";
    let (row, _) = sandbox.point(0, &format!("colyseus.toml --set peers=10 {RESTART} {patient}"));
    assert_eq!([&row["peers_never_back"], &row["disconnects"]], ["0"; 2], "{row:?}");
    assert!(number(&row, "missed") > 0.0 && row["missed"] == row["missed_in_faults"], "{row:?}");
    assert!(seconds(&sandbox)[19]["deliveries"] != 0, "{row:?}");
}

#[test]
fn bots_that_may_not_reconnect_never_come_back() {
    let Some(sandbox) = with_mock("'none'") else { return };
    let (row, _) = sandbox.decided_point(0, &format!("mock.toml {RESTART} --set targets.mock.reconnect=off"));
    assert_eq!([&row["peers_never_back"], &row["back_to_normal_s"]], ["10", ""], "{row:?}");
    assert_status_or_open(&row, "lossy", "");
}

#[test]
fn a_pause_a_cut_and_a_slow_link_hold_a_stream_up_and_lose_nothing() {
    for (fault, least_ms) in [
        ("kind = 'pause'", 1500.0),
        ("kind = 'cut', share_pct = 30", 1900.0),
        ("kind = 'degrade', delay = '600ms'", 1400.0),
    ] {
        let Some(sandbox) = with_mock("'none'") else { return };
        let (row, _) =
            sandbox.decided_point(0, &with_faults(&format!("{{ {fault}, at = '2s', lasts = '2s' }}")));
        assert_status_or_open(&row, "ok", "");
        assert!(row["missed"] == "0" && number(&row, "max_ms") > least_ms, "{fault}: {row:?}");
    }
}

#[test]
fn logins_are_measured_in_the_stage_that_brings_them_and_after_a_crash() {
    let Some(sandbox) = with_mock("'none'") else { return };
    sandbox.edit(
        "mock.toml",
        "duration = '3s'",
        "load.stages = [{ online_pct = 100, over = '2s' }, { over = '4s' }]",
    );
    let (row, _) =
        sandbox.decided_point(0, &with_faults("{ kind = 'crash', at = '4s', lasts = '1s', peers = [2, 3] }"));
    assert_status_or_open(&row, "ok", "");
    assert!(row["disconnects"] == "0" && number(&row, "connect_p99_ms") >= 200.0, "{row:?}");
    assert_eq!(measurements(&sandbox, "out", 0)["target"]["admitted_bots"], 12);
    let tallies = tallies(&sandbox);
    let has_logins = |phase: usize| tallies[phase]["connects"]["sum_ns"].as_f64() > Some(0.0);
    assert_eq!([0, 1, 2].map(has_logins), [true, true, false], "{tallies:?}");
}

#[test]
fn a_login_that_a_paused_udp_server_loses_is_tried_again() {
    let Some(sandbox) = with_the_udp_example() else { return };
    let small_socket =
        "listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8000)\n        listener.bind(";
    sandbox.edit("udp_server.py", "listener.bind(", small_socket);
    let stages = "load.stages = [{ online_pct = 100, over = '4s' }, { over = '5s' }]";
    let pause = "faults = [{ kind = 'pause', at = '2s', lasts = '4s' }]";
    sandbox.edit("udp.toml", "duration = \"5s\"", &format!("{stages}\n{pause}"));
    let (row, _) = sandbox.point(0, &format!("udp.toml --set peers=4 {LONG_HOPS}"));
    assert_eq!(measurements(&sandbox, "out", 0)["target"]["admitted_bots"], 4, "{row:?}");
    assert_eq!(row["disconnects"], "0");
}

#[test]
fn a_refusal_belongs_to_its_stage_and_its_bot_counts_once() {
    let Some(sandbox) = with_mock("'full'") else { return };
    let stages = "load = { start_pct = 30, stages = [{ over = '2s' }, { online_pct = 100, over = '3s' }] }";
    sandbox.edit("mock.toml", "duration = '3s'", stages);
    let (row, _) = sandbox.point(0, "mock.toml");
    assert_status(&row, "saturated-server", "4 bots could not connect");
    assert_eq!(Vec::from_iter(tallies(&sandbox).iter().map(|it| &it["refusals"]["bots"])), [0, 4]);
}

#[test]
fn what_no_fault_has_caused_is_still_found() {
    for (flaw, fault, status, note) in [
        (
            "'exit'",
            "kind = 'command', words = ['true'], at = '2s', lasts = '3s'",
            "crashed",
            "exit status: 3",
        ),
        (
            "'kick'",
            "kind = 'restart', at = '6s', lasts = '500ms'",
            "saturated-server",
            "1 bot lost its connection",
        ),
    ] {
        let Some(sandbox) = with_mock(flaw) else { return };
        let run = with_faults(&format!("{{ {fault} }}"));
        assert_status_or_open(&sandbox.decided_point(0, &format!("{run} --set duration=5s")).0, status, note);
    }
}

#[test]
fn a_server_that_does_not_start_again_has_crashed() {
    let Some(sandbox) = with_mock("'none'") else { return };
    sandbox.edit("mock_nats.py", "subscribers = {}", "subscribers = {}\nos.mkdir('lock')");
    let (row, _) = sandbox.point(0, &with_faults("{ kind = 'restart', at = '2s', lasts = '500ms' }"));
    assert_status(&row, "crashed", "did not come up again after \"restart\"");
    assert!(row["note"].contains("FileExistsError"), "{row:?}");
}

#[test]
fn a_commands_words_stay_words_and_its_failure_is_reported() {
    let Some(sandbox) = with_mock("'none'") else { return };
    let run = |words: &str| {
        let fault = format!("{{ name = 'deploy', kind = 'command', at = '1500ms', words = [{words}] }}");
        format!("{} --set duration=1s", with_faults(&fault))
    };
    sandbox.point(0, &run("'echo', '$(touch oops)', '{host}'"));
    assert!(sandbox.server_log().contains("$(touch oops) 127.0.0.1") && !sandbox.path("oops").exists());
    for (words, notes) in [
        ("'sh', '-c', 'echo no $0; exit 4', 'image'", ["(exit status: 4)", "no image"]),
        ("'no-such-script'", ["did not start", "install it"]),
        ("'sleep', '600'", ["`sleep 600`", "outlasted the run"]),
    ] {
        let (row, _) = sandbox.point(1, &run(words));
        assert_status(&row, "failed", "faults.deploy: ");
        assert!(notes.iter().all(|note| row["note"].contains(note)), "{row:?}");
    }
}

#[test]
fn no_server_stays_frozen_when_peerbench_is_killed_in_a_pause() {
    let Some(sandbox) = with_mock("'none'").filter(|_| has_proc()) else { return };
    let run = format!(
        "run {} --set duration=3min",
        with_faults("{ kind = 'pause', at = '1500ms', lasts = '2min' }")
    );
    let servers = || processes(&sandbox.path(""), "mock_nats.py");
    let is_frozen = || {
        let status = |id| std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
        servers().into_iter().any(|id| status(id).contains("(stopped)"))
    };
    let kill_in_the_pause = |options: &str| {
        let mut sweep = Background::start(&sandbox, sandbox.command(&format!("{run} {options}")));
        wait_until("the server is frozen", is_frozen);
        // The workers get no chance to tidy up either.
        for worker in processes(&sandbox.path(""), "__worker") {
            _ = nix::sys::signal::kill(worker, Signal::SIGKILL);
        }
        sweep.signal(Signal::SIGKILL);
        sweep.wait();
        assert_none_left(&sandbox);
    };
    kill_in_the_pause("--out started");
    wait_until("the started server has ended", || servers().is_empty());

    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let server = sandbox.command_of("python3".as_ref(), &format!("mock_nats.py {} none", address.port()));
    let server = Background::start(&sandbox, server);
    wait_until("it listens", || std::net::TcpStream::connect(address).is_ok());
    let pid = server.process("mock_nats.py");
    sandbox.edit("mock.toml", "start = ", &format!("address = '{address}'\npid = {pid}\n# "));
    kill_in_the_pause("--out running");
    wait_until("the running server goes on", || !is_frozen());
    assert_eq!(servers(), [pid]);
}

#[test]
fn a_fault_that_cannot_be_carried_out_is_refused_by_its_name() {
    let sandbox = Sandbox::new();
    let (started, running) = ("start = ['touch', 'started', '{port}']", "address = '127.0.0.1:1'");
    for (target, fault, wanted) in [
        (
            running,
            "kind = 'restart'",
            "faults.deploy.kind: peerbench can restart only a server that it has started",
        ),
        (running, "kind = 'pause'", "faults.deploy.kind: a pause needs the server's process"),
        (running, "kind = 'command', words = ['echo', '{pid}']", "faults.deploy.words: {pid} needs"),
        (started, "kind = 'pause', instance = 2", "faults.deploy.instance: real has 1 instance"),
        (&format!("{started}\nreconnect = 'on'"), "kind = 'cut'", "\"off\", or a table"),
        (&format!("{started}\nreconnect.after = '0s'"), "kind = 'cut'", "targets.real.reconnect.after: "),
    ] {
        let faults = format!("faults = [{{ name = 'deploy', at = '5s', lasts = '1s', {fault} }}]");
        sandbox.write(
            "bad.toml",
            format!("scheme = 'real'\n{faults}\n[targets.real]\ndriver = 'nats'\n{target}"),
        );
        let outcome = finish(&mut sandbox.command("check bad.toml"));
        assert!(outcome.code == 2 && outcome.stderr.contains(wanted), "{fault}: {outcome:?}");
    }
}

#[test]
fn launch_is_written_out_and_runs() {
    if !crate::brokers::has(&["redis-server"]) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.exits(0, "init launch");
    for (long, short) in
        [("\"10s\"", "\"1s\""), ("\"4s\"", "\"1s\""), ("\"11s\"", "\"6s\""), ("\"21s\"", "\"6500ms\"")]
    {
        sandbox.edit("launch.toml", long, short);
    }
    let (row, _) =
        sandbox.decided_point(0, &format!("launch.toml --set scheme=redis --set peers=30 {LONG_HOPS}"));
    assert_status_or_open(&row, "ok", "");
    assert!(row["peers_never_back"] == "0" && number(&row, "missed_in_faults") > 0.0, "{row:?}");
    assert_eq!(tallies(&sandbox).len(), 5);
}
