//! How fast a trace moves.
//!
//! Schemes size their margins by the top speed. One respawn would make it enormous for the whole run, and
//! no game plans for that, so jumps are set aside. They stay in the tracks, and what they cost is measured.

use super::raw::RawTrack;
use crate::input::Reading;
use crate::units::Speed;
use crate::words::{several, significant};
use crate::workload::settings::HIGHEST_SPEED;

/// A jump is this many times faster than nine legs in ten, and faster than [`SLOWEST_JUMP`].
const JUMP_FACTOR: f64 = 10.0;
const SLOWEST_JUMP: f64 = 50.0;
/// A median outside this, in metres a second, suggests a wrong unit.
const PLAUSIBLE: std::ops::RangeInclusive<f64> = 0.1..=100.0;

pub(super) struct Speeds {
    pub top: Speed,
    pub longest_leg_seconds: f64,
    /// Of the legs that move, in metres a second.
    median: Option<f64>,
    jumps: usize,
}

impl Speeds {
    pub fn of(tracks: &[RawTrack], metres_per_unit: f64) -> Self {
        let (mut speeds, mut longest_leg_seconds) = (Vec::new(), 0.0f64);
        for leg in tracks.iter().flat_map(|track| track.samples.windows(2)) {
            let (metres, seconds) = (leg[0].distance(leg[1]) * metres_per_unit, leg[1].time - leg[0].time);
            longest_leg_seconds = longest_leg_seconds.max(seconds);
            if metres > 0.0 {
                speeds.push(metres / seconds);
            }
        }
        let Some(last) = speeds.len().checked_sub(1) else {
            return Self { top: Speed::ZERO, longest_leg_seconds, median: None, jumps: 0 };
        };
        let mut tenths = |count: usize| *speeds.select_nth_unstable_by(last * count / 10, f64::total_cmp).1;
        let (median, jump) = (tenths(5), (tenths(9) * JUMP_FACTOR).clamp(SLOWEST_JUMP, HIGHEST_SPEED));
        let fastest = speeds.iter().copied().filter(|speed| *speed <= jump).fold(0.01, f64::max);
        Self {
            // In whole centimetres, so that the last digit of a time does not change a run.
            top: Speed::from_metres_per_second((fastest * 100.0 - 0.01).ceil() / 100.0),
            longest_leg_seconds,
            median: Some(median),
            jumps: speeds.iter().filter(|speed| **speed > jump).count(),
        }
    }

    pub fn describe(&self, may_be_degrees: bool, reading: &mut Reading) {
        let Some(median) = self.median else {
            return reading.facts.push(("speeds", "no one moves".into()));
        };
        let (usual, top) = (significant(median), significant(self.top.as_metres_per_second()));
        reading.facts.push(("speeds", format!("median {usual} m/s while moving, top {top} m/s")));
        if !PLAUSIBLE.contains(&median) {
            // A degree is some 100 km.
            let degrees = if may_be_degrees && median < 0.01 {
                "if x and y are longitude and latitude, set movement.trace.coordinates = \"degrees\", and else "
            } else {
                ""
            };
            reading.warnings.push(format!(
                "a median speed of {usual} m/s is implausible; {degrees}check seconds_per_unit, metres_per_unit and the columns"
            ));
        }
        if self.jumps > 0 {
            reading.warnings.push(format!(
                "{} at an implausible speed will be replayed, but schemes allow for only {top} m/s and may miss deliveries there; movement.trace.top_speed changes that",
                several(self.jumps, "jump")
            ));
        }
    }
}
