//! Where a table's own numbers speak against the way in which it was read.

use super::columns::Layout;
use super::raw::{RawTrack, Sample, range};
use super::settings::{KEYS, TraceSettings};
use crate::input::{lookalikes, one_or_two, quoted};
use crate::words::significant;

/// How many of a track's first turns are needed, and how many are looked at.
const ZIGZAG_TURNS: std::ops::Range<usize> = 8..100;
/// So many tracks, and so many rows of each, are enough to tell one order of the columns from another.
const MOST_COMPARED: usize = 300;

/// How the times follow each other in the file.
#[derive(Default)]
pub(super) struct RowOrder {
    last: Option<f64>,
    rises: usize,
    falls: usize,
    /// Steps other than 1.
    skips: usize,
}

impl RowOrder {
    pub fn note(&mut self, time: f64) {
        let Some(last) = self.last.replace(time) else { return };
        self.rises += usize::from(time > last);
        self.falls += usize::from(time < last);
        self.skips += usize::from(time != last + 1.0);
    }
}

/// Of the columns that nothing names.
pub(super) fn of_order(tracks: &[RawTrack], layout: &Layout<'_>, rows: &RowOrder) -> Option<String> {
    let is_guessed = |column: usize| layout.by_order.contains(&column);
    let (time, id) = (is_guessed(layout.time), layout.id.is_some_and(is_guessed));
    let number = |track: &RawTrack| track.name.replace(',', ".").parse::<f64>().ok();
    let has_spare_columns = layout.heading.model.width() > 4;
    let evidence =
        if time && layout.id.is_none() && rows.rises.min(rows.falls) * 10 > rows.rises + rows.falls + 10 {
            "the times go up and down"
        } else if time && id && has_spare_columns && rows.skips == 0 {
            "the times only number the rows"
        } else if id && tracks.iter().filter_map(number).any(|id| id.fract() != 0.0) {
            "the ids are fractions"
        } else if id && tracks.iter().filter(|track| track.samples.len() == 1).count() * 2 > tracks.len() {
            "most ids have a single time"
        } else if id && is_guessed(layout.y) && has_ids_for_y(tracks) {
            "y looks more like an id"
        } else if time && id && has_times_for_ids(tracks, number) {
            "the ids advance like times, and the times count like ids"
        } else if time && id && is_smoother_swapped(tracks, number) == Some(true) {
            "the movement is smoother with time and id swapped"
        } else {
            return None;
        };
    Some(layout.contradicted(evidence))
}

fn first_samples(track: &RawTrack) -> &[Sample] {
    &track.samples[..track.samples.len().min(MOST_COMPARED)]
}

/// Whether y has few values, and none of them twice at one time.
fn has_ids_for_y(tracks: &[RawTrack]) -> bool {
    let tracks = &tracks[..tracks.len().min(MOST_COMPARED)];
    let mut rows: Vec<&Sample> = tracks.iter().flat_map(first_samples).collect();
    rows.sort_by(|a, b| a.y.total_cmp(&b.y).then(a.time.total_cmp(&b.time)));
    let values = rows.chunk_by(|a, b| a.y == b.y).count();
    let is_repeated = rows.windows(2).any(|it| (it[0].y, it[0].time) == (it[1].y, it[1].time));
    values > 1 && values * 2 < tracks.len() && !is_repeated && rows.iter().all(|row| row.y.fract() == 0.0)
}

/// Whether a few times count 1, 2, 3, while more ids go like 0, 10, 20.
fn has_times_for_ids(tracks: &[RawTrack], number: impl Fn(&RawTrack) -> Option<f64>) -> bool {
    let mut ids: Vec<f64> = tracks.iter().filter_map(number).collect();
    ids.sort_by(f64::total_cmp);
    let counts = |track: &RawTrack| {
        track.samples.len() < ids.len() && track.samples.windows(2).all(|it| it[1].time - it[0].time == 1.0)
    };
    let is_even = ids.windows(3).all(|it| it[1] - it[0] > 1.0 && it[1] - it[0] == it[2] - it[1]);
    ids.len() > 2 && is_even && tracks.iter().all(counts)
}

/// A peer is nearer to where it just was than to the peer with the next id. `None` unless the ids are numbers.
fn is_smoother_swapped(tracks: &[RawTrack], number: impl Fn(&RawTrack) -> Option<f64>) -> Option<bool> {
    let (tracks, mut rows) = (&tracks[..tracks.len().min(MOST_COMPARED)], Vec::new());
    for track in tracks {
        let id = number(track)?;
        rows.extend(first_samples(track).iter().map(|sample| (id, *sample)));
    }
    rows.sort_by(|a, b| a.1.time.total_cmp(&b.1.time).then(a.0.total_cmp(&b.0)));
    let moments: Vec<_> = rows.chunk_by(|a, b| a.1.time == b.1.time).collect();
    let to_next_id = moments.iter().flat_map(|it| it.windows(2)).map(|it| it[0].1.distance(it[1].1));
    let to_next_time =
        tracks.iter().flat_map(|it| first_samples(it).windows(2)).map(|it| it[0].distance(it[1]));
    // Most traces have more moments than peers.
    let factor = if tracks.len() > moments.len() { 1.0 } else { 10.0 };
    let is_crowded = tracks.len() > 2;
    Some(is_crowded && median(to_next_id.collect())? * factor < median(to_next_time.collect())?)
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Two ids that are spelt nearly alike are two peers for sure only if they are there at the same moment.
pub(super) fn of_names(tracks: &[RawTrack], settings: &TraceSettings) -> Option<String> {
    let meet = |[one, other]: &[&RawTrack; 2]| {
        let has = |time: f64| other.samples.binary_search_by(|it| it.time.total_cmp(&time)).is_ok();
        one.samples.iter().any(|sample| has(sample.time))
    };
    let mut pairs = lookalikes(tracks.iter().map(|it| &*it.name)).map(|pair| pair.map(|it| &tracks[it]));
    let pair = pairs.find(|pair| settings.exact_names != Some(true) && !meet(pair))?;
    Some(one_or_two(pair.map(|track| &*track.name), KEYS))
}

/// Rows of two peers under one id, or of two days under one clock, make a track go to and fro between them.
pub(super) fn zigzag(tracks: &[RawTrack], settings: &TraceSettings) -> Option<String> {
    let turns_back = |it: &&[Sample]| it[0].distance(it[2]) * 4.0 < it[0].distance(it[1]);
    let is_zigzag = |track: &&RawTrack| {
        let turns = track.samples.windows(3).take(ZIGZAG_TURNS.end);
        ZIGZAG_TURNS.start <= turns.len() && turns.len() * 4 < turns.filter(turns_back).count() * 5
    };
    let track = tracks.iter().find(is_zigzag).filter(|_| settings.exact_names != Some(true))?;
    Some(format!(
        "the track {} goes to and fro with each row, as where two peers share an id; give {KEYS}.columns an id that \
         tells them apart, or if it is one peer, set {KEYS}.exact_names = true",
        quoted(&track.name)
    ))
}

/// In Unity and Godot the ground is x and z, and y is the height. `names` are those of y and z.
pub(super) fn of_height(
    tracks: &[RawTrack],
    heights: (f64, f64),
    names: &[String; 2],
    is_named: bool,
) -> Option<String> {
    let [x, y, z] =
        [range(tracks, |it| it.x), range(tracks, |it| it.y), heights].map(|(least, most)| most - least);
    // A column that nothing names may as well be a speed or a heading.
    let is_doubtful = if is_named { z > x.min(y) } else { y * 3.0 < x.min(z) };
    let [x, y, z] = [x, y, z].map(significant);
    let [y_name, z_name] = names;
    is_doubtful.then(|| {
        format!(
            "x varies by {x}, y by {y} and the column {z_name} by {z}, so that may not be the height; set \
             {KEYS}.columns.y to {z_name} if {y_name} is the height, and to {y_name} if not"
        )
    })
}
