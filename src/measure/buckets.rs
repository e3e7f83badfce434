//! A histogram's buckets in a few bytes each. A whole one takes 100 kB, and a report may hold 100,000.

use hdrhistogram::Histogram;

/// Each bucket's width is a multiple of this.
const UNIT_NANOS: u64 = 512;

/// Those with a count, in order: how far each ends from the last, and that count.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Buckets {
    pub digits: u8,
    pub count: u64,
    varints: Box<[u8]>,
}

impl Buckets {
    pub fn none(digits: u8) -> Self {
        Self { digits, count: 0, varints: Box::default() }
    }

    pub fn of(histogram: &Histogram<u64>) -> Self {
        let counted = histogram.iter_recorded().map(|it| (it.value_iterated_to(), it.count_at_value()));
        Self::collect(histogram.sigfig(), counted)
    }

    fn collect(digits: u8, buckets: impl Iterator<Item = (u64, u64)>) -> Self {
        let (mut varints, mut last, mut all) = (Vec::new(), 0, 0u64);
        for (top, count) in buckets {
            let step = top / UNIT_NANOS - std::mem::replace(&mut last, top / UNIT_NANOS);
            varints = postcard::to_extend(&(step, count), varints).expect("it is written to memory");
            all = all.saturating_add(count);
        }
        Self { digits, count: all, varints: varints.into() }
    }

    /// The highest value of each, and its count.
    pub fn iter(&self) -> impl Iterator<Item = (u64, u64)> {
        let (mut rest, mut units) = (&self.varints[..], 0);
        std::iter::from_fn(move || {
            let ((step, count), after): ((u64, u64), _) = postcard::take_from_bytes(rest).ok()?;
            (rest, units) = (after, units + step);
            Some((units * UNIT_NANOS + (UNIT_NANOS - 1), count))
        })
    }

    /// Both must have the same digits.
    pub fn merged(&self, other: &Self) -> Self {
        let mut both: Vec<_> = self.iter().chain(other.iter()).collect();
        both.sort_by_key(|bucket| bucket.0);
        let sum =
            |same: &[(u64, u64)]| (same[0].0, same.iter().fold(0u64, |sum, it| sum.saturating_add(it.1)));
        Self::collect(self.digits, both.chunk_by(|a, b| a.0 == b.0).map(sum))
    }

    /// As HdrHistogram has it, for a percentile above 0.
    pub fn percentile(&self, percent: f64) -> Option<u64> {
        let (wanted, mut seen) = (((percent / 100.0).min(1.0) * self.count as f64).ceil() as u64, 0u64);
        self.iter().find_map(|(top, count)| {
            seen = seen.saturating_add(count);
            (seen >= wanted).then_some(top)
        })
    }
}
