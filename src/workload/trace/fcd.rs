//! SUMO's floating car data. A vehicle or a person is there from the first time step that lists it to the last.

use std::path::Path;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::clock::Clock;
use super::raw::{Collector, RawTrack, Sample, overruled_rows, put_in_order};
use super::settings::{FORMS, TraceSettings};
use crate::input::{Numbers, Reading, Unreadable, quoted};

const ROOT: &str = "fcd-export";

struct Parser {
    clock: Clock,
    numbers: Numbers,
    time: Option<f64>,
}

/// As it is written, so that no entity is expanded.
fn attribute(element: &BytesStart<'_>, name: &str) -> Result<String, String> {
    match element.try_get_attribute(name).map_err(|error| error.to_string())? {
        Some(found) => Ok(found.value.trim().into()),
        None => Err(format!("this element has no {name}; have SUMO write it, with --fcd-output.attributes")),
    }
}

impl Parser {
    /// The name and the position that the element gives, if any.
    fn read(&mut self, element: &BytesStart<'_>, is_root: bool) -> Result<Option<(String, Sample)>, String> {
        let name = element.local_name();
        match name.as_ref() {
            other if is_root && other != ROOT => {
                let root = quoted(other);
                return Err(format!(
                    "its root is {root}, and the only XML that is read is SUMO's <{ROOT}>; give {FORMS}"
                ));
            }
            "timestep" => {
                self.time = Some(self.clock.read(&attribute(element, "time")?, None, &mut self.numbers)?)
            }
            kind @ ("vehicle" | "person") => {
                let time = self.time.ok_or("this stands outside a timestep")?;
                let mut coordinate = |name| self.numbers.read(&attribute(element, name)?);
                let (sample, id) =
                    (Sample { time, x: coordinate("x")?, y: coordinate("y")? }, attribute(element, "id")?);
                // A person may have a vehicle's id.
                let name = if kind == "person" { format!("person {id}") } else { id };
                return Ok(Some((name, sample)));
            }
            _ => {}
        }
        Ok(None)
    }
}

pub(super) fn read(
    path: &Path,
    text: &str,
    settings: &TraceSettings,
    reading: &mut Reading,
) -> Result<Vec<RawTrack>, Unreadable> {
    let (mut collector, clock) = (Collector::default(), Clock::new(settings));
    let mut parser = Parser { clock, numbers: Numbers::with_points(), time: None };
    let (mut reader, mut depth) = (Reader::from_str(text), 0usize);
    loop {
        let start = reader.buffer_position() as usize;
        let refuse = |reason: String| {
            let before = &text[..text.floor_char_boundary(start)];
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            Unreadable::at(path, before.matches('\n').count() + 1, column, reason)
        };
        let event = reader.read_event().map_err(|error| refuse(error.to_string()))?;
        match &event {
            Event::Start(element) | Event::Empty(element) => {
                if let Some((name, sample)) = parser.read(element, depth == 0).map_err(refuse)? {
                    collector.add(path, &name, sample)?;
                }
                depth += usize::from(matches!(event, Event::Start(_)));
            }
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::DocType(_) => {
                return Err(refuse(
                    "SUMO writes no DOCTYPE, and entities are not expanded; remove it".into(),
                ));
            }
            Event::Eof if depth > 0 => {
                return Err(refuse(format!("it ends before </{ROOT}>, so it is cut short; let SUMO finish")));
            }
            Event::Eof if parser.time.is_none() => {
                return Err(Unreadable::new(path, format!("it has no timestep; give {FORMS}")));
            }
            Event::Eof => break,
            _ => {}
        }
    }
    let (overruled, clash) = put_in_order(&mut collector.tracks);
    reading.facts.extend(overruled_rows(overruled));
    reading.doubts.extend(clash);
    Ok(collector.tracks)
}
