//! Clusters under the real Slurm.

use nix::sys::signal::Signal;

use crate::clusters::TestCluster;
use crate::processes::{
    Background, assert_agrees_with_simulator, assert_none_left_after, health, wait_until,
};
use crate::support::finish;

fn processes_by_host(cluster: &TestCluster, out: &str) -> Vec<String> {
    let hosts = health(&cluster.sandbox, out, 0)["hosts"].take();
    let line = |host: &serde_json::Value| format!("{} {}", host["name"].as_str().unwrap(), host["processes"]);
    hosts.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn srun_alone_runs_the_listed_nodes_and_frees_them_even_after_a_kill() {
    let Some(cluster) = TestCluster::of_slurm() else { return };
    cluster.configure("n2", "work_dir = \"-it's a $dir\"");
    let sweep = Background::start(
        &cluster.sandbox,
        cluster.peerbench("run small.toml --set duration=1h --out killed"),
    );
    sweep.await_workers(13);
    sweep.signal(Signal::SIGKILL);
    assert_none_left_after(15, &cluster.sandbox);
    wait_until(15, "the queue is empty", || {
        finish(&mut cluster.command("squeue --noheader")).stdout.is_empty()
    });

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
