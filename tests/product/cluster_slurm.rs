//! Clusters under the real Slurm.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use crate::clusters::TestCluster;
use crate::processes::{
    Background, assert_agrees_with_simulator, assert_none_left, health, processes, wait_until,
};
use crate::support::finish;

fn processes_by_host(cluster: &TestCluster, out: &str) -> Vec<String> {
    let hosts = health(&cluster.sandbox, out, 0)["hosts"].take();
    let line = |host: &serde_json::Value| format!("{} {}", host["name"].as_str().unwrap(), host["processes"]);
    hosts.as_array().unwrap().iter().map(line).collect()
}

/// Their states, a line each.
fn jobs(cluster: &TestCluster) -> String {
    finish(&mut cluster.command("squeue --noheader --format=%T")).stdout
}

#[test]
fn a_signal_while_a_node_is_awaited_leaves_no_job_in_the_queue() {
    let Some(cluster) = TestCluster::of_slurm() else { return };
    assert_eq!(finish(&mut cluster.command("scontrol update node=n2 state=drain reason=test")).code, 0);
    for (signal, code) in [(Signal::SIGINT, Some(130)), (Signal::SIGKILL, None)] {
        let mut sweep = Background::start(&cluster.sandbox, cluster.peerbench("run small.toml"));
        wait_until("n2 alone is awaited", || {
            let jobs = jobs(&cluster);
            jobs.contains("PENDING") && jobs.matches("RUNNING").count() == 2
        });
        sweep.signal(signal);
        sweep.assert_exits(code);
        assert_none_left(&cluster.sandbox);
        wait_until("the queue is empty", || jobs(&cluster).is_empty());
    }
}

#[test]
fn srun_alone_runs_the_listed_nodes_and_frees_them_even_after_a_kill() {
    let Some(cluster) = TestCluster::of_slurm() else { return };
    cluster.configure("n2", "work_dir = \"-it's a $dir\"");
    let sweep = Background::start(
        &cluster.sandbox,
        cluster.peerbench("run small.toml --set duration=1h --out killed"),
    );
    sweep.await_start(13);
    let steps = finish(&mut cluster.command("scontrol show step")).stdout;
    assert_eq!(steps.matches(" CPUs=2 ").count(), 3, "each agent has all of its node's CPUs in {steps}");
    sweep.signal(Signal::SIGKILL);
    assert_none_left(&cluster.sandbox);
    wait_until("the queue is empty", || jobs(&cluster).is_empty());

    cluster.exits(0, "run small.toml --out out");
    assert_agrees_with_simulator(&cluster.sandbox, "out");
    assert_eq!(processes_by_host(&cluster, "out"), ["n1 5", "n2 4", "n3 4"]);
    assert!(cluster.sandbox.path("hosts/home/-it's a $dir").is_dir());

    cluster.edit("cluster.toml", "\"n3\"", "\"n4\"");
    assert!(cluster.exits(1, "doctor").stdout.contains("host n4: srun started nothing"));
}

#[test]
fn the_example_batch_script_uses_the_nodes_of_its_allocation() {
    let Some(cluster) = TestCluster::of_slurm() else { return };
    cluster.sandbox.write("fig4.sbatch", include_str!("../../examples/cluster/fig4.sbatch"));
    cluster.sandbox.write("slurm.toml", include_str!("../../examples/cluster/slurm.toml"));
    let smaller = "--set scheme=aop --set peers=50 --set repeats=1 --set duration=1s --set drain=5s";
    let mut sbatch = cluster.command(&format!("sbatch --wait --output=job.log fig4.sbatch {smaller}"));
    let outcome = finish(sbatch.env("PEERBENCH", env!("CARGO_BIN_EXE_peerbench")));
    assert_eq!(outcome.code, 0, "{outcome:?}\n{}", cluster.sandbox.read("job.log"));
    assert_agrees_with_simulator(&cluster.sandbox, "results/fig4-1");
    assert_eq!(processes_by_host(&cluster, "results/fig4-1"), ["n1 1", "n2 25", "n3 25"]);
}

#[test]
fn each_worker_may_use_all_of_its_jobs_cores_however_the_job_was_made() {
    let Some(cluster) = TestCluster::of_slurm() else { return };
    let bound = finish(&mut cluster.command("srun --exclusive --ntasks=1 --cpus-per-task=1 nproc"));
    assert_eq!(bound.stdout, "1\n", "this Slurm binds tasks: {bound:?}");
    cluster.sandbox.write("slurm.toml", include_str!("../../examples/cluster/slurm.toml"));
    let run = format!("{} run small.toml --quiet --set duration=2s", env!("CARGO_BIN_EXE_peerbench"));
    let (batch, conf) = ("sbatch --wait --nodes=2 --exclusive", cluster.sandbox.path("hosts/slurm.conf"));
    let in_job = format!("env SLURM_CONF={} HOME=$PWD/hosts/home {run} --cluster slurm.toml", conf.display());
    let starts = [
        format!("{run} --cluster hosts/cluster.toml"),
        format!("{batch} --wrap '{in_job}'"),
        format!("{batch} --cpus-per-task=1 --wrap 'SRUN_CPUS_PER_TASK=1 {in_job}'"),
        format!("{batch} --export=NONE --wrap '{in_job}'"),
        format!("{batch} --wrap 'srun --nodes=1 --ntasks=1 --cpus-per-task=1 {in_job}'"),
    ];
    for start in starts {
        let mut sweep = Background::start(&cluster.sandbox, cluster.command(&start));
        sweep.await_start(13);
        for worker in processes(&cluster.sandbox.path(""), "__worker") {
            let status = fs::read_to_string(format!("/proc/{worker}/status")).unwrap();
            let cores = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
            assert!(cores.contains(['-', ',']), "{start}: a worker has only core {cores}");
        }
        sweep.assert_exits(Some(0));
    }
    cluster.edit("cluster.toml", "emulate_delay", "slurm_options = ['--cpu-bind=map_cpu:0']\nemulate_delay");
    assert!(
        cluster.exits(0, "doctor").stdout.contains("warning: host n1: Slurm keeps its workers off 1 core")
    );
}

#[test]
fn a_node_that_slurm_will_not_describe_goes_by_its_name_and_gives_all_its_cores() {
    let Some(cluster) = TestCluster::of_slurm() else { return };
    let real = crate::support::find_program("scontrol").unwrap();
    cluster
        .sandbox
        .write("bin/scontrol", format!("#!/bin/sh\nexec setpriv --reuid=65534 {} \"$@\"", real.display()));
    for path in ["", "bin/scontrol"] {
        fs::set_permissions(cluster.sandbox.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let denial = finish(&mut cluster.command("bin/scontrol show node n1"));
    assert!((denial.stdout + &denial.stderr).contains("denied"));
    // In a mount namespace of its own, where the nodes' names resolve.
    cluster
        .sandbox
        .write("names", format!("127.0.0.1 localhost n1 n2 n3 {}\n", sysinfo::System::host_name().unwrap()));
    let line = format!(
        "mount --bind names /etc/hosts && PATH=$PWD/bin:$PATH exec {} doctor --cluster hosts/cluster.toml",
        env!("CARGO_BIN_EXE_peerbench")
    );
    let diagnosis = finish(cluster.command("unshare --mount sh -c").arg(line));
    assert!(
        diagnosis.code == 0
            && diagnosis.stdout.matches(", 2 cores, ").count() == 3
            && !diagnosis.stdout.contains("Slurm keeps"),
        "{diagnosis:?}"
    );
}
