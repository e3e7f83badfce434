//! Bots that are a user's program: the two examples, the relay in front of them, and programs that go wrong.

use crate::clusters::TestCluster;
use crate::processes::{had_a_lapse, has_proc};
use crate::support::{finish, number};
use crate::target_support::{
    LONG_HOPS, assert_status_or_open, is_open, with_the_colyseus_example, with_the_udp_example,
};

const SMALL: &str = "udp.toml --set peers=20 --set duration=2s --set drain=4s";

#[test]
fn the_udp_example_misses_nothing_through_churn_and_stands_beside_a_model() {
    let Some(sandbox) = with_the_udp_example() else { return };
    let churn = "--set churn.mean_session=20s --set churn.crash_pct=50 --set drain=4s";
    let sweep = r#"--set 'sweep.scheme=["game","server"]' --set 'sweep.peers=[20,30]'"#;
    sandbox.exits(0, &format!("run udp.toml --set duration=2s {churn} {sweep} --out out"));
    let rows = sandbox.table("out/summary.csv");
    for (real, model) in rows[..2].iter().zip(&rows[2..]) {
        assert!(number(real, "expected") > 100.0 && real["expected"] == model["expected"], "{real:?}");
        assert_eq!([&real["missed"], &real["duplicates"], &real["disconnects"]], ["0"; 3], "{real:?}");
    }
    let figure = sandbox.read("out/udp.svg");
    assert!(figure.contains("\ngame\n") && figure.contains("\nserver\n") && figure.contains("model)"));
    sandbox.exits(0, "report out");
    sandbox.exits(0, "compare out out --tolerance-pct 1 --out same");
}

#[test]
fn the_oracle_finds_exactly_the_copies_that_are_dropped_doubled_and_over_sent() {
    let Some(sandbox) = with_the_udp_example() else { return };
    sandbox.edit("udp_server.py", "MARGIN_CM = 1000", "MARGIN_CM = 0\nEVENTS = iter(range(10**9))");
    let faults = r#"elif kind == b"E" and 220 <= next(EVENTS) < 260:
            for number, (address, (px, py, sight, _)) in enumerate(players.items()):
                is_near = (px - x) ** 2 + (py - y) ** 2 <= (sight + radius) ** 2
                copies = 0 if address == sender else number % 3 if is_near else number % 2
                print("sender" if address == sender else f"{is_near} {copies}")
                for _ in range(copies):
                    server.sendto(datagram, address)
        elif kind == b"E":"#;
    sandbox.edit("udp_server.py", r#"elif kind == b"E":"#, faults);
    let (row, _) = sandbox.point(0, &format!("{SMALL} --set movement.model=static"));
    for (column, line) in [("missed", "True 0"), ("duplicates", "True 2"), ("unneeded", "False 1")] {
        let done = sandbox.server_log().matches(line).count();
        assert!(done > 10 && number(&row, column) == done as f64, "{done} {column}: {row:?}");
    }
}

#[test]
fn the_relay_applies_delay_jitter_a_matrix_loss_and_the_uplink() {
    let Some(sandbox) = with_the_udp_example() else { return };
    sandbox.write("sites.csv", "0,60,60\n60,0,60\n60,60,0\n");
    let matrix = r#"'network.latency_matrix={file="sites.csv",unit="ms",round_trip=false}'"#;
    // The mistakes would be a third hop, and no jitter.
    for (setting, model_ms, wrong_ms) in [("delay=50ms", 100.0, 150.0), ("jitter=15ms", 10.0, 40.0)] {
        sandbox.point(0, &format!("{SMALL} --set network.{setting}"));
        sandbox.assert_least_delay(model_ms, wrong_ms);
    }
    let (row, _) = sandbox.point(0, &format!("{SMALL} --set {matrix}"));
    assert!(number(&row, "p90_ms") >= 120.0, "{row:?}");

    let (row, _) =
        sandbox.decided_point(0, &format!("{SMALL} {LONG_HOPS} --set network.loss_pct=10 --set drain=1s"));
    let missed_pct = number(&row, "missed_pct");
    assert!(missed_pct > 10.0 && (missed_pct < 30.0 || is_open(&row)), "two hops lose 19%: {row:?}");
    assert_status_or_open(&row, "ok", "");
    let (row, _) = sandbox
        .decided_point(0, &format!("{SMALL} --set network.uplink=2kbit/s --set network.burst_bytes=0"));
    assert_status_or_open(&row, "saturated-uplink", "uplinks were offered");
}

#[test]
fn slow_bots_are_never_a_slow_server() {
    let in_the_loop = (r#"tell("deliver""#, r#"__import__("time").sleep(0.02); tell("deliver""#);
    // Pings are answered on time, while the sockets fill up.
    let beside_it =
        ("elif key.data.node in self.bots:", "elif key.data.node in self.bots and key.data.is_due():");
    let unflushed =
        ("sys.stdout.flush()", "sys.stdout.reconfigure(write_through=False) if not self.bots else 0");
    for (old, new) in [in_the_loop, beside_it, unflushed] {
        let Some(sandbox) = with_the_udp_example() else { return };
        sandbox.edit("udp_bots.py", old, new);
        let is_due = "    due = 0\n\n    def is_due(self):\n        now = __import__('time').time()\n        \
            if now > self.due:\n            self.due = now + 0.3\n            return True\n\n    def receive(";
        sandbox.edit("udp_bots.py", "    def receive(", is_due);
        let (row, _) = sandbox.point(0, &format!("{SMALL} --set drain=1s"));
        assert!(row["status"] == "harness-limited" && !row["note"].contains("fell behind"), "{row:?}");
        // That cure is named for bots that are late though idle.
        if new == unflushed.1 && number(&row, "bot_cpu_pct") < 20.0 {
            assert!(row["note"].contains("a missing flush"), "{row:?}");
        }
    }
}

#[test]
fn what_waits_for_a_bots_next_frame_or_overflows_its_socket_is_laid_on_the_bots() {
    let in_frames = "elif key.data.node in self.bots and __import__('time').time() % 0.06 < 0.01:";
    let small_buffer = "self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1); self.socket.connect(";
    for overflows in [false, true] {
        let Some(sandbox) = with_the_udp_example().filter(|_| has_proc()) else { return };
        sandbox.edit("udp_bots.py", "elif key.data.node in self.bots:", in_frames);
        if overflows {
            sandbox.edit("udp_bots.py", "self.socket.connect(", small_buffer);
        }
        let rate = if overflows { 20 } else { 1 };
        let (row, _) = sandbox.point(0, &format!("{SMALL} --set drain=1s --set events.rate={rate}"));
        assert_eq!(row["status"], "harness-limited", "{row:?}");
        assert!(number(&row, "harness_p99_ms") > 30.0 || row["note"].contains("had no room"), "{row:?}");
        assert!(!overflows || number(&row, "kernel_drops") > 0.0, "{row:?}");
    }
}

#[test]
fn a_broken_bot_program_fails_its_run_with_the_line_and_the_cure() {
    for (old, new, note) in [
        (r#"tell("pong", id=line["id"])"#, "pass", "answered no ping"),
        (
            r#"tell("connected", node=self.node)"#,
            "print('hello')",
            "printed something that is not JSON: `hello`",
        ),
        (r#"tell("connected", node=self.node)"#, "1 / 0", "ZeroDivisionError"),
        (r#"tell("connected", node=self.node)"#, r#"tell("connected")"#, r#"needs "node""#),
        ("id=tag)", "id=tag + 2**50)", "no one has published"),
    ] {
        let Some(sandbox) = with_the_udp_example() else { return };
        sandbox.edit("udp_bots.py", old, new);
        let (row, _) = sandbox.point(1, SMALL);
        assert!(row["note"].contains(note), "{new}: {row:?}");
    }
}

#[test]
fn a_program_gets_its_place_and_velocity_and_can_write_snapshots_and_its_own_position() {
    let Some(sandbox) = crate::game_support::with_game("speed=400", "authority = 'server'") else { return };
    sandbox.write("bots.py", include_str!("../programs/game_bots.py"));
    sandbox.edit("mock.toml", "script = 'websocket_bots.lua'", "bots = ['python3', 'bots.py']");
    sandbox.edit("mock.toml", "path = '/game'", "");
    let churn = "--set churn.mean_session=10s --set drain=1s --set events.rate=0";
    let (row, _) = sandbox.decided_point(0, &format!("mock.toml {LONG_HOPS} {churn}"));
    assert_status_or_open(&row, "ok", "");
    let is_true = number(&row, "ghost_pct") < 5.0 && (0.7..1.3).contains(&number(&row, "correction_m_per_s"));
    assert!(number(&row, "age_mean_ms") > 250.0 && (is_true || is_open(&row)), "{row:?}");
}

#[test]
fn on_a_cluster_the_server_has_its_host_and_the_bots_the_rest() {
    let Some(sandbox) = with_the_udp_example() else { return };
    let Some(cluster) = TestCluster::on_loopback(2) else { return };
    let (file, options) = SMALL.split_once(' ').unwrap();
    let login =
        "--set targets.game.password_env=GAME_SECRET --set targets.game.allow_cleartext_password=true";
    let mut command =
        cluster.peerbench(&format!("run {} {options} {login} --out out", sandbox.path(file).display()));
    let outcome = finish(command.env("GAME_SECRET", "open sesame"));
    assert_eq!(outcome.code, 0, "{outcome:?}");
    let row = cluster.sandbox.table("out/summary.csv").remove(0);
    assert!(
        number(&row, "expected") > 100.0 && row["missed"] == "0" && number(&row, "server_memory_mb") > 1.0
    );
    let health = crate::processes::health(&cluster.sandbox, "out", 0);
    assert!(health["hosts"].as_array().unwrap().iter().all(|host| host["processes"] == 1), "{health}");
    assert!(cluster.sandbox.server_log().contains("listening"));
}

#[test]
fn colyseus_patches_add_at_least_half_their_period_and_its_stored_experiment_runs_on_a_cluster() {
    let Some(sandbox) = with_the_colyseus_example() else { return };
    let small = "--set peers=30 --set duration=3s --set drain=4s --set targets.colyseus.start_timeout=60s";
    let (row, _) = sandbox.point(0, &format!("colyseus.toml {small}"));
    assert!(number(&row, "expected") > 100.0 && row["missed"] == "0" && row["duplicates"] == "0", "{row:?}");
    assert!(number(&row, "unseen_pct") < 5.0 || had_a_lapse(&row), "{row:?}");
    assert!(number(&row, "mean_ms") > 60.0 && number(&row, "age_mean_ms") > 165.0, "{row:?}");

    std::fs::remove_file(sandbox.path("node_modules")).unwrap();
    let Some(cluster) = TestCluster::on_loopback(2) else { return };
    let stored = sandbox.path("out/experiment.toml");
    let outcome =
        finish(&mut cluster.peerbench(&format!("run {} --set duration=1s --out out", stored.display())));
    assert!(outcome.code == 0 && cluster.sandbox.table("out/summary.csv")[0]["missed"] == "0", "{outcome:?}");
}
