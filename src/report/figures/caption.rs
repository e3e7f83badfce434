//! What a reader must be told about how the figures came about, from the stored settings.

use super::axis::distinct;
use crate::report::claims::aop::is_calibrated;
use crate::report::columns::Cell;
use crate::report::plot::plain_number;
use crate::report::results::{Results, Summary};

/// A key, the words around its value, and the values at which it plays no part.
type Phrase = (&'static str, &'static str, &'static [&'static str]);

const WORKLOAD: [Phrase; 11] = [
    ("peers", "{} peers", &[]),
    ("world.peers_per_km2", "{} peers per km²", &[]),
    ("world.size", "a world {} m square", &[]),
    ("world.aoi_radius", "AoI {} m", &[]),
    ("events.aoe_radius", "AoE {} m", &[]),
    ("events.rate", "{} events/s per peer", &[]),
    ("in_aop_pct", "{}% inside the AoP", &[]),
    ("events.placement", "events placed {}", &["by-aop"]),
    ("movement.model", "{} movement", &["static"]),
    ("churn.mean_session", "sessions of {} on average", &["off"]),
    ("objects.count", "{} objects", &["0"]),
];
const MODEL: [Phrase; 8] = [
    ("network.latency_matrix.file", "delays from {}", &[]),
    ("network.delay", "{} one way", &[]),
    ("network.jitter", "± {} jitter", &["0s"]),
    ("network.loss_pct", "{}% loss", &["0"]),
    ("network.classes", "uplinks in classes", &[]),
    ("network.uplink", "{} uplinks", &[]),
    ("network.keepalive", "a keep-alive every {} on each link", &["off"]),
    ("server.cost_per_datagram", "{} of server time per datagram", &["0s"]),
];
/// A key, and the key that overrules it.
const OVERRULED: [(&str, &str); 3] = [
    ("world.size", "world.peers_per_km2"),
    ("network.delay", "network.latency_matrix"),
    ("network.uplink", "network.classes"),
];

/// The value that a column has at every point.
fn shared(results: &Results, column: &str) -> Option<Cell> {
    let points: Vec<&Summary> = results.summaries.iter().collect();
    let [value] = <[Cell; 1]>::try_from(distinct(&points, column)).ok()?;
    Some(value).filter(|value| *value != Cell::Empty)
}

/// `190us` as `190 µs`, and `5000` as `5,000`.
fn typeset(value: &Cell) -> String {
    let Cell::Text(text) = value else { return value.number().map(plain_number).unwrap_or_default() };
    let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let is_quantity =
        unit.len() < text.len() && (["s", "ms", "us", "ns"].contains(&unit) || unit.ends_with("bit/s"));
    if is_quantity {
        format!("{}\u{a0}{}", &text[..text.len() - unit.len()], unit.replace("us", "µs"))
    } else {
        text.clone()
    }
}

fn phrases(results: &Results, table: &[Phrase]) -> Vec<String> {
    let phrase = |&(key, words, idle): &Phrase| {
        let is_given =
            |other: &str| results.summaries.iter().any(|point| point.point.setting(other).is_some());
        let is_overruled = OVERRULED.iter().any(|(loser, winner)| *loser == key && is_given(winner));
        let is_real = key == "network.delay" && measuring_node_only(results);
        let value = shared(results, key).filter(|_| !is_overruled && !is_real)?;
        let mark = if is_calibrated(results, key, &value.to_string()) { " (calibrated)" } else { "" };
        (!idle.contains(&value.to_string().as_str())).then(|| words.replace("{}", &typeset(&value)) + mark)
    };
    table.iter().filter_map(phrase).collect()
}

pub(in crate::report) fn measuring_node_only(results: &Results) -> bool {
    results
        .summaries
        .iter()
        .filter_map(|point| point.pooled.as_ref())
        .any(|pooled| pooled.measuring_node_only)
}

/// The engine and the repeats.
pub(in crate::report) fn method(results: &Results) -> String {
    let engine = match (results.manifest.engine.as_str(), &results.manifest.cluster) {
        ("sim", _) => "Simulated",
        (_, None) => "Real processes over UDP on one machine",
        (_, Some(_)) => "Real processes over UDP on a cluster",
    };
    let repeats = || results.summaries.iter().map(|point| point.runs.len());
    let runs = match repeats().min().zip(repeats().max()) {
        None => return format!("{engine}; no run has finished."),
        Some((_, 1)) => "one run a point".into(),
        Some((least, most)) if least == most => format!("{most} runs a point"),
        Some((least, most)) => format!("{least} to {most} runs a point"),
    };
    let timed = |key, words: &str| shared(results, key).map(|span| words.replace("{}", &typeset(&span)));
    let window = [timed("duration", ", of {}"), timed("warmup", " after {} of warm-up")];
    let scope = if measuring_node_only(results) {
        " No delay was emulated, so delays and routes are those at the measuring node alone."
    } else {
        ""
    };
    format!("{engine}; {runs}{}.{scope}", window.into_iter().flatten().collect::<String>())
}

/// The settings that all points share, a sentence for each kind.
pub(in crate::report) fn assumptions(results: &Results) -> Vec<String> {
    let kinds = [("Workload", phrases(results, &WORKLOAD)), ("Assumed", phrases(results, &MODEL))];
    let is_calibrated = kinds[1].1.iter().any(|phrase| phrase.ends_with("(calibrated)"));
    let sentences = kinds.iter().filter(|(_, parts)| !parts.is_empty());
    let mut sentences: Vec<_> =
        sentences.map(|(kind, parts)| format!("{kind}: {}.", parts.join(", "))).collect();
    if is_calibrated {
        sentences.push(
            "Calibrated values are not in the AoP paper: they were fitted to the overloads that it reports, and apply to all schemes alike.".into(),
        );
    }
    sentences
}
