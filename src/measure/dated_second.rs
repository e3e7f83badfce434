//! A second with its place in its run, which is what a row of the timeline shows.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::seconds::Second;
use crate::units::Time;

/// The timeline's columns between a run's keys and [`Second::COLUMNS`].
pub(crate) const TIMELINE_KEYS: [&str; 5] = ["second", "utc", "finished", "phase", "online"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DatedSecond {
    pub start: Time,
    /// As in `hold+deploy`: the stage at its middle, and each fault that reaches into it.
    pub phase: String,
    pub second: Second,
}

impl DatedSecond {
    /// Each of the `phases` is a name, a time, and whether it is a fault.
    pub fn new<'p>(
        start: Time,
        second: Second,
        phases: impl Iterator<Item = (&'p str, &'p Range<Time>, bool)>,
    ) -> Self {
        let (own, middle) = (start..start + second.length(), start + second.length() / 2);
        let applies = |during: &Range<Time>, is_fault: bool| match is_fault {
            true => own.contains(&during.start) || during.contains(&own.start),
            false => during.contains(&middle),
        };
        let phase = phases.filter(|it| applies(it.1, it.2)).map(|it| it.0).join("+");
        Self { start, phase, second }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Span;

    #[test]
    fn a_second_has_one_stage_and_every_fault_that_touches_it() {
        let at = |ms| Time::START + Span::from_millis(ms);
        let phases = [
            ("ramp", at(0)..at(1400), false),
            ("hold", at(1400)..at(5000), false),
            ("deploy", at(1900)..at(3000), true),
            ("script", at(2000)..at(2000), true),
        ];
        let phase = |ms| {
            DatedSecond::new(at(ms), Second::default(), phases.iter().map(|it| (it.0, &it.1, it.2))).phase
        };
        assert_eq!([0, 1000, 2000, 3000].map(phase), ["ramp", "hold+deploy", "hold+deploy+script", "hold"]);
    }
}
