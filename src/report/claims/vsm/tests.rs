//! Each claim of the VSM paper, on made-up measurements that make it come out each way.

use crate::measure::{Measurements, MetricTally, StateTally};
use crate::protocol::{Merge, Metric};
use crate::report::claims::tests::{NO, OPEN, YES, made_up, saturate};
use crate::report::claims::{Outcome, Verdict, verdicts};
use crate::store::PointInfo;
use crate::units::Span;

const SCALE: &str = include_str!("../../../../experiments/vsm-scale.toml");
const CROWD: &str = "scheme = 'vsm'\nclaims = ['v3']\n[sweep]\nschemes.vsm.aggregators = [true, false]\npeers = [100, 200, 300]";
const CHURN: &str = "claims = ['v4', 'v5']\nobjects.count = 10\n[sweep]\nscheme = ['vsm', 'server']\nchurn.mean_session = ['off', '30s', '10s']";

type Change = fn(&mut Measurements);

fn is(point: &PointInfo, key: &str, value: &str) -> bool {
    point.setting(key).is_some_and(|setting| setting.to_string().trim_matches('"') == value)
}

/// Measurements that only just bear the paper out.
fn as_the_paper_says(point: &PointInfo) -> Measurements {
    let mut run = Measurements::default();
    (run.deliveries.expected, run.load.window, run.links.peer_seconds) = (100, Span::from_secs(1), 1.0);
    run.deliveries.all.direct.record_many(Span::from_millis(80), 100);
    run.deliveries.all.within_3_hops = 51;
    run.links.uplink_bytes = if is(point, "peers", "4000") { 11_990 } else { 10_000 };
    run.load.server_datagrams = if is(point, "scheme", "server") { 1000 } else { 249 };
    if is(point, "schemes.vsm.aggregators", "false") && !is(point, "peers", "100") {
        saturate(&mut run);
    }
    let metric = Metric::new("server_aggregated_pct", Merge::Mean);
    run.metrics.0.push(MetricTally { metric, sum: 1000.0, count: 100, most: None, absence: None });
    let state =
        run.state.insert(StateTally { objects_lost: 7, objects_lost_with_backup: 7, ..Default::default() });
    state.recovery.record(Span::from_secs(2));
    run
}

/// The verdict once `change` has been made to the points that have all of these settings.
fn judge(claim: &str, text: &str, at: &[(&str, &str)], change: Change) -> Verdict {
    let results = made_up(text, |point| {
        let mut run = as_the_paper_says(point);
        if at.iter().all(|(key, value)| is(point, key, value)) {
            change(&mut run);
        }
        vec![Some(run)]
    });
    verdicts(&results).into_iter().find(|verdict| verdict.claim == claim).unwrap()
}

#[track_caller]
fn assert_verdict(claim: &str, text: &str, at: &[(&str, &str)], change: Change, expected: Outcome) {
    let found = judge(claim, text, at, change);
    assert_eq!(found.outcome, expected, "{}", found.evidence);
}

fn deliver_nothing(run: &mut Measurements) {
    run.deliveries.all = Default::default();
}

fn state(run: &mut Measurements) -> &mut StateTally {
    run.state.as_mut().unwrap()
}

#[test]
fn v1_names_both_the_share_of_the_expected_and_that_of_the_delivered() {
    let evidence = judge("v1", SCALE, &[("peers", "100")], |run| run.deliveries.expected *= 2).evidence;
    for wanted in
        ["25.5% of the expected", "50% are missed", "within_3_hops_pct, 51%, counts only those that arrive"]
    {
        assert!(evidence.contains(wanted), "{evidence}");
    }
}

#[test]
fn v1_needs_over_half_at_every_point() {
    assert_verdict("v1", SCALE, &[], |_| {}, YES);
    assert_verdict("v1", SCALE, &[("peers", "100")], |run| run.deliveries.all.within_3_hops = 50, NO);
    assert_verdict("v1", SCALE, &[("peers", "100")], |run| run.deliveries.expected *= 2, NO);
    assert_verdict("v1", SCALE, &[("peers", "100")], deliver_nothing, OPEN);
    assert_verdict("v1", &SCALE.replace("\"in-aoi\"", "\"anywhere\""), &[], |_| {}, OPEN);
}

#[test]
fn v2_needs_a_steady_uplink_at_one_density() {
    assert_verdict("v2", SCALE, &[], |_| {}, YES);
    assert_verdict("v2", SCALE, &[("peers", "4000")], |run| run.links.uplink_bytes = 12_010, NO);
    assert_verdict("v2", SCALE, &[], saturate, NO);
    assert_verdict("v2", &SCALE.replace("peers_per_km2 = 16", "size = 5000"), &[], |_| {}, OPEN);
    assert_verdict("v2", &SCALE.replace("4000]", "2000]"), &[], |_| {}, OPEN);
}

#[test]
fn v3_needs_peers_to_carry_every_crowd_that_saturates_without_them() {
    let aggregated = |peers| [("schemes.vsm.aggregators", "true"), ("peers", peers)];
    assert_verdict("v3", CROWD, &[], |_| {}, YES);
    assert_verdict("v3", CROWD, &aggregated("300"), saturate, NO);
    assert_verdict("v3", CROWD, &aggregated("300"), |run| run.deliveries.expected = 102, NO);
    assert_verdict("v3", CROWD, &aggregated("200"), |run| run.metrics.0[0].count = 99, NO);
    assert_verdict("v3", CROWD, &aggregated("200"), |run| run.metrics.0.clear(), NO);
    assert_verdict("v3", CROWD, &aggregated("200"), deliver_nothing, OPEN);
    assert_verdict("v3", CROWD, &[], |run| run.load.overloads.clear(), OPEN);
}

#[test]
fn v4_forgives_only_what_was_lost_with_its_backup_and_says_how_much() {
    let one = [("scheme", "vsm"), ("churn.mean_session", "10s")];
    assert_verdict("v4", CHURN, &[("scheme", "server")], |run| state(run).trades_torn = 1, YES);
    assert!(
        judge("v4", CHURN, &[], |_| {})
            .evidence
            .contains("21 objects were lost in all: 21 where an owner and its backups crashed within")
    );
    assert_verdict("v4", CHURN, &one, |run| state(run).double_owned = 1, NO);
    assert_verdict("v4", CHURN, &one, |run| state(run).trades_torn = 1, NO);
    assert_verdict("v4", CHURN, &one, |run| state(run).objects_lost += 1, NO);
    assert_verdict(
        "v4",
        CHURN,
        &[],
        |run| *state(run) = StateTally { objects_lost: 1, ..Default::default() },
        NO,
    );
    assert_verdict("v4", CHURN, &[], |run| state(run).recovery.clear(), OPEN);
    assert_verdict("v4", CHURN, &one, |run| run.state = None, OPEN);
}

#[test]
fn v5_needs_under_a_quarter_wherever_peers_come_and_go() {
    let at = |scheme, session| [("scheme", scheme), ("churn.mean_session", session)];
    assert_verdict("v5", CHURN, &at("vsm", "off"), |run| run.load.server_datagrams = 900, YES);
    assert_verdict("v5", CHURN, &at("vsm", "30s"), |run| run.load.server_datagrams = 250, NO);
    assert_verdict("v5", CHURN, &at("server", "10s"), |run| run.load.server_datagrams = 996, NO);
    assert_verdict("v5", CHURN, &at("server", "10s"), deliver_nothing, OPEN);
    assert_verdict("v5", &CHURN.replace(", '30s', '10s'", ""), &[], |_| {}, OPEN);
}
