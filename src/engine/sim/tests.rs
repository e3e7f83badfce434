use super::partition::Partition;
use super::{Options, simulate};
use crate::engine::run_setup::RunSetup;
use crate::testing::scenario;

const WORLD: &str = "peers = 600\nwarmup = '1s'\nduration = '1500ms'\ndrain = '1s'\nworld.size = 6000
movement.model = 'waypoint'\nnetwork.uplink = '256kbit/s'\n";

/// All that is stored of a run.
fn stored(text: &str, threads: usize) -> String {
    let output = simulate(&scenario(text), 0, Options { threads, ..Options::default() }).unwrap();
    serde_json::to_string(&(output.measurements, output.seconds, output.log, output.scene)).unwrap()
}

#[test]
fn a_run_is_the_same_on_any_number_of_threads() {
    let objects = "objects = { count = 100, update_rate = 0.5, trade_rate = 0.5 }";
    let churn = "churn = { mean_session = '10s', crash_pct = 50 }";
    for (settings, shards) in [
        ("scheme = 'server'\nnetwork.delay = '60ms'\nserver.cost_per_datagram = '200us'".into(), 7),
        ("scheme = 'aop'\nnetwork.delay = '30ms'\nnetwork.jitter = '5ms'\nnetwork.loss_pct = 3".into(), 6),
        ("scheme = 'tick'\nnetwork.downlink = '32kbit/s'\nevents.reliable_pct = 20".into(), 4),
        ("scheme = 'aop'\nnetwork.nat = 'cone'\nnetwork.keepalive = '1s'\npositions.share = true".into(), 4),
        (format!("scheme = 'vsm'\n{objects}\n{churn}"), 4),
        (format!("scheme = 'vsm'\n{objects}\nnetwork.delay = '0s'"), 1),
    ] {
        let text = format!("{WORLD}{settings}");
        let hop = RunSetup::new(&scenario(&text), 0).network.shortest_delay();
        assert_eq!(Partition::new(hop, 600, 7).shards, shards, "{settings}");
        let alone = stored(&text, 1);
        assert!([2, 7].iter().all(|threads| stored(&text, *threads) == alone), "{settings}");
    }
}

#[test]
fn a_run_tells_its_progress_and_ends_when_it_is_told_to() {
    let reached = std::sync::Mutex::new(0.0);
    let on_progress = &|share| {
        *reached.lock().unwrap() = share;
        share < 0.5
    };
    let outcome = simulate(&scenario(WORLD), 0, Options { threads: 3, on_progress, ..Options::default() });
    assert!(matches!(outcome, Err(crate::engine::Stopped::Interrupted)));
    assert!((0.5..0.6).contains(&*reached.lock().unwrap()));
}
