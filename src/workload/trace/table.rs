//! Traces as tables: one file with an id column, or a folder with a file for each peer.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::columns::Layout;
use super::raw::{Found, RawTrack, earliest_time, limit_counts, overruled_rows};
use super::rows::{self, Tally};
use super::settings::{Coordinates, FORMS, KEYS, TraceSettings};
use super::{degrees, doubts, gaps};
use crate::input::{Reading, Row, Sheet, TextReader, Unreadable, choices, is_number, quoted};
use crate::words::{several, significant};

const ALL_ARE_READ: &str = "every file in the folder is read, so move this one if it is no trace";

/// What the first file says of all.
struct First {
    coordinates: Coordinates,
    says_degrees: bool,
    /// The names of y and of what is taken for the height, and whether a header names them.
    height: Option<([String; 2], bool)>,
}

impl First {
    fn of(layout: &Layout<'_>) -> Self {
        let names = layout.height.map(|z| [layout.y, z].map(|column| layout.name_of(column)));
        let height = names.map(|names| (names, !layout.by_order.contains(&layout.y)));
        Self { coordinates: layout.coordinates, says_degrees: layout.says_degrees, height }
    }

    fn doubt(&self, tracks: &[RawTrack], tally: &Tally, settings: &TraceSettings) -> Option<String> {
        if self.coordinates == Coordinates::Degrees {
            None
        } else if self.says_degrees && degrees::could_be_degrees(tracks) {
            let key = if settings.coordinates.is_some() { "coordinates" } else { "metres_per_unit" };
            Some(format!("x and y are in degrees, and {KEYS}.{key} says otherwise; leave that key out"))
        } else {
            let (names, is_named) = self.height.as_ref()?;
            doubts::of_height(tracks, tally.heights?, names, *is_named)
        }
    }
}

pub(super) fn read(
    files: &[PathBuf],
    reader: &mut TextReader<'_>,
    settings: &TraceSettings,
    reading: &mut Reading,
) -> Result<Found, Unreadable> {
    let whole = Path::new(&settings.file);
    let in_folder = whole.is_dir();

    let (mut tracks, mut tally, mut first) = (Vec::new(), Tally::default(), None::<First>);
    let (mut lines, mut starts, mut skipped) = (0, Vec::new(), Vec::new());
    for file in files {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        // Until one file has been read, the keys are more likely at fault than a stray file.
        let may_be_stray = first.is_some();
        let of_folder = |error: Unreadable| {
            let error = error.or_other_form(file, FORMS);
            if may_be_stray { error.adding(ALL_ARE_READ) } else { error }
        };
        let sheet = reader.read(file).and_then(|text| Sheet::new(file, text, settings.dialect()));
        let sheet = sheet.map_err(of_folder)?;
        lines += sheet.lines.saturating_sub(1);
        limit_counts(whole, tracks.len(), lines)?;
        let head = sheet.head().map_err(of_folder)?;
        if in_folder && !head.iter().any(has_position) {
            skipped.push(name);
            continue;
        }
        let mut own = Reading::default();
        let layout = Layout::find(&head, settings, in_folder, &mut own.doubts);
        let layout = layout.map_err(|error| of_folder(sheet.or_other_separator(error)))?;
        let found = rows::read(&sheet, &layout, settings, &mut tally, &mut own);
        let mut found = found.map_err(|error| sheet.or_other_separator(error))?;
        starts.extend((!found.is_empty()).then(|| earliest_time(&found)));
        if in_folder && settings.common_clock != Some(true) {
            let start = earliest_time(&found);
            found.iter_mut().flat_map(|it| &mut it.samples).for_each(|it| it.time -= start);
        }
        if first.is_none() {
            reading.tell("columns", &layout.description);
            reading.facts.extend(layout.heading.titles.skipped.clone().into_iter().chain(own.facts));
        }
        if first.get_or_insert_with(|| First::of(&layout)).coordinates != layout.coordinates {
            let reason = "some of the folder's files have degrees, and some do not; make them alike";
            return Err(Unreadable::new(file, reason));
        }
        tracks.append(&mut found);
        let located = |doubt| if in_folder { format!("in {}, {doubt}", quoted(&name)) } else { doubt };
        reading.doubts.extend(own.doubts.into_iter().map(located));
    }
    let Some(first) = first else {
        let reason =
            "no file in it has rows of time, x and y; check the folder, or set movement.trace.separator";
        return Err(Unreadable::new(whole, reason));
    };
    reading.doubts.extend(first.doubt(&tracks, &tally, settings));
    reading.doubts.extend(other_clocks(&starts, &tracks).filter(|_| settings.common_clock.is_none()));
    if !skipped.is_empty() {
        let (count, names) = (several(skipped.len(), "file"), choices(skipped.iter().map(|it| &**it)));
        reading.tell("skipped", format!("{count} without a position: {names}"));
    }
    if tally.without_position > 0 {
        reading.tell("skipped", format!("{} without a position", several(tally.without_position, "row")));
    }
    reading.facts.extend(overruled_rows(tally.overruled));
    Ok(Found { tracks, coordinates: Some(first.coordinates), assumed: tally.assumed })
}

fn has_position(row: &Row<'_>) -> bool {
    row.width() >= 3 && row.cells().filter(|cell| is_number(cell)).count() >= 2
}

/// Recorders that start together still differ by up to a step.
fn other_clocks(starts: &[f64], tracks: &[RawTrack]) -> Option<String> {
    let (first, last) = starts.iter().minmax().into_option()?;
    let step = tracks.iter().find_map(gaps::usual_step).unwrap_or(0.0).min(1.0);
    let apart = Some(last - first).filter(|apart| *apart > 0.0 && *apart >= step)?;
    Some(format!(
        "the files' starts differ by {} s; set movement.trace.common_clock to true if they share a clock, and to false if each is to start at 0",
        significant(apart)
    ))
}
