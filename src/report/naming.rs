//! What settings, columns and points are called in figures and sentences.

use itertools::Itertools;

use super::columns::{self, Field};
use super::results::Summary;
use crate::units::{Bandwidth, Span};
use crate::words::plain_number;

/// Stands for a column where nothing is swept: each point then goes by its title.
pub(super) const POINT: &str = "";

/// The titles of the keys that no caption states.
const OTHER_TITLES: &[(&str, &str)] = &[
    ("scheme", "Scheme"),
    ("seed", "Seed"),
    ("from_s", "From (s)"),
    ("to_s", "To (s)"),
    ("world.aoi_spread_pct", "Spread of AoI radii (± %)"),
    ("positions.bytes", "Size of a position report (bytes)"),
    ("network.nat_timeout", "Life of an idle mapping"),
    ("schemes.tick.rate", "Ticks per second"),
    ("schemes.tick.cell", "Side of a cell (m)"),
    ("schemes.tick.budget", "Budget for each client"),
    ("movement.hotspots.count", "Number of hotspots"),
];

/// With its unit, where the column's values are plain numbers.
pub(super) fn title_of(column: &str) -> String {
    let stated = WORKLOAD.iter().chain(MODEL).map(|it| (it.key, it.title));
    let mut titles = stated.chain(OTHER_TITLES.iter().copied());
    let of_key = titles.find(|(key, title)| *key == column && !title.is_empty()).map(|(_, title)| title);
    if let Some(title) = columns::find(column).map(|column| &*column.label).or(of_key) {
        return title.into();
    }
    let owner = parameter(column).map(|(owner, _)| format!(" of {owner}")).unwrap_or_default();
    let words = spelled_out(column) + &owner;
    words.chars().take(1).flat_map(char::to_uppercase).chain(words.chars().skip(1)).collect()
}

/// Where a key is a parameter of a scheme, a program or a target: the name of that, and the rest of the key.
fn parameter(key: &str) -> Option<(&str, &str)> {
    let (table, owner, rest) = key.splitn(3, '.').collect_tuple()?;
    ["schemes", "programs", "targets"].contains(&table).then_some((owner, rest))
}

/// Whether a column chooses a design, and not the world in which it is tried.
pub(super) fn is_design(column: &str) -> bool {
    ["scheme", "schemes", "programs", "targets"].contains(&column.split('.').next().unwrap_or_default())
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
    let own = parameter(key).map_or(key, |(_, rest)| rest.trim_start_matches("params."));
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

/// The items that share each key, in the order in which the keys first come.
pub(super) fn grouped<T, K: PartialEq>(items: Vec<T>, key_of: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key_of(&item);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, members)) => members.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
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
        ("schemes.vsm.aggregators_move", "true") => "moving aggregators".into(),
        ("schemes.vsm.aggregators_move", _) => "fixed aggregators".into(),
        ("schemes.aop.coordinator" | "schemes.server.coordinator", "superpeers") => "on superpeers".into(),
        ("schemes.aop.coordinator" | "schemes.server.coordinator", _) => "central".into(),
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
    let given = values.filter(|(_, value)| *value != Field::Empty);
    match given.map(|(column, value)| in_words(column, &value)).join(", ") {
        words if words.is_empty() => point.field("scheme").to_string(),
        words => format!("{} ({words})", point.field("scheme")),
    }
}

pub(super) fn name_of(point: &Summary) -> String {
    name_by(point, point.assigned())
}

/// A key that captions state.
pub(super) struct Setting {
    pub key: &'static str,
    /// Empty where the key, spelled out, will do. One whose value is a plain number needs its unit here.
    title: &'static str,
    /// The words around its value.
    pub words: &'static str,
    /// The values at which it plays no part.
    pub idle: &'static [&'static str],
}

const fn setting(
    key: &'static str,
    title: &'static str,
    words: &'static str,
    idle: &'static [&'static str],
) -> Setting {
    Setting { key, title, words, idle }
}

#[rustfmt::skip]
pub(super) const WORKLOAD: &[Setting] = &[
    setting("peers", "Number of peers", "{} peers", &[]),
    setting("world.peers_per_km2", "Peers per km²", "{} peers per km²", &[]),
    setting("world.size", "Side of the world (m)", "a world {} m square", &[]),
    setting("world.aoi_radius", "AoI radius (m)", "AoI radius {} m", &[]),
    setting("world.aoi_angle", "Angle of the AoI (degrees)", "view cones of {}°", &["360"]),
    setting("movement.turn_rate", "Turning rate (degrees/s)", "turning at {}°/s", &[]),
    setting("events.aoe_radius", "AoE radius (m)", "AoE radius {} m", &[]),
    setting("events.rate", "Events per peer per second", "{} events/s per peer", &[]),
    setting("events.bytes", "Size of an event (bytes)", "{} bytes an event", &[]),
    setting("events.aoe_spread_pct", "Spread of AoE radii (± %)", "AoE radii ± {}%", &["0"]),
    setting("events.reliable_pct", "Events that must arrive (%)", "{}% of the events reliable", &["0"]),
    setting("in_aop_pct", "Events inside the AoP (%)", "{}% inside the AoP", &[]),
    setting("events.placement", "Where events happen", "events placed {}", &["by-aop"]),
    setting("positions.share", "", "{}", &["false"]),
    setting("positions.rate", "Position reports per peer per second", "{} position reports/s per peer", &["4"]),
    setting("movement.model", "Movement", "{} movement", &["static", "trace"]),
    setting("movement.speed", "Speed (m/s)", "a speed of {} m/s", &[]),
    setting("movement.hotspots.share_pct", "Peers in hotspots (%)", "{}% in hotspots", &[]),
    setting("movement.hotspots.radius", "Radius of a hotspot (m)", "hotspots of radius {} m", &[]),
    setting("movement.hotspots.speed", "Speed of a hotspot (m/s)", "hotspots that travel at {} m/s", &["0"]),
    setting("movement.trace.file", "", "tracks from {}", &[]),
    setting("churn.mean_session", "Mean session", "mean sessions of {}", &["off"]),
    setting("churn.crash_pct", "Departures that are crashes (%)", "{}% leaving by a crash", &["0"]),
    setting("churn.grace", "A newcomer's grace", "newcomers counted after {}", &[]),
    setting("objects.count", "Number of objects", "{} objects", &["0"]),
    setting("objects.update_rate", "Object updates per peer per second", "{} object updates/s per peer", &["0"]),
    setting("objects.trade_rate", "Trades per peer per second", "{} trades/s per peer", &["0"]),
];
#[rustfmt::skip]
pub(super) const MODEL: &[Setting] = &[
    setting("network.latency_matrix.file", "", "delays from {}", &[]),
    setting("network.latency_matrix.sites", "", "stated delays between {}", &[]),
    setting("network.latency_matrix.server_site", "The server's site", "the server at {}", &[]),
    setting("network.latency_matrix.measuring_site", "", "the measuring node at {}", &[]),
    setting("network.latency_matrix.peer_sites", "", "peers at {}", &[]),
    setting("network.delay", "One-way delay", "{} one way", &[]),
    setting("network.jitter", "Jitter", "± {} jitter", &["0s"]),
    setting("network.loss_pct", "Datagram loss (%)", "{}% loss", &["0"]),
    setting("network.loss_burst", "Mean spell of loss", "loss in spells of {}", &["off"]),
    setting("network.classes", "", "uplinks of {}", &[]),
    setting("network.uplink", "Peer uplink", "{} uplinks", &[]),
    setting("network.downlink", "Peer downlink", "{} downlinks", &["unlimited"]),
    setting("network.nat", "Kind of NAT", "{} NAT", &["none"]),
    setting("network.queue_limit", "Longest wait in a queue", "queues of at most {}", &["60s"]),
    setting("network.burst_bytes", "Burst allowance (bytes)", "a burst allowance of {} bytes", &[]),
    setting("network.keepalive", "Keep-alive period", "a keep-alive every {} on each link", &["off"]),
    setting("server.cost_per_datagram", "Server time per datagram", "{} of server time per datagram", &["0s"]),
    setting("server.cost_per_kilobyte", "Server time per kilobyte", "{} of server time per kilobyte", &["0s"]),
    setting("server.uplink", "Server uplink", "a server uplink of {}", &["unlimited"]),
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
    let Setting { words, .. } = WORKLOAD.iter().chain(MODEL).find(|setting| setting.key == key)?;
    (*value != Field::text("off")).then(|| words.replace("{}", &typeset(value)))
}
