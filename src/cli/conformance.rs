//! The conformance check, for a user's own tests and for `peerbench conform`.

use std::sync::atomic::{AtomicBool, Ordering};

use super::replay;
use crate::engine::{Stopped, sim};
use crate::experiment::{Experiment, Scenario, Source};
use crate::measure::{DeliveryTally, Measurements};
use crate::protocol::Scheme;
use crate::registry::Registry;
use crate::report::wording;
use crate::units::Span;
use crate::words::share;

/// Small worlds with ample uplinks, so that only the scheme's logic is on trial.
const COMMON: &str = "peers = 40\nduration = '4s'\nworld.size = 1500\nnetwork.uplink = '10Mbit/s'\nevents.placement = 'in-aoi'";

/// Far more than these worlds need, even where every peer passes every update on to all others.
const MAX_UNDER_WAY: usize = 250_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Demand {
    ExactlyOnce,
    MostArrive,
}

pub(super) const WORLDS: [(&str, Demand, &[&str]); 9] = [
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

/// What [`check_conformance`] found: a line for each world, and the first counter-example step by step.
#[derive(derive_more::Debug, derive_more::Display)]
#[display("{}", _0.join("\n"))]
// So that `unwrap` prints it readably.
#[debug("\n{self}")]
pub struct Nonconformance(Vec<String>);

impl std::error::Error for Nonconformance {}

/// Simulates a scheme in nine small worlds. `overrides` are as for `--set`, such as `"schemes.zones.size=500"`.
///
/// Among static peers, without loss, every interested peer must get each update exactly once. With movement,
/// loss or churn, at least half of the updates must arrive. With `positions.share=true`, the same holds
/// for the peers that are to be shown. No node may panic or break a rule of the harness,
/// and two runs from one seed must be alike. Unneeded copies are a cost, not a fault.
pub fn check_conformance<S: Scheme>(overrides: &[&str]) -> Result<(), Nonconformance> {
    let registry = Registry::default().with::<S>();
    let scheme = format!("scheme={}", S::NAME);
    let world = |settings: &[&str]| load(&registry, &[&[scheme.as_str()], settings, overrides].concat());
    let faults = faults_in_worlds(world, &AtomicBool::new(false));
    if faults.is_empty() { Ok(()) } else { Err(Nonconformance(faults)) }
}

/// The same for a point's scheme, with that point's events and position reports.
pub(super) fn faults_at_rates_of(
    point: &Scenario,
    registry: &Registry,
    interrupted: &AtomicBool,
) -> Result<Vec<String>, Stopped> {
    let (events, positions, constants) =
        (&point.settings.events, &point.settings.positions, point.constants());
    // Room for a server's or a relay's copies, and time for at least two events and reports.
    let bits = (events.rate * f64::from(events.bytes) + positions.rate * f64::from(positions.bytes)) * 8.0;
    let rates = [
        format!("events = {{ rate = {}, bytes = {} }}", events.rate, events.bytes),
        format!(
            "positions = {{ rate = {}, bytes = {}, share = {} }}",
            positions.rate, positions.bytes, positions.share
        ),
        format!("network.uplink = {}bit/s", (bits * 2500.0).max(1e7).round()),
        format!("warmup = {}", (constants.position_period * 2).max(Span::from_secs(3))),
        format!("duration = {}", (constants.event_period * 2).max(Span::from_secs(4))),
    ];
    let world = |settings: &[&str]| {
        let rates = rates.iter().map(String::as_str);
        let world = load(registry, &settings.iter().copied().chain(rates).collect::<Vec<_>>())?;
        let world = Scenario { subject: point.subject.clone(), ..world };
        world.validate_subject()?;
        Ok(world)
    };
    let faults = faults_in_worlds(world, interrupted);
    if interrupted.load(Ordering::Relaxed) { Err(Stopped::Interrupted) } else { Ok(faults) }
}

fn load(registry: &Registry, overrides: &[&str]) -> anyhow::Result<Scenario> {
    let overrides: Vec<String> = overrides.iter().map(|text| text.to_string()).collect();
    let source = Source { path: "conformance".into(), text: COMMON.into() };
    Ok(Experiment::load(source, &overrides, registry)?.points.swap_remove(0).scenario)
}

fn faults_in_worlds(
    world: impl Fn(&[&str]) -> anyhow::Result<Scenario>,
    interrupted: &AtomicBool,
) -> Vec<String> {
    let mut faults = Vec::new();
    for (name, demand, settings) in WORLDS {
        let Err(fault) =
            world(settings).and_then(|world| try_world(&world, demand, faults.is_empty(), interrupted))
        else {
            continue;
        };
        faults.push(format!("with {name}: {fault}"));
        // A run that breaks off in the plainest world would do so in all.
        if fault.is::<Stopped>() && settings.is_empty() {
            break;
        }
    }
    faults
}

fn try_world(
    world: &Scenario,
    demand: Demand,
    with_example: bool,
    interrupted: &AtomicBool,
) -> anyhow::Result<()> {
    let on_progress = &|_| !interrupted.load(Ordering::Relaxed);
    let options = sim::Options { most_under_way: MAX_UNDER_WAY, on_progress, ..Default::default() };
    let simulate = || sim::simulate(world, 0, options).map(|output| output.measurements);
    let (first, second) = (simulate()?, simulate()?);
    let DeliveryTally { expected, duplicates, .. } = first.deliveries;
    let missed = first.deliveries.missed();
    let holds = if demand == Demand::ExactlyOnce { missed + duplicates == 0 } else { missed * 2 <= expected };
    anyhow::ensure!(
        holds,
        "of {expected} expected deliveries, {missed} were missed, and {duplicates} copies came twice{}",
        if with_example { counter_example(world, &first, options)? } else { String::new() }
    );
    if let Some(seen) = first.awareness.as_ref().filter(|_| world.settings.positions.share) {
        let unseen = seen.neighbours - seen.known;
        let holds = if demand == Demand::ExactlyOnce { unseen == 0 } else { unseen * 2 <= seen.neighbours };
        let example =
            wording::longest_unseen(&first).map(|sentence| format!(". {sentence}")).unwrap_or_default();
        anyhow::ensure!(
            holds,
            "{} of the peers in an AoI were not shown{example}",
            share(unseen, seen.neighbours)
        );
    }
    anyhow::ensure!(
        serde_json::to_value(first)? == serde_json::to_value(second)?,
        "two runs from one seed differ; take randomness and time only from the harness, and do not iterate over a HashMap or the like"
    );
    Ok(())
}

/// The way of the first update that was missed, or else doubled, in lines of their own.
fn counter_example(
    world: &Scenario,
    measured: &Measurements,
    options: sim::Options<'_>,
) -> anyhow::Result<String> {
    let first = measured.evidence.as_ref().and_then(|it| it.first_miss.or(it.first_duplicate));
    let Some((event, receiver)) = first else { return Ok(String::new()) };
    let (_, trail, log) = replay::follow(world, 0, event, options)?;
    let way = trail.map(|trail| wording::trail(&trail, Some(receiver), &log)).unwrap_or_default();
    Ok(way.lines().map(|line| format!("\n    {line}")).collect())
}
