//! What the built-in bots cost beside the real brokers, and how far they drive them.

use anyhow::{Context, Result};

use crate::command::{Row, number, peerbench};
use crate::scorecard::{Scorecard, Target};

/// Two modelled hops.
const PATH_MS: f64 = 40.0;

fn point(broker: &str, bots: u32) -> Result<Row> {
    let run = peerbench(
        &format!("{broker}-{bots}"),
        &format!("run brokers --set scheme={broker} --set peers={bots} --set duration=10s"),
    )?;
    run.points.into_iter().next().context("the run has no point")
}

pub fn measure(scorecard: &mut Scorecard) -> Result<()> {
    for (broker, bots) in [("mosquitto", 1000), ("nats", 1000), ("redis", 1000), ("redis", 2000)] {
        let row = point(broker, bots)?;
        let faults = number(&row, "missed")? + number(&row, "duplicates")? + f64::from(row["status"] != "ok");
        let what = format!("{broker} with {bots} bots is `{}`: missed, doubled or not `ok`", row["status"]);
        scorecard.add(&what, faults, "", Target::AtMost(0.0));
        // No run can tell the two apart, so this is an upper bound on the harness's share.
        let limit = if bots == 1000 { Target::AtMost(2.0) } else { Target::None };
        scorecard.add(
            "added to the mean by the harness and the broker",
            number(&row, "mean_ms")? - PATH_MS,
            "ms",
            limit,
        );
    }
    Ok(())
}
