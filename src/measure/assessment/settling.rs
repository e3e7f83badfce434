//! Whether a point's start-up reached into its measured window.

use crate::measure::Second;

/// The first second is this many times slower than the later ones, at least.
const LEAST_EXCESS: f64 = 1.2;
/// Means of fewer deliveries differ as much by chance.
const FEWEST_DELIVERIES: u64 = 500;

/// The mean delay in the window's first second and in its second half, where the first is clearly the longer.
#[derive(Clone, Copy)]
pub(crate) struct Settling {
    pub first_ms: f64,
    pub later_ms: f64,
}

impl Settling {
    /// `windows` has each repeat's seconds.
    pub fn of<'r>(windows: impl Iterator<Item = &'r [Second]> + Clone) -> Option<Self> {
        let first_ms = mean_ms(windows.clone().filter_map(<[Second]>::first))?;
        let later_ms = mean_ms(windows.flat_map(|seconds| &seconds[seconds.len() / 2..]))?;
        (first_ms > later_ms * LEAST_EXCESS).then_some(Self { first_ms, later_ms })
    }
}

fn mean_ms<'r>(seconds: impl Iterator<Item = &'r Second>) -> Option<f64> {
    let (sum, count) = seconds.fold((0.0, 0), |(sum, count), second| {
        let mean = second.mean.unwrap_or_default().as_millis_f64();
        (sum + mean * second.deliveries as f64, count + second.deliveries)
    });
    (count >= FEWEST_DELIVERIES).then(|| sum / count as f64)
}
