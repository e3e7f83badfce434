//! `targets.NAME.reconnect`: when a bot that has no connection tries again.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smart_default::SmartDefault;

use crate::invalid::Invalid;
use crate::random::Rng;
use crate::units::Span;

const OFF: &str = "off";
/// Each failed try adds `after` to the wait, up to so many times.
const MOST_STEPS: u32 = 3;
const SHORTEST_WAIT: Span = Span::from_millis(10);
const LONGEST_WAIT: Span = Span::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct BackOff {
    #[default(Span::from_millis(500))]
    after: Span,
    #[default(Span::from_millis(500))]
    jitter: Span,
}

impl BackOff {
    /// `setbacks` counts the loss of its connection, and each failed try since.
    pub fn wait(self, setbacks: u32, rng: &mut Rng) -> Span {
        self.after * setbacks.min(MOST_STEPS).into() + rng.span_below(self.jitter)
    }

    pub fn longest_wait(self) -> Span {
        self.after * MOST_STEPS.into() + self.jitter
    }
}

/// `None` is written as `"off"`.
#[derive(Clone, Copy, Debug, PartialEq, SmartDefault)]
pub(crate) struct Reconnect(#[default(Some(BackOff::default()))] pub Option<BackOff>);

impl Reconnect {
    /// It then goes unwritten, as in the experiments that were stored before there was such a key.
    pub(super) fn is_usual(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn validate(self, key: &str) -> Result<(), Invalid> {
        let Some(BackOff { after, jitter }) = self.0 else { return Ok(()) };
        Invalid::unless_within(&format!("{key}.after"), after, SHORTEST_WAIT..=LONGEST_WAIT)?;
        Invalid::unless_within(&format!("{key}.jitter"), jitter, Span::ZERO..=LONGEST_WAIT)
    }
}

impl Serialize for Reconnect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Some(back_off) => back_off.serialize(serializer),
            None => serializer.serialize_str(OFF),
        }
    }
}

impl<'de> Deserialize<'de> for Reconnect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TableOrOff;
        impl<'de> Visitor<'de> for TableOrOff {
            type Value = Reconnect;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(r#""off", or a table as in { after = "500ms", jitter = "500ms" }"#)
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Reconnect, E> {
                let is_off = text.trim().eq_ignore_ascii_case(OFF);
                is_off
                    .then_some(Reconnect(None))
                    .ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
            }
            fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<Reconnect, M::Error> {
                BackOff::deserialize(MapAccessDeserializer::new(table)).map(|it| Reconnect(Some(it)))
            }
        }
        deserializer.deserialize_any(TableOrOff)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Seed;

    #[test]
    fn the_wait_grows_to_three_times_the_first_and_is_spread_over_the_jitter() {
        let (back_off, rng) = (BackOff::default(), &mut Seed::of_run(1, 0).rng());
        for (setbacks, least_ms) in [(1, 500), (2, 1000), (3, 1500), (1000, 1500)] {
            let waits =
                Vec::from_iter((0..1000).map(|_| back_off.wait(setbacks, rng).as_nanos() / 1_000_000));
            assert!((least_ms..least_ms + 10).contains(waits.iter().min().unwrap()));
            assert!((least_ms + 490..least_ms + 500).contains(waits.iter().max().unwrap()));
        }
        assert_eq!(back_off.longest_wait(), Span::from_secs(2));
        assert_eq!(BackOff { jitter: Span::ZERO, ..back_off }.wait(1, rng), Span::from_millis(500));
    }
}
