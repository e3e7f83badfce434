//! How bots log in to a real server, and what is said where they cannot.

use crate::support::number;
use crate::target_support::with_mock;

#[test]
fn a_slow_door_is_told_from_a_full_server_and_a_rate_gets_all_in() {
    let Some(sandbox) = with_mock("'door'") else { return };
    let run =
        "mock.toml --set duration=1s --set targets.mock.connect_timeout=2s --set targets.mock.reconnect=off";
    let (rushed, _) = sandbox.point(0, run);
    assert!(rushed["note"].contains("within 2 s: others were still being let in"), "{rushed:?}");
    let (paced, _) = sandbox.point(0, &format!("{run} --set targets.mock.connect_rate=2"));
    assert_eq!([&paced["disconnects"], &paced["missed"]], ["0", "0"], "{paced:?}");
}

#[test]
fn the_rate_is_one_for_all_processes() {
    let Some(sandbox) = with_mock("'count'") else { return };
    let (row, _) = sandbox.point(
        0,
        "mock.toml --set duration=1s --set targets.mock.processes=5 --set targets.mock.connect_rate=2",
    );
    let log = sandbox.server_log();
    let times =
        Vec::from_iter(log.lines().filter_map(|line| line.strip_prefix("login at ")?.parse::<f64>().ok()));
    // With the whole rate for each, they would be in after 0.5 s.
    assert!(times.len() == 10 && times[9] - times[0] > 2.5, "{times:?}");
    assert_eq!(number(&row, "disconnects"), 0.0);
}

#[test]
fn a_server_that_no_bot_can_use_fails_with_the_cure_and_gets_no_password() {
    for (arguments, note) in [("'tls', 'long-secret'", "requires TLS"), ("'limit'", "raise its max_subs")] {
        let Some(sandbox) = with_mock(arguments) else { return };
        let mut run = sandbox.command(
            "run mock.toml --set targets.mock.password_env=WORD --set targets.mock.user=me --out out",
        );
        assert_eq!(crate::support::finish(run.env("WORD", "another-word")).code, 1);
        let row = sandbox.table("out/summary.csv").remove(0);
        assert!(row["status"] == "failed" && row["note"].contains(note), "{row:?}");
        assert!(!row["note"].contains("login with"), "{row:?}");
    }
}

#[test]
fn a_bad_rate_or_timeout_is_refused() {
    let Some(sandbox) = with_mock("'none'") else { return };
    for (key, value) in
        [("connect_rate", "0"), ("connect_rate", "nan"), ("connect_timeout", "1h"), ("pid", "7")]
    {
        assert!(
            sandbox
                .exits(2, &format!("check mock.toml --set targets.mock.{key}={value}"))
                .stderr
                .contains(key)
        );
    }
}
