//! A check of a user's scheme, for the user's own tests.

use std::fmt;
use std::sync::atomic::AtomicBool;

use crate::engine::sim;
use crate::experiment::{Experiment, Source};
use crate::measure::DeliveryTally;
use crate::protocol::Scheme;
use crate::registry::Registry;

/// Small worlds with ample uplinks, so that only the scheme's logic is on trial.
const COMMON: &str = "peers = 40\nduration = '4s'\nworld.size = 1500\nnetwork.uplink = '10Mbit/s'\nevents.placement = 'in-aoi'";

/// Far more than these worlds need, even where every peer passes every update on to all others.
const MAX_UNDER_WAY: usize = 250_000;

#[derive(Clone, Copy, PartialEq)]
enum Demand {
    ExactlyOnce,
    MostArrive,
}

const WORLDS: [(&str, Demand, &[&str]); 9] = [
    ("static peers", Demand::ExactlyOnce, &[]),
    ("two peers", Demand::ExactlyOnce, &["peers=2", "world.size=200"]),
    ("peers on top of each other", Demand::ExactlyOnce, &["peers=12", "world.size=1"]),
    ("AoIs of many sizes", Demand::ExactlyOnce, &["world.aoi_spread_pct=75"]),
    ("events anywhere", Demand::ExactlyOnce, &["events.placement=anywhere"]),
    ("datagrams that overtake each other", Demand::ExactlyOnce, &["network.jitter=15ms"]),
    ("moving peers", Demand::MostArrive, &["movement.model=waypoint"]),
    ("lost datagrams", Demand::MostArrive, &["network.loss_pct=5"]),
    ("peers that leave and crash", Demand::MostArrive, &["churn.mean_session=60s", "churn.crash_pct=50"]),
];

/// What [`check_conformance`] found, one line for each world.
pub struct Nonconformance(Vec<String>);

impl fmt::Display for Nonconformance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

/// The same as `Display`, so that `unwrap` prints it readably.
impl fmt::Debug for Nonconformance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Nonconformance {}

/// Simulates a scheme in nine small worlds. `overrides` are as for `--set`, such as `"schemes.zones.size=500"`.
///
/// Among static peers, without loss, every interested peer must get each update exactly once. With movement,
/// loss or churn, at least half of the updates must arrive. No node may panic or break a rule of the host,
/// and two runs from one seed must be alike. Unneeded copies are a cost, not a fault.
pub fn check_conformance<S: Scheme>(overrides: &[&str]) -> Result<(), Nonconformance> {
    let registry = Registry::default().with::<S>();
    let scheme = format!("scheme={}", S::NAME);
    let faults = WORLDS.iter().filter_map(|&(world, demand, settings)| {
        let overrides = [&[scheme.as_str()], settings, overrides].concat();
        let fault = try_world(&registry, &overrides, demand).err()?;
        Some(format!("with {world}: {fault}"))
    });
    Some(faults.collect::<Vec<_>>())
        .filter(|faults| !faults.is_empty())
        .map_or(Ok(()), |faults| Err(Nonconformance(faults)))
}

fn try_world(registry: &Registry, overrides: &[&str], demand: Demand) -> anyhow::Result<()> {
    let overrides: Vec<String> = overrides.iter().map(|text| text.to_string()).collect();
    let experiment =
        Experiment::load(Source { path: "conformance".into(), text: COMMON.into() }, &overrides, registry)?;
    let simulate = || {
        sim::simulate_within(MAX_UNDER_WAY, &experiment.points[0].scenario, 0, &AtomicBool::new(false))
            .map(|output| output.measurements)
    };
    let (first, second) = (simulate()?, simulate()?);
    let DeliveryTally { expected, duplicates, .. } = first.deliveries;
    let missed = first.deliveries.missed();
    let holds = if demand == Demand::ExactlyOnce { missed + duplicates == 0 } else { missed * 2 <= expected };
    anyhow::ensure!(
        holds,
        "of {expected} expected deliveries, {missed} were missed, and {duplicates} copies came twice"
    );
    anyhow::ensure!(
        serde_json::to_value(first)? == serde_json::to_value(second)?,
        "two runs from one seed differ; take randomness from Context::rng and time from Context::now, and do not iterate over a HashMap"
    );
    Ok(())
}
