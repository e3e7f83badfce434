//! The units that a file states: in a column's name, beneath it, after a number or in a title.

use std::fmt;

use Unit::{Counted, Degrees, Metres, Seconds, Unknown};
use itertools::Itertools;

pub(super) const BRACKETS: [char; 6] = ['(', '[', '（', ')', ']', '）'];

const NAMES: [(&[&str], Unit); 19] = [
    (&["s", "sec", "secs", "second", "seconds"], Seconds(1.0)),
    (&["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"], Seconds(1e-3)),
    // The micro sign, and the Greek letter.
    (&["us", "µs", "μs", "usec", "usecs", "µsec", "micros", "microsecond", "microseconds"], Seconds(1e-6)),
    (&["ns", "nsec", "nanos", "nanosecond", "nanoseconds"], Seconds(1e-9)),
    (&["min", "mins", "minute", "minutes"], Unit::MINUTES),
    (&["h", "hr", "hrs", "hour", "hours"], Seconds(3600.0)),
    (&["days"], Seconds(86_400.0)),
    (&["m", "metre", "metres", "meter", "meters"], Metres(1.0)),
    (&["mm", "millimetres", "millimeters"], Metres(1e-3)),
    (&["cm", "centimetres", "centimeters"], Metres(0.01)),
    (&["dm", "decimetres", "decimeters"], Metres(0.1)),
    (&["km", "kilometres", "kilometers"], Metres(1000.0)),
    (&["in", "inch", "inches"], Metres(0.0254)),
    (&["ft", "foot", "feet"], Metres(0.3048)),
    (&["yd", "yard", "yards"], Metres(0.9144)),
    (&["mi", "mile", "miles"], Metres(1609.344)),
    (&["nmi"], Metres(1852.0)),
    (&["degrees", "deg", "degree", "°", "degrees_east", "degrees_north"], Degrees),
    (&["px", "pixel", "pixels", "frame", "frames", "tick", "ticks", "tiles", "cells"], Counted),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Seconds(f64),
    Metres(f64),
    Degrees,
    /// Such as pixels or frames, whose size only the user knows.
    Counted,
    /// Something else in a name's brackets, which may be a unit or a remark.
    Unknown,
}

impl Unit {
    /// Its name `min` mostly means the least.
    pub const MINUTES: Self = Seconds(60.0);

    pub fn named(word: &str) -> Option<Self> {
        let word = word.trim_matches(BRACKETS).trim().to_lowercase();
        NAMES.iter().find(|(names, _)| names.contains(&word.trim_start_matches("in "))).map(|it| it.1)
    }

    /// Among other words, `in` and `min` mostly mean something else.
    fn among_words(word: &str) -> Option<Self> {
        Self::named(word).filter(|_| !["in", "min"].contains(&word.to_lowercase().as_str()))
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Seconds(_))
    }

    pub fn seconds(self) -> Option<f64> {
        if let Seconds(size) = self { Some(size) } else { None }
    }

    pub fn metres(self) -> Option<f64> {
        if let Metres(size) = self { Some(size) } else { None }
    }

    pub fn degrees(self) -> Option<f64> {
        (self == Degrees).then_some(1.0)
    }

    /// That of a column with this name.
    pub fn of_name(name: &str) -> Option<Self> {
        split_unit(name).1
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = NAMES.iter().find(|(_, unit)| unit == self && *unit != Counted);
        f.write_str(known.map_or("a unit of its own", |(names, _)| names[0]))
    }
}

/// The words of a name, as `gps` and `Lat` are of `gpsLat` and of `gps_Lat`.
pub(crate) fn words(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for letters in name.split(|it: char| !it.is_alphabetic() && it != '°').filter(|it| !it.is_empty()) {
        let mut start = 0;
        for ((_, before), (place, letter)) in letters.char_indices().tuple_windows() {
            if before.is_lowercase() && letter.is_uppercase() {
                words.push(&letters[start..place]);
                start = place;
            }
        }
        words.push(&letters[start..]);
    }
    words
}

/// A column's name, and its unit, as in `x_m`, `x/m`, `timeMs`, `time in ms` or `RTT (ms)`.
pub(super) fn split_unit(cell: &str) -> (&str, Option<Unit>) {
    let cell = cell.trim_start_matches('#');
    if let Some((name, remark)) = cell.split_once(['(', '[', '（', '/']) {
        let (name, before) = split_unit(name.trim_end_matches([' ', '_']));
        return (name, unit_in_brackets(remark).or(before).or(Some(Unknown)));
    }
    let words = words(cell);
    for ending in [cell.rsplit([' ', '_']).next(), words.last().copied()].into_iter().flatten() {
        let (Some(name), Some(unit)) = (cell.strip_suffix(ending), Unit::named(ending)) else { continue };
        let name = name.trim_end_matches([' ', '_', '-', '.', ',']);
        let name = name.strip_suffix(" in").or(name.strip_suffix("_in")).unwrap_or(name);
        if name.is_empty() {
            return (cell, Some(unit).filter(|_| cell.len() > 1));
        } else if unit != Unit::MINUTES || name.starts_with(['t', 'T']) {
            return (name, Some(unit));
        }
    }
    // As in `rtt_us_avg`. The name `rtt_min` is not `rtt`, so it stays whole too.
    let inner = words.iter().skip(1).filter(|word| word.len() > 1).find_map(|word| Unit::among_words(word));
    (cell, inner.or_else(|| Unit::named(words.last()?).filter(|unit| *unit == Unit::MINUTES)))
}

fn unit_in_brackets(remark: &str) -> Option<Unit> {
    let remark = remark.split(" since ").next().unwrap_or_default();
    let unit = Unit::named(remark).or_else(|| words(remark).into_iter().find_map(Unit::among_words))?;
    // As in `(1/60 s)`.
    let has_factor = remark.split(' ').any(|word| word.starts_with(|it: char| it.is_ascii_digit()));
    Some(if has_factor { Counted } else { unit })
}

/// A cell's number, and the unit after it, as in `40ms` or `1.5 km`.
#[inline]
pub(super) fn split_quantity(cell: &str) -> (&str, Option<Unit>) {
    if cell.ends_with(|last: char| last.is_ascii_digit()) {
        return (cell, None);
    }
    let number = cell.trim_end_matches(|it: char| it.is_alphabetic() || it == '°');
    let unit = Unit::named(&cell[number.len()..]).filter(|_| !number.is_empty());
    unit.map_or((cell, None), |unit| (number.trim_end(), Some(unit)))
}

/// Those that a title mentions, as in `Delays (ms)`, `positions in cm` or `unit: us`.
pub(super) fn units_in_prose(text: &str) -> Vec<Unit> {
    let words = text.split([' ', ',', ';', ':', '=']).filter(|word| !word.is_empty());
    let unit = |(before, word): (&str, &str)| {
        let before = before.trim_matches(BRACKETS).to_lowercase();
        let is_announced =
            word.starts_with(BRACKETS) || ["in", "unit", "units", "time", "x", "y"].contains(&&*before);
        Unit::among_words(word.trim_end_matches('.')).filter(|_| is_announced && !word.contains("US"))
    };
    words.tuple_windows().filter_map(unit).collect()
}
