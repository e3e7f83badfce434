//! Quantities with their units. Files hold them as people write them (`"20ms"`, `200` metres); the wire
//! holds whole numbers.

use std::fmt;
use std::num::Saturating;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::str::FromStr;
use std::time::Duration;

use derive_more::{Add, AddAssign, Display, Sub};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// A length of time, in whole nanoseconds. Written as `"20ms"`, `"1.5s"` or `"2min"`. Subtraction stops at zero.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Add, AddAssign, Sub, derive_more::Debug,
)]
#[debug("{self}")]
pub struct Span(Saturating<u64>);

impl Span {
    /// No time at all.
    pub const ZERO: Self = Self::from_nanos(0);

    /// A span of so many nanoseconds.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(Saturating(nanos))
    }

    /// A span of so many milliseconds.
    pub const fn from_millis(millis: u64) -> Self {
        Self::from_nanos(millis * 1_000_000)
    }

    /// A span of so many seconds.
    pub const fn from_secs(secs: u64) -> Self {
        Self::from_nanos(secs * NANOS_PER_SECOND)
    }

    /// The nearest span to so many seconds; zero for a negative number.
    pub fn from_secs_f64(secs: f64) -> Self {
        Self::from_nanos((secs * 1e9 + 0.5) as u64)
    }

    /// The span in nanoseconds.
    pub const fn as_nanos(self) -> u64 {
        self.0.0
    }

    /// The span in milliseconds.
    pub fn as_millis_f64(self) -> f64 {
        self.as_nanos() as f64 / 1e6
    }

    /// The span in seconds.
    pub fn as_secs_f64(self) -> f64 {
        self.as_nanos() as f64 / 1e9
    }
}

impl Mul<u64> for Span {
    type Output = Self;
    fn mul(self, factor: u64) -> Self {
        Self(self.0 * Saturating(factor))
    }
}

impl Div<u64> for Span {
    type Output = Self;
    fn div(self, parts: u64) -> Self {
        Self::from_nanos(self.as_nanos() / parts)
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_nanos(span.as_nanos())
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self::from_nanos(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    }
}

impl FromStr for Span {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        humantime::parse_duration(text.trim()).map(Self::from).map_err(|_| {
            format!("{text:?} is not a duration; write a number of 0 or more and a unit (ns, us, ms, s, min, h), as in \"20ms\"")
        })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.as_nanos();
        let units = [(NANOS_PER_SECOND, "s"), (1_000_000, "ms"), (1_000, "us")];
        let (size, unit) = units.into_iter().find(|it| nanos.is_multiple_of(it.0)).unwrap_or((1, "ns"));
        write!(f, "{}{unit}", nanos / size)
    }
}

/// An instant of a run, counted from its start. All nodes share this clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(u64);

impl Time {
    /// The start of the run.
    pub const START: Self = Self(0);
    /// Later than any run ends.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// How long after the start of the run this is.
    pub const fn since_start(self) -> Span {
        Span::from_nanos(self.0)
    }
}

/// In seconds, to the microsecond.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:06} s", self.0 / NANOS_PER_SECOND, self.0 % NANOS_PER_SECOND / 1000)
    }
}

impl Add<Span> for Time {
    type Output = Self;
    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.as_nanos()))
    }
}

impl AddAssign<Span> for Time {
    fn add_assign(&mut self, span: Span) {
        *self = *self + span;
    }
}

/// Stops at the start of the run.
impl Sub<Span> for Time {
    type Output = Self;
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.as_nanos()))
    }
}

/// Zero where `earlier` is in fact later.
impl Sub for Time {
    type Output = Span;
    fn sub(self, earlier: Self) -> Span {
        self.since_start() - earlier.since_start()
    }
}

/// A distance, in whole centimetres. Written in metres. Subtraction stops at zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Add, Sub, Display)]
#[display("{} m", self.as_metres())]
pub struct Length(Saturating<u32>);

impl Length {
    /// No distance at all.
    pub const ZERO: Self = Self::from_cm(0);
    /// The side of the largest world, 1,000 km. Its coordinates take four bytes each on the wire.
    pub(crate) const MAX: Self = Self::from_cm(100_000_000);

    /// A distance of so many centimetres.
    pub const fn from_cm(cm: u32) -> Self {
        Self(Saturating(cm))
    }

    /// The nearest distance to so many metres; zero for a negative number.
    pub fn from_metres(metres: f64) -> Self {
        Self::from_cm((metres * 100.0 + 0.5) as u32)
    }

    /// The distance in centimetres.
    pub const fn as_cm(self) -> u32 {
        self.0.0
    }

    /// The distance in metres.
    pub fn as_metres(self) -> f64 {
        f64::from(self.as_cm()) / 100.0
    }

    /// The square in cm², to compare with [`Point::distance_squared`](crate::Point::distance_squared).
    pub const fn squared(self) -> u64 {
        self.as_cm() as u64 * self.as_cm() as u64
    }

    pub(crate) fn checked_sub(self, other: Self) -> Option<Self> {
        self.as_cm().checked_sub(other.as_cm()).map(Self::from_cm)
    }
}

impl Mul<u32> for Length {
    type Output = Self;
    fn mul(self, factor: u32) -> Self {
        Self(self.0 * Saturating(factor))
    }
}

/// A speed. Written in metres a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Speed(f64);

impl Speed {
    /// Standing still.
    pub const ZERO: Self = Self(0.0);

    /// A speed of so many metres a second.
    pub const fn from_metres_per_second(speed: f64) -> Self {
        Self(speed)
    }

    /// The speed in metres a second.
    pub const fn as_metres_per_second(self) -> f64 {
        self.0
    }
}

/// How far one gets, rounded up.
impl Mul<Span> for Speed {
    type Output = Length;
    fn mul(self, span: Span) -> Length {
        let cm = self.0 * span.as_nanos() as f64 / 1e7;
        let whole = cm as u32;
        Length::from_cm(whole.saturating_add(u32::from(f64::from(whole) < cm)))
    }
}

/// An angle. Written in degrees.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Add, Serialize, Deserialize)]
pub struct Angle(f64);

impl Angle {
    /// All the way round.
    pub const FULL: Self = Self(360.0);

    /// An angle of so many degrees.
    pub const fn from_degrees(degrees: f64) -> Self {
        Self(degrees)
    }

    /// The angle in degrees.
    pub const fn as_degrees(self) -> f64 {
        self.0
    }
}

/// How fast one turns. Written in degrees a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct TurnRate(f64);

impl TurnRate {
    /// Never turning.
    pub const ZERO: Self = Self(0.0);

    /// A rate of so many degrees a second.
    pub const fn from_degrees_per_second(rate: f64) -> Self {
        Self(rate)
    }

    /// The rate in degrees a second.
    pub const fn as_degrees_per_second(self) -> f64 {
        self.0
    }
}

/// How far a [`Heading`](crate::Heading) can change, with a degree for its rounding.
impl Mul<Span> for TurnRate {
    type Output = Angle;
    fn mul(self, span: Span) -> Angle {
        Angle(if self == Self::ZERO { 0.0 } else { self.0 * span.as_secs_f64() + 1.0 })
    }
}

/// A rate of sending. Written as `"32kbit/s"`, `"5Mbit/s"` or `"unlimited"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bandwidth(u64);

impl Bandwidth {
    /// No limit.
    pub const UNLIMITED: Self = Self(u64::MAX);
    const UNITS: [(u64, &str); 4] =
        [(1_000_000_000, "Gbit/s"), (1_000_000, "Mbit/s"), (1_000, "kbit/s"), (1, "bit/s")];

    /// A rate of so many bits a second.
    pub const fn from_bits_per_second(bits: u64) -> Self {
        Self(bits)
    }

    /// The rate in bits a second; `u64::MAX` where it is unlimited.
    pub const fn as_bits_per_second(self) -> u64 {
        self.0
    }

    pub(crate) fn time_to_send(self, bytes: usize) -> Span {
        Span::from_nanos(bytes as u64 * 8 * NANOS_PER_SECOND / self.0)
    }
}

impl FromStr for Bandwidth {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("unlimited") {
            return Ok(Self::UNLIMITED);
        }
        // A capital B would mean bytes, so only the prefix may vary in case.
        let spelled =
            text.trim().replace("bps", "bit/s").replace('K', "k").replace('m', "M").replace('g', "G");
        let bits = Self::UNITS.iter().find_map(|(size, unit)| {
            Some(spelled.strip_suffix(unit)?.trim().parse::<f64>().ok()? * *size as f64)
        });
        bits.filter(|bits| (1.0..=1e15).contains(bits)).map(|bits| Self(bits.round() as u64)).ok_or_else(|| {
            format!("{text:?} is not a bandwidth; write a positive number with bit/s, kbit/s, Mbit/s or Gbit/s, or \"unlimited\"")
        })
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::UNITS.iter().find(|(size, _)| self.0.is_multiple_of(*size)) {
            Some((size, unit)) if *self != Self::UNLIMITED => write!(f, "{}{unit}", self.0 / size),
            _ => f.write_str("unlimited"),
        }
    }
}

/// A duration, or `"off"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SpanOrOff(pub Option<Span>);

impl FromStr for SpanOrOff {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("off") {
            return Ok(Self(None));
        }
        text.parse().map(|span| Self(Some(span))).map_err(|reason| format!("{reason}, or \"off\""))
    }
}

impl fmt::Display for SpanOrOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(span) => span.fmt(f),
            None => f.write_str("off"),
        }
    }
}

/// Serialises a quantity as its text in files, and as its inner value on the wire.
macro_rules! written_as_text {
    ($quantity:ident, $expecting:literal) => {
        impl Serialize for $quantity {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    self.0.serialize(serializer)
                }
            }
        }

        impl<'de> Deserialize<'de> for $quantity {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Text;
                impl de::Visitor<'_> for Text {
                    type Value = $quantity;
                    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                        f.write_str($expecting)
                    }
                    fn visit_str<E: de::Error>(self, text: &str) -> Result<$quantity, E> {
                        text.parse().map_err(E::custom)
                    }
                }
                if deserializer.is_human_readable() {
                    deserializer.deserialize_str(Text)
                } else {
                    Deserialize::deserialize(deserializer).map(Self)
                }
            }
        }
    };
}

written_as_text!(Span, "a duration with its unit, as in \"20ms\"");
written_as_text!(SpanOrOff, "a duration with its unit, as in \"1s\", or \"off\"");
written_as_text!(Bandwidth, "a bandwidth with its unit, as in \"32kbit/s\", or \"unlimited\"");

impl Serialize for Length {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.as_metres().serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return u32::deserialize(deserializer).map(Self::from_cm);
        }
        let (metres, most) = (f64::deserialize(deserializer)?, Self::MAX.as_metres());
        if !(0.0..=most).contains(&metres) {
            return Err(de::Error::custom(format!(
                "{metres} is not a length; give metres, from 0 to {most}"
            )));
        }
        Ok(Self::from_metres(metres))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_write_them_and_printed_exactly() {
        for (text, printed) in [("190us", "190us"), ("1.5s", "1500ms"), (" 20 ms", "20ms"), ("2min", "120s")]
        {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), printed);
        }
        for text in ["20", "-1s", "fast", ""] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn bandwidths_are_in_bits_and_bytes_are_refused() {
        for (text, bits) in
            [("32kbit/s", 32_000), ("32 Kbps", 32_000), ("1.5Mbit/s", 1_500_000), ("800bit/s", 800)]
        {
            assert_eq!(text.parse::<Bandwidth>().unwrap().as_bits_per_second(), bits);
        }
        for text in ["32kB/s", "32KBps", "32", "0kbit/s", "nankbit/s"] {
            assert!(text.parse::<Bandwidth>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_distance_covered_is_rounded_up() {
        assert_eq!(Speed::from_metres_per_second(5.0) * Span::from_millis(1), Length::from_cm(1));
        assert_eq!(Speed::from_metres_per_second(5.0) * Span::from_secs(2), Length::from_cm(1000));
        assert_eq!(Speed::ZERO * Span::from_secs(2), Length::ZERO);
    }
}
