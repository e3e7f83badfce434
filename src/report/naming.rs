//! What settings, columns and points are called in figures and sentences.

use super::columns::{self, Field};
use super::results::{Summary, column_of_key};
use crate::units::{Bandwidth, Span};
use crate::words::plain_number;

/// Stands for a column where nothing is swept: each point then goes by its title.
pub(super) const POINT: &str = "";

/// Keys that have a plain number need their unit here.
const KEY_TITLES: &[(&str, &str)] = &[
    (POINT, ""),
    ("scheme", "Scheme"),
    ("peers", "Number of peers"),
    ("seed", "Seed"),
    ("in_aop_pct", "Events inside the AoP (%)"),
    ("world.size", "Side of the world (m)"),
    ("world.peers_per_km2", "Peers per km²"),
    ("world.aoi_radius", "AoI radius (m)"),
    ("world.aoi_spread_pct", "Spread of AoI radii (± %)"),
    ("events.placement", "Where events happen"),
    ("events.rate", "Events per peer per second"),
    ("events.bytes", "Size of an event (bytes)"),
    ("events.aoe_radius", "AoE radius (m)"),
    ("events.aoe_spread_pct", "Spread of AoE radii (± %)"),
    ("events.reliable_pct", "Events that must arrive (%)"),
    ("positions.rate", "Position reports per peer per second"),
    ("positions.bytes", "Size of a position report (bytes)"),
    ("network.delay", "One-way delay"),
    ("network.jitter", "Jitter"),
    ("network.loss_pct", "Datagram loss (%)"),
    ("network.uplink", "Peer uplink"),
    ("network.downlink", "Peer downlink"),
    ("network.loss_burst", "Mean spell of loss"),
    ("network.queue_limit", "Longest wait in a queue"),
    ("network.nat", "Kind of NAT"),
    ("network.nat_timeout", "Life of an idle mapping"),
    ("network.latency_matrix.server_site", "The server's site"),
    ("server.uplink", "Server uplink"),
    ("server.cost_per_kilobyte", "Server time per kilobyte"),
    ("schemes.tick.rate", "Ticks per second"),
    ("schemes.tick.cell", "Side of a cell (m)"),
    ("schemes.tick.budget", "Budget for each client"),
    ("network.burst_bytes", "Burst allowance (bytes)"),
    ("network.keepalive", "Keep-alive period"),
    ("server.cost_per_datagram", "Server time per datagram"),
    ("movement.model", "Movement"),
    ("movement.speed", "Speed (m/s)"),
    ("movement.hotspots.share_pct", "Peers in hotspots (%)"),
    ("movement.hotspots.radius", "Radius of a hotspot (m)"),
    ("movement.hotspots.count", "Number of hotspots"),
    ("churn.mean_session", "Mean session"),
    ("churn.grace", "A newcomer's grace"),
    ("churn.crash_pct", "Departures that are crashes (%)"),
    ("objects.count", "Number of objects"),
    ("objects.update_rate", "Object updates per peer per second"),
    ("objects.trade_rate", "Trades per peer per second"),
];

/// With its unit, where the column's values are plain numbers.
pub(super) fn title_of(column: &str) -> String {
    let measured = columns::find(column).map(|column| &*column.label);
    let known = measured.or(KEY_TITLES.iter().find(|(key, _)| *key == column).map(|(_, title)| *title));
    known.map(String::from).unwrap_or_else(|| {
        let words = match column.splitn(3, '.').collect::<Vec<_>>()[..] {
            ["schemes" | "programs" | "targets", owner, _] => format!("{} of {owner}", spelled_out(column)),
            _ => spelled_out(column),
        };
        words.chars().take(1).flat_map(char::to_uppercase).chain(words.chars().skip(1)).collect()
    })
}

/// A column's name for the middle of a sentence, and what follows its values, such as ` ms` or `%`.
pub(super) fn name_and_unit(column: &str) -> (String, String) {
    let title = title_of(column);
    let (name, unit) = title.strip_suffix(')').and_then(|it| it.rsplit_once(" (")).unwrap_or((&title, ""));
    let name = name.chars().take(1).flat_map(char::to_lowercase).chain(name.chars().skip(1)).collect();
    (name, if unit.is_empty() || unit.starts_with('%') { unit.into() } else { format!(" {unit}") })
}

/// A key that has no words of its own, without its dots and underscores, and without the scheme that it is of.
fn spelled_out(key: &str) -> String {
    let own = match key.splitn(3, '.').collect::<Vec<_>>()[..] {
        ["schemes" | "programs" | "targets", _, parameter] => parameter.trim_start_matches("params."),
        _ => key,
    };
    own.replace("_pct", " (%)").replace(['.', '_'], " ")
}

/// Whether they are one value, however it was written.
pub(super) fn is_same(a: &Field, b: &Field) -> bool {
    a == b || quantity(a).is_some_and(|it| Some(it) == quantity(b))
}

/// A number, or a duration in milliseconds, or a bandwidth in kbit/s; and that unit.
pub(super) fn quantity(field: &Field) -> Option<(f64, &'static str)> {
    let Field::Text(text) = field else { return Some((field.number()?, "")) };
    let limited = text.parse::<Bandwidth>().ok().filter(|rate| *rate != Bandwidth::UNLIMITED);
    let rate = limited.map(|rate| (rate.as_bits_per_second() as f64 / 1e3, "kbit/s"));
    rate.or(text.parse::<Span>().ok().map(|span| (span.as_millis_f64(), "ms")))
}

/// A column's values, in the order in which they first come.
pub(super) fn distinct(points: &[&Summary], column: &str) -> Vec<Field> {
    unique(points.iter().map(|point| value_of(point, column)))
}

/// The same, at the points to which the column applies.
pub(super) fn given_values(points: &[&Summary], column: &str) -> Vec<Field> {
    distinct(points, column).into_iter().filter(|value| *value != Field::Empty).collect()
}

/// Each once, in the order in which they first come.
pub(super) fn unique<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

/// In rising order, with words such as `unlimited` last.
pub(super) fn sort_by_size(values: &mut [Field]) {
    let size = |value: &Field| quantity(value).map_or(f64::MAX, |(number, _)| number);
    values.sort_by(|a, b| size(a).total_cmp(&size(b)));
}

pub(super) fn value_of(point: &Summary, column: &str) -> Field {
    if column == POINT { Field::Text(name_of(point)) } else { point.field(column) }
}

/// Such as `250 peers`, `member updates batched` or `with aggregators`.
pub(super) fn in_words(column: &str, value: &Field) -> String {
    match (column, value.to_string().as_str()) {
        (POINT | "scheme", name) => name.into(),
        ("seed", seed) => format!("seed {seed}"),
        ("positions.share", "true") => "positions shared".into(),
        ("positions.share", _) => "positions not shared".into(),
        ("churn.mean_session", "off") => "no churn".into(),
        (_, "true") => format!("with {}", spelled_out(column)),
        (_, "false") => format!("without {}", spelled_out(column)),
        _ => {
            phrase_for(column, value).unwrap_or_else(|| format!("{} {}", spelled_out(column), typeset(value)))
        }
    }
}

/// The point's scheme and its values in those of these columns that apply to it, such as `aop (250 peers)`.
pub(super) fn name_by<'c>(point: &Summary, columns: impl Iterator<Item = &'c str>) -> String {
    let values = columns.filter(|column| *column != "scheme").map(|column| (column, point.field(column)));
    let words =
        values.filter(|(_, value)| *value != Field::Empty).map(|(column, value)| in_words(column, &value));
    match words.collect::<Vec<_>>().join(", ") {
        words if words.is_empty() => point.field("scheme").to_string(),
        words => format!("{} ({words})", point.field("scheme")),
    }
}

pub(super) fn name_of(point: &Summary) -> String {
    name_by(point, point.point.assigned.iter().map(|key| column_of_key(key)))
}

/// A key, the words around its value, and the values at which it plays no part.
pub(super) type Phrase = (&'static str, &'static str, &'static [&'static str]);

pub(super) const WORKLOAD: &[Phrase] = &[
    ("peers", "{} peers", &[]),
    ("world.peers_per_km2", "{} peers per km²", &[]),
    ("world.size", "a world {} m square", &[]),
    ("world.aoi_radius", "AoI radius {} m", &[]),
    ("events.aoe_radius", "AoE radius {} m", &[]),
    ("events.rate", "{} events/s per peer", &[]),
    ("events.bytes", "{} bytes an event", &[]),
    ("events.aoe_spread_pct", "AoE radii ± {}%", &["0"]),
    ("events.reliable_pct", "{}% of the events reliable", &["0"]),
    ("in_aop_pct", "{}% inside the AoP", &[]),
    ("events.placement", "events placed {}", &["by-aop"]),
    ("positions.share", "{}", &["false"]),
    ("positions.rate", "{} position reports/s per peer", &["4"]),
    ("movement.model", "{} movement", &["static", "trace"]),
    ("movement.speed", "a speed of {} m/s", &[]),
    ("movement.hotspots.share_pct", "{}% in hotspots", &[]),
    ("movement.hotspots.radius", "hotspots of radius {} m", &[]),
    ("movement.trace.file", "tracks from {}", &[]),
    ("churn.mean_session", "mean sessions of {}", &["off"]),
    ("churn.crash_pct", "{}% leaving by a crash", &["0"]),
    ("churn.grace", "newcomers counted after {}", &[]),
    ("objects.count", "{} objects", &["0"]),
    ("objects.update_rate", "{} object updates/s per peer", &["0"]),
    ("objects.trade_rate", "{} trades/s per peer", &["0"]),
];
pub(super) const MODEL: &[Phrase] = &[
    ("network.latency_matrix.file", "delays from {}", &[]),
    ("network.latency_matrix.sites", "stated delays between {}", &[]),
    ("network.latency_matrix.server_site", "the server at {}", &[]),
    ("network.latency_matrix.measuring_site", "the measuring node at {}", &[]),
    ("network.latency_matrix.peer_sites", "peers at {}", &[]),
    ("network.delay", "{} one way", &[]),
    ("network.jitter", "± {} jitter", &["0s"]),
    ("network.loss_pct", "{}% loss", &["0"]),
    ("network.loss_burst", "loss in spells of {}", &["off"]),
    ("network.classes", "uplinks of {}", &[]),
    ("network.uplink", "{} uplinks", &[]),
    ("network.downlink", "{} downlinks", &["unlimited"]),
    ("network.nat", "{} NAT", &["none"]),
    ("network.queue_limit", "queues of at most {}", &["60s"]),
    ("network.burst_bytes", "a burst allowance of {} bytes", &[]),
    ("network.keepalive", "a keep-alive every {} on each link", &["off"]),
    ("server.cost_per_datagram", "{} of server time per datagram", &["0s"]),
    ("server.cost_per_kilobyte", "{} of server time per kilobyte", &["0s"]),
    ("server.uplink", "a server uplink of {}", &["unlimited"]),
];

/// `190us` as `190 µs`, `1500ms` as `1.5 s`, and `5000` as `5,000`.
pub(super) fn typeset(value: &Field) -> String {
    let (number, unit) = match quantity(value) {
        None => return value.to_string(),
        Some((number, "")) => return plain_number(number),
        Some((ms, "ms")) if ms >= 1e3 => (ms / 1e3, "s"),
        Some((ms, "ms")) if ms < 1.0 && ms > 0.0 => (ms * 1e3, "µs"),
        Some((kbps, "kbit/s")) if kbps >= 1e3 => (kbps / 1e3, "Mbit/s"),
        Some(quantity) => quantity,
    };
    format!("{}\u{a0}{unit}", plain_number(number))
}

/// A setting in words, if there are any for it.
fn phrase_for(key: &str, value: &Field) -> Option<String> {
    let (_, words, _) = WORKLOAD.iter().chain(MODEL).find(|phrase| phrase.0 == key)?;
    (*value != Field::text("off")).then(|| words.replace("{}", &typeset(value)))
}
