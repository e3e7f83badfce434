//! The starters that `init` writes, against their real servers.

use std::path::Path;

use crate::processes::had_a_lapse;
use crate::support::{Row, Sandbox, announce, find_program, number, require};
use crate::target_support::{LONG_HOPS, assert_status, assert_status_or_open};

const SMALL: &str = "--set peers=20 --set duration=3s --set drain=4s";

fn with_node_starter(name: &str) -> Option<Sandbox> {
    let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join(".ci/node_modules");
    let is_there = find_program("node").is_some() && modules.is_dir();
    let sandbox = require(&format!("Node, and the {name} server's package from `npm ci` in .ci"), is_there)
        .then(Sandbox::new)?;
    sandbox.exits(0, &format!("init {name}"));
    assert!(sandbox.exits(2, &format!("run {name}.toml")).stderr.contains("npm install"));
    std::os::unix::fs::symlink(modules, sandbox.path("node_modules")).unwrap();
    sandbox.edit(&format!("{name}.toml"), "[targets.game]\n", "[targets.game]\nstart_timeout = '60s'\n");
    Some(sandbox)
}

fn with_luanti() -> Option<Sandbox> {
    let is_there =
        Path::new("/usr/lib/minetest/minetestserver").exists() || find_program("luantiserver").is_some();
    let sandbox = require("Luanti, from Debian's minetest-server", is_there).then(Sandbox::new)?;
    sandbox.exits(0, "init luanti");
    Some(sandbox)
}

/// Luanti has several threads, and really falls behind where other tests take its cores. The run is then made again.
fn unhurried_luanti(sandbox: &Sandbox, settings: &str) -> Option<Row> {
    let point = || sandbox.point(0, &format!("luanti.toml {SMALL} {LONG_HOPS} --set warmup=5s {settings}")).0;
    let row = std::iter::repeat_with(point)
        .take(4)
        .find(|row| row["harness"] != "limited" && row["status"] != "saturated-server");
    if row.is_none() {
        announce("UNDECIDED", "the machine is too busy for Luanti");
    }
    row
}

#[track_caller]
fn assert_healthy(row: &Row) {
    assert_status_or_open(row, "ok", "");
    assert!(number(row, "expected") > 300.0 && row["missed"] == "0" && row["duplicates"] == "0", "{row:?}");
    assert!(
        number(row, "age_mean_ms") > 250.0 && (number(row, "unseen_pct") < 2.0 || had_a_lapse(row)),
        "{row:?}"
    );
}

#[test]
fn the_node_starters_miss_nothing_and_run_again_from_their_results() {
    for name in ["websocket", "socketio"] {
        let Some(sandbox) = with_node_starter(name) else { return };
        assert_healthy(&sandbox.decided_point(0, &format!("{name}.toml {SMALL} {LONG_HOPS}")).0);
        std::fs::remove_file(sandbox.path("node_modules")).unwrap();
        sandbox.exits(0, "run out/experiment.toml --set duration=1s --out again");
    }
}

#[test]
fn every_end_of_a_websocket_is_a_clean_one() {
    let Some(sandbox) = with_node_starter("websocket") else { return };
    let logging = r#"socket.on("close", (code) => console.log(`bot ${player.id} ended with ${code}`));
        socket.on("message", () => player.id === 1 && player.at > 500_000 && socket.close(4001));
        process.on("SIGTERM", () => {});
        socket.on("error","#;
    sandbox.edit("websocket_server.mjs", r#"socket.on("error","#, logging);
    sandbox.edit(
        "websocket_bots.lua",
        "move = function(bot, at)",
        "move = function(bot, at) if bot.id == 2 then bot:close() end",
    );
    sandbox.point(0, "websocket.toml --set peers=3 --set duration=1s --set targets.game.reconnect=off");
    let log = sandbox.server_log();
    assert!(
        ["1 ended with 4001", "2 ended with 1000", "3 ended with 1000"].iter().all(|it| log.contains(it)),
        "{log}"
    );
}

#[test]
fn a_message_past_the_bots_limit_fails_the_run_and_is_no_saturation() {
    let Some(sandbox) = with_node_starter("websocket") else { return };
    let flooding = r#"socket.on("message", () => player.id === 1 && player.at > 500_000 && socket.send(Buffer.alloc(17 << 20)));
        socket.on("error","#;
    sandbox.edit("websocket_server.mjs", r#"socket.on("error","#, flooding);
    let (row, _) = sandbox.point(1, "websocket.toml --set peers=3 --set duration=1s");
    assert_status(&row, "failed", "a message of over 16 MiB");
}

#[test]
fn a_forgotten_transport_is_named() {
    let Some(sandbox) = with_node_starter("websocket") else { return };
    sandbox.edit("websocket.toml", "transport = \"websocket\"\npath = \"/game\"", "");
    let (row, _) = sandbox.point(1, "websocket.toml --set peers=5");
    assert!(row["note"].contains("transport = \"websocket\""), "{row:?}");
}

#[test]
fn luanti_misses_nothing_listens_on_loopback_and_lets_bots_in_through_loss_and_churn() {
    let Some(sandbox) = with_luanti() else { return };
    unhurried_luanti(&sandbox, "").iter().for_each(assert_healthy);
    assert!(sandbox.server_log().contains("listening on 127.0.0.1:"), "{}", sandbox.server_log());
    assert!(
        !std::fs::read_dir(sandbox.path("")).unwrap().any(|it| it
            .unwrap()
            .file_name()
            .to_string_lossy()
            .contains("world"))
    );
    assert!(!sandbox.server_log().contains("ERROR"), "{}", sandbox.server_log());
    let rough = "--set network.loss_pct=3 --set churn.mean_session=20s --set churn.crash_pct=0";
    let (row, _) = sandbox.point(0, &format!("luanti.toml {SMALL} {rough}"));
    assert!(
        row["disconnects"] == "0" && row["duplicates"] == "0" && number(&row, "delivered") > 100.0,
        "{row:?}"
    );
}

#[test]
fn a_luanti_whose_range_is_too_short_is_lossy_and_explain_gives_the_distance() {
    let Some(sandbox) = with_luanti() else { return };
    sandbox.edit("luanti.toml", r#""13"]"#, r#""8"]"#);
    let Some(row) = unhurried_luanti(&sandbox, "--set peers=30 --set duration=4s") else { return };
    assert_eq!(row["status"], "lossy", "{row:?}");
    let told = sandbox.exits(0, "explain out").stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    let nearest =
        told.split("is at a distance of ").nth(1).and_then(|rest| rest.split(' ').next()?.parse().ok());
    assert!(nearest.is_some_and(|metres: f64| (120.0..140.0).contains(&metres)), "{told}");
}
