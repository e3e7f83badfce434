//! Aggregators come, carry a crowd, survive their own failure, and go.

use super::trial::{Trial, busiest_aggregator, run, run_with};
use crate::ids::NodeId;
use crate::measure::Status;
use crate::testing::{column, simulate};
use crate::units::Span;

/// Of 100 peers, 80 are all in sight of each other.
pub(super) const CROWD: &str =
    "peers = 100\nwarmup = '7s'\nworld = { size = 700, aoi_radius = 20 }\nevents.aoe_radius = 10
movement.model = 'hotspots'\nmovement.hotspots.share_pct = 80\nmovement.hotspots.radius = 12";

fn aggregators(trial: &Trial) -> Vec<usize> {
    trial.seconds.iter().map(|views| views.values().map(|view| view.spheres.len()).sum()).collect()
}

fn by_server_pct(trial: &Trial) -> f64 {
    trial.measured.metrics.value("server_aggregated_pct").unwrap()
}

#[track_caller]
pub(super) fn assert_served(trial: &Trial) {
    assert_eq!(trial.measured.status(), Status::Ok);
    assert!(trial.missed_pct() <= 0.5, "{}% missed", trial.missed_pct());
    assert!(trial.p99_ms() <= 400.0, "p99 {} ms", trial.p99_ms());
    assert!(trial.consistency_pct() >= 99.0, "{}% known", trial.consistency_pct());
    assert_eq!(trial.measured.deliveries.duplicates, 0);
}

#[test]
fn peers_carry_a_crowd_that_saturates_without_aggregators() {
    let alone = run(&format!("{CROWD}\nduration = '3s'\nschemes.vsm.aggregators = false"));
    assert_eq!(alone.measured.status(), Status::SaturatedUplink);
    let helped = run(&format!("{CROWD}\nduration = '3s'"));
    assert_served(&helped);
    assert!(by_server_pct(&helped) <= 10.0);
}

#[test]
fn the_server_aggregates_where_no_peer_can() {
    let trial = run(&format!("{CROWD}\nduration = '2s'\nschemes.vsm.capable_uplink = '1Gbit/s'"));
    assert_served(&trial);
    assert_eq!(by_server_pct(&trial), 100.0);
    assert!(
        crate::testing::notes(&trial.measured).concat().contains("the server did most of the aggregating")
    );
}

/// The crowd has left once no peer would need over 70% of its uplink on its own.
#[test]
fn aggregators_dissolve_within_15_seconds_of_their_crowds_leaving() {
    let leaving = format!("{CROWD}\nmovement.speed = 6\nmovement.hotspots.disperse_at = '8s'");
    let trial = run(&format!("{leaving}\nduration = '50s'"));
    assert_served(&trial);
    assert!(
        trial
            .seconds
            .last()
            .unwrap()
            .values()
            .all(|view| view.spheres.is_empty() && view.aggregator.is_none())
    );
    let dissolved = 7 + aggregators(&trial).iter().rposition(|&count| count > 0).unwrap() + 1;
    let alone = format!(
        "{leaving}\nscheme = 'vsm'\nevents.placement = 'in-aoi'\nnetwork.uplink = '1Gbit/s'\nduration = '2s'"
    );
    let earlier = simulate(&alone.replace("'7s'", &format!("'{}s'", dissolved - 15)));
    assert!(column(&earlier, "uplink_max_kbps") > 0.7 * 256.0, "they dissolved at {dissolved} s");
}

#[test]
fn a_crowd_misses_nothing_while_its_peers_and_aggregators_leave() {
    let trial = run(&format!("{CROWD}\nduration = '10s'\nchurn.mean_session = '30s'"));
    assert!(trial.missed_pct() <= 0.5, "{}% missed", trial.missed_pct());
}

/// The busiest aggregator goes 0.3 s into the window. Its clients would wait for it until 2.3 s.
fn assert_backup_takes_over(crashes: bool, by_second: usize, most_missed_pct: f64) {
    let world = format!("{CROWD}\nduration = '4s'");
    let (gone, clients) = busiest_aggregator(&run(&format!("{CROWD}\nduration = '1s'")).seconds[0]);
    let crash = format!(
        "faults = [{{ kind = 'crash', at = '7300ms', lasts = '3700ms', peers = [{}] }}]",
        gone.index()
    );
    let trial = if crashes {
        run(&format!("{world}\n{crash}"))
    } else {
        run_with(&world, Some((gone, Span::from_millis(7300))))
    };
    let later = &trial.seconds[by_second];
    assert!(later.values().all(|view| view.aggregator != Some(gone)));
    let is_new_aggregator = |node: NodeId| trial.seconds[0][&node].spheres.is_empty();
    let inherited = clients.iter().filter(|client| later[client].aggregator.is_some_and(is_new_aggregator));
    // Other spheres may have won some of them meanwhile.
    assert!(inherited.count() * 2 > clients.len(), "of {clients:?}");
    assert!(clients.iter().all(|client| later[client].aggregator.is_some()));
    assert!(trial.missed_pct() <= most_missed_pct, "{}% missed", trial.missed_pct());
}

#[test]
fn the_backup_takes_over_from_an_aggregator_that_crashes() {
    assert_backup_takes_over(true, 2, 25.0);
}

#[test]
fn the_backup_takes_over_at_once_from_an_aggregator_that_leaves() {
    // The oracle goes on expecting its own deliveries and events, which are 2% of all.
    assert_backup_takes_over(false, 1, 2.5);
}

#[test]
fn a_crowd_keeps_its_aggregators_through_a_restart_and_a_pause() {
    let faults =
        "{ kind = 'restart', at = '8s', lasts = '1s' }, { kind = 'pause', at = '11s', lasts = '4s' }";
    let trial = run(&format!("{CROWD}\nduration = '10s'\nfaults = [{faults}]"));
    assert_served(&trial);
    let counts = aggregators(&trial);
    assert!(counts[0] > 1 && counts.iter().all(|count| *count == counts[0]), "{counts:?}");
}

#[test]
fn a_restarted_gateway_finds_peers_to_aggregate_a_new_crowd() {
    let early = CROWD.replace("'7s'", "'2s'").replace("size = 700", "size = 300");
    let gathering = "movement.speed = 10\nmovement.hotspots.gather_at = '4s'";
    let restart = "faults = [{ kind = 'restart', at = '2500ms', lasts = '1s' }]";
    let trial = run(&format!("{early}\n{gathering}\nduration = '16s'\n{restart}"));
    assert!(aggregators(&trial).last() > aggregators(&trial).first(), "{:?}", aggregators(&trial));
    assert!(by_server_pct(&trial) <= 10.0, "{}", by_server_pct(&trial));
}

#[test]
fn a_crowd_comes_back_from_a_long_cut() {
    for share in [30, 100] {
        let cut = format!("faults = [{{ kind = 'cut', share_pct = {share}, at = '9s', lasts = '5s' }}]");
        let trial = run(&format!("{CROWD}\nduration = '17s'\n{cut}"));
        assert!(column(&trial.measured, "back_to_normal_s") <= 8.0, "{cut}");
        assert_eq!(column(&trial.measured, "peers_never_back"), 0.0, "{cut}");
        assert!(by_server_pct(&trial) <= 10.0, "{cut}");
    }
}
