//! An axis: its range, its ticks and its title.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use super::Type;
use crate::words::plain_number;

#[derive(Clone, Debug)]
pub(in crate::report) struct Scale {
    pub title: String,
    /// Whether values are the places 0, 1, 2… of names.
    pub is_named: bool,
    pub is_log: bool,
    range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

/// The least and the greatest, or 0 and 1 where there are none.
fn extent(values: &[f64]) -> (f64, f64) {
    let extreme = |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick);
    extreme(f64::min).zip(extreme(f64::max)).unwrap_or((0.0, 1.0))
}

impl Scale {
    fn numbered(title: &str, range: Range<f64>, is_log: bool, ticks: impl IntoIterator<Item = f64>) -> Self {
        let ticks = ticks.into_iter().map(|tick| (tick, plain_number(tick))).collect();
        Self { title: title.into(), is_named: false, is_log, range, ticks }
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
        let most = extent(values).1;
        let top = if most > 0.0 { most * 1.14 } else { 1.0 };
        Self::numbered(title, -top * 0.025..top, false, RangedCoordf64::from(0.0..top).key_points(8))
    }

    /// For differences.
    pub fn around_zero(title: &str, values: &[f64]) -> Self {
        let (least, most) = extent(values);
        let (least, most) = (least.min(0.0), most.max(0.0));
        let margin = (most - least).max(1.0) * 0.1;
        let range = least - margin..most + margin;
        Self::numbered(title, range.clone(), false, RangedCoordf64::from(range).key_points(8))
    }

    fn log(title: &str, values: &[f64]) -> Self {
        let (least, most) = extent(values);
        let ratio = most / least;
        let range = least / libm::pow(ratio, 0.07)..most * libm::pow(ratio, 0.11);
        let steps: &[f64] = if ratio < 2000.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let decades = libm::log10(range.start).floor() as i32..=libm::log10(range.end).floor() as i32;
        let ticks =
            decades.flat_map(|decade| steps.iter().map(move |step| step * libm::exp10(decade.into())));
        let ticks: Vec<f64> = ticks.filter(|tick| range.contains(tick)).collect();
        Self::numbered(&format!("{title}, log scale"), range, true, ticks)
    }

    /// For what was set: around the values, and logarithmic where they span orders of magnitude.
    pub fn of_settings(title: &str, values: &[f64]) -> Self {
        let (least, most) = extent(values);
        if least > 0.0 && most >= least * 50.0 {
            let margin = libm::pow(most / least, 0.04);
            let mut scale = Self::log(title, values);
            scale.range = least / margin..most * margin;
            scale.ticks.retain(|tick| scale.range.contains(&tick.0));
            return scale;
        }
        let least = if least < most * 0.15 { least.min(0.0) } else { least };
        let margin = if most > least { (most - least) * 0.04 } else { 1.0 };
        let mut ticks = RangedCoordf64::from(least - margin..most + margin).key_points(10);
        if values.iter().all(|value| value.fract() == 0.0) {
            ticks.retain(|tick| (tick - tick.round()).abs() < 1e-6);
        }
        Self::numbered(title, least - margin..most + margin, false, ticks)
    }

    pub fn of_names(title: &str, names: &[String]) -> Self {
        let ticks = names.iter().enumerate().map(|(place, name)| (place as f64, name.clone())).collect();
        Self {
            is_named: true,
            ticks,
            ..Self::numbered(title, -0.5..names.len().max(1) as f64 - 0.5, false, [])
        }
    }

    /// HdrHistogram's usual scale, on which a value is 1 / (1 − percentile).
    pub fn of_percentiles(values: &[f64]) -> Self {
        let nines = libm::log10(extent(values).1).clamp(2.0, 6.0);
        let names = ["0%", "90%", "99%", "99.9%", "99.99%", "99.999%", "99.9999%"];
        let ticks =
            (0..=nines as usize).map(|power| (libm::exp10(power as f64), names[power].into())).collect();
        let range = libm::exp10(nines * -0.04)..libm::exp10(nines * 1.05);
        Self { ticks, ..Self::numbered("Percentile", range, true, []) }
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub(super) fn share(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.is_log { libm::log(value) } else { value };
        let Range { start, end } = self.range;
        (warp(value.clamp(start, end)) - warp(start)) / (warp(end) - warp(start))
    }

    pub(super) fn widest_label(&self) -> f64 {
        self.ticks.iter().map(|(_, label)| Type::LABEL.width(label)).fold(0.0, f64::max)
    }

    /// Shortens names, and blanks labels, until none overlap along a horizontal axis of this length.
    pub(super) fn fitted_to(&self, length: f64) -> Self {
        let (mut fitted, mut taken) = (self.clone(), f64::MIN);
        let room = (length / self.ticks.len() as f64 - 18.0).max(110.0);
        for (value, label) in &mut fitted.ticks {
            if self.is_named {
                *label = Type::LABEL.fit(label, room);
            }
            let (centre, half) = (self.share(*value) * length, Type::LABEL.width(label) / 2.0 + 8.0);
            if centre - half < taken { label.clear() } else { taken = centre + half }
        }
        fitted
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (self.share(*value) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|tick| tick.0).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == *value).map(|tick| tick.1.clone()).unwrap_or_default()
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
    fn numbers_are_written_plainly() {
        let written = [0.0, -0.0, 100.0, 0.1 + 0.2, 1234567.5, -20.0].map(plain_number);
        assert_eq!(written, ["0", "0", "100", "0.3", "1,234,567.5", "−20"]);
    }
}
