//! Conditions on a point's columns, such as `p99_ms < 100`, or on those of one phase, such as `hold: p99_ms < 100`.

use std::fmt;
use std::str::FromStr;

use super::results::{IN_PHASE, Results, Summary};
use crate::measure::Status;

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
    pub phase: Option<String>,
    pub column: String,
    comparison: Comparison,
    pub limit: f64,
}

impl FromStr for Requirement {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || {
            format!(
                "{text:?} is no requirement; write a column, one of < <= > >= == != and a plain number, as in \"p99_ms < 100\", or for one phase \"hold: p99_ms < 100\""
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
        let (phase, column) =
            column.split_once(':').map_or((None, column), |(phase, column)| (Some(phase), column));
        let name =
            |name: &str| Some(name.trim().to_owned()).filter(|name| !name.is_empty()).ok_or_else(malformed);
        Ok(Self { phase: phase.map(name).transpose()?, column: name(column)?, comparison, limit })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.heading(), self.comparison.0, self.limit)
    }
}

impl Requirement {
    /// What a requirement can name besides the measured columns.
    pub(super) const SETTINGS: [&str; 3] = ["peers", "in_aop_pct", "repeats"];

    /// Those that the results were run under.
    pub fn all_of(results: &Results) -> Vec<Self> {
        results.manifest.require.iter().filter_map(|text| text.parse().ok()).collect()
    }

    /// Its column, with its phase if it has one.
    pub(super) fn heading(&self) -> String {
        self.phase.as_ref().map_or(self.column.clone(), |phase| format!("{phase}{IN_PHASE}{}", self.column))
    }

    /// What it judges of a point. No phase makes up for a failed run or a crash.
    pub(super) fn subject<'p>(&self, point: &'p Summary) -> &'p Summary {
        let phase =
            self.phase.as_ref().filter(|_| ![Status::Failed, Status::Crashed].contains(&point.status()));
        phase.and_then(|name| point.phase_named(name)).unwrap_or(point)
    }

    /// `None` for one that asks for equality, or the lack of it, unless that is to have none of something.
    pub(super) fn is_upper_limit(&self) -> Option<bool> {
        match self.sign() {
            "<" | "<=" => Some(true),
            ">" | ">=" => Some(false),
            sign => (sign != "!=" && self.limit == 0.0).then_some(true),
        }
    }

    pub(super) fn sign(&self) -> &'static str {
        self.comparison.0
    }

    pub(super) fn admits(&self, value: f64) -> bool {
        self.comparison.1(&value, &self.limit)
    }

    /// The headings of the measured columns that they name, so that a table shows what was asked about.
    pub(super) fn headings(requirements: &[Self]) -> Vec<String> {
        requirements.iter().filter(|it| !Self::SETTINGS.contains(&&*it.column)).map(Self::heading).collect()
    }
}
