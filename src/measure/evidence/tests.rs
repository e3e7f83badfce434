//! Causes and patterns, in whole simulations of the built-in schemes.

use super::Cause;
use crate::measure::{Clue, Measurements};
use crate::random::Seed;
use crate::testing::{column, pick, simulate};

const SCHEMES: [&str; 5] = ["aop", "p2p", "server", "tick", "vsm"];

/// PEERBENCH_CASES asks for more of them.
#[test]
fn of_a_hundred_healthy_runs_with_random_loss_at_most_one_gets_a_clue() {
    let cases = std::env::var("PEERBENCH_CASES").map_or(100, |cases| cases.parse().unwrap());
    let mut blamed = Vec::new();
    for seed in 0..cases {
        let rng = &mut Seed::of_run(seed, 26).rng();
        let text = format!(
            "scheme = '{}'\nseed = {seed}\npeers = {}\nworld.peers_per_km2 = {}\nduration = '6s'\npositions.share = {}
            movement.model = '{}'\nnetwork = {{ uplink = '5Mbit/s', loss_pct = {}, jitter = '{}ms' }}",
            SCHEMES[seed as usize % 5],
            pick(rng, &[10, 25, 50]),
            pick(rng, &[16, 50]),
            pick(rng, &[true, false]),
            pick(rng, &["static", "waypoint"]),
            pick(rng, &[1, 2, 5, 10]),
            pick(rng, &[0, 5]),
        );
        let measured = simulate(&text);
        if !measured.clues().is_empty() {
            blamed.push(format!("{text}\n{:?}", measured.evidence));
        }
    }
    assert!(blamed.len() as u64 <= cases / 100, "{}", blamed.join("\n\n"));
}

#[test]
fn the_causes_add_up_to_the_misses_and_none_is_given_that_the_world_lacks() {
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..60 {
        let rng = &mut Seed::of_run(seed, 27).rng();
        let (loss, uplink, session) =
            (pick(rng, &[0, 5]), pick(rng, &["8kbit/s", "unlimited"]), pick(rng, &["off", "10s"]));
        let fault = pick(
            rng,
            &[
                "",
                "{ kind = 'restart', at = '4s', lasts = '1s' }",
                "{ kind = 'cut', share_pct = 30, at = '4s', lasts = '1s' }",
            ],
        );
        let text = format!(
            "scheme = '{}'\nseed = {seed}\npeers = 16\nworld.size = 700\nwarmup = '2s'\nduration = '5s'\nfaults = [{fault}]
            churn = {{ mean_session = '{session}', crash_pct = 50 }}\nevents.reliable_pct = {}
            network = {{ loss_pct = {loss}, uplink = '{uplink}', queue_limit = '{}', nat = '{}' }}",
            SCHEMES[seed as usize % 5],
            pick(rng, &[0, 30]),
            pick(rng, &["200ms", "60s"]),
            pick(rng, &["none", "symmetric"]),
        );
        let measured = simulate(&text);
        let causes = measured.causes();
        assert_eq!(causes.missed.values().sum::<u64>(), measured.deliveries.missed(), "{text}");
        assert_eq!(causes.holders.values().sum::<u64>(), causes.of(Cause::NeverSent));
        assert_eq!(causes.of(Cause::Unfinished) as f64, column(&measured, "unfinished"));
        let impossible = [
            (Cause::Lost, loss == 0 && uplink == "unlimited"),
            (Cause::QueueFull, uplink == "unlimited"),
            (Cause::Fault, fault.is_empty()),
            (Cause::NodeGone, session == "off" && !fault.contains("restart")),
            (Cause::Unknown, true),
        ];
        assert!(impossible.iter().all(|(cause, is)| !is || causes.of(*cause) == 0), "{causes:?}\n{text}");
        seen.extend(Cause::ALL.into_iter().filter(|cause| causes.of(*cause) > 0));
    }
    assert_eq!(seen.len(), 6, "{seen:?}");
}

fn relayed(settings: &str) -> Measurements {
    simulate(&format!("scheme = 'server'\npeers = 40\nworld.size = 900\nduration = '5s'\n{settings}"))
}

#[test]
fn where_there_is_one_cause_every_miss_has_it() {
    let worlds = [
        ("network.loss_pct = 5", Cause::Lost),
        ("network = { downlink = '8kbit/s', queue_limit = '100ms' }", Cause::QueueFull),
        ("network = { downlink = '8kbit/s' }", Cause::Unfinished),
        ("faults = [{ kind = 'restart', at = '4s', lasts = '1s' }]", Cause::Fault),
    ];
    for (settings, cause) in worlds {
        let measured = relayed(settings);
        assert!(measured.deliveries.missed() > 100);
        assert_eq!(measured.causes().of(cause), measured.deliveries.missed(), "{:?}", measured.causes());
    }
}

#[test]
fn a_slow_class_and_a_lossy_one_are_named() {
    let with = |access| {
        relayed(&format!(
            "network.classes = [{{ share_pct = 80 }}, {{ name = 'far', share_pct = 20, {access} }}]"
        ))
    };
    let (slow, lossy) = (with("delay = '100ms'"), with("loss_pct = 20"));
    let is_far = |common: &_| matches!(common, super::Common::Group { name, .. } if name == "far");
    assert!(matches!(slow.clues()[0].1, Clue::Pattern(pattern) if is_far(&pattern.common[0])));
    assert!(matches!(lossy.clues()[0].1, Clue::Group { name: "far", .. }));
    assert_eq!(["p99_ms", "worst_peer_p99_ms"].map(|name| column(&slow, name)), [240.0; 2]);
}
