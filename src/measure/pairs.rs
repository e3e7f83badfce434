//! Each counted delivery and miss, written out as the run goes, so that memory stays flat.

use std::fs::Permissions;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::owed::Pair;
use crate::geometry::Point;
use crate::ids::EventId;
use crate::units::{Length, Span, Time};
use crate::workload::Workload;

const CHUNK_BYTES: usize = 64 << 10;

/// An event, and a peer that should get it. Result folders hold it as postcard, so its fields are fixed.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordedPair {
    /// No two of a run's events have the same, and every scheme has the same for an event of one world.
    pub event: u64,
    pub sender: u32,
    pub receiver: u32,
    pub scheduled_nanos: u64,
    /// Between the two, at that time.
    pub distance_cm: u32,
    /// `None` for a miss.
    pub arrival: Option<Arrival>,
    /// They follow it, except in format 2.
    #[serde(skip)]
    pub places: Option<Places>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Places {
    pub event: EventId,
    /// At the event's time.
    pub of_event: Point,
    pub of_receiver: Point,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Arrival {
    pub delay_nanos: u64,
    pub hops: u8,
    pub via_server: bool,
}

impl RecordedPair {
    pub fn scheduled(&self) -> Time {
        Time::START + Span::from_nanos(self.scheduled_nanos)
    }

    pub fn distance(&self) -> Length {
        Length::from_cm(self.distance_cm)
    }

    pub fn delay(&self) -> Option<Span> {
        self.arrival.as_ref().map(|arrival| Span::from_nanos(arrival.delay_nanos))
    }
}

/// Takes a run's pairs, a chunk at a time.
pub(crate) type OnPairs<'f> = &'f (dyn Fn(&[u8]) + Sync);

pub(super) struct PairRecorder<'w> {
    workload: &'w Workload,
    chunk: Vec<u8>,
    on_pairs: OnPairs<'w>,
}

impl<'w> PairRecorder<'w> {
    pub fn new(workload: &'w Workload, on_pairs: OnPairs<'w>) -> Self {
        Self { workload, chunk: Vec::new(), on_pairs }
    }

    #[inline(never)]
    pub fn record(&mut self, (event, receiver): Pair, of_event: Point, arrival: Option<Arrival>) {
        let scheduled = self.workload.scheduled_time(event);
        let [from, to] = [event.source, receiver].map(|it| self.workload.peer(it).track.position(scheduled));
        let pair = RecordedPair {
            event: u64::from(event.round) * self.workload.nodes() as u64 + event.source.index() as u64,
            sender: event.source.index() as u32,
            receiver: receiver.index() as u32,
            scheduled_nanos: scheduled.since_start().as_nanos(),
            distance_cm: from.distance(to).as_cm(),
            arrival,
            places: None,
        };
        postcard::to_io(&(pair, Places { event, of_event, of_receiver: to }), &mut self.chunk)
            .expect("it is written to memory");
        if self.chunk.len() >= CHUNK_BYTES {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        (self.on_pairs)(&self.chunk);
        self.chunk.clear();
    }
}

/// The pairs of a run that has not been stored yet, or why they could not be written. Dropping it removes the file.
pub(crate) struct PairFile(io::Result<NamedTempFile>);

impl PairFile {
    /// Named like any half-written file, which the next sweep in the folder clears away.
    pub fn in_folder(folder: &Path) -> Self {
        let mut builder = tempfile::Builder::new();
        Self(
            builder
                .prefix(".")
                .suffix(".partial")
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder),
        )
    }

    pub fn append(&mut self, chunk: &[u8]) {
        if let Ok(Err(error)) = self.0.as_mut().map(|file| file.write_all(chunk)) {
            self.0 = Err(error);
        }
    }

    pub fn keep_as(self, path: &Path) -> io::Result<()> {
        self.0?.persist(path)?.sync_data()
    }
}

/// Up to the end, or to any damage.
pub(crate) fn read_pairs(file: impl Read, has_places: bool) -> impl Iterator<Item = RecordedPair> {
    fn next<T: DeserializeOwned>(reader: &mut impl Read) -> Option<T> {
        postcard::from_io((reader, &mut [][..])).ok().map(|(value, _)| value)
    }
    let mut reader = BufReader::new(file);
    std::iter::from_fn(move || {
        let pair = next(&mut reader)?;
        let places = if has_places { Some(next(&mut reader)?) } else { None };
        Some(RecordedPair { places, ..pair })
    })
}
