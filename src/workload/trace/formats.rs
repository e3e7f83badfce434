//! From a trace's files to raw tracks in metres or in the file's own unit, as its settings ask.

use std::path::Path;

use super::raw::{RawTrack, skip};
use super::settings::{Coordinates, FORMS, Format, Presence, TraceSettings};
use super::{bonnmotion, degrees, fcd, ns2, table};
use crate::input::{self, Reading, TextReader, Unreadable};

const MAX_MIB: u64 = 1024;

/// Also returns whether they were in degrees.
pub(super) fn read(
    settings: &TraceSettings,
    reading: &mut Reading,
) -> Result<(Vec<RawTrack>, bool), Unreadable> {
    let path = Path::new(&settings.file);
    let files = input::files_at(path)?;
    let (mut reader, mut coordinates) = (TextReader::new(path, &files, MAX_MIB)?, settings.coordinates);
    let format = settings.format_of_file();
    let mut read = || match format {
        Format::Table => {
            let table = table::read(&files, &mut reader, settings, reading)?;
            coordinates = Some(table.coordinates);
            Ok(table.tracks)
        }
        _ if path.is_dir() => Err(Unreadable::new(path, "only tables can come as a folder")),
        Format::Ns2 => ns2::read(path, &reader.read(path)?, settings),
        Format::Bonnmotion => bonnmotion::read(path, &reader.read(path)?, settings.seconds_per_unit.get()),
        Format::SumoFcd => fcd::read(path, &reader.read(path)?, settings.seconds_per_unit, reading),
    };
    let mut tracks =
        read().map_err(|it| if format == Format::SumoFcd { it } else { it.or_other_form(path, FORMS) })?;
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
        let middle = degrees::project(&mut tracks).map_err(|reason| Unreadable::new(path, reason))?;
        let around = middle.map(|it| format!(" around longitude {:.3} and latitude {:.3}", it.x, it.y));
        reading
            .facts
            .push(("coordinates", format!("degrees, projected to metres{}", around.unwrap_or_default())));
    }
    Ok((tracks, is_in_degrees))
}
