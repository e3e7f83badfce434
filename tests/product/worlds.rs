//! Movement, loss, churn, uplinks, and users' own traces and matrices.

use crate::support::{Row, Sandbox, number, without_wall_time};

/// The summary of a simulation of this experiment.
fn simulate(sandbox: &Sandbox, experiment: &str) -> Vec<Row> {
    sandbox.write("e.toml", experiment);
    sandbox.exits(0, "run e.toml --engine sim --quiet --out out");
    sandbox.table("out/summary.csv")
}

/// So many players walk side by side for 20 s, 10 m apart.
fn walkers(count: u32) -> String {
    let row = |index| format!("{0},p{1},{0},{2}\n", index / count, index % count, index % count * 10);
    format!("time,id,x,y\n{}", (0..count * 21).map(row).collect::<String>())
}

#[test]
fn at_five_metres_a_second_nothing_is_missed_and_batching_halves_the_servers_load() {
    let rows = simulate(
        &Sandbox::new(),
        "peers = 400\nmovement = { model = 'waypoint', speed = 5 }\n\
         extra_points = [{ schemes.aop.member_updates = 'batched' }, { scheme = 'server' }]",
    );
    for row in &rows {
        assert!(number(row, "missed_pct") <= 0.05 && number(row, "duplicates") == 0.0, "{row:?}");
        assert!(number(row, "unneeded") < number(row, "delivered") / 10.0, "{row:?}");
    }
    let [each_move, batched, server] = [0, 1, 2].map(|index| number(&rows[index], "server_datagrams_per_s"));
    assert!(batched <= server / 2.0 && each_move > server * 2.0, "{each_move} {batched} {server}");
    assert!(number(&rows[1], "mean_ms") < number(&rows[2], "mean_ms"));
}

#[test]
fn misses_under_loss_follow_from_the_hops_and_member_lists_still_arrive() {
    let rows = simulate(
        &Sandbox::new(),
        "peers = 120\nworld.size = 2500\nduration = '20s'\n[sweep]\nscheme = ['aop', 'p2p', 'server']\n\
         movement.model = ['static', 'waypoint']\nschemes.p2p.member_updates = ['batched']\n\
         network.loss_pct = [0, 5]",
    );
    for pair in rows.chunks(2) {
        let (clean, lossy) = (&pair[0], &pair[1]);
        let relayed = number(clean, "via_server_pct") / 100.0;
        let predicted = 100.0 * (1.0 - (1.0 - relayed) * 0.95 - relayed * 0.95 * 0.95);
        assert!((number(lossy, "missed_pct") / predicted - 1.0).abs() < 0.1, "{predicted} {lossy:?}");
        assert_eq!(number(lossy, "duplicates"), 0.0);
        assert_eq!(lossy["aop_members_mean"], clean["aop_members_mean"]);
    }
}

#[test]
fn under_churn_settled_peers_miss_nothing_and_the_server_forgets_the_silent() {
    let rows = simulate(
        &Sandbox::new(),
        "peers = 100\nworld.size = 2000\nwarmup = '10s'\nchurn.mean_session = '20s'\n[sweep]\n\
         scheme = ['server', 'aop']\nchurn.crash_pct = [0, 100]",
    );
    for row in &rows {
        assert!(
            number(row, "delivered") > 1000.0 && number(row, "missed") + number(row, "duplicates") == 0.0
        );
    }
    // Each second 5% crash. Remembered for 3 to 4 s they add under a fifth; for ever, three quarters.
    let extra = number(&rows[1], "server_datagrams_per_s") / number(&rows[0], "server_datagrams_per_s") - 1.0;
    assert!((0.03..0.25).contains(&extra), "{extra}");
}

#[test]
fn the_aops_size_follows_each_peers_own_uplink() {
    let rows = simulate(
        &Sandbox::new(),
        "peers = 100\nduration = '2s'\n\
         network.classes = [{ share_pct = 75, uplink = '8kbit/s' }, { share_pct = 25, uplink = '64kbit/s' }]",
    );
    assert_eq!(number(&rows[0], "aop_members_mean"), 0.75 * 2.0 + 0.25 * 30.0);
}

#[test]
fn delays_are_the_matrixs_own_entries() {
    let sandbox = Sandbox::new();
    // One way round the three sites takes 10 ms a hop, and the other way 30 ms.
    sandbox.write("rtt.csv", "0,20,60\n60,0,20\n20,60,0\n");
    let rows = simulate(
        &sandbox,
        "peers = 2\nworld.size = 10\nrepeats = 4\nnetwork.latency_matrix = { file = 'rtt.csv' }\n\
         sweep.scheme = ['p2p', 'server']",
    );
    for (row, [mean, longest]) in rows.iter().zip([[20.0, 30.0], [40.0, 60.0]]) {
        assert!(
            (number(row, "mean_ms") - mean).abs() < 0.05 && (number(row, "max_ms") - longest).abs() < 0.1
        );
    }
    let runs = sandbox.table("out/runs.csv");
    let heard = |run: &Row| number(run, "measuring_mean_ms").round();
    assert!(runs[..4].iter().all(|run| [10.0, 30.0].contains(&heard(run))), "{runs:?}");
}

#[test]
fn jitter_with_a_matrix_keeps_the_mean_however_close_the_sites() {
    let sandbox = Sandbox::new();
    sandbox.write("rtt.csv", "0,10\n10,0\n");
    let rows = simulate(
        &sandbox,
        "scheme = 'p2p'\npeers = 12\nworld.size = 10\n[network]\njitter = '25ms'\nlatency_matrix.file = 'rtt.csv'",
    );
    assert!((number(&rows[0], "mean_ms") - 5.0).abs() < 0.2 && number(&rows[0], "max_ms") < 10.1, "{rows:?}");
    assert!(sandbox.exits(0, "check e.toml").stderr.contains("their jitter is cut"));
}

#[test]
fn a_trace_brings_its_peers_for_their_own_time() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", walkers(3) + "5,guest,5,5\n12,guest,12,5\n");
    let rows = simulate(
        &sandbox,
        "events.placement = 'in-aoi'\nworld.aoi_radius = 50\nmovement = { model = 'trace', trace.file = 't.csv' }",
    );
    // The guest is there for 7 s, of which the 2 s from 8 s to 10 s count.
    assert_eq!(["peers", "missed"].map(|column| number(&rows[0], column)), [4.0, 0.0]);
    assert!((3.0 * 40.0 + 27.0..=3.0 * 40.0 + 28.0).contains(&number(&rows[0], "events")), "{rows:?}");
    assert_eq!(number(&rows[0], "expected"), 3.0 * 40.0 * 2.0 + 2.0 * 3.0 * 8.0);
}

#[test]
fn a_result_folder_runs_on_its_own_and_refuses_to_resume_with_a_changed_input() {
    let sandbox = Sandbox::new();
    sandbox.write("study/monday/t.csv", walkers(3));
    sandbox.write("study/friday/t.csv", walkers(5));
    sandbox.write("study/club/ann.csv", "0,0,0\n20,9,9");
    sandbox.write("study/club/bob.csv", "0,5,5\n20,1,9");
    sandbox.write("rtt.csv", "0,20\n30,0");
    sandbox.write(
        "study/e.toml",
        "movement.model = 'trace'\nsweep.movement.trace.file = ['monday/t.csv', 'friday/t.csv', 'club']",
    );
    let run = "run study/e.toml --engine sim --quiet --out first --set network.latency_matrix.file=rtt.csv";
    sandbox.exits(0, run);
    sandbox.exits(0, &format!("{run} --resume"));
    sandbox.write("study/club/bob.csv", "0,5,5\n20,2,9");
    assert!(sandbox.exits(2, &format!("{run} --resume")).stderr.contains("club has changed"));

    std::fs::remove_dir_all(sandbox.path("study")).unwrap();
    std::fs::remove_file(sandbox.path("rtt.csv")).unwrap();
    sandbox.exits(0, "run first/experiment.toml --engine sim --quiet --out first --resume");
    sandbox.exits(0, "run first/experiment.toml --engine sim --quiet --out second");
    let [first, second] =
        ["first", "second"].map(|it| without_wall_time(sandbox.table(&format!("{it}/summary.csv"))));
    assert_eq!(first, second);
    let points: Vec<_> = first.iter().map(|row| (&*row["movement.trace.file"], &*row["peers"])).collect();
    assert_eq!(points, [("monday/t.csv", "3"), ("friday/t.csv", "5"), ("club", "2")]);
}

#[test]
fn check_shows_what_it_understood_and_run_gives_the_same_warnings() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", walkers(3) + "21,p0,-1,0\n");
    sandbox.write("rtt.csv", "from,to,rtt_s\na,b,0.04\nb,c,0.06\na,c,0.2\n");
    sandbox.write(
        "e.toml",
        "network.latency_matrix.file = 'rtt.csv'\nevents.placement = 'by-aop'\nsweep.network.uplink = ['32kbit/s', '64kbit/s']\n\
         movement = { model = 'trace', trace = { file = 't.csv', metres_per_unit = 20 } }",
    );
    let checked = sandbox.exits(0, "check e.toml");
    for fact in [
        "3, with 64 positions",
        "21 s",
        "420 by 400 m",
        "median 20 m/s",
        "median 30 ms",
        "3 from the reverse",
    ] {
        assert!(checked.stdout.contains(fact), "{fact}\n{}", checked.stdout);
    }
    for warning in ["1 jump at", "cancels the sweep"] {
        assert_eq!(checked.stderr.matches(warning).count(), 1, "{warning}\n{}", checked.stderr);
    }
    assert!(sandbox.exits(0, "run e.toml --engine sim --quiet").stderr.contains(&checked.stderr));
    assert!(!sandbox.exits(0, "check e.toml --set events.placement=in-aoi").stderr.contains("cancels"));
    let idle = sandbox.exits(0, "check e.toml --set movement.model=static --set movement.speed=9").stderr;
    assert_eq!(idle.matches("has no effect").count(), 2, "{idle}");
}

#[test]
fn bad_or_absurd_worlds_are_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", "movement = { model = 'trace', trace.file = 't.csv' }");
    sandbox.write("t.csv", walkers(3));
    sandbox.write("bad.csv", walkers(3) + "21,p0,oops,0\n");
    sandbox.write("latin1.csv", b"time,id,x,y\n0,Ren\xe9,1,1\n");
    // It takes no room on disk, and would take long to read.
    std::fs::File::create(sandbox.path("huge.csv")).unwrap().set_len(3 << 30).unwrap();
    for (overrides, wanted) in [
        ("movement.trace.file=bad.csv", "bad.csv, line 65, column 3"),
        ("movement.trace.file=latin1.csv", "save it as UTF-8"),
        ("movement.trace.file=none.csv", "none.csv: cannot read it"),
        ("movement.trace.file=huge.csv", "the limit is 1024 MiB"),
        ("network.latency_matrix.file=huge.csv", "the limit is 256 MiB"),
        ("world.size=15", "raise world.size to 20"),
        ("peers=4", "only 3 tracks"),
        ("churn.mean_session=10s", "when its peers come and go"),
        ("movement.model=static churn.mean_session=1s duration=10h", "newcomers"),
        ("movement.model=waypoint movement.speed=1000 world.size=1 duration=1h", "waypoints"),
    ] {
        let arguments =
            format!("run e.toml --engine sim --out out --set {}", overrides.replace(' ', " --set "));
        let stderr = sandbox.exits(2, &arguments).stderr;
        assert!(stderr.contains(wanted) && !sandbox.path("out").exists(), "{stderr}");
    }
}

#[test]
fn a_capacity_counts_only_the_tracks_that_begin_within_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("walk.csv", walkers(6) + "500,late,0,0\n501,late,1,0\n600,later,0,0\n");
    sandbox.write("e.toml", "movement = { model = 'trace', trace.file = 'walk.csv' }");
    sandbox.exits(0, "capacity e.toml --out out");
    assert_eq!(sandbox.table("out/capacity.csv")[0]["max_peers"], "6");
}
