//! What a simulated sweep will take. No formula knows a user's scheme, so small copies of its points are run.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::engine::sim::{Finished, Pool, RunNews};
use crate::experiment::{Experiment, Scenario};
use crate::units::{Length, Span};

const FIRST_PEERS: u32 = 50;
const FIRST_PART: Span = Span::from_secs(2);
/// A copy grows in peers, and then in length, until it takes this long.
const LONGEST_TRIAL: Span = Span::from_millis(200);
/// While its growth is in doubt, it goes on until it takes this long.
const LONGEST_IN_DOUBT: Span = Span::from_secs(1);
/// A steeper growth may end once the world is wider than an AoI.
const STEEP_EXPONENT: f64 = 1.3;
/// A smaller growth is lost among the allocator's huge pages.
const CLEAR_GROWTH_BYTES: f64 = 16e6;
/// Of a scheme's kinds of point. Each other one is taken to be like its nearest in the sweep.
const MOST_KINDS_TRIED: usize = 6;
/// Calibrated: each tenfold of peers leaves less of the world in the caches, which makes a datagram 1.4 times as dear.
const CACHE_EXPONENT: f64 = 0.15;
/// Calibrated: storing a run, and writing the report.
const STORING: Span = Span::from_millis(3);
const REPORTING: Span = Span::from_millis(300);
const REPORTING_BYTES: f64 = 35e6;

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

/// The last trial, and the last with fewer peers.
struct Growth {
    half: Trial,
    last: Trial,
}

impl Growth {
    /// Of the peers, in the datagrams a second.
    fn exponent(&self) -> f64 {
        let Self { half, last } = self;
        let rates = (last.datagrams / last.seconds) / (half.datagrams / half.seconds);
        if half.peers < last.peers {
            (libm::log(rates) / libm::log(last.peers / half.peers)).max(1.0)
        } else {
            1.0
        }
    }

    /// The seconds of one thread, and the bytes.
    fn cost_of(&self, scenario: &Scenario) -> (f64, f64) {
        let (Self { half, last }, exponent) = (self, self.exponent());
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
fn try_copy(pool: &mut Pool, scenario: &Scenario, peers: u32, longest_part: Span) -> Result<Option<Trial>> {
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
    settings.objects.count = (f64::from(settings.objects.count) * share).ceil() as u32;
    settings.peers = peers;
    for part in [&mut settings.warmup, &mut settings.duration] {
        *part = longest_part.min(*part);
    }
    let seconds = (settings.warmup + settings.duration).as_secs_f64();
    pool.submit([(0, pool.packer.pack(scenario, settings), 0)]);
    let Finished { result, wall, peak_bytes, .. } = loop {
        if let RunNews::Finished(_, finished) = pool.next()? {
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
    let (mut peers, mut part) = (FIRST_PEERS.min(scenario.settings.peers), FIRST_PART);
    let Some(first) = try_copy(&mut pool, scenario, peers, part)? else { return Ok(None) };
    let mut growth = Growth { half: first, last: first };
    loop {
        if peers < scenario.settings.peers {
            (peers, growth.half) = ((peers * 2).min(scenario.settings.peers), growth.last);
        } else if growth.last.seconds < simulated_seconds(scenario) {
            part = part * 4;
        } else {
            return Ok(Some(growth));
        }
        let Some(trial) = try_copy(&mut pool, scenario, peers, part)? else { return Ok(None) };
        growth.last = trial;
        let is_in_doubt = growth.exponent() > STEEP_EXPONENT
            || trial.peak_bytes - growth.half.peak_bytes < CLEAR_GROWTH_BYTES;
        let longest =
            if is_in_doubt && peers < scenario.settings.peers { LONGEST_IN_DOUBT } else { LONGEST_TRIAL };
        if trial.wall_seconds >= longest.as_secs_f64() {
            return Ok(Some(growth));
        }
    }
}

/// The points of one kind differ only in their seed, their peers and their length.
fn kinds_of<'p>(points: &[&'p Scenario]) -> Vec<Vec<&'p Scenario>> {
    let (mut places, mut kinds) = (BTreeMap::new(), Vec::<Vec<_>>::new());
    for &scenario in points {
        let mut rest = scenario.settings.clone();
        (rest.seed, rest.peers, rest.warmup, rest.duration) = (0, 0, Span::ZERO, Span::ZERO);
        if rest.world.peers_per_km2.is_some() {
            rest.world.size = Length::from_cm(0);
        }
        let place =
            *places.entry(serde_json::to_string(&rest).expect("settings are JSON")).or_insert(kinds.len());
        kinds.resize_with(kinds.len().max(place + 1), Vec::new);
        kinds[place].push(scenario);
    }
    kinds
}

/// A scheme's points in groups, each with the point to try for it: the largest of its middle kind.
fn groups_of<'p>(points: &[&'p Scenario]) -> Vec<(&'p Scenario, Vec<&'p Scenario>)> {
    let kinds = kinds_of(points);
    let size = |it: &Scenario| f64::from(it.settings.peers) * simulated_seconds(it);
    let group = |kinds: &[Vec<&'p Scenario>]| {
        let largest = kinds[kinds.len() / 2].iter().max_by(|a, b| size(a).total_cmp(&size(b)))?;
        Some((*largest, kinds.concat()))
    };
    kinds.chunks(kinds.len().div_ceil(MOST_KINDS_TRIED)).filter_map(group).collect()
}

/// For so many `threads`. `fresh_pool` gives one of a single thread. `None` if a scheme does not run.
pub(crate) fn estimate_simulation(
    experiment: &Experiment,
    threads: usize,
    fresh_pool: impl Fn() -> Result<Pool>,
) -> Result<Option<Estimate>> {
    let mut by_scheme: BTreeMap<&str, Vec<&Scenario>> = BTreeMap::new();
    for point in experiment.distinct_points() {
        by_scheme.entry(point.scenario.scheme.name()).or_default().push(&point.scenario);
    }
    let (mut seconds, mut runs, mut sizes) = (0.0, 0, Vec::new());
    for (tried, scenarios) in by_scheme.values().flat_map(|points| groups_of(points)) {
        let Some(growth) = growth_of(fresh_pool()?, tried)? else { return Ok(None) };
        for scenario in scenarios {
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
    Ok(Some(Estimate { time, memory_bytes: sizes.iter().take(threads).sum::<f64>() + REPORTING_BYTES }))
}
