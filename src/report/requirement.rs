//! Conditions on a point's columns, such as `p99_ms < 100`.

use std::fmt;
use std::str::FromStr;

use super::columns::{self, COLUMNS};
use super::results::{Results, Summary};
use crate::keys;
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
        let column = column.trim();
        if columns::position(column).is_none() && !["peers", "in_aop_pct", "repeats"].contains(&column) {
            return Err(keys::unknown("column", column, COLUMNS.iter().map(|column| column.name)));
        }
        Ok(Self { column: column.into(), comparison, limit })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.column, self.comparison.0, self.limit)
    }
}

impl Requirement {
    /// Those that the results were run under.
    pub fn all_of(results: &Results) -> Vec<Self> {
        results.manifest.require.iter().filter_map(|text| text.parse().ok()).collect()
    }

    /// A failed, empty or saturated point meets nothing, and nor does an empty cell.
    pub fn is_met_by(&self, point: &Summary) -> bool {
        has_figures(point)
            && point.number(&self.column).is_some_and(|value| self.comparison.1(&value, &self.limit))
    }

    /// Adds the measured columns that they name, so that a table shows what was asked about.
    pub(super) fn add_columns<'q>(requirements: &'q [Self], names: &mut Vec<&'q str>) {
        for name in requirements.iter().map(|requirement| requirement.column.as_str()) {
            if columns::position(name).is_some() && !names.contains(&name) {
                names.push(name);
            }
        }
    }

    /// What to say of a point that does not meet it, after the point's name.
    pub(super) fn breach_by(&self, point: &Summary) -> String {
        let found = match point.number(&self.column) {
            _ if !has_figures(point) => format!("it is {}", point.status),
            Some(value) => format!("it has {value}"),
            None if self.column == "server_cpu_pct" => {
                "that was not measured, which takes --engine live".into()
            }
            None => "that was not measured".into(),
        };
        format!("does not meet {self}: {found}")
    }

    /// A sentence for each requirement that a point does not meet.
    pub fn breaches(results: &Results) -> Vec<String> {
        let requirements = Self::all_of(results);
        let pairs = results
            .summaries
            .iter()
            .flat_map(|point| requirements.iter().map(move |requirement| (point, requirement)));
        pairs
            .filter(|(point, requirement)| !requirement.is_met_by(point))
            .map(|(point, requirement)| format!("{} {}", point.title(), requirement.breach_by(point)))
            .collect()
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
