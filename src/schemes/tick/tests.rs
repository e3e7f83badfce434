//! The snapshot server, in whole simulations.

use crate::measure::{Measurements, Status};
use crate::testing::{assert_near, column, notes, simulate};

/// About 27 peers in each AoI.
fn run(settings: &str) -> Measurements {
    let world =
        "scheme = 'tick'\npeers = 200\nduration = '4s'\nworld.size = 900\nevents.placement = 'in-aoi'";
    simulate(&format!("{world}\nnetwork.uplink = '1Mbit/s'\n{settings}"))
}

const WALKING: &str = "movement.model = 'waypoint'";

#[test]
fn the_mean_age_is_two_delays_half_a_report_period_and_half_a_tick() {
    for (ticks, reports, delay, movement) in [(20, 30, 20, WALKING), (60, 4, 35, ""), (5, 10, 5, WALKING)] {
        let rates = format!("schemes.tick.rate = {ticks}\npositions.rate = {reports}");
        let measured = run(&format!("{rates}\nnetwork.delay = '{delay}ms'\n{movement}"));
        let through_server = f64::from(2 * delay) + 500.0 / f64::from(ticks);
        assert_near(&measured, "age_mean_ms", through_server + 500.0 / f64::from(reports));
        assert_eq!(
            ["missed", "duplicates", "unseen_pct", "ghost_pct"].map(|it| column(&measured, it)),
            [0.0; 4]
        );
        assert_eq!(notes(&measured), [""; 0]);
    }
}

#[test]
fn egress_is_the_sum_of_the_downlinks_and_ingress_that_of_the_uplinks() {
    let measured = run(WALKING);
    assert_near(&measured, "server_out_mbps", column(&measured, "downlink_mean_kbps") * 200.0 / 1e3);
    assert_near(&measured, "server_in_mbps", 200.0 * 8.0 * 62.0 * 8e-6);
}

#[test]
fn a_snapshot_takes_its_headers_and_the_stated_size_for_each_entry() {
    for bytes in [1.0, 10.0] {
        let measured = run(&format!("schemes.tick.entry_bytes = {bytes}\nevents.rate = 0.001"));
        let entries = measured.awareness.as_ref().unwrap().neighbours as f64 / 40.0 / 200.0;
        assert_near(&measured, "downlink_mean_kbps", 20.0 * (32.0 + entries * bytes) * 8e-3);
    }
}

#[test]
fn a_grid_shows_the_same_peers_for_more_bytes() {
    let [radius, grid] =
        ["radius", "grid"].map(|it| run(&format!("schemes.tick.interest = '{it}'\n{WALKING}")));
    assert_eq!(["missed", "unseen_pct", "ghost_pct"].map(|it| column(&grid, it)), [0.0; 3]);
    assert_near(&grid, "age_mean_ms", column(&radius, "age_mean_ms"));
    assert!(column(&grid, "server_out_mbps") > 2.0 * column(&radius, "server_out_mbps"));
}

#[test]
fn under_a_tight_budget_near_peers_stay_fresher_and_no_one_starves() {
    let tight = "schemes.tick.budget = '32kbit/s'\npositions.rate = 30\nevents.rate = 0.2";
    let measured = run(&format!("{tight}\n{WALKING}"));
    let [near, far] = ["age_near_p99_ms", "age_far_p99_ms"].map(|it| column(&measured, it));
    let oldest = measured.ages.as_ref().unwrap().all.percentile(100.0).unwrap();
    assert!(near * 1.5 < far && oldest.as_secs_f64() < 2.0, "{near} {far} {oldest}");
    assert!(column(&measured, "missed") == 0.0 && column(&measured, "unseen_pct") < 0.1);
    assert_near(&measured, "downlink_max_kbps", 32.0);
}

#[test]
fn events_that_fill_the_budget_all_arrive_and_leave_room_for_one_position() {
    let measured = run("schemes.tick.budget = '10kbit/s'\nwarmup = '5s'");
    assert_eq!(["missed", "unseen_pct"].map(|it| column(&measured, it)), [0.0; 2]);
}

#[test]
fn the_point_says_by_how_much_events_overran_the_budget() {
    let measured = run("schemes.tick.budget = '10kbit/s'");
    let excess_pct = column(&measured, "downlink_mean_kbps") * 10.0 - 100.0;
    let told = measured.metrics.value("over_budget_pct").unwrap();
    assert!(excess_pct > 50.0 && (told / excess_pct - 1.0).abs() < 0.03, "{told} for {excess_pct}");
    assert!(notes(&measured).concat().contains("overran the clients' budget: over_budget_pct is"));
    assert_eq!(run("schemes.tick.budget = '500kbit/s'").metrics.value("over_budget_pct"), Some(0.0));
}

#[test]
fn a_tick_that_takes_longer_than_its_period_saturates_the_server() {
    let fits = run("schemes.tick = { cost_per_tick = '10ms', cost_per_entity = '4us' }");
    let entries = fits.awareness.as_ref().unwrap().neighbours as f64 / 4.0 / 10.0;
    assert_near(&fits, "server_busy_pct", (10.0 + entries * 0.004) * 2.0);
    assert_eq!((fits.status(), fits.metrics.value("overrun_ticks_pct")), (Status::Ok, Some(0.0)));
    for cost in ["cost_per_tick = '51ms'", "cost_per_entity = '12us'"] {
        let measured = run(&format!("schemes.tick.{cost}"));
        assert_eq!(
            (measured.status(), measured.metrics.value("overrun_ticks_pct")),
            (Status::SaturatedServer, Some(100.0))
        );
    }
}

#[test]
fn loss_and_reordering_leave_no_ghost_behind() {
    let rough = "network.loss_pct = 30\nnetwork.delay = '80ms'\nnetwork.jitter = '80ms'\nwarmup = '20s'";
    let measured = run(&format!("{rough}\n{WALKING}\nmovement.speed = 15"));
    assert_eq!(column(&measured, "ghost_pct"), 0.0);
}
