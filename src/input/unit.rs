//! The units that a file states, in a column's name or beneath it.

use Unit::{Degrees, Metres, Seconds, Unknown};

pub(super) const BRACKETS: [char; 4] = ['(', ')', '[', ']'];

const NAMES: [(&[&str], Unit); 14] = [
    (&["s", "sec", "secs", "second", "seconds"], Seconds(1.0)),
    (&["ms", "msec", "millis", "milliseconds"], Seconds(1e-3)),
    (&["us", "µs", "usec", "microseconds"], Seconds(1e-6)),
    (&["ns", "nanoseconds"], Seconds(1e-9)),
    (&["min", "minutes"], Seconds(60.0)),
    (&["h", "hours"], Seconds(3600.0)),
    (&["m", "metre", "metres", "meter", "meters"], Metres(1.0)),
    (&["mm"], Metres(1e-3)),
    (&["cm"], Metres(0.01)),
    (&["km"], Metres(1000.0)),
    (&["ft", "feet"], Metres(0.3048)),
    (&["yd", "yards"], Metres(0.9144)),
    (&["deg", "degree", "degrees", "°", "degrees_east", "degrees_north"], Degrees),
    (&["px", "pixel", "pixels", "frame", "frames", "tick", "ticks"], Unknown),
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Seconds(f64),
    Metres(f64),
    Degrees,
    /// Such as pixels or frames.
    Unknown,
}

impl Unit {
    pub fn named(word: &str) -> Option<Self> {
        let word = word.trim_matches(BRACKETS).trim().to_lowercase();
        NAMES.iter().find(|(names, _)| names.contains(&word.as_str())).map(|it| it.1)
    }

    pub fn seconds(self) -> Option<f64> {
        if let Seconds(size) = self { Some(size) } else { None }
    }

    pub fn metres(self) -> Option<f64> {
        if let Metres(size) = self { Some(size) } else { None }
    }
}

/// A column's name, and the unit that ends it, as in `x_m`, `x/m` or `RTT (ms)`.
pub(super) fn split_unit(cell: &str) -> (&str, Option<Unit>) {
    let cell = cell.trim_start_matches('#');
    if let Some((name, unit)) = cell.split_once(['(', '[', '/']) {
        return (name.trim_end_matches([' ', '_']), Some(Unit::named(unit).unwrap_or(Unknown)));
    }
    // `rtt_min` is the least, and not in minutes.
    let ending =
        cell.rsplit_once([' ', '_']).filter(|(name, unit)| *unit != "min" || name.starts_with(['t', 'T']));
    ending.and_then(|(name, unit)| Some((name, Some(Unit::named(unit)?)))).unwrap_or((cell, None))
}
