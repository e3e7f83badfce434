//! SUMO's floating car data. A vehicle or a person is there from the first time step that lists it to the last.

use std::path::Path;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::clock::Clock;
use super::raw::{Collector, RawTrack, Sample};
use super::settings::FORMS;
use crate::input::{Numbers, Reading, Unreadable, quoted};

const ROOT: &str = "fcd-export";

struct Parser<'p> {
    path: &'p Path,
    collector: Collector,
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

impl Parser<'_> {
    /// The outer error is the element's, and the inner one the whole file's.
    fn take_in(&mut self, element: &BytesStart<'_>, is_root: bool) -> Result<Result<(), Unreadable>, String> {
        let name = element.local_name();
        match name.as_ref() {
            other if is_root && other != ROOT => {
                return Err(format!(
                    "its root is {}, and the only XML that is read is SUMO's <{ROOT}>; give {}",
                    quoted(other),
                    FORMS
                ));
            }
            "timestep" => self.time = Some(self.clock.read(&attribute(element, "time")?, &mut self.numbers)?),
            kind @ ("vehicle" | "person") => {
                let time = self.time.ok_or("this stands outside a timestep")?;
                let mut coordinate = |name| self.numbers.read(&attribute(element, name)?);
                let (sample, id) =
                    (Sample { time, x: coordinate("x")?, y: coordinate("y")? }, attribute(element, "id")?);
                // A person may have a vehicle's id.
                let name = if kind == "person" { format!("person {id}") } else { id };
                return Ok(self.collector.add(self.path, &name, sample));
            }
            _ => {}
        }
        Ok(Ok(()))
    }
}

pub(super) fn read(
    path: &Path,
    text: &str,
    seconds_per_unit: f64,
    reading: &mut Reading,
) -> Result<Vec<RawTrack>, Unreadable> {
    let (collector, clock) = (Collector::default(), Clock::new(seconds_per_unit));
    let mut parser = Parser { path, collector, clock, numbers: Numbers::with_points(), time: None };
    let (mut reader, mut depth) = (Reader::from_str(text), 0usize);
    loop {
        let start = reader.buffer_position() as usize;
        let refuse = |reason: String| {
            let before = &text[..text.floor_char_boundary(start)];
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            Unreadable::at(path, before.matches('\n').count() + 1, column, reason)
        };
        match reader.read_event().map_err(|error| refuse(error.to_string()))? {
            Event::Start(element) => {
                parser.take_in(&element, depth == 0).map_err(refuse)??;
                depth += 1;
            }
            Event::Empty(element) => parser.take_in(&element, depth == 0).map_err(refuse)??,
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
                return Err(Unreadable::new(path, format!("it has no timestep; give {}", FORMS)));
            }
            Event::Eof => break,
            _ => {}
        }
    }
    reading.warnings.extend(parser.collector.put_in_order());
    Ok(parser.collector.tracks)
}
