//! causes.csv, with a row for each point and cause, and peers.csv, with a row for each run and peer.

use std::path::Path;

use anyhow::Result;

use crate::ids::NodeId;
use crate::measure::{Cause, Details, PeerRecorder, PeerRow};
use crate::report::columns::Field;
use crate::report::csv_writer::CsvWriter;
use crate::report::results::{Results, Summary};
use crate::report::tables::Table;
use crate::store::{Record, read_deliveries, read_details, stream_atomically};

pub(in crate::report) const CAUSES: &str = "causes.csv";
pub(in crate::report) const PEERS: &str = "peers.csv";
const OF_PEERS: [&str; 15] = [
    "repeat",
    "peer",
    "class",
    "site",
    "x_m",
    "y_m",
    "expected",
    "delivered",
    "missed",
    "missed_pct",
    "p50_ms",
    "p99_ms",
    "unseen_pct",
    "ghost_pct",
    "never_sent",
];

pub(super) fn causes(results: &Results) -> Table {
    let keys = results.point_columns();
    let rows_of = |point: &Summary| {
        let runs = Vec::from_iter(
            point.runs.iter().filter_map(|run| Some(run.record.measurements.as_ref()?.causes())),
        );
        let row = |cause: Cause| {
            let missed = Field::Number(runs.iter().map(|causes| causes.of(cause)).sum::<u64>() as f64);
            keys.iter().map(|key| point.field(key)).chain([Field::text(cause), missed]).collect()
        };
        Vec::from_iter(Cause::ALL.into_iter().filter(|_| !runs.is_empty()).map(row))
    };
    Table::new(&[&keys[..], &["cause", "missed"]].concat(), results.summaries.iter().flat_map(rows_of))
}

/// Returns why any runs have no rows.
pub(super) fn write_peers(folder: &Path, results: &Results) -> Result<Vec<String>> {
    let (keys, mut lacks) = (results.point_columns(), Vec::new());
    stream_atomically(&folder.join(PEERS), |file| {
        let mut csv = CsvWriter::new(file, &[&keys[..], &OF_PEERS].concat(), false)?;
        for point in &results.summaries {
            for record in point.runs.iter().map(|run| &run.record) {
                let details = details_of(folder, results, record).unwrap_or_else(|error| {
                    lacks.push(format!("{error:#}"));
                    Details::default()
                });
                let mut run = Vec::from_iter(keys.iter().map(|key| point.field(key)));
                run.push(Field::Number(record.repeat.into()));
                let has_holders = !point.is_target();
                for (peer, row) in (1..).zip(&details.peers) {
                    csv.write(run.iter().chain(&fields(&details, peer, row, has_holders)))?;
                }
            }
        }
        Ok(csv.finish()?)
    })?;
    Ok(lacks)
}

/// A run of format 2 has none, but may have its deliveries.
fn details_of(folder: &Path, results: &Results, record: &Record) -> Result<Details> {
    if record.has_evidence() {
        return read_details(folder, &results.manifest, record);
    }
    let mut peers = PeerRecorder::default();
    if record.has_deliveries {
        read_deliveries(folder, &results.manifest, record, |pair| {
            let receiver = NodeId::from_index(pair.receiver as usize);
            match pair.delay() {
                Some(delay) => peers.on_delivered(receiver, delay),
                None => peers.on_missed(receiver),
            }
            Ok(())
        })?;
    }
    Ok(Details { peers: peers.rows(), ..Details::default() })
}

fn fields(details: &Details, peer: u32, row: &PeerRow, has_holders: bool) -> Vec<Field> {
    let name = |names: &[String], place: u16| names.get(usize::from(place)).map_or(Field::Empty, Field::text);
    let ((x, y), [p50, p99]) = (row.position.map(|it| it.as_metres()).unzip(), row.delays_ms());
    let [expected, delivered, missed] =
        [row.delivered + row.missed, row.delivered, row.missed].map(|it| Some(it as f64));
    let never_sent = row.position.and(has_holders.then_some(row.never_sent as f64));
    let numbers = [
        x,
        y,
        expected,
        delivered,
        missed,
        row.missed_pct(),
        p50,
        p99,
        row.unseen_pct(),
        row.ghost_pct(),
        never_sent,
    ];
    let names =
        [Field::Number(peer.into()), name(&details.classes, row.class), name(&details.sites, row.site)];
    names.into_iter().chain(numbers.map(Field::measured)).collect()
}
