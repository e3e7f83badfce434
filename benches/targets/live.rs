//! What the live harness costs, and how far it is from the simulator.

use anyhow::{Context, Result};

use crate::command::{Finished, Row, number, peerbench};
use crate::scorecard::{Scorecard, Target};

/// The same experiment on real processes and in the simulator, whose delays are the model's alone.
pub fn on_both_engines(name: &str, arguments: &str) -> Result<(Finished, Finished)> {
    let live = peerbench(name, &format!("run {arguments}"))?;
    Ok((live, peerbench(&format!("{name}-sim"), &format!("run {arguments} --engine sim"))?))
}

pub fn added(live: &Row, sim: &Row, column: &str) -> Result<f64> {
    Ok(number(live, column)? - number(sim, column)?)
}

pub fn measure(scorecard: &mut Scorecard) -> Result<()> {
    let (live, sim) = on_both_engines("400", "fig4 --set scheme=aop --set peers=400")?;
    let health = &live.first_measurements()?["health"];
    let ready =
        humantime::parse_duration(health["ready_after"].as_str().context("the record has no ready_after")?)?;
    scorecard.add("400 processes are ready after", ready.as_secs_f64(), "s", Target::AtMost(1.0));
    if let Some(bytes) = health["hosts"][0]["worker_pss_bytes"].as_f64() {
        scorecard.add("their mean PSS", bytes / 1e6, "MB", Target::AtMost(1.0));
    }
    let (live, sim) = (&live.points[0], &sim.points[0]);
    scorecard.add(
        "added to the mean, `fig4`'s `aop` at 400 peers",
        added(live, sim, "mean_ms")?,
        "ms",
        Target::AtMost(0.5),
    );
    scorecard.add("added to its p99", added(live, sim, "p99_ms")?, "ms", Target::AtMost(3.0));

    let packed = "scale --set scheme=aop --set peers=10000 --set warmup=3s --set events.rate=1 --set positions.rate=1 --set network.uplink=8kbit/s";
    let (live, sim) = on_both_engines("10000", packed)?;
    let (live, sim) = (&live.points[0], &sim.points[0]);
    scorecard.add(
        &format!("missed with 10,000 packed peers (status `{}`)", live["status"]),
        number(live, "missed")?,
        "",
        Target::AtMost(0.0),
    );
    scorecard.add("added to their mean", added(live, sim, "mean_ms")?, "ms", Target::AtMost(1.0));

    let designs = [
        ("vsm", "aggregators_move=false", 10.0),
        ("aop", "coordinator=superpeers", 5.0),
        ("server", "coordinator=superpeers", 5.0),
    ];
    for (scheme, setting, most_pct) in designs {
        let world = "shootout --set peers=100 --set repeats=1 --set world.aoi_angle=360";
        let arguments = format!("{world} --set scheme={scheme} --set schemes.{scheme}.{setting}");
        let (live, sim) = on_both_engines(&format!("{scheme}-100"), &arguments)?;
        scorecard.add(
            &format!("live mean against simulated, 100 `{scheme}` peers with `{setting}`"),
            gap_pct(&live.points[0], &sim.points[0], "mean_ms")?,
            "%",
            Target::AtMost(most_pct),
        );
    }
    game(scorecard)?;
    crate::precision::measure(scorecard);
    Ok(())
}

fn game(scorecard: &mut Scorecard) -> Result<()> {
    let (live, sim) = on_both_engines("game", "game --set peers=100 --set repeats=1")?;
    for column in ["mean_ms", "age_mean_ms", "server_out_mbps", "uplink_mean_kbps"] {
        let gaps = live.points.iter().zip(&sim.points).map(|(live, sim)| gap_pct(live, sim, column));
        let widest = gaps.collect::<Result<Vec<_>>>()?.into_iter().fold(0.0, f64::max);
        let what = format!("`game` at 100 peers, live `{column}` against simulated, for the worst scheme");
        scorecard.add(&what, widest, "%", Target::AtMost(5.0));
    }
    Ok(())
}

fn gap_pct(live: &Row, sim: &Row, column: &str) -> Result<f64> {
    Ok((added(live, sim, column)? / number(sim, column)?).abs() * 100.0)
}

/// Both figures in full, which takes about 23 minutes. With halting cores, the gap would measure the hypervisor.
pub fn measure_figures(scorecard: &mut Scorecard) -> Result<()> {
    for (name, minutes) in [("fig4", 20.0), ("fig5", 6.0)] {
        let (live, sim) =
            on_both_engines(name, &format!("{name} --set repeats=3 --set live.keep_cores_awake=true"))?;
        scorecard.add(
            &format!("`{name}` live, 3 repeats"),
            live.seconds / 60.0,
            "min",
            Target::AtMost(minutes),
        );
        let (mut widest_gap, mut unlike) = (0.0f64, 0.0);
        for sim in sim.points.iter().filter(|point| point["status"] == "ok") {
            let same =
                |live: &Row, columns: &[&str]| columns.iter().all(|column| live[*column] == sim[*column]);
            let live = live
                .points
                .iter()
                .find(|live| same(live, &["scheme", "peers", "in_aop_pct"]))
                .context("a live point is missing")?;
            widest_gap = widest_gap.max(gap_pct(live, sim, "mean_ms")?);
            unlike +=
                f64::from(!same(live, &["events", "expected", "missed", "duplicates", "unneeded", "status"]));
        }
        scorecard.add(
            &format!("`{name}`, live mean against simulated, at the worst unsaturated point"),
            widest_gap,
            "%",
            Target::AtMost(3.0),
        );
        scorecard.add(
            &format!("`{name}`, unsaturated points whose counts or status differ"),
            unlike,
            "",
            Target::AtMost(0.0),
        );
    }
    Ok(())
}
