//! What a simulated sweep will take. No formula knows a user's scheme, so small copies of its points are run.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::engine::sim::{Finished, Pool, Report};
use crate::experiment::{Experiment, Scenario, SweepPoint};
use crate::units::{Length, Span};

const FIRST_PEERS: u32 = 50;
/// A copy doubles its peers until it takes this long.
const LONGEST_TRIAL: Span = Span::from_millis(200);
const LONGEST_PART: Span = Span::from_secs(2);
/// Calibrated: each tenfold of peers leaves less of the world in the caches, which makes a datagram 1.4 times as dear.
const CACHE_EXPONENT: f64 = 0.15;
/// Calibrated: storing a run, and writing the report.
const STORING: Span = Span::from_millis(3);
const REPORTING: Span = Span::from_millis(300);

pub(crate) struct Estimate {
    pub time: Span,
    /// Of the runs that go side by side.
    pub memory_bytes: f64,
}

/// One run of a copy.
#[derive(Clone, Copy)]
struct Trial {
    peers: f64,
    seconds: f64,
    wall_seconds: f64,
    datagrams: f64,
    peak_bytes: f64,
    is_saturated: bool,
}

/// The last two trials of a scheme.
struct Growth([Trial; 2]);

impl Growth {
    /// The seconds of one thread, and the bytes.
    fn cost_of(&self, scenario: &Scenario) -> (f64, f64) {
        let [half, last] = self.0;
        let exponent =
            (libm::log(last.datagrams / half.datagrams) / libm::log(last.peers / half.peers)).max(1.0);
        let (size, length) =
            (f64::from(scenario.settings.peers) / last.peers, simulated_seconds(scenario) / last.seconds);
        let seconds = last.wall_seconds
            * libm::pow(size, exponent + if size > 1.0 { CACHE_EXPONENT } else { 0.0 })
            * length;
        let growth = (last.peak_bytes - half.peak_bytes)
            / (1.0 - libm::pow(half.peers / last.peers, exponent)).max(0.1);
        // Only a backlog grows with time.
        let scale = libm::pow(size, exponent) * if last.is_saturated { length } else { 1.0 };
        (seconds, last.peak_bytes + growth * (scale - 1.0).max(0.0))
    }
}

fn simulated_seconds(scenario: &Scenario) -> f64 {
    (scenario.settings.warmup + scenario.settings.duration).as_secs_f64()
}

/// It has the point's density, and its server the same load.
fn try_copy(pool: &mut Pool, scenario: &Scenario, peers: u32) -> Result<Option<Trial>> {
    let mut settings = scenario.settings.clone();
    let share = f64::from(peers) / f64::from(settings.peers);
    if scenario.replay.is_none() {
        let shrunk = |length: Length| Length::from_metres((length.as_metres() * share.sqrt()).max(1.0));
        (settings.world.size, settings.movement.hotspots.radius) =
            (shrunk(settings.world.size), shrunk(settings.movement.hotspots.radius));
    }
    settings.server.cost_per_datagram =
        Span::from_secs_f64(settings.server.cost_per_datagram.as_secs_f64() / share)
            .min(Span::from_millis(100));
    settings.peers = peers;
    for part in [&mut settings.warmup, &mut settings.duration] {
        *part = LONGEST_PART.min(*part);
    }
    let seconds = (settings.warmup + settings.duration).as_secs_f64();
    pool.submit([(0, pool.packer.pack(scenario, settings), 0)]);
    let Finished { result, wall, peak_bytes } = loop {
        if let Report::Finished(_, finished) = pool.next()? {
            break *finished;
        }
    };
    Ok(result.ok().map(|output| Trial {
        peers: peers.into(),
        seconds,
        wall_seconds: wall.as_secs_f64(),
        datagrams: output.measurements.load.datagrams.max(1) as f64,
        peak_bytes: peak_bytes as f64,
        is_saturated: output.measurements.status().is_saturated(),
    }))
}

/// `None` if no copy runs.
fn growth_of(mut pool: Pool, scenario: &Scenario) -> Result<Option<Growth>> {
    let (mut peers, mut growth) = (FIRST_PEERS.min(scenario.settings.peers), None::<Growth>);
    while let Some(trial) = try_copy(&mut pool, scenario, peers)? {
        let is_enough = growth.is_some() && trial.wall_seconds >= LONGEST_TRIAL.as_secs_f64();
        growth = Some(Growth([growth.map_or(trial, |growth| growth.0[1]), trial]));
        if is_enough || peers == scenario.settings.peers {
            break;
        }
        peers = (peers * 2).min(scenario.settings.peers);
    }
    Ok(growth)
}

/// For so many `threads`. `fresh_pool` gives one of a single thread. `None` if a scheme does not run.
pub(crate) fn estimate_simulation(
    experiment: &Experiment,
    threads: usize,
    fresh_pool: impl Fn() -> Result<Pool>,
) -> Result<Option<Estimate>> {
    let mut by_scheme: BTreeMap<&str, Vec<&SweepPoint>> = BTreeMap::new();
    for point in experiment.distinct_points() {
        by_scheme.entry(point.scenario.scheme.name()).or_default().push(point);
    }
    let (mut seconds, mut runs, mut sizes) = (0.0, 0, Vec::new());
    for points in by_scheme.values() {
        let load = |it: &Scenario| {
            f64::from(it.settings.peers)
                * (it.settings.events.rate + it.settings.positions.rate)
                * simulated_seconds(it)
        };
        let heaviest = points.iter().map(|point| &point.scenario).max_by(|a, b| load(a).total_cmp(&load(b)));
        let Some(growth) = heaviest.map(|it| growth_of(fresh_pool()?, it)).transpose()?.flatten() else {
            return Ok(None);
        };
        for scenario in points.iter().map(|point| &point.scenario) {
            let (repeats, cost) =
                (experiment.overall.repeats_at(&scenario.settings, true), growth.cost_of(scenario));
            (seconds, runs) = (seconds + cost.0 * f64::from(repeats), runs + u64::from(repeats));
            sizes.extend(std::iter::repeat_n(cost.1, threads.min(repeats as usize)));
        }
    }
    sizes.sort_by(|a, b| b.total_cmp(a));
    // A run's own threads wait for each other, and for its server.
    let speed = (threads as f64).min(runs as f64 * (threads as f64).sqrt().max(1.7));
    let time = Span::from_secs_f64(seconds / speed) + STORING * runs + REPORTING;
    Ok(Some(Estimate { time, memory_bytes: sizes.iter().take(threads).sum() }))
}
