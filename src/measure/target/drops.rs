//! The datagrams that the modelled network lost between bots and their server. What each held cannot be seen, so they
//! are matched to updates by their bot and their time. Among many datagrams nearly every miss finds a match, so their
//! count also limits how many they explain.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ids::NodeId;
use crate::units::Time;

/// How far chance may take the lost deliveries above their mean, in standard deviations.
const CHANCE: f64 = 4.0;
/// A datagram that holds several updates is taken to hold up to this many times the usual number.
const UNEVENNESS: f64 = 2.0;

/// One direction's.
#[derive(Default)]
pub(super) struct Drops {
    /// By bot and in order.
    times: FxHashMap<NodeId, Vec<Time>>,
    paths: FxHashMap<NodeId, Path>,
}

/// What took one bot's link in the window.
#[derive(Default)]
struct Path {
    datagrams: u64,
    lost: u64,
    deliveries: u64,
    /// The sum of the squares of the numbers of deliveries that share one update's fate.
    squares: u64,
}

/// The most deliveries that the drops of both directions can have cost.
pub(super) fn most_lost(directions: &[Drops; 2]) -> u64 {
    let at_stake: u64 = directions[0].paths.values().map(|path| path.deliveries).sum();
    let [(up, up_variance), (down, down_variance)] = directions.each_ref().map(Drops::cost);
    let on_both_ways = up * down / at_stake.max(1) as f64;
    (up + down - on_both_ways + CHANCE * (up_variance + down_variance).sqrt()).ceil() as u64
}

impl Drops {
    pub fn add(&mut self, bot: NodeId, time: Time) {
        let times = self.times.entry(bot).or_default();
        times.insert(times.partition_point(|earlier| *earlier <= time), time);
    }

    /// These two are of the window.
    pub fn count_lost(&mut self, bot: NodeId) {
        self.paths.entry(bot).or_default().lost += 1;
    }

    pub fn count_all(&mut self, bot: NodeId, datagrams: u64) {
        self.paths.entry(bot).or_default().datagrams += datagrams;
    }

    /// So many deliveries rest on one update's passing this bot's link.
    pub fn stake(&mut self, bot: NodeId, deliveries: u64) {
        let path = self.paths.entry(bot).or_default();
        path.deliveries += deliveries;
        path.squares += deliveries * deliveries;
    }

    /// The mean and the variance of the deliveries that they took with them.
    fn cost(&self) -> (f64, f64) {
        self.paths.values().filter(|path| path.lost > 0).fold((0.0, 0.0), |(mean, variance), path| {
            let (deliveries, datagrams) = (path.deliveries as f64, path.datagrams.max(path.lost) as f64);
            let share = path.lost as f64 / datagrams;
            let squares = (path.squares as f64).max(UNEVENNESS * deliveries * deliveries / datagrams);
            (mean + deliveries * share, variance + squares * share * (1.0 - share))
        })
    }

    pub fn has(&self, bot: NodeId, time: &Range<Time>) -> bool {
        let Some(times) = self.times.get(&bot) else { return false };
        times.get(times.partition_point(|earlier| *earlier < time.start)).is_some_and(|it| *it < time.end)
    }

    pub fn forget_before(&mut self, time: Time) {
        self.times.values_mut().for_each(|times| times.retain(|it| *it >= time));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Seed;

    /// The deliveries that are lost, and the most that the drops explain. Bots send one position with each event.
    fn relay(seed: u64, loss_pct: f64, batch: u64) -> (u64, u64) {
        let (rng, mut drops) = (&mut Seed::of_run(seed, 0).rng(), <[Drops; 2]>::default());
        let mut lost = 0;
        let mut passes = |drops: &mut [Drops; 2], way: usize, bot: usize| {
            let is_lost = rng.chance_pct(loss_pct);
            drops[way].count_all(NodeId::from_index(bot), 1);
            if is_lost {
                drops[way].count_lost(NodeId::from_index(bot));
            }
            !is_lost
        };
        for source in (1..=8).cycle().take(400) {
            passes(&mut drops, 0, source);
            let arrived = (0..batch).filter(|_| passes(&mut drops, 0, source)).count() as u64;
            (0..batch).for_each(|_| drops[0].stake(NodeId::from_index(source), 7));
            for receiver in (1..=8).filter(|bot| *bot != source) {
                (0..batch).for_each(|_| drops[1].stake(NodeId::from_index(receiver), 1));
                lost += if passes(&mut drops, 1, receiver) { batch - arrived } else { batch };
            }
        }
        (lost, most_lost(&drops))
    }

    #[test]
    fn drops_explain_what_they_cost_and_little_more() {
        for seed in 0..300 {
            let (loss_pct, batch) = ([1.0, 10.0, 30.0][seed as usize % 3], 1 + seed % 4);
            let (lost, most) = relay(seed, loss_pct, batch);
            let all = 400 * 7 * batch;
            assert!(
                (lost..lost + all / 5).contains(&most),
                "seed {seed}: {lost} lost and {most} explained, of {all}"
            );
        }
    }
}
