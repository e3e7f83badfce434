//! A table's times: numbers, clock times or ISO 8601 dates, but one kind in a file.

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::raw::RawTrack;
use super::settings::Factor;
use crate::input::{Numbers, quoted};

const DAY: f64 = 86_400.0;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    OfDay,
    Date,
    DateWithOffset,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::OfDay => "a clock time",
            Self::Date => "a date without a UTC offset",
            Self::DateWithOffset => "a date with a UTC offset",
        }
    }
}

pub(super) struct Clock {
    seconds_per_unit: Factor,
    kind: Option<Kind>,
}

impl Clock {
    pub fn new(seconds_per_unit: Factor) -> Self {
        Self { seconds_per_unit, kind: None }
    }

    /// The time in seconds, or why the cell is none.
    pub fn read(&mut self, cell: &str, numbers: &mut Numbers) -> Result<f64, String> {
        let (kind, seconds) = if cell.contains(':') || cell.get(4..5) == Some("-") && cell.len() == 10 {
            of_day(cell).map(|seconds| (Kind::OfDay, seconds)).or_else(|| dated(cell)).ok_or_else(|| {
                let forms = "12.5, 14:03:07.5 or 2024-01-31T14:03:07.5";
                format!("{} is not a time, or is ambiguous; write it like {forms}", quoted(cell))
            })?
        } else if let Some(seconds) = compact_date(cell).filter(|_| !self.seconds_per_unit.is_stated()) {
            (Kind::Date, seconds)
        } else {
            (Kind::Number, numbers.read(cell)? * self.seconds_per_unit.get())
        };
        match *self.kind.get_or_insert(kind) {
            known if known == kind => Ok(seconds),
            known => Err(format!(
                "{} is {}, and the first time is {}; write all times alike",
                quoted(cell),
                kind.name(),
                known.name()
            )),
        }
    }

    /// Takes clock times with half a day between morning and evening to be one night. Says whether they were.
    pub fn carry_past_midnight(&self, tracks: &mut [RawTrack]) -> bool {
        if self.kind != Some(Kind::OfDay) {
            return false;
        }
        let times = || tracks.iter().flat_map(|track| &track.samples).map(|sample| sample.time);
        let morning = times().filter(|time| *time < DAY / 2.0).reduce(f64::max);
        let evening = times().filter(|time| *time >= DAY / 2.0).reduce(f64::min);
        let overnight = morning.zip(evening).is_some_and(|(morning, evening)| evening - morning > DAY / 2.0);
        if overnight {
            let samples = tracks.iter_mut().flat_map(|track| &mut track.samples);
            for sample in samples.filter(|sample| sample.time < DAY / 2.0) {
                sample.time += DAY;
            }
        }
        overnight
    }
}

/// `14:03:07`, `14:03:07.5` or `03:07.5`. In `03:07`, the first part could be hours or minutes.
fn of_day(cell: &str) -> Option<f64> {
    let (rest, seconds) = cell.rsplit_once(':')?;
    let (hours, minutes) = rest.split_once(':').or(seconds.contains(['.', ',']).then_some(("0", rest)))?;
    let (hours, minutes): (u16, u8) = (hours.parse().ok()?, minutes.parse().ok()?);
    let seconds: f64 = seconds.parse().or_else(|_| seconds.replace(',', ".").parse()).ok()?;
    (minutes < 60 && (0.0..61.0).contains(&seconds))
        .then(|| f64::from(hours) * 3600.0 + f64::from(minutes) * 60.0 + seconds)
}

/// `20080202153653`, which as seconds would be 600,000 years.
fn compact_date(cell: &str) -> Option<f64> {
    let digits = Some(cell).filter(|it| it.len() == 14 && it.bytes().all(|byte| byte.is_ascii_digit()))?;
    let date = DateTime::strptime("%Y%m%d%H%M%S", digits).ok()?;
    Some(Offset::UTC.to_timestamp(date).ok()?.as_duration().as_secs_f64())
}

fn dated(cell: &str) -> Option<(Kind, f64)> {
    let pieces = Pieces::parse(cell).ok()?;
    let offset = pieces.to_numeric_offset();
    let instant =
        offset.unwrap_or(Offset::UTC).to_timestamp(pieces.date().to_datetime(pieces.time()?)).ok()?;
    Some((
        if offset.is_some() { Kind::DateWithOffset } else { Kind::Date },
        instant.as_duration().as_secs_f64(),
    ))
}
