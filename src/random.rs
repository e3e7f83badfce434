//! Random streams that give the same numbers on every machine. Each purpose and node has its own, so a
//! draw for one purpose never shifts another's.

use rand_xoshiro::rand_core::{Rng as _, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};
use serde::{Deserialize, Serialize};

use crate::units::Span;

/// What a stream is for. The numbers decide every result, so they never change.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Repeat = 1,
    Movement = 2,
    Hotspots = 3,
    Crowd = 4,
    Interest = 5,
    Class = 6,
    EventPhase = 7,
    PositionPhase = 8,
    EventPlace = 9,
    Churn = 10,
    Sites = 11,
    Link = 12,
    Scheme = 13,
    Keepalive = 14,
    Objects = 15,
    Play = 16,
    Outage = 17,
    Sampling = 18,
    EventKind = 19,
    Fault = 20,
    Reconnect = 21,
    Heading = 22,
    Evidence = 23,
    Script = 24,
}

/// The root of a family of streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seed(u64);

impl Seed {
    pub fn of_run(seed: u64, repeat: u32) -> Self {
        Self(seed).child(Purpose::Repeat, repeat.into())
    }

    pub fn child(self, purpose: Purpose, index: u64) -> Self {
        let mix = |state: u64| SplitMix64::seed_from_u64(state).next_u64();
        Self(mix(mix(mix(self.0) ^ purpose as u64) ^ index))
    }

    pub fn stream(self, purpose: Purpose, index: usize) -> Rng {
        self.child(purpose, index as u64).rng()
    }

    pub fn rng(self) -> Rng {
        Rng(Xoshiro256PlusPlus::seed_from_u64(self.0))
    }
}

/// A seeded source of random numbers. A scheme that uses no other is repeatable.
#[derive(Clone, Debug)]
pub struct Rng(Xoshiro256PlusPlus);

impl Rng {
    /// A whole number from 0 up to, but without, `bound`; 0 where `bound` is 0.
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    /// A number from 0 up to, but without, 1.
    pub fn fraction(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A span from zero up to, but without, `bound`.
    pub fn span_below(&mut self, bound: Span) -> Span {
        Span::from_nanos(self.below(bound.as_nanos()))
    }

    pub(crate) fn chance_pct(&mut self, percent: f64) -> bool {
        self.fraction() * 100.0 < percent
    }

    pub(crate) fn exponential(&mut self, mean: Span) -> Span {
        Span::from_secs_f64(-libm::log(1.0 - self.fraction()) * mean.as_secs_f64())
    }

    /// Says for each of `count` places which share it goes to. Each gets its own as exactly as whole numbers allow.
    pub(crate) fn deal(&mut self, shares_pct: &[f64], count: usize) -> Vec<u16> {
        let (mut ranked, mut dealt_pct) = (Vec::with_capacity(count), 0.0);
        for (share_pct, number) in shares_pct.iter().zip(0..) {
            dealt_pct += share_pct;
            ranked.resize((count as f64 * dealt_pct / 100.0).round() as usize, number);
        }
        ranked.resize(count, shares_pct.len() as u16 - 1);
        self.permutation(count).into_iter().map(|rank| ranked[rank]).collect()
    }

    /// The numbers below `count`, in random order.
    pub(crate) fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        for last in (1..count).rev() {
            order.swap(last, self.below(last as u64 + 1) as usize);
        }
        order
    }
}
