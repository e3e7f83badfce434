//! Servers that own the movement.

use crate::game_support::{SCRIPT, with_game};
use crate::processes::had_a_lapse;
use crate::support::number;
use crate::target_support::{assert_status, assert_status_or_open};

#[test]
fn a_server_that_slows_its_players_is_ok_and_as_fresh_as_one_that_takes_their_word() {
    let point = |options, keys| {
        let sandbox = with_game(options, keys)?;
        sandbox.steer_by_inputs();
        // With no time to go by, the age must follow from the positions.
        sandbox.edit(SCRIPT, ", player.at)", ")");
        Some(
            sandbox
                .decided_point(
                    0,
                    "mock.toml --set network.delay=30ms --set positions.rate=4 --set duration=5s",
                )
                .0,
        )
    };
    // The mock itself can be held up on a busy machine, which no column tells.
    for tries_left in (0..3).rev() {
        let Some((trusting, slowing)) = point("", "").zip(point("speed=400", "authority = 'server'")) else {
            return;
        };
        assert_status_or_open(&slowing, "ok", "");
        assert_eq!(
            [&slowing["missed"], &slowing["ghost_pct"], &trusting["correction_m_per_s"]],
            ["0", "0", ""]
        );
        let ratio = number(&slowing, "age_mean_ms") / number(&trusting, "age_mean_ms");
        let is_right =
            (0.9..1.1).contains(&ratio) && (0.8..1.2).contains(&number(&slowing, "correction_m_per_s"));
        if is_right || [&trusting, &slowing].into_iter().any(had_a_lapse) {
            return;
        }
        assert!(tries_left > 0, "{slowing:?} against {trusting:?}");
    }
}

#[test]
fn sight_and_events_are_judged_where_the_server_has_put_the_bots_even_outside_the_world() {
    let Some(sandbox) = with_game("speed=500 spawn=-900000", "authority = 'server'") else { return };
    sandbox.steer_by_inputs();
    let (row, _) = sandbox.point(0, "mock.toml");
    assert!(number(&row, "expected") > 500.0 && row["missed"] == "0" && row["unneeded"] == "0", "{row:?}");
    assert!(row["ghost_pct"] == "0" && (row["unseen_pct"] == "0" || had_a_lapse(&row)), "{row:?}");
    sandbox.exits(0, "explain out");
}

#[test]
fn a_server_that_teleports_its_players_is_not_blamed_for_the_moment_of_the_jump() {
    let Some(sandbox) = with_game("speed=500 jumps=20", "authority = 'server'") else { return };
    sandbox.steer_by_inputs();
    let (row, _) = sandbox.decided_point(0, "mock.toml --set network.delay=100ms --set events.rate=0");
    assert!(number(&row, "ghost_pct") > 2.0, "{row:?}");
    assert_status_or_open(&row, "ok", "unless it teleports");
}

#[test]
fn wrong_units_wrong_ids_and_a_forgotten_authority_are_named() {
    for (keys, old, new, note) in [
        ("", "player.x, player.y", "player.x + 50000, player.y", "far from anywhere that they had been"),
        ("", "show(player.id", "show(player.id + 5000", "an id that no peer ever had"),
        ("", "bot:snapshot()", "bot:snapshot()", "set authority = \"server\""),
        (
            "authority = 'server'",
            "vx = at.vx, vy = at.vy",
            "vx = at.vx / 100, vy = at.vy / 100",
            "check the units of the velocity",
        ),
    ] {
        let Some(sandbox) = with_game(if keys.is_empty() { "" } else { "speed=500" }, keys) else { return };
        sandbox.steer_by_inputs();
        sandbox.edit(SCRIPT, old, new);
        let (row, _) = sandbox.point(0, "mock.toml --set duration=2s");
        assert!(row["note"].contains(note), "{new}: {row:?}");
        let text = sandbox.exits(0, "explain out").stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains(note) && !text.contains("Nothing is wrong"), "{text}");
    }
}

#[test]
fn times_in_milliseconds_or_seconds_give_the_true_age_and_a_warning() {
    for (movement, time) in [("waypoint", "at // 1000"), ("waypoint", "at / 1e6"), ("static", "at // 1000")] {
        let Some(sandbox) = with_game("", "") else { return };
        sandbox.edit(SCRIPT, "player.at)", &format!("player.{time})"));
        let (row, _) =
            sandbox.point(0, &format!("mock.toml --set drain=500ms --set movement.model={movement}"));
        assert!(row["note"].contains("give microseconds"), "{time}: {row:?}");
        assert!(had_a_lapse(&row) || (60.0..600.0).contains(&number(&row, "age_mean_ms")), "{time}: {row:?}");
    }
}

#[test]
fn bots_that_never_say_where_they_are_fail_the_run() {
    let Some(sandbox) = with_game("", "authority = 'server'") else { return };
    assert_status(
        &sandbox.point(1, "mock.toml --set duration=1s").0,
        "failed",
        "no bot has said where it is",
    );
}
