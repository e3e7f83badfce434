//! A random sample of a stream of any length, in bounded memory.

use crate::random::Rng;

const CAPACITY: usize = 4096;

/// Each item is kept with the same chance, which is halved whenever the sample is full.
pub(super) struct Reservoir<T> {
    /// How many to pass over before the next is kept.
    skip: u64,
    pub offered: u64,
    pub items: Vec<T>,
    chance: f64,
    rng: Rng,
}

impl<T> Reservoir<T> {
    pub fn new(rng: Rng) -> Self {
        Self { skip: 0, offered: 0, items: Vec::new(), chance: 1.0, rng }
    }

    #[inline]
    pub fn offer(&mut self, item: impl FnOnce() -> T) {
        self.offered += 1;
        match self.skip.checked_sub(1) {
            Some(left) => self.skip = left,
            None => self.keep(item()),
        }
    }

    #[inline(never)]
    fn keep(&mut self, item: T) {
        self.items.push(item);
        if self.items.len() == CAPACITY {
            self.items.retain(|_| self.rng.chance_pct(50.0));
            self.chance /= 2.0;
        }
        if self.chance < 1.0 {
            self.skip = (libm::log1p(-self.rng.fraction()) / libm::log1p(-self.chance)) as u64;
        }
    }

    /// How many of the stream each item stands for.
    pub fn weight(&self) -> f64 {
        self.offered.max(1) as f64 / self.items.len().max(1) as f64
    }

    /// Up to so many, evenly spread.
    pub fn some(&self, most: usize) -> impl Iterator<Item = &T> {
        self.items.iter().step_by(self.items.len().div_ceil(most).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Seed;

    #[test]
    fn a_long_stream_is_sampled_evenly_from_its_start_to_its_end() {
        let mut reservoir = Reservoir::new(Seed::of_run(1, 0).rng());
        (0..1_000_000).for_each(|number| reservoir.offer(|| number));
        assert!((CAPACITY / 3..CAPACITY).contains(&reservoir.items.len()));
        for quarter in 0..4 {
            let kept = reservoir.items.iter().filter(|number| **number / 250_000 == quarter).count();
            assert!((kept as f64 * reservoir.weight() / 250_000.0 - 1.0).abs() < 0.12, "{quarter}: {kept}");
        }
    }
}
