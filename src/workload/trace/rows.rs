//! From the rows of one table to its tracks.

use itertools::Itertools;

use super::clock::Clock;
use super::columns::Layout;
use super::raw::{Assumed, Collector, RawTrack, Sample};
use super::roles::{COUNTER_NAMES, TIME_NAMES, is_index};
use super::settings::{Coordinates, TraceSettings};
use super::{degrees, doubts};
use crate::input::{Measure, Numbers, Reading, Row, Scale, Sheet, Unit, Unreadable, plain_id, plain_name};

const LENGTH: Measure =
    Measure { key: "movement.trace.metres_per_unit", usual: Unit::Metres(1.0), size: Unit::metres };
const ANGLE: Measure =
    Measure { key: "movement.trace.coordinates", usual: Unit::Degrees, size: Unit::degrees };
/// What programs write for a position that they lack.
const MISSING: [&str; 7] = ["", "nan", "na", "n/a", "<na>", "null", "none"];

/// What is counted over all the files of a trace.
#[derive(Default)]
pub(super) struct Tally {
    pub without_position: usize,
    pub overruled: usize,
    /// The least and the greatest, in the unit of the tracks.
    pub heights: Option<(f64, f64)>,
    pub assumed: Assumed,
}

struct Reader<'l> {
    layout: &'l Layout<'l>,
    numbers: Numbers,
    clock: Clock,
    /// Of x and y.
    scales: [Scale; 2],
    /// The unit that the tracks are in.
    metres_per_unit: f64,
    /// A slip in the heights is no error, so they have their own reader.
    heights: (Scale, Numbers),
}

impl<'l> Reader<'l> {
    fn new(sheet: &Sheet<'_>, layout: &'l Layout<'l>, settings: &TraceSettings) -> Self {
        let (mut clock, mut height) = (Clock::new(settings), Scale::new(&LENGTH, None));
        let mut scales = [(); 2].map(|()| match layout.coordinates {
            Coordinates::Planar => Scale::new(&LENGTH, settings.metres_per_unit),
            Coordinates::Degrees => Scale::new(&ANGLE, Some(1.0)),
        });
        if let Some(names) = &layout.heading.names {
            let (time, x, y) = (layout.time, layout.x, layout.y);
            let is_counter = names.has_word(time, COUNTER_NAMES) && !names.has_word(time, TIME_NAMES);
            let counted = (is_counter || is_index(names.cell(time))).then_some(Unit::Counted);
            clock.scale.name(names.cell(time), names.unit_of(time).or(counted));
            // An axis without a unit has that of the others.
            let name_by = |scale: &mut Scale, axes: &[usize]| {
                if let Some(&axis) = axes.iter().find(|axis| names.unit_of(**axis).is_some()) {
                    scale.name(names.cell(axis), names.unit_of(axis));
                }
            };
            name_by(&mut scales[0], &[x, y]);
            name_by(&mut scales[1], &[y, x]);
            name_by(&mut height, &[layout.height.unwrap_or(y), y, x]);
        }
        let metres_per_unit = settings.metres_per_unit.unwrap_or(1.0);
        let heights = (height, sheet.numbers());
        Self { layout, numbers: sheet.numbers(), clock, scales, metres_per_unit, heights }
    }

    /// Those of time and of length that the row gives.
    fn units(&self, row: &Row<'_>) -> Result<[Option<Unit>; 2], Unreadable> {
        let (mut units, key) = ([None; 2], LENGTH.key);
        for &column in self.layout.units.iter().filter(|column| !row.cell(**column).is_empty()) {
            match Unit::named(row.cell(column)) {
                Some(unit @ Unit::Seconds(_)) => units[0] = Some(unit),
                Some(unit @ Unit::Metres(_)) => units[1] = Some(unit),
                Some(Unit::Degrees) if self.layout.coordinates == Coordinates::Degrees => {}
                _ if self.scales[0].given.or(self.clock.scale.given).is_some() => {}
                _ => return Err(row.refuse(column, format!("this unit has no known size; set {key}"))),
            }
        }
        Ok(units)
    }

    fn time(&mut self, row: &Row<'_>, unit: Option<Unit>) -> Result<f64, Unreadable> {
        let column = self.layout.time;
        let time = self.clock.read(row.cell(column), unit, &mut self.numbers);
        let time = time.map_err(|why| self.layout.refuse(row, column, why))?;
        let Some(date) = self.layout.date else { return Ok(time) };
        self.clock.on_date(time, row.cell(date)).map_err(|why| row.refuse(date, why))
    }

    /// `None` where the row has none in these columns.
    fn place(
        &mut self,
        row: &Row<'_>,
        columns: [usize; 2],
        unit: Option<Unit>,
    ) -> Result<Option<(f64, f64)>, Unreadable> {
        let cells = columns.map(|column| row.cell(column));
        if cells.iter().all(|cell| MISSING.iter().any(|mark| cell.eq_ignore_ascii_case(mark))) {
            return Ok(None);
        }
        let mut coordinate = |axis: usize| match self.scales[axis].read(cells[axis], unit, &mut self.numbers)
        {
            Ok((number, size)) => Ok(number * (size / self.metres_per_unit)),
            Err(why) => Err(self.layout.refuse(row, columns[axis], why)),
        };
        Ok(Some((coordinate(0)?, coordinate(1)?)))
    }

    fn height(&mut self, row: &Row<'_>, unit: Option<Unit>) -> Option<f64> {
        let (scale, numbers) = &mut self.heights;
        let (number, size) = scale.read(row.cell(self.layout.height?), unit, numbers).ok()?;
        Some(if scale.applied.is_some() { number * size / self.metres_per_unit } else { number })
    }

    fn finish(self, tally: &mut Tally, reading: &mut Reading) {
        let scales = [("time", &self.clock.scale), ("x", &self.scales[0]), ("y", &self.scales[1])];
        let stated =
            scales.iter().filter_map(|(name, it)| Some(format!("{name} in {}", it.applied?))).join(", ");
        if !stated.is_empty() {
            reading.tell("units", stated);
        }
        let mentioned = &self.layout.heading.titles.units;
        reading.doubts.extend(self.numbers.doubt());
        reading.doubts.extend(scales.iter().filter_map(|(_, scale)| scale.doubt(mentioned)));
        tally.assumed.seconds |= self.clock.scale.is_assumed;
        tally.assumed.metres |= self.scales.iter().any(|scale| scale.is_assumed);
    }
}

pub(super) fn read(
    sheet: &Sheet<'_>,
    layout: &Layout<'_>,
    settings: &TraceSettings,
    tally: &mut Tally,
    reading: &mut Reading,
) -> Result<Vec<RawTrack>, Unreadable> {
    let stem = plain_name(sheet.path).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let (mut rows, mut reader) = (sheet.rows(), Reader::new(sheet, layout, settings));
    let (mut collector, mut order) = (Collector::default(), doubts::RowOrder::default());
    while let Some(row) = rows.next_from(layout.heading.first_line)? {
        row.match_width(&layout.heading.model)?;
        let [time_unit, length_unit] = reader.units(row)?;
        let (time, before) = (reader.time(row, time_unit)?, collector.samples);
        order.note(time);
        let id = |column| match row.cell(column) {
            "" => Err(row.refuse(column, "the id is empty; give one in every row")),
            id => Ok(plain_id(id)),
        };
        if let Some((x, y)) = reader.place(row, [layout.x, layout.y], length_unit)? {
            collector.add(sheet.path, layout.id.map_or(Ok(&*stem), id)?, Sample { time, x, y })?;
            if let Some(z) = reader.height(row, length_unit) {
                let (least, most) = tally.heights.unwrap_or((z, z));
                tally.heights = Some((least.min(z), most.max(z)));
            }
        }
        if let Some([person, x, y]) = layout.person
            && let Some((x, y)) = reader.place(row, [x, y], length_unit)?
        {
            collector.add(sheet.path, &format!("person {}", id(person)?), Sample { time, x, y })?;
        }
        tally.without_position += usize::from(collector.samples == before);
    }
    let mut tracks = collector.tracks;
    if layout.coordinates == Coordinates::Degrees {
        tally.without_position += degrees::drop_unfixed(&mut tracks);
    }
    if tracks.is_empty() && layout.id.is_some() {
        return Err(Unreadable::new(sheet.path, "it has a header and no rows with a position"));
    }
    reader.clock.finish(&mut tracks, reading);
    reader.finish(tally, reading);
    let (overruled, clash) = super::raw::put_in_order(&mut tracks);
    tally.overruled += overruled;
    reading.doubts.extend(doubts::of_order(&tracks, layout, &order).or(clash));
    reading.doubts.extend(doubts::of_names(&tracks, settings).or_else(|| doubts::zigzag(&tracks, settings)));
    Ok(tracks)
}
