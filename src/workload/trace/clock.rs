//! A table's times: numbers, clock times or ISO 8601 dates, but one kind in a file.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::raw::RawTrack;
use super::settings::TraceSettings;
use crate::input::{Measure, Numbers, Reading, Rules, Scale, Unit, quoted};

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
const TIME: Measure =
    Measure { key: "movement.trace.seconds_per_unit", usual: Unit::Seconds(1.0), size: Unit::seconds };
/// As seconds since 1970, this is the year 5000.
const LATEST_SECOND: f64 = 1e11;

#[derive(Clone, Copy, PartialEq, derive_more::Display)]
enum Kind {
    #[display("a number")]
    Number,
    #[display("a clock time")]
    OfDay,
    #[display("a date without a UTC offset")]
    Date,
    #[display("a date with a UTC offset")]
    DateWithOffset,
}

pub(super) struct Clock {
    pub scale: Scale,
    rules: Rules,
    kind: Option<Kind>,
    /// After how long the clock times so far start again: an hour for `03:07.5`, and never with days.
    period: f64,
    first: Option<f64>,
    /// Whether the experiment names the column of dates.
    has_dates: bool,
    /// The first and last time of each date that was not added to its times.
    ignored_dates: BTreeMap<String, (f64, f64)>,
}

impl Clock {
    pub fn new(settings: &TraceSettings) -> Self {
        Self {
            scale: Scale::new(&TIME, settings.seconds_per_unit),
            rules: settings.rules,
            kind: None,
            period: if settings.rules == Rules::First { DAY } else { HOUR },
            first: None,
            has_dates: settings.columns.as_ref().is_some_and(|it| it.date.is_some()),
            ignored_dates: BTreeMap::new(),
        }
    }

    /// The time in seconds, or why the cell is none. `unit` is one that its row gives.
    pub fn read(&mut self, cell: &str, unit: Option<Unit>, numbers: &mut Numbers) -> Result<f64, String> {
        let (kind, seconds) = if let Some((seconds, period)) = of_day(cell) {
            self.period = self.period.max(period);
            (Kind::OfDay, seconds)
        } else if cell.contains(':') || cell.get(4..5) == Some("-") && cell.len() == 10 {
            dated(cell).ok_or_else(|| {
                let forms = "12.5, 14:03:07.5 or 2024-01-31T14:03:07.5";
                format!("{} is not a time, or is ambiguous; write it like {forms}", quoted(cell))
            })?
        } else if let Some(seconds) = compact_date(cell).filter(|_| !self.is_scaled()) {
            (Kind::Date, seconds)
        } else {
            let (number, size) = self.scale.read(cell, unit, numbers)?;
            (Kind::Number, number * size)
        };
        self.first.get_or_insert(seconds);
        let known = *self.kind.get_or_insert(kind);
        if known != kind {
            let cell = quoted(cell);
            return Err(format!("{cell} is {kind}, and the first time is {known}; write all times alike"));
        }
        Ok(seconds)
    }

    fn is_scaled(&self) -> bool {
        self.scale.given.is_some_and(|factor| factor != 1.0)
    }

    /// The time that was read last, with the date that stands beside it.
    pub fn on_date(&mut self, time: f64, date: &str) -> Result<f64, String> {
        if matches!(self.kind, Some(Kind::Date | Kind::DateWithOffset)) {
            return Ok(time);
        }
        let is_of_day = self.kind == Some(Kind::OfDay) && self.rules == Rules::Current;
        if let Some(midnight) = (self.has_dates || is_of_day).then(|| midnight_of(date)).flatten() {
            self.period = f64::INFINITY;
            return Ok(midnight + time);
        } else if self.has_dates {
            return Err(format!("{} is not a date, or is ambiguous; write it like 2024-01-31", quoted(date)));
        }
        let (first, last) = self.ignored_dates.entry(date.into()).or_insert((time, time));
        (*first, *last) = (first.min(time), last.max(time));
        Ok(time)
    }

    /// After the last row.
    pub fn finish(&self, tracks: &mut [RawTrack], reading: &mut Reading) {
        let is_carried = self.kind == Some(Kind::OfDay) && self.carry_over(tracks, reading);
        let mut days: Vec<_> = self.ignored_dates.values().collect();
        days.sort_by(|a, b| a.0.total_cmp(&b.0));
        let lacks_days = self.kind == Some(Kind::OfDay) && days.len() > 1 + usize::from(is_carried);
        if lacks_days || days.windows(2).any(|pair| pair[1].0 < pair[0].1 || pair[1].0 == pair[0].0) {
            reading.doubts.push(
                "the date changes, and the times may start again each day; if so, give dates like 2024-01-31 \
                 and set movement.trace.columns.date, and if not, rename that column"
                    .into(),
            );
        }
        if let Some(kind) = self.kind.filter(|kind| *kind != Kind::Number && self.is_scaled()) {
            reading.doubts.push(format!("each time is {kind}, and needs no {}; leave it out", TIME.key));
        } else if self.scale.is_assumed && self.kind == Some(Kind::Number) && is_hhmmss(tracks) {
            reading.doubts.push(format!(
                "the times look like 140350 for 14:03:50; if they are, write them with colons, and if not, set {} = 1",
                TIME.key
            ));
        } else if self.scale.is_assumed && self.first > Some(LATEST_SECOND) {
            let remedy = format!("set {}, to 0.001 for milliseconds", TIME.key);
            reading.doubts.push(format!("the times are too large for seconds since 1970; {remedy}"));
        }
    }

    /// Takes clock times that leave out half a day around noon to be one night. Says whether they were.
    fn carry_over(&self, tracks: &mut [RawTrack], reading: &mut Reading) -> bool {
        let half = self.period / 2.0;
        let times = || tracks.iter().flat_map(|track| &track.samples).map(|sample| sample.time);
        let morning = times().filter(|time| *time < half).reduce(f64::max);
        let evening = times().filter(|time| *time >= half).reduce(f64::min);
        if morning.zip(evening).is_none_or(|(morning, evening)| evening - morning <= half) {
            return false;
        }
        let night = times().fold(f64::MAX, f64::min) + self.period - times().fold(0.0, f64::max);
        if night > self.period / 24.0 && self.first < Some(half) {
            if self.period == HOUR {
                return false;
            }
            reading.doubts.push(
                "the clock times may be of one day or of one night; add dates, and set movement.trace.columns.date"
                    .into(),
            );
        }
        for sample in tracks.iter_mut().flat_map(|track| &mut track.samples).filter(|it| it.time < half) {
            sample.time += self.period;
        }
        let turn = if self.period == HOUR { "the full hour" } else { "midnight" };
        reading.tell("clock", format!("runs past {turn}"));
        true
    }
}

/// The seconds of `14:03:07.5`, `03:07.5`, SUMO's `1:14:03:07` or pandas' `1 days 14:03:07`, and after how many that
/// form starts again. In `03:07`, the first part could be hours or minutes.
fn of_day(cell: &str) -> Option<(f64, f64)> {
    let (rest, seconds) = cell.rsplit_once(':')?;
    let (days, rest) = match rest.split_once(" day") {
        Some((days, rest)) => (Some(days), rest.trim_start_matches(['s', ',', ' ', '+'])),
        None => (None, rest),
    };
    let mut parts = rest.rsplitn(3, ':');
    let (minutes, hours, days) = (parts.next()?, parts.next(), days.or(parts.next()));
    let period = match (days, hours) {
        (Some(_), Some(_)) => f64::INFINITY,
        (None, Some(_)) => DAY,
        (None, None) if seconds.contains(['.', ',']) => HOUR,
        _ => return None,
    };
    let (hours, minutes): (u16, u8) = (hours.unwrap_or("0").parse().ok()?, minutes.parse().ok()?);
    let hours = f64::from(days.unwrap_or("0").parse::<i32>().ok()?) * 24.0 + f64::from(hours);
    let seconds: f64 = seconds.parse().or_else(|_| seconds.replace(',', ".").parse()).ok()?;
    (minutes < 60 && (0.0..61.0).contains(&seconds))
        .then(|| (hours * HOUR + f64::from(minutes) * 60.0 + seconds, period))
}

/// Whether all times could be clock times without their colons, and skip from one minute's end to the next one.
fn is_hhmmss(tracks: &[RawTrack]) -> bool {
    let is_valid = |time: f64| (1e4..24e4).contains(&time) && time % 100.0 < 60.0 && time % 1e4 < 6e3;
    let skips =
        |from: f64, to: f64| from % 100.0 >= 50.0 && to % 100.0 < 10.0 && (40.0..50.0).contains(&(to - from));
    tracks.iter().flat_map(|track| &track.samples).all(|sample| is_valid(sample.time))
        && tracks.iter().any(|track| track.samples.windows(2).any(|pair| skips(pair[0].time, pair[1].time)))
}

fn since_1970(date: DateTime, offset: Offset) -> Option<f64> {
    Some(offset.to_timestamp(date).ok()?.as_duration().as_secs_f64())
}

fn midnight_of(date: &str) -> Option<f64> {
    since_1970(date.replace('/', "-").parse::<Date>().ok()?.into(), Offset::UTC)
}

/// `20080202153653`, which as seconds would be 600,000 years.
fn compact_date(cell: &str) -> Option<f64> {
    let digits = Some(cell).filter(|it| it.len() == 14 && it.bytes().all(|byte| byte.is_ascii_digit()))?;
    since_1970(DateTime::strptime("%Y%m%d%H%M%S", digits).ok()?, Offset::UTC)
}

fn dated(cell: &str) -> Option<(Kind, f64)> {
    // As BigQuery writes it.
    let cell = cell.strip_suffix(" UTC").map_or(Cow::Borrowed(cell), |time| format!("{time}Z").into());
    let pieces = Pieces::parse(&*cell).ok()?;
    let offset = pieces.to_numeric_offset();
    let seconds = since_1970(pieces.date().to_datetime(pieces.time()?), offset.unwrap_or(Offset::UTC))?;
    Some((if offset.is_some() { Kind::DateWithOffset } else { Kind::Date }, seconds))
}
