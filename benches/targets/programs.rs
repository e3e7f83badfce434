//! How fast a node program is called, and how far its live delays are from the simulated ones.

use anyhow::Result;

use crate::command::{number, peerbench};
use crate::live::{added, on_both_engines};
use crate::scorecard::{Scorecard, Target};
use crate::sim::median;

const PYTHON: &str = "experiments/python.toml --set scheme=mine --set peers=25";
/// Each of the 25 peers has 4 events and 4 position reports a second.
const ACTIONS_PER_SECOND: f64 = 200.0;
const SECONDS: f64 = 200.0;

pub fn measure(scorecard: &mut Scorecard) -> Result<()> {
    let calls_a_second = |_| {
        let run = peerbench("python", &format!("run {PYTHON} --engine sim --set duration={SECONDS}s"))?;
        // Each datagram that arrives is a call, and so is each action.
        let calls = number(&run.points[0], "datagrams")? + ACTIONS_PER_SECOND * SECONDS;
        Ok(calls / number(&run.points[0], "wall_s")?)
    };
    let calls = median((0..5).map(calls_a_second).collect::<Result<_>>()?);
    scorecard.add("calls on the Python scheme, simulated", calls, "a second", Target::AtLeast(42_000.0));
    let (live, sim) = on_both_engines("python-live", &format!("{PYTHON} --set duration=10s"))?;
    let added = added(&live.points[0], &sim.points[0], "mean_ms")?;
    scorecard.add("added to its mean, live", added, "ms", Target::AtMost(2.0));
    Ok(())
}
