//! Traces as tables: one file with an id column, or a folder with a file for each peer.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::TraceSettings;
use super::clock::Clock;
use super::columns::Layout;
use super::raw::{RawTrack, Sample, limit_counts};
use crate::input::{Reading, Sheet, Unreadable, lookalikes, plain_id, quoted};
use crate::words::several;

/// A folder's files tend to share their faults.
const MAX_WARNINGS: usize = 5;

pub(super) fn read(
    files: &[PathBuf],
    settings: &TraceSettings,
    reading: &mut Reading,
) -> Result<Vec<RawTrack>, Unreadable> {
    let whole = Path::new(&settings.file);
    let in_folder = whole.is_dir();
    let (mut tracks, mut lines, mut warnings) = (Vec::new(), 0, Vec::new());
    for file in files {
        let sheet = Sheet::read(file)?;
        lines += sheet.lines.saturating_sub(1);
        limit_counts(whole, tracks.len(), lines)?;
        let mut layout = Layout::find(&sheet.head()?, settings, in_folder)?;
        let mut found = read_rows(&sheet, &mut layout, settings.seconds_per_unit)?;
        if in_folder {
            start_at_zero(&mut found);
            let name = quoted(&file.file_name().unwrap_or_default().to_string_lossy());
            for warning in layout.warnings.iter_mut() {
                *warning = format!("in {name}, {warning}");
            }
        }
        if tracks.is_empty() {
            reading.facts.push(("columns", layout.description));
        }
        tracks.append(&mut found);
        warnings.append(&mut layout.warnings);
    }
    let unsaid = warnings.len().saturating_sub(MAX_WARNINGS);
    reading.warnings.extend(warnings.into_iter().take(MAX_WARNINGS));
    reading
        .warnings
        .extend((unsaid > 0).then(|| format!("the other files have {}", several(unsaid, "warning"))));
    Ok(tracks)
}

fn read_rows(
    sheet: &Sheet<'_>,
    layout: &mut Layout<'_>,
    seconds_per_unit: f64,
) -> Result<Vec<RawTrack>, Unreadable> {
    let stem = sheet.path.file_stem().unwrap_or_default().to_string_lossy();
    let (mut rows, mut numbers, mut clock) = (sheet.rows(), sheet.numbers(), Clock::new(seconds_per_unit));
    let (mut tracks, mut places) = (Vec::new(), FxHashMap::<String, usize>::default());
    while let Some(row) = rows.next_from(layout.first_line)? {
        row.match_width(&layout.model)?;
        let time =
            clock.read(row.cell(layout.time), &mut numbers).map_err(|why| row.refuse(layout.time, why))?;
        let mut coordinate = |column| numbers.read(row.cell(column)).map_err(|why| row.refuse(column, why));
        let sample = Sample { time, x: coordinate(layout.x)?, y: coordinate(layout.y)? };
        let name = match layout.id {
            Some(column) if row.cell(column).is_empty() => {
                return Err(row.refuse(column, "the id is empty; give one in every row"));
            }
            Some(column) => plain_id(row.cell(column)),
            None => &stem,
        };
        if let Some(&place) = places.get(name) {
            let track: &mut RawTrack = &mut tracks[place];
            track.samples.push(sample);
        } else {
            places.insert(name.into(), tracks.len());
            tracks.push(RawTrack { name: name.into(), samples: vec![sample], stays: false });
            limit_counts(sheet.path, tracks.len(), 0)?;
        }
    }
    if tracks.is_empty() {
        return Err(Unreadable::new(sheet.path, "it has a header and no rows"));
    }
    layout.warnings.extend(numbers.doubt());
    layout.warnings.extend(lookalikes(tracks.iter().map(|track| &*track.name)));
    if clock.carry_past_midnight(&mut tracks) {
        layout
            .warnings
            .push("the clock times were taken to run past midnight; if they do not, add dates".into());
    }
    let overruled: usize = tracks.iter_mut().map(|track| put_in_order(&mut track.samples)).sum();
    layout.warnings.extend((overruled > 0).then(|| {
        let rows = several(overruled, "row");
        format!("{rows} gave way to a later row with the same id and time but another position")
    }));
    Ok(tracks)
}

/// Keeps the last row of each time, and returns how many others disagreed with it.
fn put_in_order(samples: &mut Vec<Sample>) -> usize {
    samples.sort_by(|a, b| a.time.total_cmp(&b.time));
    let mut overruled = 0;
    samples.dedup_by(|later, kept| {
        let repeated = later.time == kept.time;
        if repeated {
            overruled += usize::from(later != kept);
            *kept = *later;
        }
        repeated
    });
    overruled
}

fn start_at_zero(tracks: &mut [RawTrack]) {
    let start = tracks.iter().map(|track| track.samples[0].time).fold(f64::MAX, f64::min);
    for sample in tracks.iter_mut().flat_map(|track| &mut track.samples) {
        sample.time -= start;
    }
}
