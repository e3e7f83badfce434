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
    let Some((trusting, slowing)) = point("", "").zip(point("speed=400", "authority = 'server'")) else {
        return;
    };
    assert_status_or_open(&slowing, "ok", "");
    assert_eq!([&slowing["missed"], &slowing["ghost_pct"], &trusting["correction_m_per_s"]], ["0", "0", ""]);
    if ![&trusting, &slowing].into_iter().any(had_a_lapse) {
        let ratio = number(&slowing, "age_mean_ms") / number(&trusting, "age_mean_ms");
        assert!((0.9..1.1).contains(&ratio), "{slowing:?} against {trusting:?}");
        assert!((0.8..1.2).contains(&number(&slowing, "correction_m_per_s")), "{slowing:?}");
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
fn bots_that_never_say_where_they_are_fail_the_run() {
    let Some(sandbox) = with_game("", "authority = 'server'") else { return };
    assert_status(
        &sandbox.point(1, "mock.toml --set duration=1s").0,
        "failed",
        "no bot has said where it is",
    );
}
