//! Tracks as a reader finds them, in the file's own units.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::input::Unreadable;
use crate::units::Span;
use crate::words::several;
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

    /// Where it is at a time on the straight way to a later sample.
    pub fn towards(self, later: Self, time: f64) -> Self {
        let progress = (time - self.time) / (later.time - self.time);
        Self { time, x: self.x + (later.x - self.x) * progress, y: self.y + (later.y - self.y) * progress }
    }
}

pub(super) struct RawTrack {
    pub name: String,
    /// In order of time, and not empty.
    pub samples: Vec<Sample>,
    /// Whether its peer stays after the last sample.
    pub stays: bool,
}

/// Sorts samples into tracks by their names, for the formats that give everyone's position from time to time.
#[derive(Default)]
pub(super) struct Collector {
    pub tracks: Vec<RawTrack>,
    places: FxHashMap<String, usize>,
    samples: usize,
}

impl Collector {
    pub fn add(&mut self, path: &Path, name: &str, sample: Sample) -> Result<(), Unreadable> {
        if let Some(&place) = self.places.get(name) {
            self.tracks[place].samples.push(sample);
        } else {
            self.places.insert(name.into(), self.tracks.len());
            self.tracks.push(RawTrack { name: name.into(), samples: vec![sample], stays: false });
        }
        self.samples += 1;
        limit_counts(path, self.tracks.len(), self.samples)
    }

    /// Keeps the last sample of each time, and returns a warning if others disagreed with it.
    pub fn put_in_order(&mut self) -> Option<String> {
        let mut overruled = 0;
        for RawTrack { samples, .. } in &mut self.tracks {
            samples.sort_by(|a, b| a.time.total_cmp(&b.time));
            samples.dedup_by(|later, kept| {
                let is_repeated = later.time == kept.time;
                if is_repeated {
                    overruled += usize::from(later != kept);
                    *kept = *later;
                }
                is_repeated
            });
        }
        let rows = several(overruled, "row");
        (overruled > 0)
            .then(|| format!("{rows} gave way to a later row with the same id and time but another position"))
    }
}

pub(super) fn earliest_time(tracks: &[RawTrack]) -> f64 {
    tracks.iter().map(|track| track.samples[0].time).fold(f64::MAX, f64::min)
}

/// Leaves out the trace's beginning. A track that is under way then starts where it is.
pub(super) fn skip(tracks: &mut Vec<RawTrack>, length: Span) {
    let time = earliest_time(tracks) + length.as_secs_f64();
    tracks.retain(|track| track.stays || track.samples[track.samples.len() - 1].time > time);
    for RawTrack { samples, .. } in tracks {
        let Some(last) = samples.partition_point(|sample| sample.time <= time).checked_sub(1) else {
            continue;
        };
        samples.drain(..last);
        if let Some(&next) = samples.get(1) {
            samples[0] = samples[0].towards(next, time);
        }
        samples[0].time = time;
    }
}

/// The least and the greatest.
pub(super) fn range(tracks: &[RawTrack], part: fn(&Sample) -> f64) -> (f64, f64) {
    let values = tracks.iter().flat_map(|track| &track.samples).map(part);
    values.fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)))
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
