//! The service that all built-in schemes give alike, and what each pays for it.

use crate::measure::{Measurements, Status};
use crate::testing::{assert_near, column, notes, simulate};

fn run(scheme: &str, settings: &str) -> Measurements {
    let world = "peers = 80\nduration = '4s'\nworld.size = 1500\nevents.placement = 'in-aoi'\nnetwork.uplink = '1Mbit/s'";
    simulate(&format!("scheme = '{scheme}'\n{world}\n{settings}"))
}

/// Each design, with the time that a position spends on its way.
const DESIGNS: [(&str, &str, f64); 10] = [
    ("server", "", 40.0),
    ("server", "schemes.server.bucket = '100ms'", 90.0),
    ("aop", "", 40.0),
    ("aop", "schemes.aop = { member_updates = 'batched', bucket = '100ms' }", 90.0),
    ("aop", "schemes.aop = { member_updates = 'direct' }", 20.0),
    ("aop", "schemes.aop = { member_updates = 'direct', members = 'needed', budget = 'all' }", 20.0),
    ("p2p", "schemes.p2p.member_updates = 'each-move'", 40.0),
    ("p2p", "", 20.0),
    ("vsm", "", 20.0),
    ("tick", "", 65.0),
];

#[test]
fn with_shared_positions_every_scheme_shows_all_and_only_those_around() {
    for (scheme, design, transit) in DESIGNS {
        for movement in ["static", "waypoint"] {
            let measured =
                run(scheme, &format!("positions.share = true\nmovement.model = '{movement}'\n{design}"));
            let flaws = ["missed", "duplicates", "unseen_pct", "ghost_pct", "postdated_pct"];
            assert_eq!(flaws.map(|it| column(&measured, it)), [0.0; 5], "{scheme} {design} {movement}");
            assert_near(&measured, "age_mean_ms", transit + 125.0);
        }
    }
}

#[test]
fn a_leaver_is_hidden_at_once_and_one_that_crashes_after_a_while() {
    for (scheme, design, _) in DESIGNS {
        let ghosts = |crash_pct| {
            let churn = format!("churn = {{ mean_session = '15s', crash_pct = {crash_pct} }}");
            column(&run(scheme, &format!("positions.share = true\n{churn}\n{design}")), "ghost_pct")
        };
        let (clean, crashed) = (ghosts(0), ghosts(100));
        assert!(clean < 1.5 && (3.0..12.0).contains(&crashed), "{scheme} {design}: {clean} {crashed}");
    }
}

#[test]
fn a_bucket_adds_half_its_length_and_sends_one_datagram() {
    let busy = "events.rate = 20";
    let (at_once, held) =
        (run("server", busy), run("server", &format!("{busy}\nschemes.server.bucket = '100ms'")));
    assert_near(&held, "mean_ms", 90.0);
    assert_near(&held, "server_datagrams_per_s", 80.0 * (24.0 + 10.0));
    assert!(
        column(&held, "missed") == 0.0
            && column(&held, "server_out_mbps") < column(&at_once, "server_out_mbps") * 0.6
    );
}

#[test]
fn a_direct_mesh_needs_its_server_only_for_introductions_and_misses_nothing_far_away() {
    let measured = simulate(
        "scheme = 'p2p'\npeers = 80\nnetwork.uplink = '1Mbit/s'\nevents.placement = 'anywhere'\npositions.share = true
        movement = { model = 'waypoint', speed = 40 }\nschemes.p2p.member_updates = 'direct'",
    );
    assert_eq!(["server_out_mbps", "missed", "unseen_pct"].map(|it| column(&measured, it)), [0.0; 3]);
}

const AOP_AT_ITS_BEST: &str =
    "schemes.aop = { member_updates = 'direct', budget = 'all', members = 'needed' }";

#[test]
fn aop_at_its_best_holds_walkers_on_the_papers_server_with_few_members() {
    let world = "events.placement = 'in-aoi'\nmovement.model = 'waypoint'\nserver.cost_per_datagram = '190us'
        network = { keepalive = '1s', uplink = '256kbit/s' }\npeers = 200";
    let (paper, best) = (simulate(world), simulate(&format!("{world}\n{AOP_AT_ITS_BEST}")));
    let members = |measured: &Measurements| measured.metrics.value("aop_members_mean").unwrap();
    assert_eq!((paper.status(), best.status()), (Status::SaturatedServer, Status::Ok));
    assert!(members(&best) < 10.0, "{}", members(&best));
    assert_eq!(["missed", "via_server_pct"].map(|it| column(&best, it)), [0.0; 2]);
}

#[test]
fn a_budget_that_counts_everything_keeps_a_crowd_within_its_uplinks() {
    let crowd = "peers = 60\nworld.size = 150\nmovement.model = 'waypoint'\nnetwork.keepalive = '250ms'
        events.placement = 'in-aoi'\nduration = '20s'";
    assert_eq!(simulate(crowd).status(), Status::SaturatedUplink);
    for design in ["schemes.aop.budget = 'all'".into(), format!("{AOP_AT_ITS_BEST}\npositions.share = true")]
    {
        let measured = simulate(&format!("{crowd}\n{design}"));
        assert!((26.0..=32.0).contains(&column(&measured, "uplink_max_kbps")), "{design}");
        assert_eq!(
            (measured.status(), column(&measured, "missed")),
            (Status::Ok, 0.0),
            "{:?}",
            notes(&measured)
        );
    }
}

#[test]
fn reliable_events_arrive_once_through_loss_and_the_others_are_not_repeated() {
    for (scheme, design, _) in DESIGNS {
        let lossy =
            "network.loss_pct = 5\nevents.reliable_pct = 50\nmovement.model = 'waypoint'\ndrain = '10s'";
        let measured = run(scheme, &format!("{lossy}\n{design}"));
        let [reliable, all, twice] =
            ["reliable_missed_pct", "missed_pct", "duplicates"].map(|it| column(&measured, it));
        assert!(reliable < 0.2 && all > 2.0 && twice == 0.0, "{scheme} {design}: {reliable} {all} {twice}");
    }
}

#[test]
fn each_event_reaches_those_in_its_own_aoe() {
    for (scheme, design, _) in DESIGNS {
        let [alike, spread] =
            [0, 100].map(|pct| run(scheme, &format!("events.aoe_spread_pct = {pct}\n{design}")));
        assert_eq!(["missed", "duplicates"].map(|it| column(&spread, it)), [0.0; 2], "{scheme} {design}");
        // The mean of (200 + r)² for r from 0 to 200, against 300².
        assert_near(&spread, "expected", column(&alike, "expected") * (1.0 + 1.0 / 27.0));
    }
}
