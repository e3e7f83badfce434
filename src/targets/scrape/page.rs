//! One page in Prometheus's text format.
//!
//! The parser is strict, and servers write blank lines, comments, timestamps and trailing commas. So it gets one series
//! at a time, which also spares it the thousands that no one has asked for.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub(super) type Labels = BTreeMap<String, String>;

/// Among those of one name: its page's instance, and its labels.
pub(super) type SeriesId = (usize, Labels);

/// The label that a series gets from its page, unless it has one of its own.
pub(super) const INSTANCE: &str = "instance";

pub(super) struct Series {
    pub name: String,
    pub labels: Labels,
}

impl Series {
    /// As in `tick_seconds{zone="north"}`.
    pub fn parse(text: &str) -> Option<Self> {
        let line =
            text.strip_suffix(",}").map_or_else(|| format!("{text} 0\n"), |open| format!("{open}}} 0\n"));
        let families = nom_openmetrics::parser::prometheus(&line).ok().filter(|_| !text.contains('\n'))?.1;
        let sample = families.first()?.samples.first()?;
        let labels = sample.labels().iter().map(|label| (label.name.into(), label.value.clone()));
        Some(Self { name: sample.name().into(), labels: labels.collect() })
    }
}

/// Where pages differ, as when one lacks the metric, the last of these holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Gauge,
    Counter,
    /// A histogram or a summary.
    Distribution,
}

#[derive(Default)]
pub(super) struct Page<'t> {
    instance: usize,
    types: FxHashMap<&'t str, &'t str>,
    /// By their series' name.
    lines: FxHashMap<&'t str, Vec<&'t str>>,
}

impl<'t> Page<'t> {
    pub fn of(instance: usize, text: &'t str) -> Self {
        let mut page = Self { instance, ..Self::default() };
        for line in text.lines().map(str::trim) {
            let mut words = line.split_whitespace();
            match std::array::from_fn(|_| words.next()) {
                [Some("#"), Some("TYPE"), Some(name), Some(kind)] => _ = page.types.insert(name, kind),
                [Some(first), ..] if !first.starts_with('#') => {
                    page.lines.entry(first.split('{').next().unwrap_or(first)).or_default().push(line)
                }
                _ => {}
            }
        }
        page
    }

    pub fn names(&self) -> impl Iterator<Item = &'t str> {
        self.types.keys().chain(self.lines.keys()).copied()
    }

    /// Whether it declares that counter, and has no series of it yet.
    pub fn has_unused_counter(&self, name: &str) -> bool {
        let stem = name.strip_suffix("_total").unwrap_or(name);
        let names = [stem, &format!("{stem}_total")];
        names.iter().any(|it| self.types.get(it) == Some(&"counter"))
            && !names.iter().any(|it| self.lines.contains_key(it))
    }

    /// One with no declared type goes by the end of its name.
    pub fn kind_of(&self, name: &str) -> Kind {
        let is_distribution = |name: &str| matches!(self.types.get(name), Some(&("histogram" | "summary")));
        let is_part = ["_sum", "_count", "_bucket"]
            .iter()
            .filter_map(|end| name.strip_suffix(end))
            .any(is_distribution);
        match self.types.get(name) {
            Some(&"gauge") => Kind::Gauge,
            Some(&"counter") => Kind::Counter,
            _ if is_distribution(name) => Kind::Distribution,
            _ if is_part || name.ends_with("_total") => Kind::Counter,
            _ => Kind::Gauge,
        }
    }

    /// The values of the series of that name that have the `wanted` labels.
    pub fn values(&self, name: &str, wanted: &Labels) -> impl Iterator<Item = (SeriesId, f64)> {
        let samples = self.lines.get(name).into_iter().flatten().filter_map(|line| sample(line));
        samples.filter_map(move |(mut labels, value)| {
            labels.entry(INSTANCE.into()).or_insert(self.instance.to_string());
            let is_wanted = wanted.iter().all(|(key, value)| labels.get(key) == Some(value));
            is_wanted.then_some(((self.instance, labels), value))
        })
    }
}

fn sample(line: &str) -> Option<(Labels, f64)> {
    // A label's value may hold a space, so the series ends at the first one that leaves it whole.
    let mut splits = line.match_indices([' ', '\t']).take(100).map(|(place, _)| line.split_at(place));
    let (series, rest) = splits.find_map(|(series, rest)| Some((Series::parse(series)?, rest)))?;
    let value: f64 = rest.split_whitespace().next()?.parse().ok()?;
    value.is_finite().then_some((series.labels, value))
}
