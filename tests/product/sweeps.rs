//! Sweeps in the simulator: determinism, resuming, requirements and the capacity search.

use std::fs;

use nix::sys::signal::Signal;

use crate::processes::{Background, wait_until};
use crate::support::{Row, Sandbox, number, without_wall_time};

const SMALL: &str = "run quick --engine sim --set repeats=2";

#[test]
fn fig4_has_the_same_tables_under_any_number_of_jobs_and_ends_each_saturated_series() {
    let sandbox = Sandbox::new();
    for jobs in [1, 5] {
        sandbox.exits(0, &format!("run fig4 --engine sim --set repeats=1 --jobs {jobs} --out {jobs}"));
    }
    let rows = without_wall_time(sandbox.table("1/summary.csv"));
    assert_eq!(rows, without_wall_time(sandbox.table("5/summary.csv")));
    let statuses = |scheme: &str| {
        rows.iter()
            .filter(|row| row["scheme"] == scheme)
            .map(|row| row["status"].as_str())
            .collect::<Vec<_>>()
    };
    assert_eq!(statuses("aop"), ["ok"; 10]);
    assert_eq!(statuses("p2p"), [&["ok"; 4][..], &["saturated-uplink"; 2]].concat());
    assert_eq!(statuses("server"), [&["ok"; 8][..], &["saturated-server"; 2]].concat());
    for row in &rows {
        let aop = rows.iter().find(|aop| aop["peers"] == row["peers"]).unwrap();
        assert_eq!((&row["events"], &row["expected"]), (&aop["events"], &aop["expected"]));
        assert_eq!(number(row, "events"), number(row, "peers") * 40.0);
        assert_eq!(number(row, "expected"), number(row, "delivered") + number(row, "missed"));
        if row["status"] == "ok" {
            assert_eq!([&row["missed"], &row["duplicates"], &row["unneeded"]], ["0"; 3], "{row:?}");
        }
        assert_eq!([&row["server_cpu_pct"], &row["mean_ci95_ms"], &row["kernel_drops"]], [""; 3]);
    }
}

#[test]
fn saturated_sizes_do_not_cut_off_the_smaller_ones_after_them() {
    let sandbox = Sandbox::new();
    let series = "--set scheme=p2p --set repeats=1 --set 'sweep.peers=[200,150,50]'";
    sandbox.exits(0, &format!("run fig4 --engine sim --out out {series}"));
    let statuses: Vec<_> = sandbox.table("out/summary.csv").iter().map(|row| row["status"].clone()).collect();
    assert_eq!(statuses, ["saturated-uplink", "saturated-uplink", "ok"]);
}

#[test]
fn the_stored_experiment_repeats_the_run() {
    let sandbox = Sandbox::new();
    sandbox.exits(
        0,
        &format!("{SMALL} --set network.jitter=3ms --set 'sweep.schemes.aop.refresh=[500ms,1s]' --out first"),
    );
    sandbox.exits(0, "run first/experiment.toml --engine sim --out second");
    assert_eq!(sandbox.read("first/experiment.toml"), sandbox.read("second/experiment.toml"));
    let runs = without_wall_time(sandbox.table("first/runs.csv"));
    assert_eq!(runs.len(), 16);
    assert_eq!(runs, without_wall_time(sandbox.table("second/runs.csv")));
}

#[test]
fn a_summary_pools_its_repeats() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "run quick --engine sim --set repeats=3 --set scheme=aop --set peers=100 --out out");
    let (runs, summary) = (sandbox.table("out/runs.csv"), sandbox.table("out/summary.csv").remove(0));
    let sum = |value: &dyn Fn(&Row) -> f64| runs.iter().map(value).sum::<f64>();
    assert_eq!(number(&summary, "delivered"), sum(&|run| number(run, "delivered")));
    let weighted_mean =
        sum(&|run| number(run, "delivered") * number(run, "mean_ms")) / number(&summary, "delivered");
    assert!((number(&summary, "mean_ms") - weighted_mean).abs() < 1e-3);
    assert!(number(&summary, "mean_ci95_ms") > 0.0);
}

#[test]
fn a_point_without_samples_has_no_data_and_empty_cells() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "run quick --engine sim --set scheme=aop --set peers=2 --set world.aoi_radius=1 --set events.aoe_radius=1 --out out");
    let row = sandbox.table("out/summary.csv").remove(0);
    assert_eq!(
        [&row["status"], &row["expected"], &row["mean_ms"], &row["p99_ms"], &row["missed_pct"]],
        ["no-data", "0", "", "", ""]
    );
    sandbox.exits(1, "run out/experiment.toml --engine sim --require 'missed == 0'");
}

#[test]
fn a_folder_that_holds_anything_is_refused_and_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("out/thesis.tex", "precious");
    assert!(sandbox.exits(2, &format!("{SMALL} --out out")).stderr.contains("is not empty"));
    assert!(sandbox.exits(2, &format!("{SMALL} --out out --resume")).stderr.contains("no result folder"));
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
}

#[test]
fn resuming_runs_only_what_is_missing_or_damaged() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, &format!("{SMALL} --out out"));
    let whole = without_wall_time(sandbox.table("out/runs.csv"));
    fs::remove_file(sandbox.path("out/runs/point-0001-repeat-000.json")).unwrap();
    sandbox.write("out/runs/point-0004-repeat-001.json", "{");
    let progress = sandbox.exits(0, &format!("{SMALL} --out out --resume")).stderr;
    assert_eq!(progress.lines().filter(|line| line.starts_with('[')).count(), 2, "{progress}");
    assert_eq!(without_wall_time(sandbox.table("out/runs.csv")), whole);
    sandbox.exits(0, "run out/experiment.toml --engine sim --out out --resume");
}

#[test]
fn resuming_a_changed_experiment_is_refused_by_key() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, &format!("{SMALL} --out out"));
    let refusal = sandbox.exits(2, &format!("{SMALL} --out out --resume --set network.delay=21ms")).stderr;
    assert!(refusal.contains(r#"network.delay was "20ms" and is now "21ms""#), "{refusal}");
    assert!(sandbox.exits(2, "run quick --set repeats=2 --out out --resume").stderr.contains("--engine sim"));
}

#[test]
fn a_folder_has_one_writer_and_an_interrupted_sweep_stays_readable() {
    let sandbox = Sandbox::new();
    let endless =
        "run quick --engine sim --set scheme=aop --set peers=300 --set 'sweep.duration=[1s,24h]' --out out";
    let mut first = Background::start(&sandbox, sandbox.command(endless));
    wait_until("the first run is stored", || sandbox.path("out/summary.csv").exists());
    let second = crate::support::finish(&mut sandbox.command(&format!("{endless} --resume")));
    first.signal(Signal::SIGINT);
    first.assert_exits(Some(130));
    assert!(second.code == 2 && second.stderr.contains("another peerbench is writing"), "{second:?}");
    assert_eq!(sandbox.table("out/summary.csv").len(), 1);
}

#[test]
fn a_requirement_gates_the_exit_code_and_a_saturated_point_meets_none() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, &format!("{SMALL} --require 'p99_ms < 100' --require missed=0"));
    let unmet = sandbox.exits(1, &format!("{SMALL} --require 'mean_ms <= 30'")).stderr;
    assert!(
        unmet.contains("server, peers 25 does not meet mean_ms <= 30: it has 40")
            && !unmet.contains("not met: aop"),
        "{unmet}"
    );
    let saturated = "run fig4 --engine sim --set repeats=1 --set scheme=server --set peers=300";
    sandbox.exits(0, saturated);
    assert!(
        sandbox
            .exits(1, &format!("{saturated} --require 'mean_ms > 0'"))
            .stderr
            .contains("it is saturated-server")
    );
    assert!(
        sandbox.exits(2, &format!("{SMALL} --require 'p99 < 1'")).stderr.contains("did you mean \"p99_ms\"")
    );
}

#[test]
fn the_servers_capacity_is_where_its_queue_fills() {
    let sandbox = Sandbox::new();
    sandbox.exits(
        0,
        "capacity fig4 --set repeats=1 --set 'sweep.scheme=[p2p,server]' --require 'p99_ms < 100' --out out",
    );
    let rows = sandbox.table("out/capacity.csv");
    assert_eq!([&rows[0]["scheme"], &rows[1]["scheme"]], ["p2p", "server"]);
    // 32 kbit/s holds 117 keep-alives a second beside the position reports, and fewer beside events.
    assert!((90.0..117.0).contains(&number(&rows[0], "max_peers")), "{rows:?}");
    assert!((250.0..=290.0).contains(&number(&rows[1], "max_peers")), "{rows:?}");
    assert!(["p99_ms < 100", "saturated-server"].contains(&rows[1]["limited_by"].as_str()), "{rows:?}");
}

#[test]
fn a_capacity_search_says_when_it_hit_its_ceiling_or_found_nothing() {
    let sandbox = Sandbox::new();
    sandbox.exits(
        1,
        "capacity quick --set 'sweep.scheme=[aop,server]' --require 'mean_ms < 35' --max-peers 150 --out out",
    );
    let rows = sandbox.table("out/capacity.csv");
    assert_eq!([&rows[0]["max_peers"], &rows[0]["limited_by"]], ["150", "max-peers"]);
    assert_eq!([&rows[1]["max_peers"], &rows[1]["limited_by"]], ["", "mean_ms < 35"]);
}

#[test]
fn a_full_disk_is_a_clear_error_that_damages_no_stored_run() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("small")).unwrap();
    let on_a_small_disk = |script: &str| {
        let mut command = sandbox.command_of("unshare".as_ref(), "--map-root-user --mount sh -c");
        command
            .arg(format!("mount -t tmpfs -o size=100k tmpfs small && {script}"))
            .arg(env!("CARGO_BIN_EXE_peerbench"))
            .output()
    };
    if !crate::support::require(
        "unshare and a tmpfs of its own",
        on_a_small_disk("true").is_ok_and(|it| it.status.success()),
    ) {
        return;
    }
    let output = on_a_small_disk(&format!(
        r#"{{ "$0" {SMALL} --out small/out; code=$?; cp -r small/out out; exit $code; }}"#
    ))
    .unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && complaint.contains("free some space"), "{complaint}");
    let stored = fs::read_dir(sandbox.path("out/runs")).unwrap().map(|entry| entry.unwrap().path());
    let stored = stored
        .filter(|path| path.to_string_lossy().ends_with(".json") && !path.to_string_lossy().contains("scene"))
        .count();
    let progress = sandbox.exits(0, &format!("{SMALL} --out out --resume")).stderr;
    assert!((1..12).contains(&stored));
    assert_eq!(progress.lines().filter(|line| line.starts_with('[')).count(), 12 - stored, "{progress}");
}
