//! All built-in schemes in worlds whose AoIs are cones.

use crate::engine::run_setup::RunSetup;
use crate::engine::sim::simulate_nodes;
use crate::measure::Measurements;
use crate::protocol::Endpoint;
use crate::random::Seed;
use crate::registry::NodeFactory;
use crate::testing::{column, scenario, simulate};
use crate::{Setup, TurnRate};

const WORLD: &str = "peers = 40\nduration = '2s'\nworld.size = 900\npositions.share = true";
const WALKING: &str = "movement.model = 'waypoint'\nmovement.speed = 20";
const AGGREGATED: &str = "scheme = 'vsm'
warmup = '5s'
network.classes = [{ share_pct = 85, uplink = '64kbit/s' }, { share_pct = 15, uplink = '10Mbit/s' }]";
const DESIGNS: [&str; 10] = [
    "scheme = 'server'\nschemes.server.bucket = '100ms'",
    "scheme = 'server'\nschemes.server = { coordinator = 'superpeers', zone = 500 }",
    "scheme = 'aop'",
    "scheme = 'aop'\nschemes.aop = { member_updates = 'batched' }",
    "scheme = 'aop'\nschemes.aop = { member_updates = 'direct', coordinator = 'superpeers', zone = 500 }",
    "scheme = 'p2p'",
    "scheme = 'tick'",
    "scheme = 'tick'\nschemes.tick.interest = 'grid'",
    "scheme = 'vsm'",
    AGGREGATED,
];

fn text(design: &str, angle: u32, settings: &str) -> String {
    format!("{design}\n{WORLD}\nnetwork.uplink = '10Mbit/s'\nworld.aoi_angle = {angle}\n{settings}")
}

fn flaws(measured: &Measurements) -> [f64; 4] {
    ["missed", "duplicates", "unseen_pct", "ghost_pct"].map(|name| column(measured, name))
}

#[test]
fn nothing_is_missed_at_any_turning_rate() {
    for design in DESIGNS {
        for (rate, movement) in [(0, WALKING), (10, WALKING), (90, ""), (240, WALKING), (3600, "")] {
            let measured = simulate(&text(design, 120, &format!("movement.turn_rate = {rate}\n{movement}")));
            assert_eq!(flaws(&measured), [0.0; 4], "{design} at {rate}");
            assert!(design != AGGREGATED || measured.metrics.value("aggregators_max") > Some(0.0));
        }
    }
}

#[test]
fn among_peers_that_neither_move_nor_turn_every_angle_is_served_exactly() {
    for design in DESIGNS.into_iter().filter(|design| !design.contains("grid")) {
        let expected = [1, 180, 359].map(|angle| {
            let measured = simulate(&text(design, angle, "movement.turn_rate = 0"));
            let wrong = ["missed", "duplicates", "unneeded"].map(|name| column(&measured, name));
            let seen = measured.awareness.as_ref().unwrap();
            assert_eq!((wrong, seen.known, seen.ghosts), ([0.0; 3], seen.neighbours, 0), "{design} {angle}");
            column(&measured, "expected")
        });
        assert!(0.0 < expected[0] && expected[0] < expected[1] && expected[1] < expected[2], "{expected:?}");
    }
}

#[test]
fn servers_and_aggregators_send_fewer_positions() {
    let senders = [(DESIGNS[0], "server_out_mbps"), (DESIGNS[6], "server_out_mbps")];
    let peers = [DESIGNS[1], DESIGNS[5], AGGREGATED].map(|design| (design, "uplink_mean_kbps"));
    for (design, load) in senders.into_iter().chain(peers) {
        let [cone, circle] = [60, 360].map(|angle| {
            let settings =
                format!("events.rate = 0\npositions.rate = 10\nmovement.turn_rate = 10\n{WALKING}");
            column(&simulate(&text(design, angle, &settings)), load)
        });
        assert!(cone < circle * 0.9, "{design}: {cone} {circle}");
    }
}

/// Tells each node that peers hardly turn, which takes its margin away.
struct Misinformed(Box<dyn NodeFactory>);

impl NodeFactory for Misinformed {
    fn node(&self, setup: &Setup, seed: Seed) -> Box<dyn Endpoint> {
        let mut setup = setup.clone();
        setup.constants.turn_rate = TurnRate::from_degrees_per_second(0.001);
        self.0.node(&setup, seed)
    }
}

#[test]
fn without_the_margin_for_turning_updates_are_missed_and_peers_unseen() {
    for design in DESIGNS {
        let scenario = scenario(&text(design, 120, ""));
        let nodes = scenario.subject.scheme().unwrap().clone().start(&scenario.constants()).unwrap();
        let measured =
            simulate_nodes(&RunSetup::new(&scenario, 0), &Misinformed(nodes)).unwrap().measurements;
        let [missed, _, unseen, _] = flaws(&measured);
        // Its neighbours in the overlay tell a peer of `vsm` where they are, wherever it faces.
        assert!(missed > 10.0 && (unseen > 0.0 || design == "scheme = 'vsm'"), "{design}: {missed} {unseen}");
    }
}
