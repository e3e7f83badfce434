//! BonnMotion's `.movements` files: a line for each node, of `time x y` triples.

use std::path::Path;

use super::raw::{RawTrack, Sample, limit_counts, statements};
use crate::input::{Numbers, Unreadable};

pub(super) fn read(path: &Path, text: &str, seconds_per_unit: f64) -> Result<Vec<RawTrack>, Unreadable> {
    let per_waypoint = if text.starts_with("#3D") { 4 } else { 3 };
    let (mut tracks, mut waypoints, mut numbers) = (Vec::new(), 0, Numbers::with_points());
    for (line, statement) in statements(text) {
        let refuse = |word: usize, reason: &str| Unreadable::at(path, line, word + 1, reason);
        waypoints += statement.split_whitespace().count() / per_waypoint;
        limit_counts(path, tracks.len() + 1, waypoints)?;
        let words = statement.split_whitespace().enumerate();
        let values: Vec<f64> = words
            .map(|(index, word)| numbers.read(word).map_err(|why| refuse(index, &why)))
            .collect::<Result<_, _>>()?;
        if !values.len().is_multiple_of(per_waypoint) {
            let reason = "the line ends within a waypoint; each is time, x and y, and z only after a first line of #3D";
            return Err(refuse(values.len(), reason));
        }
        let samples: Vec<Sample> = values
            .chunks(per_waypoint)
            .map(|parts| Sample { time: parts[0] * seconds_per_unit, x: parts[1], y: parts[2] })
            .collect();
        if let Some(leg) = samples.windows(2).position(|leg| leg[1].time < leg[0].time) {
            let reason = "this time is before the one before it; a node's waypoints must be in order";
            return Err(refuse((leg + 1) * per_waypoint, reason));
        }
        // A node that rests to the end has no further waypoint, and the format has no departure.
        tracks.push(RawTrack::new(tracks.len().to_string(), samples, true));
    }
    Ok(tracks)
}
