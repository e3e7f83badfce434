//! Bots that are a Lua script: what the oracle finds through them, TLS, modelled TCP loss, and scripts that go wrong.

use crate::clusters::TestCluster;
use crate::game_support::{SCRIPT, with_game};
use crate::processes::had_a_lapse;
use crate::support::{Sandbox, find_program, finish, number, require};
use crate::target_support::{LONG_HOPS, assert_status, assert_status_or_open};

const SHORT: &str = "mock.toml --set duration=1s";

#[test]
fn the_oracle_finds_exactly_the_dropped_and_doubled_copies_and_a_hold_plain_and_over_tls() {
    for (options, keys) in [("", ""), ("tls=ca-server.pem", "tls = { ca = 'ca.pem' }")] {
        let Some(sandbox) = with_game(&format!("faults=yes hold=0.03 {options}"), keys) else { return };
        sandbox.certify("ca", "localhost", true, 2200);
        let (row, _) = sandbox.point(0, "mock.toml");
        for (column, line) in [("missed", "copies: 0"), ("duplicates", "copies: 2")] {
            let done = sandbox.server_log().matches(line).count();
            assert!(done > 50 && number(&row, column) == done as f64, "{done} {column}: {row:?}");
        }
        assert!(row["note"].contains("copies of events that they already had"), "{row:?}");
        assert!(row["ghost_pct"] == "0" && (row["unseen_pct"] == "0" || had_a_lapse(&row)), "{row:?}");
        sandbox.assert_least_delay(70.0, 90.0);
    }
}

#[test]
fn a_certificate_is_refused_by_its_reason_and_a_self_signed_one_is_taken_where_it_is_given() {
    let Some(sandbox) = with_game("tls=own-server.pem", "") else { return };
    sandbox.certify("other", "game.example", false, 2200);
    let named = r#"{ca="own.pem",name="game.example"}"#;
    for (is_issued, last_year, tls, note) in [
        (false, 2200, named, ""),
        (false, 2200, r#"{ca="own.pem"}"#, "not for the name localhost: it is for game.example"),
        (true, 2200, r#"{ca="own.pem",name="wrong.example"}"#, "not for the name wrong.example"),
        (false, 2200, r#"{ca="other.pem",name="game.example"}"#, "certificate is not trusted"),
        (true, 2200, r#"{ca="other.pem",name="game.example"}"#, "certificate is not trusted"),
        (false, 2020, named, "expired"),
        (false, 2200, "false", "in the WebSocket handshake; check `transport`, `path` and `tls`"),
    ] {
        sandbox.certify("own", "game.example", is_issued, last_year);
        let (row, _) =
            sandbox.point(i32::from(!note.is_empty()), &format!("{SHORT} --set 'targets.mock.tls={tls}'"));
        assert!(row["note"].contains(note), "{tls}: {row:?}");
    }
    let refusal = sandbox.exits(2, r#"check mock.toml --set 'targets.mock.tls={ca="own-server.pem"}'"#);
    assert!(refusal.stderr.contains("holds a private key"), "{refusal:?}");
}

#[test]
fn a_driver_speaks_tls_to_nats_which_greets_in_the_clear() {
    if !require("nats-server", find_program("nats-server").is_some()) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.certify("own", "localhost", false, 2200);
    let tls = "'--tls', '--tlscert', 'own-server.pem', '--tlskey', 'own-server.pem'";
    let start = format!(
        "['nats-server', '--addr', '{{host}}', '--port', '{{port}}', '--auth', '{{password}}', {tls}]"
    );
    let world = "scheme = 'nats'\npeers = 5\nduration = '1s'\ndrain = '3s'\nworld.size = 100";
    sandbox.write(
        "nats.toml",
        format!("{world}\n[targets.nats]\nstart = {start}\ndriver = 'nats'\npassword_env = 'TOKEN'"),
    );
    let run = |out: &str, setting: &str| {
        finish(sandbox.command(&format!("run nats.toml --out {out} {setting}")).env("TOKEN", "open-sesame"));
        sandbox.table(&format!("{out}/summary.csv")).remove(0)
    };
    assert_status(&run("plain", ""), "failed", "the server requires TLS; set `tls`");
    let row = run("tls", r#"--set 'targets.nats.tls={ca="own.pem"}'"#);
    assert!(number(&row, "delivered") > 50.0 && row["missed"] == "0", "{row:?}");
}

#[test]
fn a_request_has_its_path_and_headers_and_no_file_has_the_password() {
    let keys = "password_env = 'TOKEN'\nheaders = { Authorization = 'Bearer:{password}' }";
    let Some(sandbox) = with_game("token=Bearer:{password}", keys) else { return };
    sandbox.edit(
        SCRIPT,
        "bot:connected()",
        "bot:connected() print(bot.password) assert(bot.id < 9 or not bot.params.fails, bot.password)",
    );
    let run = |out: &str, setting: &str| {
        let outcome = finish(
            sandbox.command(&format!("run {SHORT} --out {out} {setting}")).env("TOKEN", "open-sesame"),
        );
        assert!(!(outcome.stderr + &sandbox.read(&format!("{out}/summary.csv"))).contains("open-sesame"));
        sandbox.table(&format!("{out}/summary.csv")).remove(0)
    };
    assert_eq!(run("in", "")["missed"], "0");
    assert_status(&run("erred", "--set targets.mock.params.fails=true"), "failed", "***");
    assert_status(
        &run("out", "--set targets.mock.path=/chat"),
        "failed",
        "answered the WebSocket request with 403",
    );
}

#[test]
fn a_script_that_errs_loops_or_hoards_fails_its_run_with_its_file_line_and_bot() {
    for (code, note) in [
        ("local _ = at.nothing.x", "attempt to index a nil value (field 'nothing')"),
        ("while true do pcall(function() while true do end end) end", "endless loop"),
        ("local _ = ('a'):rep(200):find(('a-'):rep(20) .. 'b')", "endless loop"),
        ("local all = {} while true do all[#all + 1] = ('x'):rep(1e5) end", "holds over 130 MiB"),
        ("while true do bot:send(('x'):rep(1e5)) end", "has sent over 16 MiB"),
        ("io.open('mock.toml')", "a script has no files"),
    ] {
        let Some(sandbox) = with_game("", "") else { return };
        sandbox.edit(
            SCRIPT,
            "move = function(bot, at)",
            &format!("move = function(bot, at) if bot.id == 7 then {code} end"),
        );
        let (row, _) = sandbox.point(1, SHORT);
        assert_status(&row, "failed", note);
        assert!(
            row["note"].contains("websocket_bots.lua:13: ") && row["note"].contains("(bot 7)"),
            "{row:?}"
        );
    }
    let Some(sandbox) = with_game("", "connect_timeout = '4s'") else { return };
    sandbox.edit(SCRIPT, "bot:connected()", "");
    assert_status(&sandbox.point(1, SHORT).0, "failed", "websocket_bots.lua did not call bot:connected()");
}

#[test]
fn check_finds_what_goes_wrong_before_any_bot_is_called() {
    let Some(sandbox) = with_game("", "") else { return };
    for (script, words) in [
        ("\nreturn { join = function(bot at) end }", "websocket_bots.lua:2: "),
        ("return { on_message = print }", "on_message"),
        ("local socket = require 'socket'", "no files, clock or modules"),
        ("\n\nwhile true do end", "websocket_bots.lua:3: a call has not returned"),
    ] {
        sandbox.write(SCRIPT, script);
        let refusal = sandbox.exits(2, "check mock.toml").stderr;
        assert!(refusal.contains(words), "{script}: {refusal}");
    }
    sandbox.write(SCRIPT, "print('loaded') return {}");
    assert!(!sandbox.exits(0, "check mock.toml").stderr.contains("loaded"));
}

#[test]
fn a_private_key_serves_its_run_and_is_not_kept() {
    let Some(sandbox) = with_game("tls=keys/ca-server.pem", "tls.ca = 'keys/ca.pem'") else { return };
    sandbox.certify("keys/ca", "localhost", false, 2099);
    sandbox.edit("mock.toml", "files = [", "files = ['keys', ");
    let outcome = sandbox.exits(0, &format!("run {SHORT} --out out"));
    assert!(outcome.stderr.contains("ca-server.pem holds a private key"), "{outcome:?}");
    let kept = |file: &str| sandbox.read(&format!("out/inputs/programs/mock/keys/{file}"));
    assert!(kept("ca.pem").contains("BEGIN CERTIFICATE") && !kept("ca-server.pem").contains("BEGIN"));
    let (again, key) = ("run out/experiment.toml --out out --resume", sandbox.read("keys/ca-server.pem"));
    assert!(sandbox.exits(2, again).stderr.contains("ca-server.pem: the results did not keep it"));
    sandbox.write("out/inputs/programs/mock/keys/ca-server.pem", &key);
    sandbox.exits(0, again);

    let sound = sandbox.read("mock.toml");
    let unused = "[targets.other]\naddress = '127.0.0.1:1'\nbots = ['b', KEY]";
    for setting in ["params.key = KEY", "pid = ['echo', KEY]", unused] {
        sandbox.write("mock.toml", sound.clone() + &setting.replace("KEY", &format!("{key:?}")));
        for command in ["run mock.toml", "check mock.toml"] {
            let outcome = format!("{:?}", sandbox.exits(2, command));
            assert!(
                outcome.contains("its private key would be stored") && !outcome.contains("BEGIN"),
                "{outcome}"
            );
        }
    }
}

#[test]
fn scripts_come_back_after_a_restart_and_say_goodbye_in_churn() {
    let restart = "[[faults]]\nkind = 'restart'\nat = '2500ms'\nlasts = '300ms'";
    let Some(sandbox) = with_game("", restart) else { return };
    let (row, _) = sandbox.decided_point(0, &format!("mock.toml {LONG_HOPS} --set duration=9s"));
    assert!(number(&row, "missed") > 0.0 && row["peers_never_back"] == "0", "{row:?}");
    assert_status_or_open(&row, "ok", "");

    let Some(sandbox) = with_game("", "") else { return };
    sandbox.edit(SCRIPT, "return {", "return { leave = function(bot) bot:close() end,");
    let (row, _) =
        sandbox.point(0, "mock.toml --set churn.mean_session=5s --set churn.crash_pct=0 --set drain=1s");
    assert!(row["disconnects"] == "0" && (number(&row, "ghost_pct") < 5.0 || had_a_lapse(&row)), "{row:?}");
}

#[test]
fn loss_in_front_of_tcp_delays_updates_and_loses_none() {
    let Some(sandbox) = with_game("", "") else { return };
    let (row, _) =
        sandbox.decided_point(0, &format!("mock.toml {LONG_HOPS} --set network.loss_pct=3 --set drain=8s"));
    // A lost segment costs at least one more round trip.
    assert!(row["missed"] == "0" && row["duplicates"] == "0" && number(&row, "p99_ms") > 400.0, "{row:?}");
    assert_status_or_open(&row, "ok", "");
    sandbox.assert_least_delay(200.0, 300.0);

    // Spells stall some streams past the end.
    sandbox.point(0, "mock.toml --set network.loss_pct=30 --set network.loss_burst=1s --set drain=2s");
    sandbox.exits(0, "explain out");
    let causes = sandbox.table("out/causes.csv");
    assert!(
        causes.iter().all(|it| (it["cause"] == "unfinished") == (it["missed"] != "0")) && !causes.is_empty(),
        "{causes:?}"
    );
}

#[test]
fn a_stream_that_backs_off_past_its_fault_is_no_frozen_server() {
    // The tries come 0.4, 1.2, 2.8, 6 and 12.4 s after the first loss.
    let outage = "[[faults]]\nkind = 'degrade'\nloss_pct = 100\nat = '2s'\nlasts = '6500ms'";
    let Some(sandbox) = with_game("", outage) else { return };
    let (row, _) = sandbox.decided_point(0, &format!("mock.toml {LONG_HOPS} --set duration=16s"));
    assert_status_or_open(&row, "ok", "");
    assert!(number(&row, "max_ms") > 12_000.0, "{row:?}");
}

#[test]
fn a_script_that_cannot_keep_up_is_the_harnesss_limit() {
    for callback in ["message = function(bot, data)", "move = function(bot, at)"] {
        let Some(sandbox) = with_game("", "") else { return };
        sandbox.edit(SCRIPT, callback, &format!("{callback} for _ = 1, bot.now > 0 and 1e7 or 0 do end"));
        assert_eq!(sandbox.point(0, "mock.toml --set drain=1s").0["status"], "harness-limited");
    }
}

#[test]
fn a_result_keeps_its_script_and_a_folder_of_files_and_a_cluster_gets_them() {
    let Some(sandbox) = with_game("host={host}", "") else { return };
    sandbox.write("lib/deep/game.py", sandbox.read("mock_game.py"));
    sandbox.edit("mock.toml", "files = ['mock_game.py']", "files = ['lib']");
    sandbox.edit("mock.toml", "'mock_game.py'", "'lib/deep/game.py'");
    sandbox.exits(0, &format!("run {SHORT} --out first"));
    sandbox.write(SCRIPT, "error()");
    sandbox.write("lib/deep/game.py", "");
    assert_eq!(sandbox.point(0, "first/experiment.toml").0["missed"], "0");

    let Some(cluster) = TestCluster::on_loopback(2) else { return };
    let outcome = finish(
        &mut cluster.peerbench(&format!("run {} --out out", sandbox.path("first/experiment.toml").display())),
    );
    assert_eq!(outcome.code, 0, "{outcome:?}");
    assert_eq!(cluster.sandbox.table("out/summary.csv")[0]["missed"], "0");
}

#[test]
fn a_join_that_is_sent_once_over_lossy_udp_is_a_part_of_the_login() {
    let Some(sandbox) = with_game("", "") else { return };
    let server = "import socket, sys
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(('127.0.0.1', int(sys.argv[1])))
while True:
    print(server.recv(99).decode())";
    sandbox.write("mock_game.py", server);
    sandbox.write(
        SCRIPT,
        "return { open = function(bot) bot:connected() end,
            join = function(bot) bot:send('join') end, move = function(bot) bot:send('move') end }",
    );
    sandbox.edit("mock.toml", "transport = 'websocket'\npath = '/game'", "transport = 'udp'");
    sandbox
        .point(0, "mock.toml --set peers=30 --set network.loss_pct=30 --set events.rate=0 --set drain=100ms");
    let [joins, moves] = ["join\n", "move\n"].map(|word| sandbox.server_log().matches(word).count());
    assert!(joins == 30 && (500..1100).contains(&moves), "{joins} and {moves}");
}
