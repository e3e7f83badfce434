//! The simulator's threads, its worker processes and its hosts.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::clusters::TestCluster;
use crate::processes::{Background, assert_none_left, has_proc, processes, wait_until};
use crate::support::{Row, Sandbox, find_program, finish, require, without_wall_time};

/// Large enough for several shards, but for the last point.
const VARIED: &str = r#"
peers = 300
warmup = "1s"
duration = "1s"
drain = "1s"
movement.model = "waypoint"
network = { uplink = "256kbit/s", delay = "50ms" }
programs.mine = { command = ["python3", "scheme.py"], files = ["scheme.py"] }
sweep.scheme = ["server"]
extra_points = [
    { scheme = "aop", network.jitter = "5ms", churn = { mean_session = "5s", crash_pct = 50 } },
    { scheme = "aop", network.latency_matrix = { file = "sites.csv", unit = "ms", round_trip = false } },
    { scheme = "vsm", objects = { count = 50, trade_rate = 1 } },
    { scheme = "mine" },
    { scheme = "vsm", network.delay = "0s" },
]
"#;

fn write_varied(sandbox: &Sandbox) -> bool {
    sandbox.write("varied.toml", VARIED);
    sandbox.write("sites.csv", "site,a,b\na,30,70\nb,70,40\n");
    sandbox.write("scheme.py", include_str!("../../experiments/python_scheme.py"));
    require("python3", find_program("python3").is_some())
}

fn runs(sandbox: &Sandbox, out: &str) -> Vec<Row> {
    without_wall_time(sandbox.table(&format!("{out}/runs.csv")))
}

fn stored_runs(sandbox: &Sandbox, out: &str) -> usize {
    let files = sandbox.path(out).join("runs").read_dir().into_iter().flatten().flatten();
    files.filter(|file| file.file_name().to_string_lossy().split_once('.').unwrap().1 == "json").count()
}

#[test]
fn the_tables_are_the_same_on_any_threads_and_on_a_cluster() {
    let Some(cluster) = TestCluster::on_loopback(1).filter(|cluster| write_varied(&cluster.sandbox)) else {
        return;
    };
    for jobs in [1, 2, 7, 18] {
        cluster.sandbox.exits(0, &format!("run varied.toml --engine sim --jobs {jobs} --out {jobs}"));
    }
    cluster.edit("cluster.toml", "emulate_delay = true", "");
    cluster.exits(0, "run varied.toml --engine sim --out far");
    let alone = runs(&cluster.sandbox, "1");
    assert_eq!(alone.iter().filter(|row| row["status"] == "ok").count(), 6);
    for out in ["2", "7", "18", "far"] {
        assert_eq!(runs(&cluster.sandbox, out), alone, "{out}");
    }
    assert!(cluster.sandbox.read("far/manifest.json").contains("blade1"));
    assert_none_left(&cluster.sandbox);
}

const MANY: &str =
    "run quick --engine sim --set scheme=server --set peers=300 --set duration=60s --set repeats=24";

#[test]
fn the_runs_of_a_lost_or_frozen_host_go_to_the_others() {
    let Some(cluster) = TestCluster::on_loopback(1) else { return };
    cluster.sandbox.exits(0, &format!("{MANY} --out here"));
    let mut sweep = Background::start(&cluster.sandbox, cluster.peerbench(&format!("{MANY} --out far")));
    wait_until("a run is stored", || stored_runs(&cluster.sandbox, "far") > 0);
    let agents = processes(&cluster.sandbox.path(""), "__agent");
    let children = |agent| std::fs::read_to_string(format!("/proc/{agent}/task/{agent}/children")).unwrap();
    kill(Pid::from_raw(children(agents[1]).trim().parse().unwrap()), Signal::SIGSTOP).unwrap();
    kill(agents[0], Signal::SIGKILL).unwrap();
    sweep.assert_exits(Some(0));
    let stderr = cluster.sandbox.read("stderr");
    assert!(
        stderr.matches("its runs go to the other hosts").count() == 2 && stderr.contains("frozen"),
        "{stderr}"
    );
    assert_eq!(runs(&cluster.sandbox, "far"), runs(&cluster.sandbox, "here"));

    std::fs::remove_file(cluster.sandbox.path("far/runs/point-0000-repeat-003.json")).unwrap();
    cluster.sandbox.exits(0, &format!("{MANY} --resume --out far"));
    assert_eq!(runs(&cluster.sandbox, "far"), runs(&cluster.sandbox, "here"));
}

#[test]
fn a_host_that_lacks_a_program_is_named_and_left_out() {
    let Some(cluster) = TestCluster::on_loopback(1).filter(|cluster| write_varied(&cluster.sandbox)) else {
        return;
    };
    let program = "programs.mine = { command = ['sh', 'start.sh'], files = ['start.sh', 'scheme.py'] }";
    cluster
        .sandbox
        .write("mine.toml", format!("scheme = 'mine'\npeers = 10\nduration = '1s'\nrepeats = 12\n{program}"));
    let start =
        |lacking: &str| format!("case $SSH_CONNECTION in {lacking}) exit 127;; esac; exec python3 scheme.py");
    cluster.sandbox.write("start.sh", start("*.201\\ *"));
    let stderr = cluster.exits(0, "run mine.toml --engine sim --out one").stderr;
    assert!(stderr.contains("warning: host server: "), "{stderr}");
    assert_eq!(runs(&cluster.sandbox, "one").len(), 12);

    cluster.sandbox.write("start.sh", start("*"));
    cluster.exits(1, "run mine.toml --engine sim --out all");
    assert!(runs(&cluster.sandbox, "all").iter().all(|row| row["note"].contains("its first try was on ")));
}

#[test]
fn slurm_nodes_simulate_too() {
    let Some(cluster) = TestCluster::of_slurm() else { return };
    let small = "run small.toml --engine sim --set repeats=6";
    cluster.exits(0, &format!("{small} --out far"));
    cluster.sandbox.exits(0, &format!("{small} --out here"));
    assert_eq!(runs(&cluster.sandbox, "far"), runs(&cluster.sandbox, "here"));
}

#[test]
fn a_run_that_outgrows_memory_fails_alone() {
    if !has_proc() {
        return;
    }
    let sandbox = Sandbox::new();
    let settings =
        "scheme = 'server'\nworld.size = 100\nwarmup = '0s'\nduration = '20s'\nnetwork.uplink = 'unlimited'
        events.rate = 100\nserver.cost_per_datagram = '190us'\nsweep.peers = [1000, 3, 4]";
    sandbox.write("heavy.toml", settings);
    let line =
        "-c 'ulimit -v 1000000; ulimit -c 0; exec \"$0\" run heavy.toml --engine sim --jobs 2 --out out'";
    let outcome = finish(sandbox.command_of(Path::new("sh"), line).arg(env!("CARGO_BIN_EXE_peerbench")));
    let rows = sandbox.table("out/summary.csv");
    assert_eq!(
        rows.iter().map(|row| &row["status"]).collect::<Vec<_>>(),
        ["failed", "ok", "ok"],
        "{outcome:?}"
    );
    assert!(
        outcome.code == 1
            && rows[0]["note"].contains("out of memory")
            && sandbox.path("out/report.html").exists()
    );
}

#[test]
fn short_runs_are_stored_while_a_long_one_tells_its_progress() {
    let sandbox = Sandbox::new();
    let long =
        "run scale --engine sim --set scheme=aop --set duration=10min --set sweep.peers=[20000,10,20,30]";
    let mut command = sandbox.command(&format!("{long} --jobs 2 --out out"));
    let mut child = command
        .stdout(std::process::Stdio::null())
        .stderr(std::fs::File::create(sandbox.path("progress")).unwrap())
        .spawn()
        .unwrap();
    let has_told = || {
        sandbox
            .read("progress")
            .lines()
            .any(|line| line.contains("peers 20000, repeat 0: ") && line.contains("% ("))
    };
    wait_until("three runs are stored, and the fourth has told its share", || {
        stored_runs(&sandbox, "out") == 3 && has_told()
    });
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!((child.wait().unwrap().code(), runs(&sandbox, "out").len()), (Some(130), 3));
}

#[test]
fn a_scheme_runs_once_for_all_values_of_another_schemes_key() {
    let sandbox = Sandbox::new();
    let sweep = "quick --engine sim --set peers=25 --set sweep.scheme=[aop,server] --set sweep.schemes.aop.refresh=[1s,2s,3s]";
    let listed = sandbox.exits(0, &format!("check {sweep}")).stdout;
    assert!(listed.contains("4 points, 4 runs") && listed.contains("\nserver  "), "{listed}");
    assert!(
        sandbox.exits(0, &format!("check {sweep} --set scheme=server")).stderr.contains("no point runs aop")
    );
    sandbox.exits(0, &format!("run {sweep} --out out"));
    let rows = sandbox.table("out/summary.csv");
    assert_eq!(
        rows.iter().map(|row| &row["schemes.aop.refresh"]).collect::<Vec<_>>(),
        ["1s", "2s", "3s", ""]
    );
}

#[test]
fn check_refuses_what_run_would_and_estimates_for_the_engine() {
    let sandbox = Sandbox::new();
    let large = "scale --set scheme=server --set peers=26000";
    let refusals =
        ["check", "run"].map(|command| sandbox.exits(2, &format!("{command} {large} --engine live")).stderr);
    assert_eq!(refusals[0], refusals[1]);
    assert!(
        sandbox.exits(0, &format!("check {large}")).stdout.contains("`run` would refuse here: 26000 peers")
    );
    let simulated = sandbox.exits(0, &format!("check {large} --engine sim --jobs 1")).stdout;
    assert!(simulated.ends_with("simulated on 1 thread\n"), "{simulated}");
    let short = "check quick --engine sim --set warmup=1s --set duration=4s --set repeats=2";
    assert!(sandbox.exits(0, short).stdout.contains("12 runs, about 1m of play"));
    let live = |more: &str| {
        sandbox.exits(0, &format!("check quick --set scheme=aop --set peers=5 --set warmup=1s --set duration=1s --set drain=15s {more}")).stdout
    };
    assert!(
        live("").contains("about 3s on real processes")
            && live("").contains("about 17s if updates are missed")
    );
    assert!(live("--set network.loss_pct=1").contains("about 18s on real processes"));
}
