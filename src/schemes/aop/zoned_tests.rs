//! AoP and client/server on superpeers, in whole simulations.

use super::{Aop, ClientServer};
use crate::cli::check_conformance;
use crate::measure::{Measurements, Status};
use crate::testing::{column, notes, simulate};

/// Sixteen zones, so that most peers are near a border.
const WORLD: &str = "peers = 100\nworld.size = 2000\nnetwork.uplink = '2Mbit/s'";
const WALKERS: &str = "movement = { model = 'waypoint', speed = 15 }\npositions.share = true";
const DESIGNS: [(&str, &str); 4] = [
    ("server", ""),
    ("server", "bucket = '50ms',"),
    ("aop", ""),
    ("aop", "member_updates = 'direct', members = 'needed', budget = 'all',"),
];

fn run((scheme, keys): (&str, &str), world: &str) -> Measurements {
    let design = format!("schemes.{scheme} = {{ {keys} coordinator = 'superpeers', zone = 500 }}");
    simulate(&format!("scheme = '{scheme}'\n{design}\n{world}"))
}

fn changes(measured: &Measurements) -> f64 {
    measured.metrics.value("superpeer_changes").unwrap_or(0.0)
}

#[test]
fn both_conform_with_one_zone_or_many() {
    for zone in [300, 1000, 5000] {
        let keys = |scheme| format!("schemes.{scheme} = {{ coordinator = 'superpeers', zone = {zone} }}");
        check_conformance::<Aop>(&[&keys("aop"), "positions.share=true", "duration=1s"]).unwrap();
        check_conformance::<ClientServer>(&[&keys("server"), "positions.share=true", "duration=1s"]).unwrap();
    }
}

#[test]
fn walkers_cross_borders_and_miss_nothing_and_the_server_carries_none_of_it() {
    for design in DESIGNS {
        let measured = run(design, &format!("{WORLD}\n{WALKERS}"));
        let flaws = ["missed", "duplicates", "unseen_pct", "ghost_pct", "via_server_pct"];
        assert_eq!(flaws.map(|it| column(&measured, it)), [0.0; 5], "{design:?}");
        assert_eq!(changes(&measured), 0.0);
        let hops = column(&measured, "hops_mean");
        assert!(if design.0 == "aop" { hops < 1.3 } else { (1.8..2.0).contains(&hops) }, "{design:?} {hops}");
    }
}

#[test]
fn they_play_on_while_the_server_is_away() {
    for design in DESIGNS {
        let fault = "faults = [{ kind = 'restart', at = '4s', lasts = '5s' }]";
        let measured = run(design, &format!("{WORLD}\n{WALKERS}\n{fault}"));
        assert_eq!(["missed", "duplicates"].map(|it| column(&measured, it)), [0.0; 2], "{design:?}");
    }
}

#[test]
fn a_crashed_superpeer_is_replaced_within_3_s_even_without_the_server() {
    // The first to come are elected, so of any half some are superpeers.
    for (design, server) in DESIGNS
        .into_iter()
        .flat_map(|it| ["", "{ kind = 'pause', at = '5s', lasts = '7s' }"].map(|server| (it, server)))
    {
        let faults =
            format!("faults = [{{ kind = 'crash', at = '6s', lasts = '10s', share_pct = 30 }}, {server}]");
        let text = format!(
            "{WORLD}\nduration = '14s'\nload.stages = [{{ over = '6s' }}, {{ name = 'after', over = '7s' }}, {{ over = '1s' }}]\nload.start_pct = 100\n{faults}"
        );
        let measured = run(design, &text);
        let after = measured.of_phase(measured.phases.iter().find(|it| it.name == "after").unwrap());
        assert!(changes(&measured) >= 2.0 && column(&measured, "duplicates") == 0.0);
        assert_eq!(column(&after, "missed"), 0.0, "{design:?} {server}");
    }
}

#[test]
fn a_superpeer_that_leaves_hands_over_with_no_loss() {
    for design in DESIGNS {
        let stages =
            "load = { start_pct = 100, stages = [{ online_pct = 20, over = '8s' }, { over = '2s' }] }";
        let measured = run(design, &format!("{WORLD}\n{WALKERS}\n{stages}"));
        assert!(changes(&measured) >= 5.0, "{}", changes(&measured));
        assert!(column(&measured, "missed_pct") < 0.02, "{design:?} {}", column(&measured, "missed"));
        assert_eq!(column(&measured, "duplicates"), 0.0);
    }
}

#[test]
fn the_strongest_peers_are_elected() {
    let classes =
        "network.classes = [{ share_pct = 80, uplink = '32kbit/s' }, { share_pct = 20, uplink = '2Mbit/s' }]";
    let measured = run(DESIGNS[0], &format!("peers = 100\nworld.size = 2000\n{classes}"));
    assert_eq!((measured.status(), column(&measured, "missed")), (Status::Ok, 0.0), "{:?}", notes(&measured));
    assert!(column(&measured, "p99_ms") < 41.0);
}

#[test]
fn an_overloaded_superpeer_makes_way() {
    let measured =
        run(DESIGNS[0], "peers = 60\nworld.size = 500\nnetwork.uplink = '2Mbit/s'\nevents.rate = 3");
    assert!(changes(&measured) >= 2.0, "{}", changes(&measured));
    assert_eq!(column(&measured, "duplicates"), 0.0);
}

#[test]
fn a_peer_that_is_cut_off_alone_deposes_no_one() {
    let fault = "faults = [{ kind = 'cut', at = '4s', lasts = '6s', peers = [1] }]";
    assert!(changes(&run(DESIGNS[0], &format!("{WORLD}\n{fault}"))) <= 2.0);
}
