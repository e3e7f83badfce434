//! From a trace's files to raw tracks in metres or in the file's own unit, as its settings ask.

use std::path::Path;

use super::raw::{RawTrack, earliest_time};
use super::settings::{Coordinates, FORMS, Format, Presence, TraceSettings};
use super::{bonnmotion, degrees, fcd, ns2, table};
use crate::input::{self, Reading, TextReader, Unreadable};
use crate::units::Span;

const MAX_MIB: u64 = 1024;

impl TraceSettings {
    /// Two formats have an extension of their own, which stands for the key.
    pub(super) fn format_of_file(&self) -> Format {
        match (self.format, input::extension(Path::new(&self.file)).as_str()) {
            (Format::Table, "movements") => Format::Bonnmotion,
            (Format::Table, "xml") => Format::SumoFcd,
            (format, _) => format,
        }
    }
}

/// Also returns whether they were in degrees.
pub(super) fn read(
    settings: &TraceSettings,
    reading: &mut Reading,
) -> Result<(Vec<RawTrack>, bool), Unreadable> {
    let path = Path::new(&settings.file);
    let files = input::files_at(path)?;
    let (mut reader, mut coordinates) = (TextReader::new(path, &files, MAX_MIB)?, settings.coordinates);
    let mut tracks = match settings.format_of_file() {
        Format::Table => {
            let table = table::read(&files, &mut reader, settings, reading)
                .map_err(|it| it.or_other_form(path, FORMS))?;
            coordinates = Some(table.coordinates);
            table.tracks
        }
        _ if path.is_dir() => return Err(Unreadable::new(path, "only tables can come as a folder")),
        Format::Ns2 => ns2::read(path, &reader.read(path)?, settings)?,
        Format::Bonnmotion => bonnmotion::read(path, &reader.read(path)?, settings.seconds_per_unit)?,
        Format::SumoFcd => fcd::read(path, &reader.read(path)?, settings.seconds_per_unit, reading)?,
    };
    if let Some(presence) = settings.presence {
        tracks.iter_mut().for_each(|track| track.stays = presence == Presence::Staying);
    }
    if let Some(start) = settings.start {
        skip(&mut tracks, start);
        if tracks.len() < 2 {
            return Err(Unreadable::new(
                path,
                format!("fewer than two tracks are left after {start}; lower movement.trace.start"),
            ));
        }
    }
    let is_in_degrees = coordinates == Some(Coordinates::Degrees);
    if is_in_degrees {
        degrees::project(&mut tracks).map_err(|reason| Unreadable::new(path, reason))?;
        reading.facts.push(("coordinates", "degrees, projected to metres".into()));
    }
    Ok((tracks, is_in_degrees))
}

/// Leaves out the trace's beginning. A track that is under way then starts where it is.
fn skip(tracks: &mut Vec<RawTrack>, length: Span) {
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
