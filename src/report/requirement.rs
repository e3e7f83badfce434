//! Conditions on a point's columns, such as `p99_ms < 100`.

use std::fmt;
use std::str::FromStr;

use super::columns::{self, Field};
use super::naming::name_and_unit;
use super::results::{Results, Summary};

use crate::measure::{DeliveryTally, HORIZON, Status};
use crate::units::Span;
use crate::words::{counted, listed, percentage, plain_number, rounded};

/// With a larger share missed, what arrived says too little of the whole.
const MANY_MISSES_PCT: f64 = 1.0;

type Comparison = (&'static str, fn(&f64, &f64) -> bool);

/// The longer signs come first, so that `<=` is not read as `<`.
const COMPARISONS: [Comparison; 7] = [
    ("<=", f64::le),
    (">=", f64::ge),
    ("==", f64::eq),
    ("!=", f64::ne),
    ("<", f64::lt),
    (">", f64::gt),
    ("=", f64::eq),
];

#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub column: String,
    comparison: Comparison,
    pub limit: f64,
}

impl FromStr for Requirement {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || {
            format!(
                "{text:?} is no requirement; write a column, one of < <= > >= == != and a plain number, as in \"p99_ms < 100\""
            )
        };
        let (column, rest) = text.split_at(text.find(['<', '>', '=', '!']).ok_or_else(malformed)?);
        let comparison =
            *COMPARISONS.iter().find(|(sign, _)| rest.starts_with(sign)).ok_or_else(malformed)?;
        let limit = rest[comparison.0.len()..]
            .trim()
            .parse()
            .ok()
            .filter(|limit: &f64| limit.is_finite())
            .ok_or_else(malformed)?;
        let column = Some(column.trim()).filter(|name| !name.is_empty()).ok_or_else(malformed)?;
        Ok(Self { column: column.into(), comparison, limit })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.column, self.comparison.0, self.limit)
    }
}

impl Requirement {
    /// What a requirement can name besides the measured columns.
    pub(super) const SETTINGS: [&str; 3] = ["peers", "in_aop_pct", "repeats"];

    /// Those that the results were run under.
    pub fn all_of(results: &Results) -> Vec<Self> {
        results.manifest.require.iter().filter_map(|text| text.parse().ok()).collect()
    }

    /// A failed, empty or saturated point meets nothing, and nor does an empty field, or a delay that the
    /// unfinished deliveries could take past the limit.
    pub fn is_met_by(&self, point: &Summary) -> bool {
        has_figures(point) && self.admits(point.number(&self.column)) && !self.is_open_at(point)
    }

    /// Such as `99th percentile of delay < 100 ms`.
    pub(super) fn in_words(&self) -> String {
        let (name, unit) = name_and_unit(&self.column);
        format!("{name} {} {}{unit}", self.comparison.0, plain_number(self.limit))
    }

    fn admits(&self, value: Option<f64>) -> bool {
        value.is_some_and(|value| self.comparison.1(&value, &self.limit))
    }

    /// The required delay, had the point's deliveries been otherwise.
    fn supposing(
        &self,
        point: &Summary,
        otherwise: impl Fn(&DeliveryTally) -> Option<DeliveryTally>,
    ) -> Option<f64> {
        let pooled = point.pooled.as_ref().filter(|_| columns::is_delay(&self.column))?;
        Field::measured(otherwise(&pooled.deliveries)?.value(&self.column)).number()
    }

    /// Whether what arrived meets it, and what was still under way could change that.
    fn is_open_at(&self, point: &Summary) -> bool {
        let extreme = if self.comparison.0.starts_with('>') { Span::ZERO } else { HORIZON };
        let is_lossy = point.number("network.loss_pct") > Some(0.0);
        let supposed = self.supposing(point, |deliveries| deliveries.if_unfinished_took(extreme, is_lossy));
        self.admits(point.number(&self.column)) && supposed.is_some() && !self.admits(supposed)
    }

    /// The point's value less the harness's lateness, where it fails only by that.
    fn met_without_lateness(&self, point: &Summary) -> Option<f64> {
        let without = self.supposing(point, DeliveryTally::without_lateness);
        without.filter(|_| {
            has_figures(point) && self.admits(without) && !self.admits(point.number(&self.column))
        })
    }

    /// Whether the point fails it through the way it was measured, and might meet it in truth.
    pub(super) fn may_be_met_by(&self, point: &Summary) -> bool {
        has_figures(point) && self.is_open_at(point) || self.met_without_lateness(point).is_some()
    }

    /// Adds the measured columns that they name, so that a table shows what was asked about.
    pub(super) fn add_columns<'q>(requirements: &'q [Self], names: &mut Vec<&'q str>) {
        for name in requirements.iter().map(|requirement| requirement.column.as_str()) {
            if !Self::SETTINGS.contains(&name) && !names.contains(&name) {
                names.push(name);
            }
        }
    }

    /// What to say of a point that does not meet it, after the point's name.
    pub(super) fn breach_by(&self, point: &Summary) -> String {
        let found = match point.number(&self.column) {
            _ if !has_figures(point) => format!("it is {}", point.status),
            Some(value) if self.is_open_at(point) => format!(
                "what arrived has {value}, but {} unfinished when the run ended, and could change that; raise drain",
                match point.number("unfinished") {
                    Some(count) => counted(count, "delivery was", "deliveries were"),
                    None => "its misses may have been".into(),
                }
            ),
            Some(value) => match self.met_without_lateness(point) {
                Some(without) => format!(
                    "it has {value}, and fails only by the harness's own lateness, without which it has {}",
                    rounded(without)
                ),
                None => format!("it has {value}"),
            },
            None if columns::find(&self.column).is_some_and(|column| column.is_live_only) => {
                "that was not measured, which takes --engine live".into()
            }
            None => "that was not measured".into(),
        };
        format!("does not meet {self}: {found}")
    }

    /// A sentence for each requirement that a point does not meet.
    pub fn breaches(results: &Results) -> Vec<String> {
        Self::breaches_where(results, |_, _| true)
    }

    fn breaches_where(results: &Results, applies: fn(&Self, &Summary) -> bool) -> Vec<String> {
        let requirements = Self::all_of(results);
        let pairs = results
            .summaries
            .iter()
            .flat_map(|point| requirements.iter().map(move |requirement| (point, requirement)));
        pairs
            .filter(|(point, requirement)| !requirement.is_met_by(point) && applies(requirement, point))
            .map(|(point, requirement)| format!("{} {}", point.title(), requirement.breach_by(point)))
            .collect()
    }

    /// The same for those alone that fail through the way they were measured.
    pub(super) fn doubtful_breaches(results: &Results) -> Vec<String> {
        Self::breaches_where(results, Self::may_be_met_by)
    }

    /// Whether any of them puts a bound on the misses.
    pub(super) fn limit_misses(requirements: &[Self]) -> bool {
        let limits =
            |it: &Self| ["missed", "missed_pct"].contains(&it.column.as_str()) && !it.admits(Some(f64::MAX));
        requirements.iter().any(limits)
    }

    /// A sentence for each point that meets a requirement on its delay amid many misses, or on its age amid
    /// many unseen peers.
    pub fn hollow_passes(results: &Results) -> Vec<String> {
        let requirements = Self::all_of(results);
        let warning = |point: &Summary| {
            let missed = point.number("missed_pct").filter(|share| *share > MANY_MISSES_PCT)?;
            let met =
                listed(requirements.iter().filter(|it| columns::is_delay(&it.column) && it.is_met_by(point)));
            (!met.is_empty()).then(|| {
                format!(
                    "{} meets {met} only in what arrived: it misses {} of its deliveries. To limit that, also require 'missed_pct < 1' or the like",
                    point.title(),
                    percentage(missed)
                )
            })
        };
        let blindness = |point: &Summary| {
            let unseen = point.number("unseen_pct").filter(|share| *share > MANY_MISSES_PCT)?;
            let met =
                listed(requirements.iter().filter(|it| columns::is_age(&it.column) && it.is_met_by(point)));
            (!met.is_empty() && requirements.iter().all(|it| it.column != "unseen_pct")).then(|| {
                format!(
                    "{} meets {met} only in the peers that it shows: {} are unseen. To limit that, also require 'unseen_pct < 1' or the like",
                    point.title(),
                    percentage(unseen)
                )
            })
        };
        let of_misses =
            results.summaries.iter().filter(|_| !Self::limit_misses(&requirements)).filter_map(warning);
        of_misses.chain(results.summaries.iter().filter_map(blindness)).collect()
    }

    /// What keeps a point from meeting all of them: its status, or the first that it misses.
    pub fn obstacle(requirements: &[Self], point: &Summary) -> Option<String> {
        let missed = requirements.iter().find(|requirement| !requirement.is_met_by(point));
        match missed {
            None if has_figures(point) => None,
            // Where the harness was the bottleneck, the scheme is not to blame.
            Some(requirement) if point.status == Status::Ok => Some(requirement.to_string()),
            _ => Some(point.status.to_string()),
        }
    }
}

fn has_figures(point: &Summary) -> bool {
    matches!(point.status, Status::Ok | Status::HarnessLimited)
}
