//! Links, places and NAT against their closed forms, in whole simulations.

use crate::measure::{Measurements, Status};
use crate::testing::{assert_near, column, notes, simulate};

/// 20 peers that all see each other's 4 events a second, so each gets 76 datagrams of 62 bytes: 37.7 kbit/s.
fn run(scheme: &str, settings: &str) -> Measurements {
    simulate(&format!(
        "scheme = '{scheme}'\npeers = 20\nworld.size = 100\nnetwork.uplink = '1Mbit/s'\n{settings}"
    ))
}

const DOWN_KBPS: f64 = 76.0 * 62.0 * 8e-3;

#[test]
fn a_downlink_delays_what_it_can_carry_and_is_saturated_by_more() {
    let roomy = run("p2p", "network.downlink = '1Mbit/s'\nnetwork.burst_bytes = 0");
    assert_near(&roomy, "downlink_mean_kbps", DOWN_KBPS);
    let added = column(&roomy, "mean_ms") - column(&run("p2p", "network.burst_bytes = 0"), "mean_ms");
    assert!(roomy.status() == Status::Ok && (0.49..0.6).contains(&added), "{added}");

    let full = run("server", "network.downlink = '30kbit/s'");
    assert_near(&full, "downlink_max_kbps", 30.0);
    assert_eq!(full.status(), Status::SaturatedDownlink);
    assert!(column(&full, "missed") > 0.0 && column(&full, "missed") == column(&full, "unfinished"));
}

#[test]
fn a_bounded_queue_of_any_kind_sheds_its_overload_and_is_still_saturated() {
    let half = DOWN_KBPS / 2.0;
    for (settings, status) in [
        (format!("network.downlink = '{half}kbit/s'"), Status::SaturatedDownlink),
        (format!("server.uplink = '{}kbit/s'", half * 20.0), Status::SaturatedServer),
    ] {
        let measured = run("server", &format!("{settings}\nnetwork.queue_limit = '100ms'"));
        assert_near(&measured, "missed_pct", 50.0);
        assert!(measured.status() == status && column(&measured, "max_ms") < 170.0, "{settings}");
        assert!(!notes(&measured).concat().contains("no modelled loss"), "{:?}", notes(&measured));
    }
    let rests = run("tick", "server.uplink = '1Mbit/s'\nnetwork.queue_limit = '10ms'");
    assert_eq!(rests.status(), Status::SaturatedServer, "it is idle for most of each tick");
    assert_eq!(rests.metrics.value("overrun_ticks_pct"), Some(0.0), "the processor is not to blame");
}

#[test]
fn a_queue_that_drops_only_in_bursts_says_so() {
    let measured =
        run("server", "server.uplink = '2Mbit/s'\nnetwork.burst_bytes = 0\nnetwork.queue_limit = '1ms'");
    assert!(measured.status() == Status::Ok && column(&measured, "queue_drops") > 1000.0);
    assert!(notes(&measured).concat().contains("see network.queue_limit"));
}

#[test]
fn a_busy_server_sends_late_and_drops_none_of_it() {
    let measured = run(
        "tick",
        "schemes.tick.cost_per_tick = '10ms'\nnetwork.queue_limit = '5ms'\npositions.rate = 7\nevents.rate = 7",
    );
    assert_near(&measured, "downlink_mean_kbps", column(&measured, "downlink_max_kbps"));
    assert!(
        column(&measured, "unseen_pct") == 0.0 && column(&measured, "missed_pct") < 20.0,
        "a tenth of the inputs meet a tick"
    );
}

#[test]
fn the_server_pays_for_each_byte_in_and_out() {
    let measured = run("server", "server.cost_per_kilobyte = '1ms'");
    let megabits = column(&measured, "server_in_mbps") + column(&measured, "server_out_mbps");
    assert_near(&measured, "server_busy_pct", megabits * 125.0 / 10.0);
}

#[test]
fn bursty_loss_has_its_share_on_each_hop_and_at_each_end() {
    let long = "duration = '300s'";
    assert_near(
        &run("p2p", &format!("{long}\nnetwork.loss_pct = 10\nnetwork.loss_burst = '200ms'")),
        "missed_pct",
        10.0,
    );
    let wifi = "network.classes = [{ share_pct = 100, delay = '15ms', loss_pct = 10, loss_burst = '50ms' }]";
    let measured = run("p2p", &format!("{long}\n{wifi}"));
    assert_near(&measured, "missed_pct", 19.0);
    assert_eq!(column(&measured, "mean_ms"), 50.0);
}

const SITES: &str = "[network.latency_matrix]\nsites = ['a', 'b', 'c']\ndelays = [[2, 10, 30], [12, 4, 50], [34, 54, 0]]\nround_trip = false";

#[test]
fn pinned_sites_give_their_matrixs_sums() {
    let pins = format!("{SITES}\nserver_site = 'A'\nmeasuring_site = 3\npeer_sites = {{ b = 1 }}");
    let (server, mesh) = (run("server", &pins), run("p2p", &pins));
    assert_eq!([&server, &mesh].map(|it| column(it, "measuring_mean_ms")), [12.0 + 30.0, 50.0]);
    assert_near(&server, "p50_ms", 12.0 + 10.0);
    assert_near(&mesh, "p50_ms", 4.0);
    assert_near(&mesh, "max_ms", 54.0);
    assert!(
        notes(&server).is_empty()
            && notes(&run("server", SITES))[0].starts_with("the seed put the server at the site")
    );
}

#[test]
fn nat_relays_only_what_a_symmetric_one_cannot_reach() {
    let relayed = run("p2p", "network.nat = 'symmetric'\nnetwork.keepalive = '1s'");
    let columns = ["mean_ms", "hops_mean", "via_server_pct", "relayed_pct", "introductions", "missed"];
    assert_eq!(columns.map(|it| column(&relayed, it)), [40.0, 2.0, 100.0, 100.0, 0.0, 0.0]);
    assert_near(&relayed, "server_out_mbps", 20.0 * 76.0 * 66.0 * 8e-6);
    assert_eq!(
        columns.map(|it| column(&run("p2p", "network.nat = 'cone'"), it)),
        [20.0, 1.0, 0.0, 0.0, 0.0, 0.0]
    );

    let classes = "network.classes = [{ share_pct = 50, nat = 'none' }, { share_pct = 25, nat = 'cone' }, { share_pct = 25, nat = 'symmetric' }]";
    assert_near(&run("p2p", classes), "relayed_pct", 100.0 * (5.0 * 4.0 + 2.0 * 25.0) / (20.0 * 19.0));
}

#[test]
fn an_idle_mapping_expires_and_costs_a_new_introduction_unless_it_is_kept_alive() {
    let idle = |settings: &str| {
        let pair = "scheme = 'p2p'\npeers = 2\nworld.size = 100\nevents.rate = 0.1\nduration = '100s'\nwarmup = '20s'";
        let measured = simulate(&format!("{pair}\nnetwork.nat = 'cone'\n{settings}"));
        ["mean_ms", "introductions", "missed"].map(|it| column(&measured, it))
    };
    assert_eq!(
        idle("network.nat_timeout = '500ms'"),
        [80.0, 20.0, 0.0],
        "three hops to meet, and one to send"
    );
    assert_eq!(idle("network.nat_timeout = '30s'"), [20.0, 0.0, 0.0]);
    assert_eq!(idle("network.nat_timeout = '500ms'\nnetwork.keepalive = '400ms'"), [20.0, 0.0, 0.0]);
}

#[test]
fn an_introduction_that_is_lost_is_asked_for_again() {
    let measured = run(
        "p2p",
        "network.nat = 'cone'\nnetwork.nat_timeout = '10ms'\nnetwork.loss_pct = 10\nevents.rate = 0.2\nduration = '100s'\ndrain = '20s'",
    );
    assert!((8.5..11.5).contains(&column(&measured, "missed_pct")) && column(&measured, "p90_ms") > 500.0);
}

#[test]
fn reliable_messages_and_objects_pass_any_nat() {
    for nat in ["cone", "symmetric"] {
        let objects =
            "objects = { count = 20, update_rate = 1, trade_rate = 0.5 }\nmovement.model = 'waypoint'";
        let measured = run("vsm", &format!("network.nat = '{nat}'\n{objects}"));
        let harm = ["missed", "objects_lost", "double_owned", "trades_torn"];
        assert!(
            column(&measured, "trades_committed") > 50.0
                && harm.iter().all(|it| column(&measured, it) == 0.0),
            "{nat}"
        );
    }
}
