//! What the bots cost beside real servers, and how far they drive them.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::{Finished, number, peerbench};
use crate::scorecard::{Scorecard, Target};

/// Two modelled hops.
const PATH_MS: f64 = 40.0;

fn run(broker: &str, bots: u32) -> Result<Finished> {
    let arguments = format!("run brokers --set scheme={broker} --set peers={bots} --set duration=10s");
    peerbench(&format!("{broker}-{bots}"), &arguments)
}

fn add_faults(scorecard: &mut Scorecard, what: &str, run: &Finished) -> Result<()> {
    let row = &run.points[0];
    let faults = number(row, "missed")? + number(row, "duplicates")? + f64::from(row["status"] != "ok");
    let what = format!("{what} is `{}`: missed, doubled or not `ok`", row["status"]);
    scorecard.add(&what, faults, "", Target::AtMost(0.0));
    Ok(())
}

pub fn measure(scorecard: &mut Scorecard) -> Result<()> {
    let path = std::env::var("PATH")? + ":/usr/sbin";
    let has = |program| Command::new(program).env("PATH", &path).arg("--help").output().is_ok();
    if ["mosquitto", "nats-server", "redis-server"].into_iter().all(has) {
        measure_brokers(scorecard)?;
    } else {
        eprintln!("SKIPPED the brokers: they need Debian's mosquitto, nats-server and redis-server");
    }
    if !Path::new("examples/colyseus/node_modules").exists() {
        eprintln!("SKIPPED Colyseus: it needs Node 22, and `npm ci` in examples/colyseus");
        return Ok(());
    }
    measure_colyseus(scorecard)
}

fn measure_brokers(scorecard: &mut Scorecard) -> Result<()> {
    for (broker, bots) in [("mosquitto", 1000), ("nats", 1000), ("redis", 1000), ("redis", 2000)] {
        let run = run(broker, bots)?;
        let (row, measured) = (&run.points[0], run.first_measurements()?);
        add_faults(scorecard, &format!("{broker} with {bots} bots"), &run)?;
        scorecard.add(
            "its mean, less the modelled path",
            number(row, "mean_ms")? - PATH_MS,
            "ms",
            Target::None,
        );
        let late_ns = measured["all"]["lateness"]["added"]["sum_ns"].as_f64().context("no lateness")?;
        let limit = if bots == 1000 { Target::AtMost(2.0) } else { Target::None };
        scorecard.add("the harness's part", late_ns / 1e6 / number(row, "delivered")?, "ms", limit);
        if broker == "mosquitto" {
            let host = measured["health"]["hosts"][0]["cpu_pct"].as_f64().context("no load of the host")?;
            let (cores, server) =
                (std::thread::available_parallelism()?.get(), number(row, "server_cpu_pct")?);
            let ratio = (host * cores as f64 - server) / server;
            scorecard.add(
                "all other CPU of the machine, against mosquitto's",
                ratio,
                "times",
                Target::AtMost(1.0),
            );
        }
    }
    let status = &run("mosquitto", 3000)?.points[0]["status"];
    let what = format!("mosquitto with 3000 bots is `{status}`: `saturated-server`");
    scorecard.add(&what, f64::from(status == "saturated-server"), "", Target::AtLeast(1.0));
    Ok(())
}

/// An event waits half a period for its patch, so 50 ms more between patches must add 25.
fn measure_colyseus(scorecard: &mut Scorecard) -> Result<()> {
    let mut means = Vec::new();
    for period in [50, 100] {
        let start = format!(r#"["node","server.mjs","{{host}}","{{port}}","{period}"]"#);
        let arguments = format!("run examples/colyseus/colyseus.toml --set targets.colyseus.start={start}");
        let run = peerbench(&format!("colyseus-{period}"), &arguments)?;
        add_faults(scorecard, &format!("Colyseus with 300 bots and patches each {period} ms"), &run)?;
        means.push(number(&run.points[0], "mean_ms")?);
        scorecard.add("its mean", means[means.len() - 1], "ms", Target::None);
    }
    scorecard.add(
        "their difference, from 25 ms",
        (means[1] - means[0] - 25.0).abs(),
        "ms",
        Target::AtMost(5.0),
    );
    Ok(())
}
