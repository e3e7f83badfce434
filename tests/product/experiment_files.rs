//! Experiment files as people write them, and as they get them wrong.

use crate::support::Sandbox;

#[test]
fn a_bad_file_is_refused_with_its_line_and_a_remedy() {
    let cases = [
        ("[events]\n\nin_aop_pc = 80", "x.toml:3:", "did you mean \"in_aop_pct\"?"),
        ("peers = 10\nrepeat = 3", "x.toml:2:", "did you mean \"repeats\"?"),
        ("delay = '5ms'", "x.toml:1:", "did you mean \"network.delay\"?"),
        ("scheme = 'aopp'", "x.toml:1:", "did you mean \"aop\"?"),
        ("[events]\nplacement = 'in_aoi'", "x.toml:2:", "by-aop, in-aoi, at-sender, anywhere"),
        ("[network]\ndelay = 20", "x.toml:2:", "\"20ms\""),
        ("[network]\ndelay = 20ms", "x.toml:2:", "quotes"),
        ("[network]\nuplink = '4kB/s'", "x.toml:2:", "kbit/s"),
        ("[network]\nloss_pct = nan", "x.toml:2:", "0 to 100"),
        ("[world]\nsize = -5", "x.toml:2:", "give metres"),
        ("peers = 1", "x.toml:1:", "give 2 to 1000000"),
        ("peers = 2000000", "x.toml:1:", "give 2 to 1000000"),
        ("peers = '100'", "x.toml:1:", "whole number"),
        ("[events]\nbytes = 30", "x.toml:2:", "at least 56"),
        ("[sweep]\npeers = []", "x.toml:2:", "0 values"),
        ("[sweep]\npeers = 5", "x.toml:2:", "write [5]"),
        ("peers = 9\n[sweep]\npeers = [10, 1]", "x.toml:3:", "1 is out of range"),
        ("[sweep]\nnetwork.dely = ['1ms']", "x.toml:2:", "did you mean \"delay\"?"),
        ("[[extra_points]]\npeers = 5\n[[extra_points]]\npeers = 0", "x.toml:4:", "0 is out of range"),
        ("[schemes.aop]\nrefesh = '1s'", "x.toml:2:", "did you mean \"refresh\"?"),
        ("[schemes.aop]\nrefresh = '0s'", "x.toml:2:", "10ms"),
        ("\nrequire = ['p99_ms is small']", "x.toml:2:", "p99_ms < 100"),
    ];
    let sandbox = Sandbox::new();
    for (text, place, remedy) in cases {
        sandbox.write("x.toml", text);
        let refusal = sandbox.exits(2, "run x.toml").stderr;
        assert!(refusal.contains(place) && refusal.contains(remedy), "{text}\n{refusal}");
    }
    assert!(!sandbox.path("results").exists());
}

#[test]
fn settings_that_would_mislead_are_warned_of() {
    let sandbox = Sandbox::new();
    for (text, warning) in [
        ("drain = '0s'", "still under way at the end, which counts as misses; give at least 40ms"),
        ("warmup = '200ms'", "when counting begins, which counts as misses; give at least 387ms"),
        ("network.delay = '1500ms'\ndrain = '2s'", "give at least 3s"),
        ("churn.mean_session = '5s'", "under a quarter of the deliveries count"),
        ("churn.crash_pct = 50", "churn.crash_pct has no effect"),
        ("events.placement = 'in-aoi'\nsweep.events.in_aop_pct = [0, 50]", "in_aop_pct has no effect"),
        ("peers = 100000", "about 1131 recipients"),
    ] {
        sandbox.write("x.toml", text);
        let stderr = sandbox.exits(0, "check x.toml").stderr;
        assert!(stderr.lines().count() == 1 && stderr.contains(warning), "{text}\n{stderr}");
    }
    for name in ["fig4", "fig5", "quick", "scale", "mobility", "crowd", "churn", "uplink", "loss"] {
        assert_eq!(sandbox.exits(0, &format!("check {name}")).stderr, "", "{name}");
    }
}

#[test]
fn a_bad_override_is_blamed_and_not_the_file() {
    let refusal = Sandbox::new().exits(2, "check fig4 --set network.delay=soon").stderr;
    assert!(refusal.starts_with("error: --set network.delay=soon: "), "{refusal}");
}

#[test]
fn a_file_saved_on_windows_means_the_same() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "init fig5");
    let clean = sandbox.exits(0, "check fig5.toml").stdout;
    sandbox.write("fig5.toml", format!("\u{feff}{}", sandbox.read("fig5.toml").replace('\n', "\r\n")));
    assert_eq!(sandbox.exits(0, "check fig5.toml").stdout, clean);
    sandbox.write("x.toml", "\u{feff}peers = 5\r\n\r\nsed = 1\r\n");
    assert!(sandbox.exits(2, "check x.toml").stderr.contains("x.toml:3:"));
}

#[test]
fn oversized_files_and_sweeps_are_refused_with_their_limits() {
    let sandbox = Sandbox::new();
    sandbox.write("large.toml", "#".repeat(2 << 20));
    assert!(sandbox.exits(2, "check large.toml").stderr.contains("1 MiB"));
    let axis = format!("{:?}", (2..1002).collect::<Vec<_>>());
    sandbox.write("wide.toml", format!("[sweep]\npeers = {axis}\nseed = {axis}\nworld.size = {axis}"));
    assert!(sandbox.exits(2, "check wide.toml").stderr.contains("1000000000 points, and the limit is 2000"));
}

#[test]
fn set_takes_a_key_out_of_the_sweep_or_replaces_an_axis() {
    let printed = Sandbox::new().exits(0, "check fig4 --set scheme=aop --set 'sweep.peers=[10,400]'").stdout;
    assert!(
        printed.contains("2 points, 6 runs")
            && printed.contains("AoP members 14")
            && !printed.contains("p2p"),
        "{printed}"
    );
}

#[test]
fn every_built_in_experiment_is_valid_and_init_never_overwrites() {
    let sandbox = Sandbox::new();
    let listing = sandbox.exits(0, "init").stdout;
    assert!(listing.contains("fig4-stated"));
    for name in listing.lines().filter_map(|line| line.split(' ').next()) {
        sandbox.exits(0, &format!("init {name}"));
        sandbox.exits(0, &format!("check {name}.toml"));
    }
    sandbox.write("fig4.toml", "# mine");
    sandbox.exits(2, "init fig4");
    assert_eq!(sandbox.read("fig4.toml"), "# mine");
}

#[test]
fn a_zone_without_superpeers_is_warned_of() {
    let (sandbox, check) = (Sandbox::new(), "check quick --set schemes.server.zone=500");
    assert!(sandbox.exits(0, check).stderr.contains("schemes.server.zone has no effect"));
    assert_eq!(sandbox.exits(0, &format!("{check} --set schemes.server.coordinator=superpeers")).stderr, "");
}
