//! How fast a trace moves.
//!
//! Schemes size their margins by the top speed. One respawn would make it enormous for the whole run, and
//! no game plans for that, so jumps are set aside. They stay in the tracks, and what they cost is measured.

use super::raw::{Assumed, RawTrack};
use super::settings::{KEYS, TraceSettings};
use crate::input::Reading;
use crate::units::Speed;
use crate::words::{several, significant};
use crate::workload::settings::HIGHEST_SPEED;

/// A jump is this many times faster than nine legs in ten, and faster than [`SLOWEST_JUMP`].
const JUMP_FACTOR: f64 = 10.0;
const SLOWEST_JUMP: f64 = 50.0;
/// In metres a second. A median over the one, or nine legs in ten under the other, suggest a wrong unit.
const FASTEST_USUAL: f64 = 100.0;
const SLOWEST_BRISK: f64 = 0.1;

pub(super) struct Speeds {
    pub top: Speed,
    pub longest_leg_seconds: f64,
    /// The median and the 90th percentile of the legs that move, in metres a second.
    moving: Option<(f64, f64)>,
    jumps: usize,
}

impl Speeds {
    pub fn of(tracks: &[RawTrack], metres_per_unit: f64) -> Self {
        let (mut speeds, mut longest_leg_seconds) = (Vec::new(), 0.0f64);
        for leg in tracks.iter().flat_map(RawTrack::stretches).flat_map(|samples| samples.windows(2)) {
            let (metres, seconds) = (leg[0].distance(leg[1]) * metres_per_unit, leg[1].time - leg[0].time);
            longest_leg_seconds = longest_leg_seconds.max(seconds);
            if metres > 0.0 {
                speeds.push(metres / seconds);
            }
        }
        let Some(last) = speeds.len().checked_sub(1) else {
            return Self { top: Speed::ZERO, longest_leg_seconds, moving: None, jumps: 0 };
        };
        let mut tenths = |count: usize| *speeds.select_nth_unstable_by(last * count / 10, f64::total_cmp).1;
        let (median, brisk) = (tenths(5), tenths(9));
        let jump = (brisk * JUMP_FACTOR).clamp(SLOWEST_JUMP, HIGHEST_SPEED);
        let fastest = speeds.iter().copied().filter(|speed| *speed <= jump).fold(0.01, f64::max);
        Self {
            // In whole centimetres, so that the last digit of a time does not change a run.
            top: Speed::from_metres_per_second((fastest * 100.0 - 0.01).ceil() / 100.0),
            longest_leg_seconds,
            moving: Some((median, brisk)),
            jumps: speeds.iter().filter(|speed| **speed > jump).count(),
        }
    }

    /// Where a unit was assumed, and makes the speeds implausible.
    pub fn doubt(&self, assumed: Assumed, settings: &TraceSettings) -> Option<String> {
        let (median, brisk) = self.moving.filter(|it| it.0 > FASTEST_USUAL || it.1 < SLOWEST_BRISK)?;
        let remedy = match (assumed.seconds, assumed.metres) {
            // A degree is some 100 km.
            _ if assumed.planar && brisk < 0.001 => {
                format!(
                    "set {KEYS}.coordinates to \"degrees\" if x and y are longitude and latitude, and else to \"planar\""
                )
            }
            (true, true) => format!(
                "if the times are not seconds, set {KEYS}.seconds_per_unit, and else {KEYS}.metres_per_unit, to 1 for metres"
            ),
            (false, true) => format!("set {KEYS}.metres_per_unit, to 1 for metres"),
            (true, false) if settings.metres_per_unit != Some(1.0) => {
                format!("set {KEYS}.seconds_per_unit, to 1 for seconds")
            }
            _ => return None,
        };
        Some(format!("a median speed of {} m/s suggests another unit; {remedy}", significant(median)))
    }

    pub fn describe(&self, reading: &mut Reading) {
        let Some((median, _)) = self.moving else {
            return reading.facts.push(("speeds", "no one moves".into()));
        };
        let (usual, top) = (significant(median), significant(self.top.as_metres_per_second()));
        reading.facts.push(("speeds", format!("median {usual} m/s while moving, top {top} m/s")));
        if self.jumps > 0 {
            reading.warnings.push(format!(
                "{} at an implausible speed will be replayed, but schemes allow for only {top} m/s and may miss deliveries there; movement.trace.top_speed changes that",
                several(self.jumps, "jump")
            ));
        }
    }
}
