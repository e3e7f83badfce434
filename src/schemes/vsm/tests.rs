use crate::testing::simulate;

#[test]
fn a_static_world_gets_each_update_exactly_once() {
    let run = simulate(
        "scheme = 'vsm'\npeers = 200\nduration = '2s'\nevents.placement = 'in-aoi'\nnetwork.uplink = '256kbit/s'",
    );
    assert!(run.expected > 1000);
    assert_eq!((run.missed(), run.duplicates, run.unneeded), (0, 0, 0));
}
