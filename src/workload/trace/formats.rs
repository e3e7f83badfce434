//! From a trace's files to raw tracks in metres or in the file's own unit, as its settings ask.

use std::path::Path;

use super::raw::{Assumed, Found, skip};
use super::settings::{Coordinates, FORMS, Format, Presence, TraceSettings};
use super::{bonnmotion, degrees, fcd, gaps, ns2, table};
use crate::input::{self, Reading, TextReader, Unreadable};

const MAX_MIB: u64 = 1024;

pub(super) fn read(settings: &TraceSettings, reading: &mut Reading) -> Result<Found, Unreadable> {
    let path = Path::new(&settings.file);
    let files = input::files_at(path)?;
    let mut reader = TextReader::new(path, &files, MAX_MIB, settings.rules)?;
    let format = settings.format_of_file();
    let mut read = || {
        let tracks = match format {
            Format::Table => return table::read(&files, &mut reader, settings, reading),
            _ if path.is_dir() => return Err(Unreadable::new(path, "only tables can come as a folder")),
            Format::Ns2 => ns2::read(path, &reader.read(path)?, settings),
            Format::Bonnmotion => {
                bonnmotion::read(path, &reader.read(path)?, settings.seconds_per_unit.unwrap_or(1.0))
            }
            Format::SumoFcd => fcd::read(path, &reader.read(path)?, settings, reading),
        };
        Ok(Found { tracks: tracks?, coordinates: settings.coordinates, assumed: Assumed::default() })
    };
    let mut found =
        read().map_err(|it| if format == Format::SumoFcd { it } else { it.or_other_form(path, FORMS) })?;
    reading.refuse_doubts(path, settings.rules)?;

    let tracks = &mut found.tracks;
    if let Some(presence) = settings.presence {
        tracks.iter_mut().for_each(|track| track.stays = presence == Presence::Staying);
    }
    if format.is_sampled() {
        gaps::find(tracks, settings, reading);
    }
    if let Some(start) = settings.start {
        skip(tracks, start);
        if tracks.len() < 2 {
            let reason = format!("fewer than two tracks are left after {start}; lower movement.trace.start");
            return Err(Unreadable::new(path, reason));
        }
    }
    if found.coordinates == Some(Coordinates::Degrees) {
        let middle = degrees::project(tracks).map_err(|reason| Unreadable::new(path, reason))?;
        let around = middle.map(|it| format!(" around longitude {:.3} and latitude {:.3}", it.x, it.y));
        reading.tell("coordinates", format!("degrees, projected to metres{}", around.unwrap_or_default()));
    } else {
        let is_open = settings.coordinates.is_none() && settings.metres_per_unit.is_none();
        let may_be_any = found.assumed.metres || format != Format::Table;
        found.assumed.planar = is_open && may_be_any && degrees::could_be_one_area(tracks);
    }
    Ok(found)
}
