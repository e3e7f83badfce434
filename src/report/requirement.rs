//! Conditions on a point's columns, such as `p99_ms < 100`.

use std::fmt;
use std::str::FromStr;

use super::results::Results;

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

    pub(super) fn sign(&self) -> &'static str {
        self.comparison.0
    }

    pub(super) fn admits(&self, value: f64) -> bool {
        self.comparison.1(&value, &self.limit)
    }

    /// Adds the measured columns that they name, so that a table shows what was asked about.
    pub(super) fn add_columns<'q>(requirements: &'q [Self], names: &mut Vec<&'q str>) {
        for name in requirements.iter().map(|requirement| requirement.column.as_str()) {
            if !Self::SETTINGS.contains(&name) && !names.contains(&name) {
                names.push(name);
            }
        }
    }
}
