//! What Slurm is asked, and how `srun` is called.

use std::process::{Command, Stdio};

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

pub(super) fn allocated_nodes() -> Result<Vec<String>, String> {
    let list =
        allocation().ok_or("none is listed; list the nodes as [[hosts]], or run inside salloc or sbatch")?;
    Ok(show("hostnames", &list)?.lines().map(String::from).collect())
}

/// The name or address under which Slurm reaches a node.
pub(super) fn node_address(node: &str) -> Result<String, String> {
    let description = show("node", node)?;
    let address = description.split_whitespace().find_map(|field| field.strip_prefix("NodeAddr="));
    Ok(address.unwrap_or(node).into())
}

/// One task on one node, with all the CPUs that the job has there.
pub(super) fn srun(node: &str, options: &[String]) -> Command {
    let mut command = Command::new("srun");
    command.args(["--unbuffered", "--nodes=1", "--ntasks=1", "--job-name=peerbench"]);
    command.args(if allocation().is_some() { &["--overlap", "--whole"][..] } else { &["--exclusive"] });
    command.args(options).arg(format!("--nodelist={node}"));
    command
}
