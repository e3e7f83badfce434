//! How fast a real server's memory grows while its load stays the same.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::column::{Column, Reading, Statistic, Tally, Unit};
use super::seconds::Second;
use crate::units::{Span, Time};
use crate::workload::{FaultKind, Workload};

/// A step changes only one of the rises from part to part, and so leaves their median alone.
const PARTS: usize = 6;
const FEWEST_SECONDS: usize = 30;
/// The number online is steady while it stays within one in so many of where it began.
const STEADINESS: u32 = 100;
/// Less in all may be an allocator's slack, or what the last few logins took: in MB, and as a share of the memory.
const LEAST_GROWTH: (f64, f64) = (1.0, 0.02);

/// Of one run, or the worst of several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MemoryGrowth {
    pub mb_per_min: f64,
    /// The stretch that it is taken from.
    pub during: [Time; 2],
    /// Whether it grew all through that, by an amount that matters, and was not levelling off at the end.
    pub keeps_growing: bool,
}

impl Tally for MemoryGrowth {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::new("memory_growth_mb_per_min", "Growth of the server's memory (MB/min)", Unit::Amount, Statistic::Rank).live_only(), |it| Some(it.mb_per_min)),
    ];

    fn merge(&mut self, other: &Self) {
        if (other.keeps_growing, other.mb_per_min) > (self.keeps_growing, self.mb_per_min) {
            self.clone_from(other);
        }
    }
}

impl MemoryGrowth {
    /// `None` where no steady stretch is long enough to tell.
    pub(super) fn of(seconds: &[Second], workload: &Workload) -> Option<Self> {
        let window = workload.window;
        // A command may be a deploy script.
        let restarts = workload.phases.faults.iter();
        let restarts = restarts.filter(|it| matches!(it.kind, FaultKind::Restart | FaultKind::Command));
        let load = |(index, second): (usize, &Second)| {
            let time = window.second(index);
            let is_whole =
                !restarts.clone().any(|it| it.during.start <= time.end && time.start <= it.during.end);
            Some(second.counts?.online).filter(|_| is_whole && second.server_memory_bytes.is_some())
        };
        let stretch = longest_steady(seconds.iter().enumerate().map(load));
        let mb = seconds[stretch.clone()].iter().filter_map(|it| Some(it.server_memory_bytes? as f64 / 1e6));
        Self::over(&Vec::from_iter(mb), window.second(stretch.start).start)
    }

    /// `mb` has a reading for each second `from` then on.
    fn over(mb: &[f64], from: Time) -> Option<Self> {
        if mb.len() < FEWEST_SECONDS {
            return None;
        }
        let part = mb.len() / PARTS;
        let levels = Vec::from_iter(mb[mb.len() - part * PARTS..].chunks(part).map(median));
        let rises = Vec::from_iter(levels.windows(2).map(|pair| pair[1] - pair[0]));
        let usual = median(&rises);
        let keeps_growing = usual * PARTS as f64 >= LEAST_GROWTH.0.max(LEAST_GROWTH.1 * levels[0])
            && rises.iter().filter(|rise| **rise <= 0.0).count() <= 1
            && rises[rises.len() - 1] >= usual / 2.0;
        let during = [from, from + Span::from_secs(mb.len() as u64)];
        Some(Self { mb_per_min: usual * 60.0 / part as f64, during, keeps_growing })
    }
}

/// Of the numbers online in each second. One that is `None` belongs to no stretch.
fn longest_steady(online: impl Iterator<Item = Option<u32>>) -> Range<usize> {
    let (mut longest, mut current) = (0..0, None::<(usize, u32)>);
    for (index, online) in online.enumerate() {
        current = online.map(|online| {
            current
                .filter(|(_, first)| online.abs_diff(*first) <= first / STEADINESS)
                .unwrap_or((index, online))
        });
        if let Some((start, _)) = current.filter(|(start, _)| index + 1 - start >= longest.len()) {
            longest = start..index + 1;
        }
    }
    longest
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::seconds::SecondRecorder;
    use crate::testing::scenario;

    /// Over ten minutes.
    fn found(mb: impl Fn(f64) -> f64) -> (f64, bool) {
        let growth =
            MemoryGrowth::over(&Vec::from_iter((0..600).map(|s| mb(s.into()))), Time::START).unwrap();
        ((growth.mb_per_min * 10.0).round() / 10.0, growth.keeps_growing)
    }

    #[test]
    fn a_leak_is_found_behind_a_collector_a_step_and_a_warm_up() {
        assert_eq!(found(|s| 100.0 + s / 20.0), (3.0, true));
        assert_eq!(found(|s| 100.0 + s / 20.0 + s % 20.0 * 4.0), (3.0, true));
        assert_eq!(found(|s| s / 20.0 + if s < 310.0 { 100.0 } else { 400.0 }), (3.0, true));
        assert_eq!(found(|s| 100.0 + s / 20.0 + s.min(90.0) * 5.0), (3.0, true));
    }

    #[test]
    fn a_step_a_warm_up_a_collector_and_a_trifle_are_no_leak() {
        for step in (0..600).step_by(10) {
            assert_eq!(found(|s| if s < step.into() { 100.0 } else { 400.0 }), (0.0, false));
        }
        assert_eq!(found(|s| 100.0 + s.min(200.0)), (0.0, false));
        assert!(!found(|s| 100.0 + s.min(450.0)).1);
        assert!(!found(|s| 400.0 - 300.0 * libm::exp(-s / 200.0)).1);
        assert_eq!(found(|s| 100.0 + s % 20.0 * 4.0), (0.0, false));
        assert_eq!(found(|s| 4000.0 + s / 60.0), (1.0, false));
    }

    #[test]
    fn the_stretch_is_the_longest_with_no_ramp_and_no_restart() {
        let during = |settings: &str| {
            let workload = scenario(&format!("peers = 50\nwarmup = '0s'\n{settings}")).workload(0);
            let mut seconds = SecondRecorder::new(&workload).finish(&[]);
            seconds.iter_mut().for_each(|it| it.server_memory_bytes = Some(1));
            Some(MemoryGrowth::of(&seconds, &workload)?.during.map(|it| it.since_start().as_secs_f64()))
        };
        assert_eq!(during("duration = '30s'"), Some([0.0, 30.0]));
        assert_eq!(during("duration = '29s'"), None);
        let ramp = "[load]\nstart_pct = 0\nstages = [{ name = 'ramp', online_pct = 100, over = '40s' }";
        assert_eq!(during(&format!("{ramp}]")), None);
        let [from, until] = during(&format!("{ramp}, {{ name = 'hold', over = '35s' }}]")).unwrap();
        assert!((39.0..=41.0).contains(&from) && until == 75.0, "{from} to {until}");
        let restart = "[[faults]]\nkind = 'restart'\nat = '20s'\nlasts = '1500ms'";
        assert_eq!(during(&format!("duration = '60s'\n{restart}")), Some([22.0, 60.0]));
        assert_eq!(during(&format!("duration = '45s'\n{restart}")), None);
    }
}
