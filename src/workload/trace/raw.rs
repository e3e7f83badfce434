//! Tracks as a reader finds them, in the file's own units.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::settings::Coordinates;
use crate::input::{Unreadable, quoted};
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
    /// Between two samples that are more seconds apart, its peer is away.
    pub longest_leg: f64,
}

impl RawTrack {
    pub fn new(name: String, samples: Vec<Sample>, stays: bool) -> Self {
        Self { name, samples, stays, longest_leg: f64::INFINITY }
    }

    /// Its peer's steps from one sample to the next within a stay.
    pub fn legs(&self) -> impl Iterator<Item = &[Sample]> {
        self.stretches().flat_map(|samples| samples.windows(2))
    }

    /// The samples of each of its peer's stays.
    pub fn stretches(&self) -> impl Iterator<Item = &[Sample]> {
        self.samples.chunk_by(|one, next| next.time - one.time <= self.longest_leg)
    }
}

/// What neither the file nor the experiment says.
#[derive(Clone, Copy, Default)]
pub(super) struct Assumed {
    pub seconds: bool,
    pub metres: bool,
    /// Only where the numbers would do for degrees as well.
    pub planar: bool,
}

pub(super) struct Found {
    pub tracks: Vec<RawTrack>,
    pub coordinates: Option<Coordinates>,
    pub assumed: Assumed,
}

/// Sorts samples into tracks by their names, for the formats that give everyone's position from time to time.
#[derive(Default)]
pub(super) struct Collector {
    pub tracks: Vec<RawTrack>,
    places: FxHashMap<String, usize>,
    pub samples: usize,
}

impl Collector {
    pub fn add(&mut self, path: &Path, name: &str, sample: Sample) -> Result<(), Unreadable> {
        if let Some(&place) = self.places.get(name) {
            self.tracks[place].samples.push(sample);
        } else {
            self.places.insert(name.into(), self.tracks.len());
            self.tracks.push(RawTrack::new(name.into(), vec![sample], false));
        }
        self.samples += 1;
        limit_counts(path, self.tracks.len(), self.samples)
    }
}

/// Keeps the last sample of each time. Returns how many others disagreed with it, and a doubt where that is a
/// track's habit.
pub(super) fn put_in_order(tracks: &mut [RawTrack]) -> (usize, Option<String>) {
    let (mut overruled, mut doubt) = (0, None);
    for RawTrack { name, samples, .. } in tracks {
        samples.sort_by(|a, b| a.time.total_cmp(&b.time));
        let moments = samples.chunk_by(|a, b| a.time == b.time);
        let clashes = moments.filter(|rows| rows.iter().any(|row| *row != rows[0])).count();
        samples.dedup_by(|later, kept| {
            let is_repeated = later.time == kept.time;
            if is_repeated {
                overruled += usize::from(later != kept);
                *kept = *later;
            }
            is_repeated
        });
        if clashes > 1 && clashes * 2 >= samples.len() && doubt.is_none() {
            doubt = Some(format!(
                "the track {} is in two places at {clashes} of its {} times; set movement.trace.columns to an id and a time that tell its rows apart",
                quoted(name),
                samples.len()
            ));
        }
    }
    (overruled, doubt)
}

/// For `check`.
pub(super) fn overruled_rows(count: usize) -> Option<(&'static str, String)> {
    let rows = several(count, "row");
    (count > 0).then(|| ("skipped", format!("{rows} with the id and time of a later one")))
}

pub(super) fn earliest_time(tracks: &[RawTrack]) -> f64 {
    tracks.iter().map(|track| track.samples[0].time).fold(f64::MAX, f64::min)
}

/// Leaves out the trace's beginning. A track that is under way then starts where it is.
pub(super) fn skip(tracks: &mut Vec<RawTrack>, length: Span) {
    let time = earliest_time(tracks) + length.as_secs_f64();
    tracks.retain(|track| track.stays || track.samples[track.samples.len() - 1].time > time);
    for RawTrack { samples, longest_leg, .. } in tracks {
        let Some(last) = samples.partition_point(|sample| sample.time <= time).checked_sub(1) else {
            continue;
        };
        samples.drain(..last);
        match samples.get(1) {
            Some(next) if next.time - samples[0].time > *longest_leg => _ = samples.remove(0),
            Some(&next) => samples[0] = samples[0].towards(next, time),
            None => samples[0].time = time,
        }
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
