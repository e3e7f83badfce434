//! A distribution of delays.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Serializer, V2Serializer};
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize, de, ser};

use super::buckets::Buckets;
use super::compressor::Compressor;
use crate::units::Span;

const FINEST_NANOS: u64 = 1000;
const SIGNIFICANT_DIGITS: u8 = 3;

/// An HDR histogram in nanoseconds, which grows to hold any delay, and the exact sum and maximum beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Delays {
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    histogram: Counts,
    /// A float, since a long saturated run's sum can pass 2^64.
    sum_ns: f64,
    /// Older records do not have it.
    #[serde(default = "unknown_maximum")]
    max_ns: u64,
}

fn unknown_maximum() -> u64 {
    u64::MAX
}

#[derive(Clone, Debug, PartialEq)]
enum Counts {
    /// While a run records.
    Whole(Box<Histogram<u64>>),
    /// Once it has been stored.
    Sparse(Buckets),
}

impl Counts {
    fn whole(&self) -> Cow<'_, Histogram<u64>> {
        match self {
            Self::Whole(histogram) => Cow::Borrowed(histogram),
            Self::Sparse(buckets) => {
                let mut histogram =
                    Histogram::new_with_bounds(FINEST_NANOS, 2 * FINEST_NANOS, buckets.digits)
                        .expect("the bounds are valid");
                histogram.auto(true);
                buckets
                    .iter()
                    .for_each(|(top, count)| histogram.record_n(top, count).expect("the histogram grows"));
                Cow::Owned(histogram)
            }
        }
    }

    #[inline]
    fn whole_mut(&mut self) -> &mut Histogram<u64> {
        if matches!(self, Self::Sparse(_)) {
            *self = Self::Whole(Box::new(self.whole().into_owned()));
        }
        let Self::Whole(histogram) = self else { unreachable!("it was just made whole") };
        histogram
    }
}

impl Default for Delays {
    fn default() -> Self {
        Self::with_digits(SIGNIFICANT_DIGITS)
    }
}

impl Delays {
    /// Its percentiles are good to so many significant digits.
    pub fn with_digits(digits: u8) -> Self {
        Self { histogram: Counts::Sparse(Buckets::none(digits)), sum_ns: 0.0, max_ns: 0 }
    }

    #[inline]
    pub fn record(&mut self, delay: Span) {
        self.histogram.whole_mut().record(delay.as_nanos()).expect("the histogram grows");
        self.sum_ns += delay.as_nanos() as f64;
        self.max_ns = self.max_ns.max(delay.as_nanos());
    }

    pub fn record_many(&mut self, delay: Span, count: u64) {
        if count > 0 {
            self.histogram.whole_mut().record_n(delay.as_nanos(), count).expect("the histogram grows");
            self.sum_ns += delay.as_nanos() as f64 * count as f64;
            self.max_ns = self.max_ns.max(delay.as_nanos());
        }
    }

    pub fn merge(&mut self, other: &Self) {
        match (&mut self.histogram, &other.histogram) {
            (Counts::Sparse(ours), Counts::Sparse(theirs)) if ours.digits == theirs.digits => {
                *ours = ours.merged(theirs)
            }
            (ours, theirs) => ours.whole_mut().add(&*theirs.whole()).expect("the histogram grows"),
        }
        self.sum_ns += other.sum_ns;
        self.max_ns = self.max_ns.max(other.max_ns);
    }

    pub fn clear(&mut self) {
        self.histogram.whole_mut().reset();
        (self.sum_ns, self.max_ns) = (0.0, 0);
    }

    pub fn count(&self) -> u64 {
        match &self.histogram {
            Counts::Whole(histogram) => histogram.len(),
            Counts::Sparse(buckets) => buckets.count,
        }
    }

    pub fn mean(&self) -> Option<Span> {
        (self.count() > 0).then(|| Span::from_nanos((self.sum_ns / self.count() as f64).round() as u64))
    }

    /// The top of the bucket that holds this percentile, as HdrHistogram reports it, but never above the maximum.
    pub fn percentile(&self, percent: f64) -> Option<Span> {
        let nanos = match &self.histogram {
            Counts::Whole(histogram) => {
                (!histogram.is_empty()).then(|| histogram.value_at_percentile(percent))
            }
            Counts::Sparse(buckets) => buckets.percentile(percent),
        };
        nanos.map(|nanos| Span::from_nanos(nanos.min(self.max_ns)))
    }

    pub fn longest(&self) -> Span {
        self.percentile(100.0).unwrap_or_default()
    }

    pub fn histogram(&self) -> Cow<'_, Histogram<u64>> {
        self.histogram.whole()
    }
}

/// The same in a few hundred bytes, for where there are thousands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PackedDelays(String, f64, #[serde(default = "unknown_maximum")] u64);

impl PackedDelays {
    pub fn of(delays: &Delays) -> Self {
        let mut bytes = Vec::new();
        V2Serializer::new().serialize(&delays.histogram(), &mut bytes).expect("it is written to memory");
        Self(STANDARD.encode(bytes), delays.sum_ns, delays.max_ns)
    }

    /// A damaged one has no samples.
    pub fn unpack(&self) -> Delays {
        let histogram = from_base64(StrDeserializer::<de::value::Error>::new(&self.0));
        histogram.map_or_else(
            |_| Delays::default(),
            |histogram| Delays { histogram, sum_ns: self.1, max_ns: self.2 },
        )
    }
}

fn to_base64<S: ser::Serializer>(counts: &Counts, serializer: S) -> Result<S::Ok, S::Error> {
    let mut bytes = Vec::new();
    Compressor.serialize(&counts.whole(), &mut bytes).map_err(ser::Error::custom)?;
    serializer.serialize_str(&STANDARD.encode(bytes))
}

fn from_base64<'de, D: de::Deserializer<'de>>(deserializer: D) -> Result<Counts, D::Error> {
    let bytes = STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
    let histogram = Compressor::read(&bytes).map_err(de::Error::custom)?;
    Ok(Counts::Sparse(Buckets::of(&histogram)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(delays: impl IntoIterator<Item = Span>) -> Delays {
        let mut recorded = Delays::default();
        for delay in delays {
            recorded.record(delay);
        }
        recorded
    }

    #[test]
    fn zero_and_two_hours_both_record_and_survive_storage() {
        let stored = serde_json::to_string(&of([Span::ZERO, Span::from_secs(7200)])).unwrap();
        let delays: Delays = serde_json::from_str(&stored).unwrap();
        assert_eq!((delays.count(), delays.mean()), (2, Some(Span::from_secs(3600))));
        assert!(delays.percentile(50.0).unwrap() < Span::from_nanos(FINEST_NANOS));
        assert_eq!(delays.longest(), Span::from_secs(7200));
    }

    #[test]
    fn a_merged_percentile_is_that_of_all_samples_not_an_average() {
        let mut delays = of([Span::from_millis(10); 990]);
        delays.merge(&of([Span::from_secs(1); 5]));
        assert!(delays.percentile(99.0).unwrap() < Span::from_millis(11));
        assert!(delays.percentile(99.9).unwrap() >= Span::from_secs(1));
    }

    #[test]
    fn stored_delays_have_the_percentiles_that_they_had_also_when_merged() {
        let rng = &mut crate::random::Seed::of_run(1, 0).rng();
        let [mut ours, theirs] =
            [3, 900].map(|ms| of((0..3000).map(|_| rng.exponential(Span::from_millis(ms)))));
        let stored =
            |it: &Delays| serde_json::from_str::<Delays>(&serde_json::to_string(it).unwrap()).unwrap();
        let mut sparse = stored(&ours);
        sparse.merge(&stored(&theirs));
        ours.merge(&theirs);
        for percent in [1e-9, 10.0, 50.0, 90.0, 99.0, 99.9, 100.0] {
            assert_eq!(
                [&sparse, &stored(&sparse)].map(|it| it.percentile(percent)),
                [ours.percentile(percent); 2]
            );
        }
        assert_eq!(sparse.mean(), ours.mean());
    }

    #[test]
    fn no_samples_have_no_mean() {
        assert_eq!((Delays::default().mean(), Delays::default().percentile(50.0)), (None, None));
    }
}
