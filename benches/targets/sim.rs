//! The simulator's speed, beside ns-3 and a bare heap, and how it scales.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::command::{Finished, number, on_folder, peerbench, scratch};
use crate::heap;
use crate::scorecard::{Scorecard, Target};

/// The three programs take turns this often, so that a noisy spell hits all alike.
const ROUNDS: usize = 5;
const AOP: &str = "--set scheme=aop";

fn scale(peers: u64, seconds: u64, threads: usize, settings: &str) -> Result<Finished> {
    let size = format!("--jobs {threads} --set peers={peers} --set duration={seconds}s");
    peerbench("scale", &format!("run scale --engine sim {size} {settings}"))
}

fn wall(run: &Finished) -> Result<f64> {
    number(&run.points[0], "wall_s")
}

pub fn measure(scorecard: &mut Scorecard) -> Result<()> {
    let ns3 = build_ns3()?;
    for (peers, seconds, targets) in [(400, 100, [2.5, 3.0]), (4000, 10, [3.3, 6.0])] {
        throughput(scorecard, ns3.as_deref(), peers, seconds, targets)?;
    }
    let fig4 = peerbench("fig4-10", "run fig4 --engine sim --set repeats=10")?;
    scorecard.add("`fig4`, 10 repeats, with its report", fig4.seconds, "s", Target::AtMost(10.0));
    let capacity = peerbench("capacity", "capacity fig4 --engine sim --require p99_ms<100")?;
    scorecard.add("`capacity fig4`, three schemes", capacity.seconds, "s", Target::AtMost(10.0));
    growth(scorecard)?;
    threads(scorecard)?;
    sweeps(scorecard)?;
    day(scorecard)?;
    let tick = "run game --engine sim --set scheme=tick --set peers=1000 --set repeats=1";
    scorecard.add(
        "`game`, 1,000 `tick` peers for 10 s",
        peerbench("tick", tick)?.seconds,
        "s",
        Target::AtMost(5.0),
    );
    Ok(())
}

/// `targets` are for one thread, and for two.
fn throughput(
    scorecard: &mut Scorecard,
    ns3: Option<&Path>,
    peers: u64,
    seconds: u64,
    targets: [f64; 2],
) -> Result<()> {
    let (mut ours, mut heaps, mut theirs) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        for (threads, rates) in (1..).zip(&mut ours) {
            let run = scale(
                peers,
                seconds,
                threads,
                "--set scheme=server --set network.jitter=5ms --set movement.model=waypoint",
            )?;
            rates.push(number(&run.points[0], "datagrams")? / wall(&run)? / 1e6);
        }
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
    scorecard.add(&format!("a bare heap, {peers} peers"), median(heaps), "M hops/s", Target::None);
    let theirs = ns3.map(|_| median(theirs));
    if let Some(theirs) = theirs {
        scorecard.add(&format!("ns-3, {peers} peers"), theirs, "M hops/s", Target::None);
    }
    for ((rates, threads), target) in ours.into_iter().zip(["one thread", "two threads"]).zip(targets) {
        let (what, rate) = (format!("`server`, {peers} peers, {threads}"), median(rates));
        scorecard.add(&what, rate, "M datagrams/s", Target::None);
        if let Some(theirs) = theirs {
            scorecard.add(&format!("{what}, against ns-3"), rate / theirs, "times", Target::AtLeast(target));
        }
    }
    Ok(())
}

fn threads(scorecard: &mut Scorecard) -> Result<()> {
    let vsm =
        "run vsm-scale --engine sim --set scheme=vsm --set peers=4000 --set repeats=1 --set duration=10s";
    let mut walls = [Vec::new(), Vec::new()];
    for threads in [1, 2].repeat(3) {
        walls[threads - 1].push(wall(&peerbench("vsm", &format!("{vsm} --jobs {threads}"))?)?);
    }
    let [one, two] = walls.map(median);
    scorecard.add("4,000 moving `vsm` peers for 10 s, one thread", one, "s", Target::AtMost(30.0));
    scorecard.add("two threads against one", one / two, "times", Target::AtLeast(1.6));
    let million = scale(1_000_000, 10, 2, AOP)?;
    scorecard.add("1,000,000 `aop` peers for 10 s, two threads", million.seconds, "s", Target::AtMost(260.0));
    add_memory(scorecard, &million, Target::AtMost(3600.0));
    Ok(())
}

fn add_memory(scorecard: &mut Scorecard, run: &Finished, target: Target) {
    if let Some(peak) = run.peak_mib {
        scorecard.add("its peak memory", peak, "MiB", target);
    }
}

fn sweeps(scorecard: &mut Scorecard) -> Result<()> {
    let seeds: Vec<String> = (1..=2000).map(|seed| seed.to_string()).collect();
    let tiny = "--set scheme=server --set peers=10 --set world.size=600 --set warmup=500ms --set duration=1s";
    let sweep = format!("run /dev/null --engine sim {tiny} --set sweep.seed=[{}]", seeds.join(","));
    let once = peerbench("tiny", &sweep)?;
    scorecard.add("2,000 tiny points", once.seconds, "s", Target::AtMost(10.0));
    add_memory(scorecard, &once, Target::AtMost(286.0));
    let tenfold = peerbench("tiny-10", &format!("{sweep} --set repeats=10"))?;
    scorecard.add(
        "the time from 2,000 to 20,000 runs",
        tenfold.seconds / once.seconds,
        "times",
        Target::AtMost(15.0),
    );
    let reported = on_folder("report", &tenfold.folder, &[])?;
    scorecard.add("`report` on those", reported.seconds, "s", Target::None);
    add_memory(scorecard, &reported, Target::AtMost(476.0));
    Ok(())
}

/// Few peers will do, since a timeline has a row for each second however many there are.
fn day(scorecard: &mut Scorecard) -> Result<()> {
    let world =
        "--set scheme=server --set peers=4 --set world.size=100 --set positions.rate=2 --set repeats=1";
    let fault = "--set faults=[{kind='restart',at='12h',lasts='5s'}]";
    let day = peerbench("day", &format!("run game --engine sim {world} --set duration=24h {fault}"))?;
    let drawn = on_folder(
        "plot",
        &day.folder,
        &["--x", "time", "-o", &day.folder.join("plot.png").to_string_lossy()],
    )?;
    scorecard.add("`plot --x time` on a day's timeline", drawn.seconds, "s", Target::AtMost(5.0));
    let page_mb = std::fs::metadata(day.folder.join("report.html"))?.len() as f64 / 1e6;
    scorecard.add("that day's report.html", page_mb, "MB", Target::AtMost(5.0));
    Ok(())
}

/// Each of its two hops loses 5%, so a tenth of the deliveries are missed.
pub fn measure_explaining(scorecard: &mut Scorecard) -> Result<()> {
    let lossy = |peers, seconds| scale(peers, seconds, 1, "--set scheme=server --set network.loss_pct=5");
    let run = lossy(10_000, 10)?;
    scorecard.add("10,000 peers with loss", run.seconds, "s", Target::None);
    scorecard.add("what they miss", number(&run.points[0], "missed_pct")?, "%", Target::AtLeast(9.0));
    // The first peer's event in round 20.
    let update = "268435476";
    for (what, arguments) in [("`explain`", &[][..]), ("`explain --event`", &["--event", update])] {
        let ratio = on_folder("explain", &run.folder, arguments)?.seconds / run.seconds;
        scorecard.add(&format!("{what}, against that run"), ratio, "times", Target::AtMost(2.0));
    }
    if let Some((long, longer)) = lossy(1000, 400)?.peak_mib.zip(lossy(1000, 1600)?.peak_mib) {
        scorecard.add(
            "peak memory, from 400 s of such misses to 1,600 s",
            longer / long,
            "times",
            Target::AtMost(1.2),
        );
    }
    Ok(())
}

fn growth(scorecard: &mut Scorecard) -> Result<()> {
    let aop = |peers, seconds| scale(peers, seconds, 1, AOP);
    // The shortest of these takes a tenth of a second, which one hiccup can double.
    let typical = |peers| (0..ROUNDS).map(|_| wall(&aop(peers, 10)?)).collect::<Result<_>>().map(median);
    let (small, medium, large) = (typical(1000)?, typical(10_000)?, aop(100_000, 10)?);
    let (long, longer) = (aop(1000, 100)?, aop(1000, 1000)?);
    scorecard.add("100,000 `aop` peers for 10 s", large.seconds, "s", Target::AtMost(40.0));
    for (what, ratio) in [
        ("1,000 to 10,000 peers", medium / small),
        ("10,000 to 100,000 peers", wall(&large)? / medium),
        ("100 s to 1,000 s", wall(&longer)? / wall(&long)?),
    ] {
        scorecard.add(&format!("the time from {what}"), ratio, "times", Target::AtMost(20.0));
    }
    if let (Some(large), Some(long), Some(longer)) = (large.peak_mib, long.peak_mib, longer.peak_mib) {
        ensure!(
            large > 2.0 * long,
            "100,000 peers took no more memory than 1,000, so the worker was not found"
        );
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
