//! What a panel shows: values with their flags, lines of them, and reference lines.

use super::style::Style;

/// What a reader must know about a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::report) enum Flag {
    Sound,
    /// A delay at a saturated point, which grows with the length of the run.
    LowerBound,
    /// Such a delay that lies above its axis.
    OffChart,
    /// Any other value at a saturated point.
    Saturated,
    Lossy,
    Crashed,
    HarnessLimited,
    /// The run failed, or there was nothing to measure.
    Missing,
    /// It lies past the end of its series, and was left out.
    CutOff,
    NotRun,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::report) struct Dot {
    pub x: f64,
    pub y: Option<f64>,
    /// Half the width of the confidence interval.
    pub interval: Option<f64>,
    pub flag: Flag,
}

impl Dot {
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y: Some(y), interval: None, flag: Flag::Sound }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::report) enum Trace {
    JoinedMarkers,
    /// Each with its value, side by side with the other lines'.
    Markers,
    Curve,
    /// Small dots in any order, on a square map.
    Cloud,
}

#[derive(Clone, Debug)]
pub(in crate::report) struct Line {
    pub label: String,
    pub style: Style,
    pub trace: Trace,
    /// From left to right.
    pub dots: Vec<Dot>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::report) enum Level {
    X(f64),
    Y(f64),
}

/// A reference line across the whole panel.
#[derive(Clone, Debug)]
pub(in crate::report) struct Rule {
    pub label: String,
    pub style: Style,
    pub level: Level,
}
