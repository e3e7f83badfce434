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

/// Returns the top speed, and tells the reading what the speeds show.
pub(super) fn survey(
    tracks: &[RawTrack],
    assumed: Assumed,
    settings: &TraceSettings,
    reading: &mut Reading,
) -> Speed {
    let mut speeds = Vec::new();
    for leg in tracks.iter().flat_map(RawTrack::legs) {
        let metres = leg[0].distance(leg[1]) * settings.metres_per_unit.unwrap_or(1.0);
        if metres > 0.0 {
            speeds.push(metres / (leg[1].time - leg[0].time));
        }
    }
    let Some(last) = speeds.len().checked_sub(1) else {
        reading.tell("speeds", "no one moves");
        return Speed::ZERO;
    };
    let mut tenths = |count: usize| *speeds.select_nth_unstable_by(last * count / 10, f64::total_cmp).1;
    let (median, brisk) = (tenths(5), tenths(9));
    let jump = (brisk * JUMP_FACTOR).clamp(SLOWEST_JUMP, HIGHEST_SPEED);
    let fastest = speeds.iter().copied().filter(|speed| *speed <= jump).fold(0.01, f64::max);
    // In whole centimetres, so that the last digit of a time does not change a run.
    let top_speed = (fastest * 100.0 - 0.01).ceil() / 100.0;

    let (usual, top) = (significant(median), significant(top_speed));
    reading.tell("speeds", format!("median {usual} m/s while moving, top {top} m/s"));
    let jumps = speeds.iter().filter(|speed| **speed > jump).count();
    if jumps > 0 {
        reading.warnings.push(format!(
            "{} at an implausible speed will be replayed, but schemes allow for only {top} m/s and may miss deliveries there; movement.trace.top_speed changes that",
            several(jumps, "jump")
        ));
    }
    let is_implausible = median > FASTEST_USUAL || brisk < SLOWEST_BRISK;
    if is_implausible && let Some(remedy) = remedy(assumed, brisk, settings) {
        reading.doubts.push(format!("a median speed of {usual} m/s suggests another unit; {remedy}"));
    }
    Speed::from_metres_per_second(top_speed)
}

/// For implausible speeds. `None` where no unit was assumed.
fn remedy(assumed: Assumed, brisk: f64, settings: &TraceSettings) -> Option<String> {
    match (assumed.seconds, assumed.metres) {
        // A degree is some 100 km.
        _ if assumed.planar && brisk < 0.001 => Some(format!(
            "set {KEYS}.coordinates to \"degrees\" if x and y are longitude and latitude, and else to \"planar\""
        )),
        (true, true) => Some(format!(
            "if the times are not seconds, set {KEYS}.seconds_per_unit, and else {KEYS}.metres_per_unit, to 1 for metres"
        )),
        (false, true) => Some(format!("set {KEYS}.metres_per_unit, to 1 for metres")),
        (true, false) if settings.metres_per_unit != Some(1.0) => {
            Some(format!("set {KEYS}.seconds_per_unit, to 1 for seconds"))
        }
        _ => None,
    }
}
