//! An axis: its range, its ticks and its title.

use std::ops::Range;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::Ranged;

use crate::words::plain_number;

#[derive(Clone, Debug)]
pub(in crate::report) struct Scale {
    pub title: String,
    /// Whether values are the places 0, 1, 2… of names.
    pub is_named: bool,
    pub is_log: bool,
    range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
    /// Those that it was made for.
    values: Vec<f64>,
}

const LOG_REMARK: &str = ", log scale";

/// Multiples of 1, 2 or 5 times a power of ten: as many as there can be, up to `most`.
fn round_numbers(Range { start, end }: Range<f64>, most: usize) -> Vec<f64> {
    // Rounding would else drop a tick at the very end.
    let slack = (end - start) * 1e-9;
    RangedCoordf64::from(start - slack..end + slack).key_points(most)
}

/// The least and the greatest, or 0 and 1 where there are none.
fn extent(values: &[f64]) -> (f64, f64) {
    let extreme = |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick);
    extreme(f64::min).zip(extreme(f64::max)).unwrap_or((0.0, 1.0))
}

impl Scale {
    fn numbered(title: &str, range: Range<f64>, is_log: bool, ticks: Vec<f64>, values: &[f64]) -> Self {
        let ticks = ticks.into_iter().map(|tick| (tick, plain_number(tick))).collect();
        let title = format!("{title}{}", if is_log { LOG_REMARK } else { "" });
        Self { title, is_named: false, is_log, range, ticks, values: values.into() }
    }

    /// From one end to the other, with no margin.
    pub fn spanning(title: &str, range: Range<f64>, is_log: bool, values: &[f64]) -> Self {
        let steps: &[f64] = if range.end < range.start * 8000.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let decades = || libm::log10(range.start).floor() as i32..=libm::log10(range.end).floor() as i32;
        let in_decade = |decade: i32| steps.iter().map(move |step| step * libm::exp10(decade.into()));
        let mut ticks: Vec<f64> = is_log.then(decades).into_iter().flatten().flat_map(in_decade).collect();
        ticks.retain(|tick| (range.start * 0.999_999..range.end * 1.000_001).contains(tick));
        if ticks.len() < 2 {
            ticks = round_numbers(range.clone(), 8);
        }
        Self::numbered(title, range, is_log, ticks, values)
    }

    /// With the user's own ends, or kind of scale. A logarithmic one leaves out what is not above 0.
    pub fn adjusted(&self, range: Option<Range<f64>>, is_log: Option<bool>) -> Self {
        let title = self.title.trim_end_matches(LOG_REMARK);
        match (range, is_log) {
            (Some(range), _) => {
                let is_log = is_log.unwrap_or(self.is_log) && range.start > 0.0;
                Self::spanning(title, range, is_log, &self.values)
            }
            (None, Some(true)) if !self.is_log => {
                Self::log(title, &Vec::from_iter(self.values.iter().copied().filter(|it| *it > 0.0)))
            }
            (None, Some(false)) if self.is_log => Self::from_zero(title, &self.values),
            _ => self.clone(),
        }
    }

    /// Logarithmic as soon as long delays would flatten the short ones.
    pub fn of_delays(title: &str, values: &[f64]) -> Self {
        Self::log_beyond(8.0, title, values)
    }

    pub fn of_amounts(title: &str, values: &[f64]) -> Self {
        Self::log_beyond(100.0, title, values)
    }

    fn log_beyond(ratio: f64, title: &str, values: &[f64]) -> Self {
        let (least, most) = extent(values);
        if least > 0.0 && most > least * ratio {
            Self::log(title, values)
        } else {
            Self::from_zero(title, values)
        }
    }

    pub fn from_zero(title: &str, values: &[f64]) -> Self {
        let (least, most) = extent(values);
        if least < -most.abs() * 0.025 {
            return Self::around_zero(title, values);
        }
        let top = if most > 0.0 { most * 1.14 } else { 1.0 };
        Self::numbered(title, -top * 0.04..top, false, round_numbers(0.0..top, 7), values)
    }

    /// For differences.
    pub fn around_zero(title: &str, values: &[f64]) -> Self {
        let (least, most) = extent(values);
        let (least, most) = (least.min(0.0), most.max(0.0));
        let margin = (most - least).max(1.0) * 0.1;
        Self::spanning(title, least - margin..most + margin, false, values)
    }

    fn log(title: &str, values: &[f64]) -> Self {
        let (least, most) = if values.is_empty() { (1.0, 10.0) } else { extent(values) };
        let ratio = (most / least).max(4.0);
        Self::spanning(title, least / libm::pow(ratio, 0.07)..most * libm::pow(ratio, 0.11), true, values)
    }

    /// For colours, which use all of their range.
    pub fn of_colours(title: &str, values: &[f64]) -> Self {
        let (least, most) = extent(values);
        let most = most.max(least + (least.abs() * 0.1).max(if most > least { 0.0 } else { 1.0 }));
        Self::spanning(title, least..most, least > 0.0 && most > least * 20.0, values)
    }

    /// For what was set: around the values, and logarithmic where they span orders of magnitude.
    pub fn of_settings(title: &str, values: &[f64]) -> Self {
        let (least, most) = extent(values);
        if least > 0.0 && most >= least * 50.0 {
            let margin = libm::pow(most / least, 0.04);
            return Self::spanning(title, least / margin..most * margin, true, values);
        }
        let least = if least < most * 0.15 { least.min(0.0) } else { least };
        let margin = if most > least { (most - least) * 0.04 } else { 1.0 };
        let mut ticks = round_numbers(least - margin..most + margin, 9);
        if values.iter().all(|value| value.fract() == 0.0) {
            ticks.retain(|tick| (tick - tick.round()).abs() < 1e-6);
        }
        Self::numbered(title, least - margin..most + margin, false, ticks, values)
    }

    pub fn of_names(title: &str, names: &[String]) -> Self {
        let ticks = names.iter().enumerate().map(|(place, name)| (place as f64, name.clone())).collect();
        let range = -0.5..names.len().max(1) as f64 - 0.5;
        Self { title: title.into(), is_named: true, is_log: false, range, ticks, values: Vec::new() }
    }

    /// HdrHistogram's usual scale, on which a value is 1 / (1 − percentile).
    pub fn of_percentiles(values: &[f64]) -> Self {
        let nines = libm::log10(extent(values).1).clamp(2.0, 6.0);
        let names = ["0%", "90%", "99%", "99.9%", "99.99%", "99.999%", "99.9999%"];
        let ticks =
            (0..=nines as usize).map(|power| (libm::exp10(power as f64), names[power].into())).collect();
        let range = libm::exp10(nines * -0.04)..libm::exp10(nines * 1.05);
        Self { ticks, title: "Percentile".into(), ..Self::numbered("", range, true, Vec::new(), values) }
    }

    /// How far along the axis a value lies: from 0 to 1 where it is on it, and never far beyond.
    pub(super) fn share(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.is_log { libm::log(value.max(f64::MIN_POSITIVE)) } else { value };
        let Range { start, end } = self.range;
        ((warp(value) - warp(start)) / (warp(end) - warp(start))).clamp(-20.0, 20.0)
    }

    pub(super) fn value_at(&self, share: f64) -> f64 {
        let Range { start, end } = self.range;
        if self.is_log { start * libm::pow(end / start, share) } else { start + (end - start) * share }
    }

    /// The end of its title, from the last bracket on.
    pub fn unit(&self) -> &str {
        self.title.trim_end_matches(LOG_REMARK).rsplit('(').next().unwrap_or_default()
    }

    pub fn holds(&self, value: f64) -> bool {
        (-1e-6..1.0 + 1e-6).contains(&self.share(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twenty_and_forty_milliseconds_stay_apart_beside_a_point_at_seconds() {
        let scale = Scale::of_delays("delay", &[20.0, 40.0, 6000.0]);
        assert!(scale.share(40.0) - scale.share(20.0) > 0.1);
        assert!(!Scale::of_delays("delay", &[20.0, 40.0]).is_log);
    }

    #[test]
    fn no_values_one_value_and_zeros_all_make_a_scale() {
        for values in [&[][..], &[0.0], &[5.0], &[0.0, 1e9], &[1e-6, 1e9]] {
            for scale in [Scale::of_delays("", values), Scale::of_settings("", values)] {
                assert!(!scale.ticks.is_empty(), "{values:?}");
                assert!(
                    values.iter().all(|value| (0.001..0.999).contains(&scale.share(*value))),
                    "{values:?}"
                );
            }
        }
    }

    #[test]
    fn any_range_has_a_few_ticks_that_lie_on_it() {
        for range in [0.0..1e-4, 21.0..23.0, -5.0..3.0, 0.3..1e9, 10.0..100.0] {
            for is_log in [false, true] {
                let scale = Scale::from_zero("", &[1.0]).adjusted(Some(range.clone()), Some(is_log));
                assert!((2..=12).contains(&scale.ticks.len()), "{scale:?}");
                assert!(scale.ticks.iter().all(|tick| scale.holds(tick.0)), "{scale:?}");
            }
        }
    }

    #[test]
    fn numbers_are_written_plainly() {
        let written = [0.0, -0.0, 100.0, 0.1 + 0.2, 1234567.5, -20.0].map(plain_number);
        assert_eq!(written, ["0", "0", "100", "0.3", "1,234,567.5", "−20"]);
    }
}
