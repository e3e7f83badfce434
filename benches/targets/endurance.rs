//! Whether the harness's own memory stays flat through a long live run with churn. `FOR` sets its length.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::command::{descendants, peerbench};
use crate::processes::processes;
use crate::scorecard::{Scorecard, Target};

const USUAL_LENGTH: &str = "30min";
/// The referee remembers three minutes and tidies every half, so it is full by then.
const FILLING: Duration = Duration::from_secs(240);
const PERIOD: Duration = Duration::from_secs(2);
/// A scheme's server keeps a few hundred bytes for each of the 200 newcomers of a minute.
const MOST_MB_PER_MIN: f64 = 0.2;

const CHURN: &str = "--set repeats=1 --set peers=100 --set churn.mean_session=30s --set churn.crash_pct=20";
const RUNS: [(&str, &str); 3] = [
    ("aop", "game --set scheme=aop --set positions.rate=5 --set live.peers_per_process=50"),
    (
        "positions only",
        "game --set scheme=server --set events.rate=0 --set positions.rate=5 --set live.peers_per_process=50",
    ),
    ("Redis", "brokers --set scheme=redis"),
];

/// The runs go side by side, since only their memory counts.
pub fn measure(scorecard: &mut Scorecard) -> Result<()> {
    let length = std::env::var("FOR").ok().filter(|it| !it.is_empty()).unwrap_or(USUAL_LENGTH.into());
    let length = humantime::parse_duration(&length).context("FOR is a time, as in 30min")?;
    anyhow::ensure!(length >= FILLING + Duration::from_secs(120), "FOR must be at least 6min");
    let (started, mut readings) = (Instant::now(), BTreeMap::<_, Vec<(Duration, f64)>>::new());
    let finished = std::thread::scope(|scope| {
        let runs = RUNS.map(|(name, experiment)| {
            let arguments = format!("run {experiment} {CHURN} --set duration={}s", length.as_secs());
            scope.spawn(move || peerbench(&folder_of(name), &arguments))
        });
        while started.elapsed() < length && !runs.iter().all(|run| run.is_finished()) {
            for (name, _) in RUNS.iter().filter(|_| started.elapsed() >= FILLING) {
                for (part, mb) in memory_of(&crate::command::scratch().join(folder_of(name))) {
                    readings.entry((*name, part)).or_default().push((started.elapsed(), mb));
                }
            }
            std::thread::sleep(PERIOD);
        }
        runs.into_iter().map(|run| run.join().expect("a run does not panic")).collect::<Result<Vec<_>>>()
    })?;
    anyhow::ensure!(readings.len() == 2 * RUNS.len(), "the processes of some run were not found in /proc");
    for ((name, part), readings) in readings {
        // The medians of the first and the last third, since tidying makes a sawtooth.
        let thirds = [&readings[..readings.len().div_ceil(3)], &readings[readings.len() * 2 / 3..]];
        let [early, late] = thirds.map(|third| {
            let mut mb = Vec::from_iter(third.iter().map(|it| it.1));
            mb.sort_by(f64::total_cmp);
            (third[third.len() / 2].0, mb[mb.len() / 2])
        });
        let growth = (late.1 - early.1) * 60.0 / (late.0 - early.0).as_secs_f64();
        scorecard.add(&format!("{name}: the memory of {part}"), late.1, "MB", Target::None);
        scorecard.add("its growth", growth, "MB/min", Target::AtMost(MOST_MB_PER_MIN));
    }
    for ((name, _), run) in RUNS.iter().zip(finished) {
        let mb = fs::metadata(run.folder.join("report.html"))?.len() as f64 / 1e6;
        scorecard.add(&format!("{name}: report.html"), mb, "MB", Target::AtMost(5.0));
    }
    Ok(())
}

fn folder_of(name: &str) -> String {
    format!("endurance-{}", name.replace(' ', "-"))
}

/// Of the command that fills this folder, and of its workers together. A real server is no part of either.
fn memory_of(folder: &Path) -> Vec<(&'static str, f64)> {
    let commands = processes(Path::new("."), &folder.to_string_lossy());
    let Some(command) = commands.first().map(|it| it.as_raw() as u32) else { return Vec::new() };
    let is_worker =
        |id: &u32| fs::read_to_string(format!("/proc/{id}/cmdline")).is_ok_and(|it| it.contains("__worker"));
    let workers = descendants(command).into_iter().filter(is_worker).filter_map(own_mb).sum();
    own_mb(command).map_or(Vec::new(), |mb| vec![("the command", mb), ("the workers", workers)])
}

/// Resident, without the program's own file.
fn own_mb(id: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
    Some(kib.trim_end_matches("kB").trim().parse::<f64>().ok()? * 1024e-6)
}
