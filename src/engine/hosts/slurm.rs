//! What Slurm is asked, and how `srun` is called.

use std::process::{Command, Stdio};

/// With any of these from its job, srun ignores `--whole`. Which one counts differs by version.
pub(crate) const INHERITED_LIMITS: [&str; 3] =
    ["SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK"];

const ONE_TASK: [&str; 6] =
    ["--unbuffered", "--nodes=1", "--ntasks=1", "--job-name=peerbench", "--cpu-bind=none", "--export=ALL"];
const WHOLE_NODE: [&str; 2] = ["--overlap", "--whole"];

fn allocation() -> Option<String> {
    std::env::var("SLURM_JOB_NODELIST").ok()
}

fn show(what: &str, name: &str) -> Result<String, String> {
    let output = Command::new("scontrol").args(["--", "show", what, name]).stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run scontrol: {error}"))?;
    let [said, complaint] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if output.status.success() {
        Ok(said.into())
    } else {
        Err(format!("scontrol: {said}{complaint}").trim().into())
    }
}

pub(crate) fn allocated_nodes() -> Result<Vec<String>, String> {
    let list =
        allocation().ok_or("none is listed; list the nodes as [[hosts]], or run inside salloc or sbatch")?;
    Ok(show("hostnames", &list)?.lines().map(String::from).collect())
}

/// The first of these fields that Slurm gives for a node.
fn node_field(node: &str, prefixes: &[&str]) -> Option<String> {
    let description = show("node", node).ok()?;
    let value = |prefix: &&str| description.split_whitespace().find_map(|field| field.strip_prefix(prefix));
    prefixes.iter().find_map(value).map(String::from)
}

/// The name or address under which Slurm reaches a node. With `PrivateData=nodes` it does not tell.
pub(crate) fn node_address(node: &str) -> String {
    node_field(node, &["NodeAddr="]).unwrap_or(node.into())
}

/// One task on one node, with all the CPUs that the job has there. The task's own words follow.
pub(crate) fn srun_arguments(node: &str, options: &[String]) -> Vec<String> {
    let srun = |own: &[&str], options: &[String]| -> Vec<String> {
        let ours = [&ONE_TASK[..], own].concat().into_iter().map(String::from);
        ours.chain(options.iter().cloned()).chain([format!("--nodelist={node}"), "--".into()]).collect()
    };
    if allocation().is_some() {
        return srun(&WHOLE_NODE, options);
    }
    // `--exclusive` takes the whole node, but binds the task to one CPU, and excludes `--whole`.
    match node_field(node, &["CPUEfctv=", "CPUTot="]) {
        Some(cpus) => srun(&["--exclusive", &format!("--cpus-per-task={cpus}")], options),
        // Where Slurm does not tell how many there are, a second step asks from within the job.
        None => [srun(&["--exclusive"], options), vec!["srun".into()], srun(&WHOLE_NODE, &[])].concat(),
    }
}

/// How many the job that this process is in has on this node.
pub(crate) fn cpus_of_job() -> Option<usize> {
    // The first is only this step's. The second is a plain number only for a job on one node.
    let names = ["SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE"];
    names.into_iter().filter_map(|name| std::env::var(name).ok()?.parse().ok()).max()
}
