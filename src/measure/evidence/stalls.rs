//! The times at which even the fastest delivery, or the freshest position, was late: for a moment, or more and more.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::units::{Span, Time};
use crate::workload::Window;

const SLICE_MS: u64 = 25;
const SLICE: Span = Span::from_millis(SLICE_MS);
const EMPTY: u16 = u16::MAX;
/// A stall is at least so much later than is usual, and so many times the usual spread, which a tick makes wide.
const LEAST_EXCESS: Span = Span::from_millis(100);
const SPREADS: u64 = 3;
/// It takes so many late slices in a row, or more where single ones are common.
const FEWEST_SLICES: usize = 3;
const RARE: f64 = 1e-4;
const MOST_KEPT: usize = 12;
/// Growth is judged by the medians of so many parts of the window, each of so many slices or more.
const PARTS: (usize, usize) = (5, 8);

/// The least delay or age, in the window's first part and in its last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Growth(pub [Span; 2]);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stalls {
    pub count: usize,
    pub in_all: Span,
    /// In order of time.
    pub longest: Vec<Range<Time>>,
    /// Where they come at even intervals.
    pub period: Option<Span>,
}

/// The least delay or age in each slice of the window, in milliseconds.
pub(super) struct Series {
    window: Window,
    least: Vec<u16>,
}

impl Series {
    pub fn new(window: Window) -> Self {
        Self { window, least: Vec::new() }
    }

    #[inline]
    pub fn record(&mut self, time: Time, value: Span) {
        let slice = ((time - self.window.opens()).as_nanos() / SLICE.as_nanos()) as usize;
        if slice >= self.least.len() {
            self.least.resize(slice + 1, EMPTY);
        }
        let millis = (value.as_nanos() / 1_000_000).min(u64::from(EMPTY) - 1) as u16;
        self.least[slice] = self.least[slice].min(millis);
    }

    pub fn filled(&self) -> impl Iterator<Item = (Time, Span)> {
        let slices = (0..).zip(&self.least).filter(|(_, least)| **least != EMPTY);
        slices.map(|(slice, least)| (self.window.opens() + SLICE * slice, Span::from_millis((*least).into())))
    }

    /// Where it never falls on the way, and ends half as high again as it began.
    pub fn growth(&self, leeway: Span, is_excused: impl Fn(Time) -> bool) -> Option<Growth> {
        let slices = Vec::from_iter(self.filled().filter(|(time, _)| !is_excused(*time)).map(|it| it.1));
        let length = Some(slices.len() / PARTS.0).filter(|length| *length >= PARTS.1)?;
        let median = |part: &[Span]| part.iter().copied().sorted_unstable().nth(length / 2);
        let medians = Vec::from_iter(slices.chunks_exact(length).filter_map(median));
        let (first, last) = (medians[0], medians[medians.len() - 1]);
        (medians.is_sorted() && last > first + (LEAST_EXCESS + leeway).max(first / 2))
            .then_some(Growth([first, last]))
    }

    /// A delay is longest at a stall's start, and an age at its end. Paths differ by up to `leeway`.
    pub fn stalls(&self, are_ages: bool, leeway: Span, is_excused: impl Fn(Time) -> bool) -> Option<Stalls> {
        let slices = Vec::from_iter(self.filled().filter(|(time, _)| !is_excused(*time)));
        let sorted = Vec::from_iter(slices.iter().map(|it| it.1).sorted_unstable());
        let [low, usual, high] = [1, 2, 3].map(|quarter| sorted.get(sorted.len() * quarter / 4).copied());
        let (usual, spread) = (usual?, high? - low?);
        let limit = usual + (LEAST_EXCESS + leeway).max(spread * SPREADS);
        let runs = || slices.split(|it| it.1 <= limit).filter(|run| !run.is_empty());
        let stragglers: usize = runs().map(<[_]>::len).filter(|length| *length < FEWEST_SLICES).sum();
        let chance = |length: usize| libm::pow(stragglers as f64 / slices.len() as f64, length as f64);
        let stall = |run: &[(Time, Span)]| {
            let (time, peak) = run.iter().copied().max_by_key(|it| it.1)?;
            // The least in a slice is from its far end, and the slice before it was not all late.
            let length = peak - usual + SLICE * 3 / 2;
            let start = if are_ages { time + SLICE * 3 / 2 - length } else { time - SLICE / 2 };
            // What stays late for longer than it waited is a backlog.
            let is_one = run[run.len() - 1].0 - run[0].0 <= length * 2;
            let is_rare = run.len() >= FEWEST_SLICES && chance(run.len()) * (slices.len() as f64) < RARE;
            (is_one && is_rare).then_some(start..start + length)
        };
        Stalls::of(runs().filter_map(stall).collect())
    }
}

impl Stalls {
    fn of(all: Vec<Range<Time>>) -> Option<Self> {
        let length = |stall: &Range<Time>| stall.end - stall.start;
        let longest = all.iter().cloned().sorted_by_key(|it| Reverse(length(it))).take(MOST_KEPT);
        let ends = Vec::from_iter(all.iter().map(|stall| stall.end.since_start().as_secs_f64()));
        Some(Self {
            count: all.len(),
            in_all: all.iter().map(length).reduce(|a, b| a + b)?,
            longest: longest.sorted_by_key(|stall| stall.start).collect(),
            period: period_of(&ends).map(Span::from_secs_f64),
        })
    }
}

/// Of three times or more, in seconds. Some may be missing, and a few may be strays.
fn period_of(times: &[f64]) -> Option<f64> {
    let gaps = Vec::from_iter(times.iter().tuple_windows().map(|(a, b)| b - a).sorted_by(f64::total_cmp));
    let median = *gaps.get(gaps.len().checked_sub(1)? / 2)?;
    let beats = |gap: &f64| (gap / median).round();
    let fitting = Vec::from_iter(
        gaps.iter().filter(|gap| beats(gap) >= 1.0 && (*gap / median - beats(gap)).abs() < 0.08),
    );
    (fitting.len() >= 2 && fitting.len() * 4 >= gaps.len() * 3)
        .then(|| fitting.iter().copied().sum::<f64>() / fitting.iter().map(|gap| beats(gap)).sum::<f64>())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of an update every 5 ms for a minute.
    fn series(delay_ms: impl Fn(u64) -> u64) -> Series {
        let mut series =
            Series::new(Window { warmup: Span::ZERO, duration: Span::from_secs(60), drain: Span::ZERO });
        for ms in (0..60_000).step_by(5) {
            series.record(Time::START + Span::from_millis(ms), Span::from_millis(delay_ms(ms)));
        }
        series
    }

    fn stalls(delay_ms: impl Fn(u64) -> u64) -> Option<Stalls> {
        series(delay_ms).stalls(false, Span::ZERO, |_| false)
    }

    #[test]
    fn a_delay_that_climbs_has_growth_and_one_that_comes_back_has_none() {
        let growth = |delay_ms: fn(u64) -> u64| series(delay_ms).growth(Span::ZERO, |_| false).map(|it| it.0);
        assert_eq!(growth(|ms| 40 + ms / 100), Some([100, 580].map(Span::from_millis)));
        assert_eq!(growth(|ms| 40 + ms.min(60_000 - ms) / 100), None);
        assert_eq!(growth(|ms| 1040 - ms % 1000), None);
    }

    #[test]
    fn pauses_are_found_with_their_times_and_their_period() {
        let found = stalls(|ms| 40 + 300u64.saturating_sub((ms + 1000) % 5000)).unwrap();
        assert_eq!((found.count, found.period), (12, Some(Span::from_secs(5))));
        let [from, until] =
            [found.longest[0].start, found.longest[0].end].map(|it| it.since_start().as_millis_f64());
        assert!((from - 4000.0).abs() < 25.0 && (until - 4300.0).abs() < 25.0, "{from} {until}");
        assert_eq!(period_of(&[1.0, 3.0, 10.0, 13.1]), None);
    }

    #[test]
    fn a_slow_tick_stragglers_and_a_lasting_backlog_are_no_stalls() {
        assert!(stalls(|ms| 1040 - ms % 1000).is_none());
        assert!(stalls(|ms| if ms % 2000 < 50 { 900 } else { 40 }).is_none());
        assert!(stalls(|ms| if (20_000..30_000).contains(&ms) { 500 } else { 40 }).is_none());
    }
}
