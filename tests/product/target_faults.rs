//! Mock servers with known faults, and what is said of each.

use nix::sys::signal::Signal;

use crate::processes::{Background, assert_none_left, has_proc, processes, wait_until};
use crate::support::{Sandbox, number};
use crate::target_support::{LONG_HOPS, assert_status, assert_status_or_open, is_open, with_mock};

#[test]
fn the_oracle_finds_exactly_what_a_broker_drops_and_doubles() {
    for (fault, missed, duplicates, status, note) in [
        ("'none'", "0", "0", "ok", ""),
        ("'drop'", "60", "0", "lossy", "it lost 60 deliveries"),
        ("'double'", "0", "30", "ok", ""),
    ] {
        let Some(sandbox) = with_mock(fault) else { return };
        let (row, _) = sandbox.decided_point(0, &format!("mock.toml {LONG_HOPS}"));
        let counts = ["expected", "missed", "duplicates", "unneeded", "disconnects"].map(|it| &*row[it]);
        assert_eq!(counts, ["1080", missed, duplicates, "0", "0"], "{row:?}");
        assert_status_or_open(&row, status, note);
        for unknown in
            ["hops_mean", "via_server_pct", "server_busy_pct", "server_datagrams_per_s", "datagrams"]
        {
            assert_eq!(row[unknown], "", "{unknown}");
        }
    }
}

#[test]
fn a_held_30_ms_is_added_to_the_modelled_path() {
    let Some(sandbox) = with_mock("'hold'") else { return };
    for (network, path_ms) in [("delay=20ms", 40.0), ("delay=0ms", 0.0), ("delay=100ms", 200.0)] {
        sandbox.point(0, &format!("mock.toml --set duration=1s --set network.{network}"));
        // A third hop would add 20 ms or more.
        sandbox.assert_least_delay(path_ms + 30.0, path_ms + 50.0);
    }
}

#[test]
fn a_server_that_gives_out_is_a_result_with_its_reason() {
    for (fault, status, note) in [
        ("'exit'", "crashed", "exit status: 3, and its log ends: arguments ['exit'] / out of luck"),
        ("'purge'", "crashed", "closed every connection at once, "),
        ("'kick'", "saturated-server", "1 bot lost its connection (the server said \"Slow Consumer\")"),
        (
            "'full'",
            "saturated-server",
            "could not connect (the server said \"Maximum Connections Exceeded\")",
        ),
        ("'slow'", "saturated-server", "the server fell behind: the delay grew"),
        ("'hoard'", "saturated-server", "the server fell behind: it held updates back for up to "),
        ("'ignore'", "saturated-server", "nothing was delivered from "),
        ("'straggle'", "lossy", "that the modelled network does not explain"),
    ] {
        let Some(sandbox) = with_mock(fault) else { return };
        let (row, outcome) = sandbox.decided_point(0, "mock.toml --set duration=5s");
        // No lateness can excuse a crash or a refused bot.
        if is_open(&row) && status != "crashed" && fault != "'full'" {
            continue;
        }
        assert_status(&row, status, note);
        // The seconds that the note goes on with, which a busy machine can only raise.
        let least_s = match fault {
            "'purge'" | "'ignore'" => Some(2.0),
            "'hoard'" => Some(1.0),
            _ => None,
        };
        if let Some(least_s) = least_s {
            let rest = row["note"].split_once(note).unwrap().1;
            let seconds: f64 = rest.split([' ', 's']).next().unwrap().parse().unwrap();
            assert!(seconds >= least_s, "{row:?}");
        }
        let page = sandbox.read("out/report.html");
        let opening = &page[..page.find("</header>").unwrap()];
        assert!(
            outcome.stderr.contains(note) && opening.contains(&format!("{status}: ")),
            "{outcome:?}\n{opening}"
        );
        assert!(status == "saturated-server" || !opening.contains("Health: sound"), "{opening}");
    }
}

#[test]
fn a_server_that_freezes_or_stops_reading_ends_an_hour_long_run() {
    for fault in ["'freeze'", "'deaf'"] {
        let Some(sandbox) = with_mock(fault).filter(|_| has_proc()) else { return };
        let (row, _) = sandbox.decided_point(0, "mock.toml --set duration=1h");
        assert_status_or_open(&row, "saturated-server", "it is frozen, or has stopped reading");
        assert!(processes(&sandbox.path(""), "mock_nats.py").is_empty());
    }
}

#[test]
fn a_server_that_cannot_be_tested_fails_its_run_with_the_cure() {
    for (fault, setting, note) in [
        ("'unready'", "start_timeout=1s", "did not listen on tcp 127.0.0.1:"),
        ("'none'", "ready=never --set targets.mock.start_timeout=1s", "did not print a line with \"never\""),
        ("'none'", "start=[\\\"no-such-server\\\",\\\"{port}\\\"]", "`no-such-server` did not start"),
        ("", "cell=400", "before it was ready. The server's log ends"),
        ("'mute'", "cell=400", "within 10 s: the port is open, but no NATS answer came"),
        ("'forbid'", "cell=400", "before any got an update: the server said \"Permissions Violation"),
        ("'daemon'", "ready=never", "keep it in the foreground"),
    ] {
        let Some(sandbox) = with_mock(fault) else { return };
        let (row, _) = sandbox.point(1, &format!("mock.toml --set targets.mock.{setting}"));
        assert!(row["status"] == "failed" && row["note"].contains(note), "{row:?}");
    }
}

#[test]
fn a_server_that_never_sends_is_named() {
    let Some(sandbox) = with_mock("'void'") else { return };
    assert_status_or_open(
        &sandbox.decided_point(0, "mock.toml --set duration=1s").0,
        "no-data",
        "it is frozen or far behind",
    );
}

#[test]
fn words_stay_words_and_a_servers_children_are_metered_and_ended() {
    let Some(sandbox) = with_mock("'$(touch oops); a b'").filter(|_| has_proc()) else { return };
    let (plain, _) = sandbox.point(0, "mock.toml --set duration=2s");
    assert!(sandbox.server_log().contains("['$(touch oops); a b']") && !sandbox.path("oops").exists());

    sandbox.edit("mock.toml", "$(touch oops); a b", "children");
    let (row, _) = sandbox.point(0, "mock.toml --set duration=2s");
    assert!(number(&row, "server_memory_mb") > number(&plain, "server_memory_mb") + 90.0, "{row:?}");
    assert!(number(&row, "server_cpu_pct") > number(&plain, "server_cpu_pct"), "{row:?}");
    assert!(number(&row, "server_out_mbps") > 5.0 * number(&row, "server_in_mbps"), "{row:?}");
    assert!(sandbox.read("out/report.html").contains("Server memory over time"));
    let left = || ["mock_nats.py", "mock-child"].map(|it| processes(&sandbox.path(""), it).len());
    assert_eq!(left(), [0, 0]);

    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let mut sweep = Background::start(&sandbox, sandbox.command("run mock.toml --set duration=1h"));
        wait_until("the server has its child", || left()[1] == 1);
        sweep.signal(signal);
        sweep.wait();
        wait_until("both have ended", || left() == [0, 0]);
        assert_none_left(&sandbox);
    }
}

#[test]
fn a_running_server_is_used_as_it_is_and_left_running() {
    let Some(sandbox) = with_mock("'none'").filter(|_| has_proc()) else { return };
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    sandbox.edit("mock.toml", "start = ", &format!("address = '{address}'\n# "));
    assert!(sandbox.point(1, "mock.toml").0["note"].contains(&format!("cannot connect to {address}")));

    let server = sandbox.command_of("python3".as_ref(), &format!("mock_nats.py {} none", address.port()));
    let server = Background::start(&sandbox, server);
    wait_until("it listens", || std::net::TcpStream::connect(address).is_ok());
    let (row, _) = sandbox.point(0, "mock.toml --set duration=1s");
    assert_eq!([&row["missed"], &row["server_cpu_pct"], &row["server_memory_mb"]], ["0", "", ""]);
    let pid = server.process("mock_nats.py");
    let (row, _) = sandbox.point(0, &format!("mock.toml --set duration=1s --set targets.mock.pid={pid}"));
    assert!(number(&row, "server_memory_mb") > 1.0);
    assert_eq!(server.process("mock_nats.py"), pid);
}

#[test]
fn capacity_is_live_for_a_target_and_finds_its_limit_on_connections() {
    let Some(sandbox) = with_mock("'full'") else { return };
    let short = "--set repeats=1 --set peers=3 --set duration=1s --set network.delay=200ms";
    let outcome =
        sandbox.exits(0, &format!("capacity mock.toml {short} --require 'missed_pct < 0.1' --out out"));
    let found = sandbox.table("out/capacity.csv").remove(0);
    assert_eq!([&found["max_peers"], &found["limited_by"]], ["6", "saturated-server"], "{outcome:?}");
    assert!(sandbox.read("out/report.html").contains("At 7 peers 1 bot could not connect"));
}

#[test]
fn what_cannot_work_is_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    let start = "start = ['touch', 'started', '{port}']";
    for (keys, command, wanted) in [
        (format!("{start}\ndriver = 'nats'"), "run --engine sim", "so cannot be simulated"),
        (format!("{start}\ndriver = 'nats'"), "conform", "so cannot be simulated"),
        (format!("{start}\ndriver = 'nats'\ncell = 1"), "check", "make them larger"),
        (format!("{start}\ndriver = 'kafka'"), "check", "mqtt"),
        (start.into(), "check", "give either a `driver`"),
        ("start = ['server']\ndriver = 'nats'".into(), "check", "put {port} where"),
        ("start = 'server -p {port}'\ndriver = 'nats'".into(), "check", "start"),
        ("address = 'nats://me:pw@localhost:1'\ndriver = 'nats'".into(), "check", "only a host and a port"),
        (
            "start = ['no-such-server', '{port}']\ndriver = 'nats'\ninstall = 'ask Ops'".into(),
            "run",
            "(ask Ops)",
        ),
    ] {
        sandbox.write("bad.toml", format!("scheme = 'real'\n[targets.real]\n{keys}\n"));
        let outcome = sandbox.exits(2, &format!("{command} bad.toml"));
        assert!(outcome.stderr.contains(wanted) && !outcome.stderr.contains("me:pw"), "{keys}: {outcome:?}");
    }
    assert!(!sandbox.path("started").exists() && !sandbox.path("results").exists());
}
