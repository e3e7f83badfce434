//! Tracks as a reader finds them, in the file's own units.

use std::path::Path;

use crate::input::Unreadable;
use crate::workload::MAX_WAYPOINTS;

const MAX_TRACKS: usize = 1_000_000;

/// A row of a file. Its time is in seconds from any origin, and its place in the file's own unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sample {
    pub time: f64,
    pub x: f64,
    pub y: f64,
}

impl Sample {
    pub fn distance(self, other: Self) -> f64 {
        let (across, up) = (other.x - self.x, other.y - self.y);
        (across * across + up * up).sqrt()
    }
}

pub(super) struct RawTrack {
    pub name: String,
    /// In order of time, and not empty.
    pub samples: Vec<Sample>,
    /// Whether its peer stays after the last sample.
    pub stays: bool,
}

/// Refuses a file as soon as it is known to hold too much.
pub(super) fn limit_counts(path: &Path, tracks: usize, waypoints: usize) -> Result<(), Unreadable> {
    for (count, limit, what) in [(tracks, MAX_TRACKS, "tracks"), (waypoints, MAX_WAYPOINTS, "rows")] {
        if count > limit {
            let reason = format!("it has more than the limit of {limit} {what}; give a part of it");
            return Err(Unreadable::new(path, reason));
        }
    }
    Ok(())
}

/// The lines of a format that has no header, each with its number, without blank ones and comments.
pub(super) fn statements(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
