//! Traces as tables: one file with an id column, or a folder with a file for each peer.

use std::path::{Path, PathBuf};

use super::clock::Clock;
use super::columns::Layout;
use super::raw::{Collector, RawTrack, Sample, earliest_time, limit_counts, range};
use super::settings::{Coordinates, FORMS, Factor, TraceSettings};
use crate::input::{
    Reading, Row, Sheet, TextReader, Unreadable, is_number, lookalikes, plain_id, plain_name, quoted,
};
use crate::words::{several, significant};

/// A folder's files tend to share their faults.
const MAX_WARNINGS: usize = 5;
/// How many of a track's first turns are needed, and how many are looked at.
const ZIGZAG_TURNS: std::ops::Range<usize> = 8..100;
const ALL_ARE_READ: &str = "every file in the folder is read, so move this one if it is no trace";

pub(super) struct Table {
    pub tracks: Vec<RawTrack>,
    pub coordinates: Coordinates,
}

pub(super) fn read(
    files: &[PathBuf],
    reader: &mut TextReader<'_>,
    settings: &TraceSettings,
    reading: &mut Reading,
) -> Result<Table, Unreadable> {
    let whole = Path::new(&settings.file);
    let in_folder = whole.is_dir();

    let mut table = Table { tracks: Vec::new(), coordinates: Coordinates::Planar };
    let (mut lines, mut warnings, mut starts, mut columns) = (0, Vec::new(), Vec::new(), None);
    for file in files {
        let name = quoted(&file.file_name().unwrap_or_default().to_string_lossy());
        // Until one file has been read, the keys are more likely at fault than a stray file.
        let may_be_stray = columns.is_some();
        let of_folder = |error: Unreadable| {
            let error = error.or_other_form(file, FORMS);
            if may_be_stray { error.adding(ALL_ARE_READ) } else { error }
        };
        let sheet = reader.read(file).and_then(|text| Sheet::new(file, text)).map_err(of_folder)?;
        lines += sheet.lines.saturating_sub(1);
        limit_counts(whole, table.tracks.len(), lines)?;
        let head = sheet.head().map_err(of_folder)?;
        if in_folder && !head.iter().any(has_position) {
            reading.warnings.push(format!("skipped {name}, which has no row with a position"));
            continue;
        }
        let mut layout = Layout::find(&head, settings, in_folder).map_err(of_folder)?;
        let mut found = read_rows(&sheet, &mut layout, settings.seconds_per_unit)?;
        starts.push(earliest_time(&found));
        if in_folder && settings.common_clock != Some(true) {
            found
                .iter_mut()
                .flat_map(|it| &mut it.samples)
                .for_each(|it| it.time -= starts[starts.len() - 1]);
        }
        if columns.is_none() {
            reading.facts.push(("columns", layout.description));
            (table.coordinates, columns) =
                (layout.coordinates, Some([layout.x, layout.y, layout.model.width()]));
        } else if layout.coordinates != table.coordinates {
            return Err(Unreadable::new(
                file,
                "some of the folder's files have degrees, and some do not; make them alike",
            ));
        }
        table.tracks.append(&mut found);
        warnings.extend(
            layout.warnings.into_iter().map(|it| if in_folder { format!("in {name}, {it}") } else { it }),
        );
    }
    let unsaid = warnings.len().saturating_sub(MAX_WARNINGS);
    reading.warnings.extend(warnings.into_iter().take(MAX_WARNINGS));
    reading
        .warnings
        .extend((unsaid > 0).then(|| format!("the other files have {}", several(unsaid, "warning"))));
    reading.warnings.extend(reset_clocks(&starts).filter(|_| settings.common_clock.is_none()));
    let columns = columns.filter(|_| table.coordinates == Coordinates::Planar);
    reading.warnings.extend(columns.and_then(|columns| flatness(&table.tracks, columns)));
    Ok(table)
}

fn has_position(row: &Row<'_>) -> bool {
    row.width() >= 3 && row.cells().filter(|cell| is_number(cell)).count() >= 2
}

fn reset_clocks(starts: &[f64]) -> Option<String> {
    let [first, last] = [f64::min, f64::max].map(|pick| starts.iter().copied().reduce(pick));
    let apart = Some(last? - first?).filter(|apart| *apart > 0.0)?;
    Some(format!(
        "the files' starts differ by {} s, and were all moved to 0; set movement.trace.common_clock to true if they share a clock, and to false if not",
        significant(apart)
    ))
}

/// A height that was taken for a part of the ground leaves everyone on a line.
fn flatness(tracks: &[RawTrack], [x, y, columns]: [usize; 3]) -> Option<String> {
    let [width, height] =
        [range(tracks, |it| it.x), range(tracks, |it| it.y)].map(|(least, most)| most - least);
    let (axis, column) = if height < width { ("y", y) } else { ("x", x) };
    let other = (x.max(y) + 1 < columns).then(|| format!(", probably to {}", x.max(y) + 2));
    (width.min(height) < width.max(height) / 1000.0).then(|| {
        format!(
            "every {axis} is the same, or nearly; if column {} is the height, set movement.trace.columns.{axis}{}",
            column + 1,
            other.unwrap_or_default()
        )
    })
}

/// Rows of two peers under one id, or of two days under one clock, make a track go to and fro between them.
fn zigzag(tracks: &[RawTrack]) -> Option<String> {
    let turns_back = |it: &&[Sample]| it[0].distance(it[2]) * 4.0 < it[0].distance(it[1]);
    let is_zigzag = |track: &&RawTrack| {
        let turns = track.samples.windows(3).take(ZIGZAG_TURNS.end);
        ZIGZAG_TURNS.start <= turns.len() && turns.len() * 4 < turns.filter(turns_back).count() * 5
    };
    Some(format!(
        "the track {} goes to and fro with each row, as where two peers share an id or two days a clock; give movement.trace.columns an id and a time that tell them apart",
        quoted(&tracks.iter().find(is_zigzag)?.name)
    ))
}

fn read_rows(
    sheet: &Sheet<'_>,
    layout: &mut Layout<'_>,
    seconds_per_unit: Factor,
) -> Result<Vec<RawTrack>, Unreadable> {
    let stem = plain_name(sheet.path).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let (mut rows, mut numbers, mut clock) = (sheet.rows(), sheet.numbers(), Clock::new(seconds_per_unit));
    let (mut collector, mut empty_steps) = (Collector::default(), 0);
    let (mut first_date, mut has_other_date) = (None, false);
    while let Some(row) = rows.next_from(layout.first_line)? {
        row.match_width(&layout.model)?;
        let time =
            clock.read(row.cell(layout.time), &mut numbers).map_err(|why| row.refuse(layout.time, why))?;
        if layout.id.into_iter().chain([layout.x, layout.y]).all(|column| row.cell(column).is_empty()) {
            empty_steps += 1;
            continue;
        }
        if let Some(date) = layout.date.map(|column| row.cell(column)) {
            has_other_date |= first_date.get_or_insert_with(|| date.to_owned()) != date;
        }
        let mut coordinate = |column| numbers.read(row.cell(column)).map_err(|why| row.refuse(column, why));
        let sample = Sample { time, x: coordinate(layout.x)?, y: coordinate(layout.y)? };
        let name = match layout.id {
            Some(column) if row.cell(column).is_empty() => {
                return Err(row.refuse(column, "the id is empty; give one in every row"));
            }
            Some(column) => plain_id(row.cell(column)),
            None => &stem,
        };
        collector.add(sheet.path, name, sample)?;
    }
    if collector.tracks.is_empty() {
        return Err(Unreadable::new(sheet.path, "it has a header and no rows"));
    }
    let warnings = &mut layout.warnings;
    warnings.extend(
        (empty_steps > 0)
            .then(|| format!("skipped {} with a time and no one in it", several(empty_steps, "row"))),
    );
    warnings.extend(layout.date.filter(|_| has_other_date).map(|column| {
 format!("{} changes, and is ignored; if the times start again each day, join it to them, as in 2024-01-31 14:03:07", quoted(layout.model.cell(column)))
}));
    warnings.extend(numbers.doubt());
    warnings.extend(lookalikes(collector.tracks.iter().map(|track| &*track.name)));
    if clock.carry_past_midnight(&mut collector.tracks) {
        warnings.push("the clock times were taken to run past midnight; if they do not, add dates".into());
    }
    warnings.extend(collector.put_in_order());
    warnings.extend(zigzag(&collector.tracks));
    Ok(collector.tracks)
}
