//! Runs the peerbench binary, and reads what it stored.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

pub type Row = BTreeMap<String, String>;

pub fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench")
}

pub struct Finished {
    pub folder: PathBuf,
    pub seconds: f64,
    /// With its worker's, on Linux.
    pub peak_mib: Option<f64>,
    pub points: Vec<Row>,
}

impl Finished {
    /// What the first run's record has, beyond the columns.
    pub fn first_measurements(&self) -> Result<serde_json::Value> {
        let record = std::fs::read(self.folder.join("runs/point-0000-repeat-000.json"))?;
        Ok(serde_json::from_slice::<serde_json::Value>(&record)?["measurements"].take())
    }
}

/// Runs `peerbench ARGUMENTS` into a fresh folder of this name.
pub fn peerbench(name: &str, arguments: &str) -> Result<Finished> {
    let folder = scratch().join(name);
    if folder.exists() {
        std::fs::remove_dir_all(&folder)?;
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_peerbench"));
    command.args(arguments.split(' ')).arg("--quiet").arg("--out").arg(&folder);
    measure(command, folder, arguments.contains("--engine sim"))
}

/// Runs `peerbench VERB FOLDER ARGUMENTS`.
pub fn on_folder(verb: &str, folder: &Path, arguments: &[&str]) -> Result<Finished> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_peerbench"));
    command.arg(verb).arg(folder).args(arguments);
    measure(command, folder.into(), true)
}

fn measure(mut command: Command, folder: PathBuf, wants_memory: bool) -> Result<Finished> {
    command.stdout(Stdio::null());
    let (started, mut child, mut peak_mib) = (Instant::now(), command.spawn()?, None);
    let status = loop {
        // Polling would disturb a live run, whose orchestrator's memory is of no interest anyway.
        if !wants_memory {
            break child.wait()?;
        }
        let all = descendants(child.id()).into_iter().chain([child.id()]);
        let now = all.filter_map(high_water_mark_mib).reduce(|a, b| a + b);
        peak_mib = now.into_iter().chain(peak_mib).reduce(f64::max);
        match child.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    ensure!(status.success(), "{command:?} ended with {status}");
    let seconds = started.elapsed().as_secs_f64();
    let points =
        csv::Reader::from_path(folder.join("summary.csv"))?.deserialize().collect::<Result<_, _>>()?;
    Ok(Finished { folder, seconds, peak_mib, points })
}

/// Runs a shell's line in the folder, unless that has the file already.
pub fn install(folder: &Path, file: &str, line: &str) -> Result<()> {
    let run = || Command::new("sh").args(["-c", line]).current_dir(folder).stdout(std::io::stderr()).status();
    ensure!(folder.join(file).exists() || run()?.success(), "`{line}` has failed");
    Ok(())
}

/// Whichever thread started them.
pub fn descendants(id: u32) -> Vec<u32> {
    let tasks = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let lists = tasks.flat_map(|task| std::fs::read_to_string(task.path().join("children")));
    let children = lists.flat_map(|list| Vec::from_iter(list.split_whitespace().flat_map(str::parse::<u32>)));
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

fn high_water_mark_mib(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib: f64 = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?
        .trim_end_matches("kB")
        .trim()
        .parse()
        .ok()?;
    Some(kib / 1024.0)
}

pub fn number(row: &Row, column: &str) -> Result<f64> {
    row[column].parse().with_context(|| format!("{column} is empty in {row:?}"))
}
