//! At how many peers Algorithm 1, as the AoP paper prints it, costs the 5% of a core that the paper reports.

use anyhow::{Context, Result, bail, ensure};

use crate::command::{number, peerbench};
use crate::scorecard::{Scorecard, Target};

const PAPERS_COST_PCT: f64 = 5.0;
const SIZES: [u32; 8] = [250, 700, 1000, 1400, 2000, 2800, 4000, 5600];

/// A quarter of the paper's traffic and uplink: the AoPs are the same, and the rest of the server's work is less noise.
const RUN: &str = "run scale --set scheme=aop --set sweep.schemes.aop.search=[grid,sort] --set repeats=3 \
    --set duration=5s --set events.rate=1 --set positions.rate=1 --set network.uplink=8kbit/s \
    --set live.peers_per_process=250";

/// What the sort takes more than the grid, in percent of a core. Both send the same datagrams.
fn added_cpu_pct(peers: u32) -> Result<f64> {
    let points = peerbench(&format!("sort-{peers}"), &format!("{RUN} --set peers={peers}"))?.points;
    let cpu = |search: &str| {
        let point =
            points.iter().find(|it| it["schemes.aop.search"] == search).context("a point is missing")?;
        // Lateness alone leaves the server's work the same.
        ensure!(
            number(point, "missed_pct")? < 1.0,
            "{search} did not keep up with {peers} peers: {}",
            point["note"]
        );
        number(point, "server_cpu_pct")
    };
    Ok(cpu("sort")? - cpu("grid")?)
}

pub fn measure(scorecard: &mut Scorecard) -> Result<()> {
    let (mut fewer, mut cheaper) = (0.0f64, 0.0);
    for size in SIZES {
        let (peers, added) = (f64::from(size), added_cpu_pct(size)?);
        scorecard.add(
            &format!("the sort's CPU over the grid's, {size} peers"),
            added,
            "% of a core",
            Target::None,
        );
        if added >= PAPERS_COST_PCT {
            // Between two sizes, the cost grows about as the square of the peers.
            let share = (PAPERS_COST_PCT - cheaper) / (added - cheaper);
            let found = (fewer.powi(2) + share * (peers.powi(2) - fewer.powi(2))).sqrt();
            scorecard.add(
                "the sort costs 5% of a core at",
                (found / 10.0).round() * 10.0,
                "peers",
                Target::None,
            );
            return Ok(());
        }
        (fewer, cheaper) = (peers, added);
    }
    bail!("the sort costs under 5% of a core even at {fewer} peers")
}
