//! Pieces of sentences.

use super::plot::{plain_number, rounded};
use super::results::Summary;

/// `a`, `a and b`, or `a, b and c`.
pub(super) fn listed(parts: impl IntoIterator<Item = impl ToString>) -> String {
    let parts: Vec<String> = parts.into_iter().map(|part| part.to_string()).collect();
    match parts.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => parts.concat(),
    }
}

pub(super) fn counted(count: f64, one: &str, many: &str) -> String {
    format!("{} {}", plain_number(count), if count == 1.0 { one } else { many })
}

pub(super) fn points(count: usize) -> String {
    counted(count as f64, "point", "points")
}

/// A point's value in a column, rounded.
pub(super) fn figure(point: &Summary, column: &str) -> String {
    point.number(column).map(rounded).unwrap_or_default()
}
