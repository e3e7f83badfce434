//! Numbers and lists as sentences have them.

/// A number for people to read: no exponent, no trailing zeros, and commas between thousands.
pub(crate) fn plain_number(value: f64) -> String {
    let digits = format!("{:.6}", value.abs());
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let thousands = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>();
    let text = format!("{}.{fraction}", thousands.join(","));
    let text = text.trim_end_matches('0').trim_end_matches('.');
    if value < 0.0 && text != "0" { format!("−{text}") } else { text.into() }
}

/// To three significant digits, or to all those before its point.
pub(crate) fn significant(value: f64) -> f64 {
    let decimals = (2.0 - libm::log10(value.abs()).floor()).clamp(0.0, 12.0);
    (value * libm::exp10(decimals)).round() / libm::exp10(decimals)
}

/// The same, for a reader. A value that a user may type back has no commas, and needs [`significant`] alone.
pub(crate) fn rounded(value: f64) -> String {
    plain_number(significant(value))
}

/// A part of a whole in percent, which is 100% only if it is all.
pub(crate) fn share(part: u64, whole: u64) -> String {
    percentage(part as f64 * 100.0 / whole as f64)
}

pub(crate) fn percentage(percent: f64) -> String {
    if (99.95..100.0).contains(&percent) { "over 99.9%".into() } else { format!("{}%", rounded(percent)) }
}

/// `a`, `a and b`, or `a, b and c`.
pub(crate) fn listed(parts: impl IntoIterator<Item = impl ToString>) -> String {
    let parts: Vec<String> = parts.into_iter().map(|part| part.to_string()).collect();
    match parts.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => parts.concat(),
    }
}

pub(crate) fn counted(count: f64, one: &str, many: &str) -> String {
    format!("{} {}", plain_number(count), if count == 1.0 { one } else { many })
}

/// The same for a thing whose plural takes an s.
pub(crate) fn several(count: usize, thing: &str) -> String {
    counted(count as f64, thing, &format!("{thing}s"))
}
