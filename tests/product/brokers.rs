//! The built-in bots against the real brokers.

use crate::processes::had_a_lapse;
use crate::support::{Sandbox, find_program, finish, number, require};
use crate::target_support::{LONG_HOPS, assert_status_or_open, is_open};

const SMALL: &str = "--set peers=60 --set duration=2s --set drain=5s";

pub fn has(programs: &[&str]) -> bool {
    programs.iter().all(|program| require(program, find_program(program).is_some()))
}

#[test]
fn each_broker_delivers_all_to_bots_that_move_fast_and_come_and_go() {
    if !has(&["mosquitto", "nats-server", "redis-server"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let world = format!(
        "brokers {SMALL} {LONG_HOPS} --set movement.speed=100 --set churn.mean_session=30s --set churn.crash_pct=50"
    );
    let (model, _) = sandbox.point(0, &format!("{world} --set scheme=server --engine sim"));
    for broker in ["mosquitto", "nats", "redis"] {
        let options =
            format!("--set scheme={broker} --set targets.redis.processes=3 --set targets.nats.cell=100");
        let (row, _) = sandbox.decided_point(0, &format!("{world} {options}"));
        assert!(number(&row, "expected") > 500.0 && row["expected"] == model["expected"], "{row:?}");
        assert_eq!([&row["duplicates"], &row["disconnects"]], ["0"; 2], "{row:?}");
        // At this speed, a late bot is out of its cells before it has subscribed to the next.
        assert!(row["missed"] == "0" || is_open(&row) || had_a_lapse(&row), "{row:?}");
        assert!(number(&row, "mean_ms") >= 40.0 && number(&row, "unneeded") > 0.0, "{row:?}");
        assert_status_or_open(&row, "ok", "");
    }
}

#[test]
fn each_broker_takes_the_right_password_and_says_so_of_a_wrong_one() {
    if !has(&["mosquitto", "mosquitto_passwd", "nats-server", "redis-server"]) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.exits(0, "init brokers");
    assert_eq!(
        finish(&mut sandbox.command_of("mosquitto_passwd".as_ref(), "-c -b users me first-word")).code,
        0
    );
    // Started by root, mosquitto would become a user who cannot read the sandbox.
    sandbox.edit("brokers.toml", "allow_anonymous true", "password_file users\nuser root");
    sandbox.write("nats.conf", "authorization { user: me, password: first-word }");
    sandbox.edit("brokers.toml", r#""--addr""#, r#""-c", "nats.conf", "--addr""#);
    sandbox.write("redis.conf", "user default off\nuser me on >first-word allchannels +@all");
    sandbox.edit("brokers.toml", r#""--bind""#, r#""redis.conf", "--bind""#);
    let file =
        sandbox.read("brokers.toml").replace("\ndriver", "\nuser = 'me'\npassword_env = 'SECRET'\ndriver");
    sandbox.write("brokers.toml", file);
    let notes = |secret: &str, code| {
        let mut run = sandbox.command(&format!("run brokers.toml {SMALL} --set duration=1s --out {code}"));
        let outcome = finish(run.env("SECRET", secret));
        assert_eq!(outcome.code, code, "{outcome:?}");
        sandbox.table(&format!("{code}/summary.csv"))
    };
    assert!(notes("first-word", 0).iter().all(|row| row["missed"] == "0"));
    for (row, answer) in
        notes("second-word", 1).iter().zip(["not authorised", "Authorization Violation", "WRONGPASS"])
    {
        assert!(row["note"].contains("no bot could connect") && row["note"].contains(answer), "{row:?}");
    }
}

#[test]
fn a_broker_that_is_missing_is_left_out_with_the_way_to_install_it() {
    if !has(&["redis-server"]) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.exits(0, "init brokers");
    sandbox.edit("brokers.toml", r#"["mosquitto", "-c""#, r#"["no-mosquitto", "-c""#);
    sandbox.edit("brokers.toml", r#"["nats-server""#, r#"["no-nats-server""#);
    let (row, outcome) = sandbox.point(0, &format!("brokers.toml {SMALL} --set duration=1s"));
    assert_eq!(row["scheme"], "redis");
    assert!(outcome.stderr.contains("nats is not installed (apt install nats-server"), "{outcome:?}");
}
