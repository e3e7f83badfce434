//! The recorded deliveries and misses, as a table that is never all in memory.

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use super::columns::Field;
use super::csv_writer::CsvWriter;
use super::results::Results;
use crate::experiment::BadInput;
use crate::measure::RecordedPair;
use crate::store::read_deliveries;
use crate::units::Span;
use crate::words::several;

const COLUMNS: [&str; 14] = [
    "repeat",
    "event",
    "sender",
    "receiver",
    "scheduled_s",
    "distance_m",
    "delay_ms",
    "hops",
    "via_server",
    "update",
    "event_x_m",
    "event_y_m",
    "receiver_x_m",
    "receiver_y_m",
];

/// Refuses a folder with no recorded run, and returns a warning where only some are.
pub(crate) fn check_recorded(folder: &Path, results: &Results) -> Result<Option<String>, BadInput> {
    let finished = || results.records().filter(|record| record.measurements.is_some());
    match (finished().filter(|record| record.has_deliveries).count(), finished().count()) {
        (0, _) => Err(BadInput(format!(
            "{} has no recorded deliveries; run its experiment.toml with --record deliveries and another --out",
            folder.display()
        ))),
        (recorded, all) => Ok((recorded < all).then(|| {
            format!(
                "only {recorded} of {} had --record deliveries, and the others have no rows",
                several(all, "run")
            )
        })),
    }
}

pub(crate) fn write_deliveries(
    folder: &Path,
    results: &Results,
    output: impl Write,
    decimal_comma: bool,
) -> Result<()> {
    let keys = results.point_columns();
    let mut csv = CsvWriter::new(output, &[&keys[..], &COLUMNS].concat(), decimal_comma)?;
    for point in &results.summaries {
        let has_routes = !point.is_target();
        for record in point.runs.iter().map(|run| &run.record).filter(|record| record.has_deliveries) {
            let mut run: Vec<Field> = keys.iter().map(|key| point.field(key)).collect();
            run.push(Field::Number(record.repeat.into()));
            let write = |pair| Ok(csv.write(run.iter().chain(&fields(&pair, has_routes)))?);
            read_deliveries(folder, &results.manifest, record, write)?;
        }
    }
    Ok(csv.finish()?)
}

fn fields(pair: &RecordedPair, has_routes: bool) -> [Field; 13] {
    let places = pair.places.as_ref();
    let (event_x, event_y) = places.map(|it| it.of_event.as_metres()).unzip();
    let (receiver_x, receiver_y) = places.map(|it| it.of_receiver.as_metres()).unzip();
    let route = pair.arrival.as_ref().filter(|_| has_routes);
    [
        Some(pair.event as f64),
        Some(pair.sender.into()),
        Some(pair.receiver.into()),
        Some(pair.scheduled().since_start().as_secs_f64()),
        Some(pair.distance().as_metres()),
        pair.delay().map(Span::as_millis_f64),
        route.map(|it| it.hops.into()),
        route.map(|it| u8::from(it.via_server).into()),
        places.map(|it| it.event.update_id() as f64),
        event_x,
        event_y,
        receiver_x,
        receiver_y,
    ]
    .map(|number| number.map_or(Field::Empty, Field::Number))
}
