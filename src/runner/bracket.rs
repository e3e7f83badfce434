//! Which size a capacity search tries next.

use crate::report::Lesson;

const FEWEST_PEERS: u32 = 2;
/// A gap between two sizes is closed once their ratio is this, or the other where any noise has shown.
const PRECISION: f64 = 1.01;
const NOISY_PRECISION: f64 = 1.05;

/// Doubles until a size clearly fails, then halves the gaps on both sides of the sizes that could go either way. It
/// assumes that what fails at one size fails at all larger ones.
pub(super) struct Bracket {
    holds: u32,
    /// The sizes in between that could go either way, in order.
    unclear: Vec<(u32, Lesson)>,
    fails: Option<u32>,
    ceiling: u32,
    pub is_noisy: bool,
}

impl Bracket {
    pub fn new(ceiling: u32) -> Self {
        Self { holds: FEWEST_PEERS - 1, unclear: Vec::new(), fails: None, ceiling, is_noisy: false }
    }

    /// Notes what a probe tells, and returns the size to try next.
    pub fn after(&mut self, peers: u32, lesson: Lesson) -> Option<u32> {
        match lesson {
            Lesson::Empty | Lesson::Holds => self.holds = peers,
            Lesson::Fails => self.fails = Some(peers),
            Lesson::InTheNoise | Lesson::Undecided => {
                self.unclear.insert(self.unclear.partition_point(|it| it.0 < peers), (peers, lesson));
                self.is_noisy = true;
            }
        }
        self.unclear
            .retain(|(peers, _)| *peers > self.holds && self.fails.is_none_or(|fails| *peers < fails));
        let above = match (self.unclear.last().copied().unwrap_or((self.holds, Lesson::Holds)), self.fails) {
            ((_, Lesson::Undecided), _) => None,
            ((top, _), Some(fails)) => self.between(top, fails),
            ((top, _), None) => (top < self.ceiling).then(|| (top * 2).min(self.ceiling)),
        };
        above.or_else(|| self.between(self.holds, self.unclear.first()?.0))
    }

    /// No gap is closed further than the noise is wide.
    fn between(&self, below: u32, above: u32) -> Option<u32> {
        let ratio = |below: u32, above: u32| f64::from(above) / f64::from(below);
        let noise =
            self.unclear.first().zip(self.unclear.last()).map_or(1.0, |(first, last)| ratio(first.0, last.0));
        let precision = noise.clamp(if self.is_noisy { NOISY_PRECISION } else { PRECISION }, 2.0);
        (above - below > 1 && ratio(below, above) > precision).then(|| below.midpoint(above))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bracket at the end, and the sizes that were tried.
    fn search(lesson: impl Fn(u32) -> Lesson) -> (Bracket, Vec<u32>) {
        let (mut bracket, mut next, mut tried) = (Bracket::new(10_000), Some(250), Vec::new());
        while let Some(peers) = next {
            tried.push(peers);
            next = bracket.after(peers, lesson(peers));
        }
        (bracket, tried)
    }

    #[test]
    fn the_search_finds_any_threshold_to_within_a_percent_in_few_probes() {
        for threshold in [0, 2, 3, 49, 250, 267, 3001, 9999, 10_000, 50_000] {
            let (bracket, tried) =
                search(|peers| if peers <= threshold { Lesson::Holds } else { Lesson::Fails });
            let answer = threshold.clamp(1, 10_000);
            assert!((answer - answer / 100..=answer).contains(&bracket.holds), "{tried:?} for {threshold}");
            assert!(tried.len() <= 13, "{tried:?} for {threshold}");
        }
    }

    #[test]
    fn it_brackets_the_noise_and_tries_no_two_sizes_that_the_noise_hides() {
        for (from, to) in [(40, 900), (300, 420), (200, 260), (3000, 3100)] {
            let lesson = |peers| match peers {
                _ if peers < from => Lesson::Holds,
                _ if peers <= to => Lesson::InTheNoise,
                _ => Lesson::Fails,
            };
            let (bracket, mut tried) = search(lesson);
            assert!(bracket.holds * 2 >= from && bracket.fails.unwrap() <= to * 2, "{tried:?}");
            tried.sort_unstable();
            assert!(tried.len() <= 13 && tried.windows(2).all(|it| it[1] * 100 > it[0] * 102), "{tried:?}");
        }
    }

    #[test]
    fn it_goes_no_higher_than_the_harness_does() {
        let (bracket, tried) = search(|peers| if peers <= 203 { Lesson::Holds } else { Lesson::Undecided });
        assert!(
            tried.len() <= 5 && tried.iter().all(|peers| *peers <= 250) && bracket.holds > 150,
            "{tried:?}"
        );
    }
}
