//! The simulator's speed, beside ns-3 and a bare heap, and how it scales.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::command::{Finished, number, peerbench, scratch};
use crate::heap;
use crate::scorecard::{Scorecard, Target};

/// The three programs take turns this often, so that a noisy spell hits all alike.
const ROUNDS: usize = 5;

fn scale(scheme: &str, peers: u64, seconds: u64) -> Result<Finished> {
    peerbench(
        "scale",
        &format!(
            "run scale --engine sim --jobs 1 --set scheme={scheme} --set peers={peers} --set duration={seconds}s"
        ),
    )
}

pub fn measure(scorecard: &mut Scorecard) -> Result<()> {
    let ns3 = build_ns3()?;
    for (peers, seconds) in [(400, 100), (4000, 10)] {
        throughput(scorecard, ns3.as_deref(), peers, seconds)?;
    }
    let fig4 = peerbench("fig4-10", "run fig4 --engine sim --set repeats=10")?;
    scorecard.add("`fig4`, 10 repeats, with its report", fig4.seconds, "s", Target::AtMost(10.0));
    let capacity = peerbench("capacity", "capacity fig4 --engine sim --require p99_ms<100")?;
    scorecard.add("`capacity fig4`, three schemes", capacity.seconds, "s", Target::AtMost(10.0));
    growth(scorecard)?;
    let vsm =
        "run vsm-scale --engine sim --set scheme=vsm --set peers=4000 --set repeats=1 --set duration=10s";
    scorecard.add(
        "4,000 moving `vsm` peers for 10 s",
        peerbench("vsm", vsm)?.seconds,
        "s",
        Target::AtMost(30.0),
    );
    let tick = "run game --engine sim --set scheme=tick --set peers=1000 --set repeats=1";
    scorecard.add(
        "`game`, 1,000 `tick` peers for 10 s",
        peerbench("tick", tick)?.seconds,
        "s",
        Target::AtMost(5.0),
    );
    Ok(())
}

fn throughput(scorecard: &mut Scorecard, ns3: Option<&Path>, peers: u64, seconds: u64) -> Result<()> {
    let (mut ours, mut heaps, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let point = scale("server", peers, seconds)?.points.remove(0);
        ours.push(number(&point, "datagrams")? / number(&point, "wall_s")? / 1e6);
        heaps.push(millions_a_second(|| Ok(heap::relay(peers, seconds)))?);
        if let Some(program) = ns3 {
            theirs.push(millions_a_second(|| {
                let output =
                    Command::new(program).args([peers, seconds].map(|number| number.to_string())).output()?;
                let hops = String::from_utf8(output.stdout)?.trim().parse()?;
                ensure!(hops == 20 * peers * seconds, "ns-3 made {hops} hops");
                Ok(hops)
            })?);
        }
    }
    let ours = median(ours);
    scorecard.add(&format!("`server`, {peers} peers, one thread"), ours, "M datagrams/s", Target::None);
    scorecard.add(&format!("a bare heap, {peers} peers"), median(heaps), "M hops/s", Target::None);
    if ns3.is_some() {
        let theirs = median(theirs);
        scorecard.add(&format!("ns-3, {peers} peers"), theirs, "M hops/s", Target::None);
        scorecard.add(
            &format!("peerbench against ns-3, {peers} peers"),
            ours / theirs,
            "times",
            Target::AtLeast(4.0),
        );
    }
    Ok(())
}

fn growth(scorecard: &mut Scorecard) -> Result<()> {
    let wall = |run: &Finished| number(&run.points[0], "wall_s");
    let (small, medium, large) =
        (scale("aop", 1000, 10)?, scale("aop", 10_000, 10)?, scale("aop", 100_000, 10)?);
    let (long, longer) = (scale("aop", 1000, 100)?, scale("aop", 1000, 1000)?);
    scorecard.add("100,000 `aop` peers for 10 s", large.seconds, "s", Target::AtMost(30.0));
    for (what, base, tenfold) in [
        ("1,000 to 10,000 peers", &small, &medium),
        ("10,000 to 100,000 peers", &medium, &large),
        ("100 s to 1,000 s", &long, &longer),
    ] {
        scorecard.add(
            &format!("the time from {what}"),
            wall(tenfold)? / wall(base)?,
            "times",
            Target::AtMost(20.0),
        );
    }
    if let (Some(large), Some(long), Some(longer)) = (large.peak_mib, long.peak_mib, longer.peak_mib) {
        scorecard.add("peak memory, 100,000 peers", large, "MiB", Target::AtMost(1024.0));
        scorecard.add("peak memory, 1,000 peers for 100 s", long, "MiB", Target::None);
        scorecard.add("peak memory, 1,000 peers for 1,000 s", longer, "MiB", Target::None);
    }
    Ok(())
}

fn millions_a_second(count_hops: impl FnOnce() -> Result<u64>) -> Result<f64> {
    let started = Instant::now();
    Ok(count_hops()? as f64 / started.elapsed().as_secs_f64() / 1e6)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn build_ns3() -> Result<Option<PathBuf>> {
    std::fs::create_dir_all(scratch())?;
    let (source, program) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/baselines/ns3_relay.cpp"),
        scratch().join("ns3_relay"),
    );
    let mut compiler = Command::new("g++");
    compiler
        .args([
            "-std=c++17",
            "-O2",
            "-DNDEBUG",
            source,
            "-lns3-core",
            "-lns3-network",
            "-lns3-point-to-point",
            "-o",
        ])
        .arg(&program);
    let built = compiler.output().is_ok_and(|output| output.status.success());
    if !built {
        eprintln!("SKIPPED ns-3: it needs Debian's g++, libns3-dev, libgsl-dev and libsqlite3-dev");
    }
    Ok(built.then_some(program))
}
