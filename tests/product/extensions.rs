//! `run --extend`.

use nix::sys::signal::Signal;

use crate::processes::{Background, wait_until};
use crate::report_fixture::with_fixture;
use crate::reports::{files, simulated};
use crate::support::{Sandbox, without_wall_time};

const RUN: &str = "run small.toml --engine sim --quiet";
const SWEEP: &str = "repeats = 2\nclaims = ['4c']\nsweep = { scheme = ['aop', 'server'], peers = [20, 40] }
    [[extra_points]]\nscheme = 'p2p'";

#[track_caller]
fn assert_like_a_whole_run(sandbox: &Sandbox, options: &str) {
    _ = std::fs::remove_dir_all(sandbox.path("whole"));
    sandbox.exits(0, &format!("{RUN} {options} --out whole"));
    // Also as they are read anew.
    for _ in 0..2 {
        for table in ["runs.csv", "summary.csv"] {
            let [extended, whole] =
                ["out", "whole"].map(|it| without_wall_time(sandbox.table(&format!("{it}/{table}"))));
            assert_eq!(extended, whole, "{options}");
        }
        for file in ["claims.csv", "small.svg", "small-world.png"] {
            let [extended, whole] =
                ["out", "whole"].map(|it| std::fs::read(sandbox.path(it).join(file)).unwrap());
            assert!(extended == whole, "{file} differs with {options}");
        }
        assert_eq!(
            sandbox.exits(0, "report out").stderr,
            sandbox.exits(0, "report whole").stderr.replace("whole", "out")
        );
    }
}

#[test]
fn an_extended_sweep_has_the_tables_of_one_that_was_run_whole_and_no_run_is_repeated() {
    let sandbox = simulated(SWEEP);
    let mut options = String::new();
    let steps = [
        "repeats=3",
        "'sweep.peers=[10,40,30,20]'",
        "'sweep.scheme=[vsm,server,aop]'",
        "'sweep.schemes.aop.refresh=[2s,1000ms]'",
        "'sweep.network.loss_pct=[1,0]'",
    ];
    for step in steps {
        let before = files(&sandbox.path("out/runs"));
        options += &format!(" --set {step}");
        sandbox.exits(0, &format!("{RUN} {options} --out out --extend"));
        let after = files(&sandbox.path("out/runs"));
        assert!(
            after.len() > before.len() && before.iter().all(|(name, bytes)| after[name] == *bytes),
            "{step}"
        );
        assert_like_a_whole_run(&sandbox, &options);
    }
    let before = files(&sandbox.path("out/runs"));
    sandbox.exits(0, "run out/experiment.toml --engine sim --out out --resume");
    assert!(before == files(&sandbox.path("out/runs")));
}

#[test]
fn any_other_change_is_refused_by_its_key_and_the_folder_is_left_alone() {
    let sandbox = simulated(SWEEP);
    let before = files(&sandbox.path("out"));
    let cases = [
        ("--set repeats=3 --set network.delay=30ms", "network.delay was 20ms and is now 30ms"),
        ("--set 'sweep.peers=[40,80]'", "sweep.peers lacks 20"),
        ("--set repeats=1", "repeats was 2 and is now 1"),
        ("--set 'sweep.seed=[2,3]'", "sweep.seed lacks 1"),
        ("--set schemes.server.bucket=50ms", "schemes.server.bucket was 0s and is now 50ms"),
        ("--set 'extra_points=[]'", "extra_points lacks"),
        ("--set stop_after_saturated=1", "stop_after_saturated is now 1"),
        ("--set name=other", "name was"),
        ("--require 'p99_ms < 9'", "require was"),
    ];
    for (options, reason) in cases {
        let refusal = sandbox.exits(2, &format!("{RUN} {options} --out out --extend")).stderr;
        assert!(refusal.contains("cannot extend out") && refusal.contains(reason), "{refusal}");
    }
    assert!(
        sandbox.exits(2, "run small.toml --set repeats=3 --out out --extend").stderr.contains("--engine sim")
    );
    assert!(
        sandbox
            .exits(2, &format!("{RUN} --set repeats=3 --out out --resume"))
            .stderr
            .contains("use --extend")
    );
    assert!(
        sandbox.exits(2, &format!("{RUN} --out mistyped --extend")).stderr.contains("no sweep to extend")
    );
    assert!(before == files(&sandbox.path("out")) && !sandbox.path("mistyped").exists());
}

#[test]
fn a_kill_in_the_middle_of_extending_loses_nothing() {
    let sandbox = simulated(SWEEP);
    let (stored, old_experiment) = (files(&sandbox.path("out/runs")), sandbox.read("out/experiment.toml"));
    let options = "--set repeats=12 --set 'sweep.peers=[200,20,30,40]'";
    let mut sweep =
        Background::start(&sandbox, sandbox.command(&format!("{RUN} {options} --out out --extend --jobs 1")));
    wait_until("a new run is stored", || sandbox.path("out/runs/point-0005-repeat-000.json").exists());
    sweep.signal(Signal::SIGKILL);
    sweep.assert_exits(None);
    // As after a kill between the writing of the manifest and that of the experiment.
    sandbox.edit_json("out/manifest.json", |it| {
        it["next_experiment"] = sandbox.read("out/experiment.toml").into()
    });
    sandbox.write("out/experiment.toml", old_experiment);

    assert!(!sandbox.exits(0, "report out").stderr.contains("left out"));
    assert!(
        sandbox.table("out/runs.csv").len() > 10
            && sandbox.read("out/report.html").contains("has not finished")
    );
    sandbox.exits(0, &format!("{RUN} {options} --out out --extend"));
    let after = files(&sandbox.path("out/runs"));
    assert!(stored.iter().all(|(name, bytes)| after[name] == *bytes));
    assert_like_a_whole_run(&sandbox, options);
}

#[test]
fn small_worlds_keep_their_repeats_and_a_further_input_is_copied() {
    let sandbox =
        simulated("small_worlds = { below_peers = 25, simulated_repeats = 4 }\nsweep.peers = [20, 30]");
    sandbox.exits(0, &format!("{RUN} --set repeats=2 --out out --extend"));
    assert_eq!(
        Vec::from_iter(sandbox.table("out/summary.csv").iter().map(|row| row["repeats"].clone())),
        ["4", "2"]
    );

    sandbox.write("near.txt", "0 10\n10 0\n");
    sandbox.write("far.txt", "0 90\n90 0\n");
    let matrix =
        "--set 'network.latency_matrix={file=\"near.txt\",unit=\"ms\",round_trip=false}' --out sites";
    sandbox.exits(0, &format!("{RUN} {matrix}"));
    let extend =
        format!("{RUN} {matrix} --set 'sweep.network.latency_matrix.file=[far.txt,near.txt]' --extend");
    sandbox.exits(0, &extend);
    assert_eq!(sandbox.read("sites/inputs/far.txt"), "0 90\n90 0\n");
    sandbox.write("near.txt", "0 11\n11 0\n");
    assert!(sandbox.exits(2, &format!("{extend} --set repeats=2")).stderr.contains("near.txt has changed"));
}

#[test]
fn a_folder_of_format_1_is_extended() {
    let sandbox = with_fixture();
    let stored = sandbox.table("old/summary.csv");
    let run = "run old/experiment.toml --quiet --out old --extend --set 'sweep.events.in_aop_pct=[50,0,100]'";
    assert!(
        sandbox
            .exits(2, &format!("{run} --set network.downlink=1Mbit/s"))
            .stderr
            .contains("network.downlink was")
    );
    let complaints = sandbox.exits(0, run).stderr;
    assert!(complaints.contains("another build") && !complaints.contains("left out"), "{complaints}");
    let extended = sandbox.table("old/summary.csv");
    assert_eq!((extended.len(), extended[0]["in_aop_pct"].as_str()), (4, "50"));
    for (now, then) in extended[1..].iter().zip(&stored) {
        assert!(
            ["scheme", "in_aop_pct", "mean_ms", "wall_s"].iter().all(|it| now[*it] == then[*it]),
            "{now:?}"
        );
    }
}
