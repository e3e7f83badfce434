//! `compare`: its differences, their intervals, and its gates.

use serde_json::Value;

use crate::reports::{assert_shows, files, simulated};
use crate::support::{has_python, number};

const GATE: &str = "--allow 'p99_ms=+5%' --allow missed_pct=+0.5";

#[test]
fn compare_judges_the_means_and_leaves_both_folders_as_they_were() {
    let sandbox = simulated("sweep.scheme = ['p2p', 'server']");
    sandbox.exits(0, "run small.toml --engine sim --out slower --set network.delay=21ms --set repeats=2");
    let before = [files(&sandbox.path("out")), files(&sandbox.path("slower"))];

    let printed = sandbox.exits(0, "compare out slower --tolerance-pct 5.1 --out change").stdout;
    assert!(
        printed.contains("network.delay goes from 20ms to 21ms") && printed.contains("are identical"),
        "{printed}"
    );
    for row in sandbox.table("change/comparison.csv") {
        assert!((number(&row, "difference_pct") - 5.0).abs() < 0.01, "{row:?}");
        assert_eq!([&row["same_workload"], &row["verdict"]], ["yes", "within"]);
    }
    assert_shows(&sandbox.read("change/comparison.svg"), &["out (A) against slower (B)", "tolerance"]);
    assert!(
        sandbox
            .exits(1, "compare out slower --tolerance-pct 4.9")
            .stderr
            .contains("server is not within 4.9%")
    );
    sandbox.exits(1, "compare slower out --tolerance-pct 4");
    sandbox.exits(2, "compare out slower --out slower");
    sandbox.exits(2, "compare out slower --tolerance-pct nan");
    assert!(before == [files(&sandbox.path("out")), files(&sandbox.path("slower"))]);

    sandbox.exits(0, "run small.toml --engine sim --out other --set seed=2");
    assert!(sandbox.exits(0, "compare out other").stdout.contains("differ at 2 of 2"));
}

#[test]
fn compare_passes_a_saturated_point_only_where_it_was_as_saturated_before() {
    let sandbox = simulated("scheme = 'server'\nsweep.peers = [10, 60]");
    for (folder, cost) in [("busy", "700us"), ("busier", "800us")] {
        sandbox.exits(
            0,
            &format!("run small.toml --engine sim --out {folder} --set server.cost_per_datagram={cost}"),
        );
    }
    sandbox.exits(0, &format!("compare busy busy --tolerance-pct 1 {GATE}"));
    sandbox.exits(1, "compare busy busier --allow p99_ms=+5% --where peers=60");
    sandbox.exits(1, "compare busy busier --tolerance-pct 10 --out change");
    let saturated = &sandbox.table("change/comparison.csv")[1];
    assert_eq!([&saturated["difference_pct"], &saturated["verdict"]], ["", "beyond"]);
    let complaint = sandbox.exits(1, "compare out busy --tolerance-pct 20").stderr;
    assert!(complaint.contains("ok in A and saturated-server in B"), "{complaint}");
}

#[test]
fn compare_judges_the_shared_repeats_and_passes_no_unfinished_sweep() {
    let sandbox = simulated("repeats = 3\n");
    sandbox.exits(0, "run small.toml --engine sim --out once --set repeats=1");
    sandbox.exits(0, "compare out once --tolerance-pct 0 --out change");
    assert!(sandbox.exits(2, "compare out once --out change").stderr.contains("holds a comparison"));
    sandbox.edit_json("once/manifest.json", |it| _ = it["finished"].take());
    assert!(sandbox.exits(1, "compare out once --tolerance-pct 5").stderr.contains("once has not finished"));
}

#[test]
fn compare_tells_of_misses_that_equal_means_would_hide() {
    let sandbox = simulated("scheme = 'p2p'");
    sandbox.exits(0, "run small.toml --engine sim --out lossy --set network.loss_pct=40");
    let printed = sandbox.exits(0, "compare out lossy").stdout;
    assert!(printed.contains("Misses differ most at p2p: 0% in A and "), "{printed}");
}

#[test]
fn a_gate_passes_an_improvement_and_fails_a_slower_run_a_lossier_one_and_one_with_a_point_missing() {
    let sandbox = simulated("repeats = 3\nscheme = 'server'\nsweep.peers = [20, 30]");
    let cases = [
        ("network.delay=15ms", 0, ""),
        ("network.delay=20.9ms", 0, ""),
        ("'sweep.peers=[10,20,30]'", 0, "not judged at 1 point: only in B"),
        ("network.delay=22ms", 1, "peers 20 is not within p99_ms=+5%: p99_ms goes from 40 to 44"),
        ("network.loss_pct=5", 1, "is not within missed_pct=+0.5: missed_pct goes from 0 to"),
        ("network.loss_pct=100", 1, "ok in A and no-data in B"),
        ("'sweep.peers=[20]'", 1, "peers 30 is not within p99_ms=+5%: it is ok in A and missing in B"),
        ("server.cost_per_datagram=3ms", 1, "ok in A and saturated-server in B"),
    ];
    for (case, (change, code, complaint)) in cases.into_iter().enumerate() {
        sandbox.exits(0, &format!("run small.toml --engine sim --out b{case} --set {change}"));
        let outcome = sandbox.exits(code, &format!("compare out b{case} {GATE}"));
        assert!(outcome.stderr.contains(complaint), "{change}: {outcome:?}");
    }
    sandbox.exits(0, &format!("compare b7 out {GATE}"));
    sandbox.exits(1, "compare out b0 --allow 'mean_ms=-20%'");
    sandbox.exits(0, "compare out b0 --allow 'mean_ms=-10.1' --allow 'mean_ms=+0'");
    assert!(
        sandbox
            .exits(1, "compare out out --allow 'server_cpu_pct=+5'")
            .stderr
            .contains("nothing could be judged")
    );
    for bad in ["p99=+5%", "p99_ms=5%", "p99_ms=+-5", "p99_ms=+nan", "p99_ms", "status=+1"] {
        sandbox.exits(2, &format!("compare out out --allow '{bad}'"));
    }
    let hollow = sandbox.exits(0, "compare out b4 --tolerance-pct 5").stderr;
    assert!(hollow.contains("missed_pct goes from 0 to"), "{hollow}");
    sandbox.exits(0, "run small.toml --engine sim --out busier --set positions.rate=40");
    let hollow = sandbox.exits(0, "compare out busier --tolerance-pct 50").stderr;
    assert!(hollow.contains("server_datagrams_per_s goes from"), "{hollow}");
}

#[test]
fn a_change_within_the_noise_of_the_repeats_is_called_that() {
    let sandbox = simulated("repeats = 5\nnetwork.jitter = '15ms'");
    for (folder, change, wanted) in
        [("reseeded", "seed=2", "within noise"), ("slower", "network.delay=21ms", "higher")]
    {
        sandbox.exits(0, &format!("run small.toml --engine sim --out {folder} --set {change}"));
        sandbox.exits(0, &format!("compare out {folder} --out of-{folder}"));
        assert_eq!(sandbox.table(&format!("of-{folder}/comparison.csv"))[0]["change"], wanted);
    }
    let complaint = sandbox.exits(1, "compare out reseeded --allow mean_ms=+0 --allow mean_ms=-0").stderr;
    assert!(complaint.contains("within the noise of the repeats"), "{complaint}");
}

#[test]
fn the_intervals_between_two_schemes_of_one_folder_are_scipys() {
    if !has_python("pandas, scipy") {
        return;
    }
    let sandbox = simulated(
        "repeats = 4\nnetwork = { jitter = '9ms', loss_pct = 3 }
        sweep = { scheme = ['server', 'aop'], peers = [20, 30], schemes.aop.refresh = ['1s', '2s'] }",
    );
    sandbox.exits(2, "compare out");
    sandbox.exits(2, "compare out --where-a scheme=server --where-b peers=20");
    assert!(
        sandbox
            .exits(2, "compare out --where-a scheme=server --where-b scheme=vsm")
            .stderr
            .contains("server and aop")
    );
    sandbox.exits(0, "compare out --where-a scheme=server --where-b scheme=aop --out change");
    let found = sandbox.python(include_str!("../programs/paired_t.py"), "out/runs.csv");
    let (points, differences) =
        (sandbox.table("change/comparison.csv"), sandbox.table("change/differences.csv"));
    assert_eq!([points.len(), found.as_array().unwrap().len()], [4, 16]);
    for scipys in found.as_array().unwrap() {
        let is_its_point = |row: &&crate::support::Row| {
            number(row, "peers") == scipys["peers"] && row["schemes.aop.refresh"] == scipys["refresh"]
        };
        let is_near =
            |ours: f64, theirs: &Value| (ours - theirs.as_f64().unwrap()).abs() < 1e-4 + ours.abs() * 1e-6;
        let row =
            differences.iter().filter(is_its_point).find(|row| row["column"] == scipys["column"]).unwrap();
        assert!(is_near(number(row, "paired_difference"), &scipys["mean"]), "{row:?} {scipys}");
        assert!(is_near(number(row, "paired_ci95"), &scipys["half_width"]), "{row:?} {scipys}");
        assert_eq!(row["change"] == "within noise", scipys["p"].as_f64() > Some(0.05), "{row:?} {scipys}");
        let point = points.iter().find(is_its_point).unwrap();
        assert!(
            scipys["column"] != "mean_ms"
                || is_near(number(point, "difference_ci95_pct"), &scipys["half_width_pct"])
        );
    }
}

#[test]
fn two_capacity_searches_are_gated_by_what_they_hold() {
    let sandbox = simulated("scheme = 'server'");
    for (folder, cost) in [("slow", "1ms"), ("fast", "600us")] {
        sandbox
            .exits(0, &format!("capacity small.toml --out {folder} --set server.cost_per_datagram={cost}"));
    }
    let printed = sandbox.exits(0, &format!("compare slow fast {GATE} --allow max_peers=-5%")).stdout;
    let [slow, fast] =
        ["slow", "fast"].map(|it| sandbox.table(&format!("{it}/capacity.csv"))[0]["max_peers"].clone());
    assert!(printed.contains(&format!("server holds {slow} peers in A and {fast} in B")), "{printed}");
    assert!(
        sandbox
            .exits(1, "compare fast slow --allow max_peers=-5%")
            .stderr
            .contains("is not within max_peers=-5%")
    );
    sandbox.exits(2, "compare out out --allow max_peers=-5%");
}
