//! Several instances, their services, and servers that must be told to stop.

use crate::game_support::with_game;
use crate::processes::{Background, has_proc, wait_until};
use crate::support::{Sandbox, column, number};
use crate::target_support::{LONG_HOPS, assert_status, assert_status_or_open};

const THREE: &str = "instances = 3\nservices.hub = ['python3', 'mock_game.py', '{hub.port}', 'role=hub']";

fn explanation(sandbox: &Sandbox) -> String {
    sandbox.exits(0, "explain out").stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_instance_and_service_has_its_row_and_one_slow_instance_of_three_is_named() {
    let Some(sandbox) = with_game("hub={hub.port} instance={instance} slow=2 hold=0.4", THREE) else {
        return;
    };
    for events in [4, 0] {
        let (row, _) = sandbox.point(0, &format!("mock.toml --set peers=12 --set events.rate={events}"));
        let groups = sandbox.table("out/groups.csv");
        assert_eq!(column(&groups, "by"), ["instance", "instance", "instance", "service"]);
        assert_eq!(column(&groups, "group"), ["1", "2", "3", "hub"]);
        assert_eq!(column(&groups, "group_peers"), ["4", "4", "4", "0"]);
        assert!(number(&groups[1], "age_mean_ms") > number(&groups[0], "age_mean_ms") + 200.0, "{groups:?}");
        assert!(row["note"].contains("the bots on instance 2 have a mean"), "{row:?}");
        let cpu_pct: f64 = groups.iter().map(|group| number(group, "server_cpu_pct")).sum();
        assert!(
            (cpu_pct - number(&row, "server_cpu_pct")).abs() < 0.1 && row["missed"] == "0",
            "{row:?} {groups:?}"
        );
        assert!(explanation(&sandbox).contains("Slow: the bots on instance 2"), "{}", explanation(&sandbox));
    }
}

#[test]
fn instances_that_share_nothing_are_told_by_their_misses() {
    let Some(sandbox) = with_game("", "instances = 2") else { return };
    let (row, _) = sandbox.decided_point(0, &format!("mock.toml {LONG_HOPS} --set drain=2s"));
    assert_status_or_open(&row, "lossy", "");
    assert!(
        explanation(&sandbox).contains("is on another instance than the receiver"),
        "{}",
        explanation(&sandbox)
    );
}

#[test]
fn a_fault_strikes_only_its_instance() {
    let restart = "[[faults]]\nkind = 'restart'\ninstance = 3\nat = '2500ms'\nlasts = '300ms'";
    let Some(sandbox) = with_game("hub={hub.port}", &format!("{THREE}\n{restart}")) else { return };
    let (row, _) = sandbox.point(0, "mock.toml --set peers=12 --set duration=7s");
    let missed =
        Vec::from_iter(sandbox.table("out/groups.csv")[..3].iter().map(|group| number(group, "missed")));
    assert!(
        missed[2] > missed[0] * 1.5 && missed[0] > 0.0 && row["peers_never_back"] == "0",
        "{missed:?} {row:?}"
    );
    assert_eq!(sandbox.server_log().matches("starts the server again").count(), 1);
    assert!(
        sandbox
            .exits(2, "check mock.toml --set faults.restart.instance=4")
            .stderr
            .contains("has 3 instances")
    );
}

#[test]
fn an_instance_that_falls_silent_is_named_with_events_and_without() {
    let Some(sandbox) = with_game("hub={hub.port} instance={instance} slow=2 mute=300", THREE) else {
        return;
    };
    for events in [4, 0] {
        let (row, _) = sandbox.decided_point(
            0,
            &format!("mock.toml --set peers=12 --set duration=6s --set events.rate={events}"),
        );
        assert_status_or_open(&row, "saturated-server", "instance 2 sent its bots nothing");
    }
}

#[test]
fn a_restart_of_one_instance_excuses_no_loss_among_the_bots_of_another() {
    let restart = "[[faults]]\nkind = 'restart'\ninstance = 2\nat = '1500ms'\nlasts = '300ms'";
    let options = "hub={hub.port} instance={instance} lossy=3";
    let Some(sandbox) = with_game(options, &format!("{THREE}\n{restart}")) else { return };
    // The fault and its aftermath take the whole window. Instance 3 has an eleventh of the pairs.
    let (row, _) = sandbox.point(0, "mock.toml --set peers=12");
    let own = (number(&row, "missed") - number(&row, "missed_in_faults")) / number(&row, "expected");
    assert!((0.07..0.15).contains(&own) && row["status"] != "ok", "{row:?}");
}

#[test]
fn a_crash_quotes_only_its_own_instances_lines() {
    let Some(sandbox) = with_game("", "instances = 2") else { return };
    let start = "['sh', '-c', 'echo I am $1; [ $1 = 2 ] && { (sleep 8; kill $$) & exec python3 mock_game.py $0; }; trap \"echo bye\" TERM; python3 mock_game.py $0', '{port}', '{instance}'";
    sandbox.edit("mock.toml", "['python3', 'mock_game.py', '{port}'", start);
    let (row, _) = sandbox.point(0, "mock.toml --set duration=20s");
    assert_status(&row, "crashed", "instance 2: ");
    assert!(row["note"].contains("its log ends: I am 2") && !row["note"].contains("bye"), "{row:?}");
}

#[test]
fn a_service_that_does_not_start_or_that_ends_is_named() {
    let Some(sandbox) = with_game("", "services.cache = ['sleep', '3']") else { return };
    assert_status(&sandbox.point(0, "mock.toml --set duration=6s").0, "crashed", "service cache: ");
    assert_eq!(column(&sandbox.table("out/groups.csv"), "server_cpu_pct"), ["", ""]);
    let (row, _) = sandbox
        .point(0, r#"mock.toml --set duration=1s --set 'targets.mock.services.cache=["sleep","600"]'"#);
    assert!(number(&row, "server_memory_mb") > 1.0 && !row["note"].contains("no descendant"), "{row:?}");
    let (row, _) = sandbox.point(1, r#"mock.toml --set 'targets.mock.services.cache=["false"]'"#);
    assert_status(&row, "failed", "service cache: `false` ended");
    let refusal =
        sandbox.exits(2, r#"check mock.toml --set 'targets.mock.services.cache=["x","{db.port}"]'"#);
    assert!(refusal.stderr.contains("{db.port} needs a service of that name"), "{refusal:?}");
}

#[test]
fn a_list_of_addresses_is_a_list_of_instances() {
    let Some(sandbox) = with_game("", "") else { return };
    let listeners = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = listeners.map(|listener| listener.local_addr().unwrap().to_string());
    sandbox.point(
        0,
        &format!("mock.toml --set duration=1s --set drain=500ms --set 'targets.mock.address={addresses:?}'"),
    );
    assert_eq!(column(&sandbox.table("out/groups.csv"), "group_peers"), ["5", "5"]);
}

#[test]
fn stop_runs_once_for_each_start_however_the_run_ends() {
    let keys = "stop = ['sh', '-c', 'echo $0 >> stops', 'a b;{instance}']\npid = ['sh', '-c', 'echo a warning >&2; cat pid']";
    let Some(sandbox) = with_game("", keys).filter(|_| has_proc()) else { return };
    sandbox.edit(
        "mock.toml",
        "['python3', 'mock_game.py', ",
        "['sh', '-c', 'echo $$ > pid; exec python3 mock_game.py $0', ",
    );
    let stops = || std::fs::read_to_string(sandbox.path("stops")).unwrap_or_default();
    let restart = r#"'faults.restart={kind="restart",at="2s",lasts="300ms"}'"#;
    let (row, _) = sandbox.point(0, &format!("mock.toml --set duration=6s --set {restart}"));
    assert!(stops() == "a b;1\n".repeat(2) && number(&row, "server_memory_mb") > 5.0, "{}: {row:?}", stops());
    sandbox.point(1, "mock.toml --set targets.mock.path=/chat");
    assert_eq!(stops().lines().count(), 3);

    sandbox.write("pid", "");
    let run = Background::start(&sandbox, sandbox.command("run mock.toml --set duration=60s --out killed"));
    wait_until("the server runs", || !sandbox.read("pid").is_empty());
    drop(run);
    wait_until("it is stopped", || stops().lines().count() == 4);
    let (row, _) =
        sandbox.point(1, r#"mock.toml --set duration=1s --set 'targets.mock.stop=["no-such-command"]'"#);
    assert_status(&row, "failed", "`stop` did not start");
}

#[test]
fn a_service_in_a_container_has_its_own_process_and_is_stopped() {
    let service = "[targets.mock.services.hub]
        start = ['sh', '-c', 'echo up; exec sleep 600']
        ready = 'up'
        pid = ['cat', 'pid']
        stop = ['sh', '-c', 'echo $0 >> stops', '{hub.port}']";
    let Some(sandbox) = with_game("", service).filter(|_| has_proc()) else { return };
    // This test's own process is far larger than `sleep`.
    sandbox.write("pid", std::process::id().to_string());
    sandbox.point(0, "mock.toml --set duration=2s --set drain=500ms");
    assert!(number(&sandbox.table("out/groups.csv")[1], "server_memory_mb") > 5.0);
    assert!(sandbox.read("stops").trim().parse::<u16>().is_ok());
    sandbox.edit("mock.toml", "echo up; ", "");
    let (row, _) = sandbox.point(1, "mock.toml --set targets.mock.start_timeout=500ms");
    assert_status(&row, "failed", "service hub: `sh` did not print");
    sandbox.edit("mock.toml", "stop =", "stpo =");
    assert!(sandbox.exits(2, "check mock.toml").stderr.contains("stpo"));
}
