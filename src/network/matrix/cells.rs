//! From a file's cells to one-way delays, by what the file says of them.

use super::settings::{KEYS, MatrixSettings};
use crate::input::{Measure, Numbers, Reading, Row, Scale, Titles, Unit, Unreadable, quoted, words};
use crate::units::Span;

const LONGEST_DELAY: Span = Span::from_secs(24 * 3600);
const DELAY: Measure =
    Measure { key: "network.latency_matrix.unit", usual: Unit::Seconds(1e-3), size: Unit::seconds };
pub(super) const FORMS: &str =
    "a square table of delays, a list of from,to,value rows, or a .json map of each site to each";

/// Whether this text says that the delays are round trips, or that they are one way.
pub(super) fn says_round_trip(text: &str) -> Option<bool> {
    let words: Vec<String> = words(text).iter().map(|word| word.to_lowercase()).collect();
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let (joined, is_round) = (words.concat(), has("rtt") || has("rtts"));
    let ways = |digit: &str| joined.contains("way") && text.trim_start().starts_with(digit);
    if joined.contains("oneway")
        || ways("1")
        || has("owd")
        || has("ow")
        || is_round && (has("half") || text.contains("/2"))
    {
        Some(false)
    } else {
        (is_round || joined.contains("roundtrip") || joined.contains("twoway") || ways("2")).then_some(true)
    }
}

/// The unit in a name of delays. There, `min` is the least, and a remark such as `(avg)` is no unit.
pub(super) fn unit_in(name: &str) -> Option<Unit> {
    Unit::of_name(name).filter(|unit| ![Unit::Unknown, Unit::MINUTES].contains(unit))
}

/// Reads a file's cells as one-way delays, with zero for a gap, and gathers what was understood of it.
pub(super) struct Cells<'m> {
    pub settings: &'m MatrixSettings,
    numbers: Numbers,
    pub scale: Scale,
    /// As the file says.
    round_trip: Option<bool>,
    pub reading: Reading,
}

impl<'m> Cells<'m> {
    pub fn new(settings: &'m MatrixSettings, numbers: Numbers) -> Self {
        let scale = Scale::new(&DELAY, settings.unit.map(|unit| unit.seconds()));
        Self { settings, numbers, scale, round_trip: None, reading: Reading::default() }
    }

    /// Takes in what a name says of the delays that follow. An error says which key contradicts it.
    pub fn heed(&mut self, name: &str) -> Result<(), String> {
        if let Some(unit) = unit_in(name) {
            self.scale.name(name, Some(unit));
        }
        says_round_trip(name).map_or(Ok(()), |stated| self.heed_way(stated, name))
    }

    pub fn heed_way(&mut self, round_trip: bool, name: &str) -> Result<(), String> {
        self.round_trip = Some(round_trip);
        if self.settings.round_trip.is_none_or(|given| given == round_trip) {
            return Ok(());
        }
        let (name, way) = (quoted(name), if round_trip { "round trips" } else { "one way" });
        Err(format!(
            "by {name} the delays are {way}, and {KEYS}.round_trip says otherwise; leave that key out"
        ))
    }

    fn is_round_trip(&self) -> bool {
        self.round_trip.or(self.settings.round_trip).unwrap_or(true)
    }

    /// `unit` is one that the cell's row gives.
    pub fn read(&mut self, cell: &str, unit: Option<Unit>) -> Result<Span, String> {
        if ["", self.settings.gap.as_deref().unwrap_or_default()].contains(&cell) {
            return Ok(Span::ZERO);
        }
        let or_a_gap = |why: &str| format!("{why}, or if it marks a gap, give it in quotes as {KEYS}.gap");
        let read = self.scale.read(cell, unit, &mut self.numbers);
        let (value, size) = read.map_err(|why| if why.contains(KEYS) { why } else { or_a_gap(&why) })?;
        one_way(value, size, self.is_round_trip()).map_err(or_a_gap)
    }

    pub fn read_at(&mut self, row: &Row<'_>, column: usize, unit: Option<Unit>) -> Result<Span, Unreadable> {
        self.read(row.cell(column), unit).map_err(|why| row.refuse(column, why))
    }

    /// After the last cell.
    pub fn finish(&mut self, titles: &Titles) {
        let unit = self.scale.applied.map(|unit| format!("in {unit}, "));
        let way = if self.is_round_trip() { "round trips, which are halved" } else { "one way" };
        self.reading.facts.extend(titles.skipped.clone());
        self.reading.tell("values", unit.unwrap_or_default() + way);
        self.reading.doubts.extend(self.numbers.doubt().into_iter().chain(self.scale.doubt(&titles.units)));
        if self.round_trip.or(self.settings.round_trip).is_none()
            && says_round_trip(&titles.text) == Some(false)
        {
            self.reading.doubts.push(format!(
                "a line above the rows speaks of one way; set {KEYS}.round_trip to false if the delays are, and to true if not"
            ));
        }
    }
}

pub(super) fn one_way(value: f64, seconds_per_unit: f64, is_round_trip: bool) -> Result<Span, &'static str> {
    match Span::from_secs_f64(value * seconds_per_unit / if is_round_trip { 2.0 } else { 1.0 }) {
        _ if value.is_nan() => Err("a delay must be a number; mend it"),
        _ if value < 0.0 => Err("a delay cannot be negative; mend it"),
        delay if delay > LONGEST_DELAY => Err("this is over a day; check network.latency_matrix.unit"),
        delay => Ok(delay),
    }
}
