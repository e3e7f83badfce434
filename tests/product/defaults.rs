//! The defaults are right for someone who sets one key.

use crate::support::{Row, Sandbox, number};

/// The summary of an empty experiment with these options, and the complaints.
fn simulated(options: &str) -> (Vec<Row>, String) {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", "");
    let outcome = sandbox.exits(0, &format!("run e.toml --engine sim --quiet --out out {options}"));
    (sandbox.table("out/summary.csv"), outcome.stderr)
}

#[test]
fn events_fall_in_the_aoi_unless_a_share_inside_the_aop_is_given() {
    let (rows, complaints) = simulated("--set scheme=vsm --set 'sweep.network.uplink=[256kbit/s,5Mbit/s]'");
    for row in &rows {
        assert!((70.0..80.0).contains(&number(row, "mean_ms")) && number(row, "hops_mean") < 1.5, "{row:?}");
        assert_eq!([&row["in_aop_pct"], &complaints], ["", ""]);
    }
    for option in ["events.in_aop_pct=80", "'sweep.events.in_aop_pct=[80]'"] {
        let row = simulated(&format!("--set {option}")).0.remove(0);
        assert_eq!((&*row["in_aop_pct"], number(&row, "mean_ms").round()), ("80", 24.0));
    }
}

#[test]
fn p2p_sends_its_positions_directly_unless_the_papers_form_is_asked_for() {
    let world = "--set peers=60 --set movement.model=waypoint --set duration=3s --set network.uplink=1Mbit/s";
    let egress = |options: &str| number(&simulated(&format!("{world} {options}")).0[0], "server_out_mbps");
    let (direct, server) = (egress("--set scheme=p2p"), egress("--set scheme=server"));
    let papers = egress("--set scheme=p2p --set schemes.p2p.member_updates=each-move");
    assert!(direct < server && papers > 20.0 * server, "{direct}, {server} and {papers}");
}

#[test]
fn a_newcomers_grace_is_a_key_of_its_own_and_its_misses_a_column() {
    let churn = "--set churn.mean_session=10s";
    let (by_warmup, _) = simulated(&format!("{churn} --set 'sweep.warmup=[500ms,3s]'"));
    let (by_grace, _) = simulated(&format!("{churn} --set churn.grace=500ms --set 'sweep.warmup=[1s,3s]'"));
    assert!(number(&by_warmup[0], "missed_pct") > 0.8 && by_warmup[1]["missed"] == "0", "{by_warmup:?}");
    assert!(by_grace.iter().all(|row| (0.8..3.0).contains(&number(row, "missed_pct"))), "{by_grace:?}");
    assert!(number(&by_warmup[1], "newcomer_missed_pct") > 5.0, "{by_warmup:?}");

    // The server knows of a newcomer at once, and without churn there is none.
    let (rows, _) = simulated("--set scheme=server --set 'sweep.churn.mean_session=[10s,off]'");
    assert!(
        number(&rows[0], "newcomer_missed_pct") < 0.5 && rows[1]["newcomer_missed_pct"].is_empty(),
        "{rows:?}"
    );
}

#[test]
fn the_warmup_and_the_drain_grow_with_a_slow_network() {
    let (rows, complaints) = simulated("--set scheme=server --set peers=40 --set network.delay=2500ms");
    assert_eq!([&rows[0]["missed"], &rows[0]["max_ms"], &complaints], ["0", "5000", ""]);
}

#[test]
fn vsm_has_the_same_ghosts_whether_or_not_positions_are_to_be_shared() {
    let crashes = "--set churn.mean_session=10s --set churn.crash_pct=100 --set network.uplink=256kbit/s";
    let (rows, _) =
        simulated(&format!("--set scheme=vsm {crashes} --set 'sweep.positions.share=[false,true]'"));
    assert!(
        rows[0]["ghost_pct"] == rows[1]["ghost_pct"] && (9.0..13.0).contains(&number(&rows[0], "ghost_pct"))
    );
}

#[test]
fn vsm_has_settled_when_its_window_opens_on_the_default_uplink() {
    let (rows, complaints) = simulated("--set scheme=vsm --set peers=400 --set duration=2s");
    assert!(number(&rows[0], "p99_ms") < 160.0 && !complaints.contains("raise warmup"), "{rows:?}");

    let (rows, _) =
        simulated("--set 'sweep.scheme=[server,vsm]' --set peers=50 --set movement.model=waypoint");
    assert_eq!(rows[0]["expected"], rows[1]["expected"]);
}
