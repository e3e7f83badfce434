//! Brings what an earlier format stored up to the current one, as it is read. Format 1 knew the built-in schemes.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::measure::{DeliveryTally, MetricTally, Overload, Resource, Unexplained};
use crate::protocol::{Merge, Metric};
use crate::units::Span;

pub(super) fn upgrade_manifest(manifest: &mut Value) {
    if let Some(manifest) = manifest.as_object_mut() {
        let schemes = [
            ("aop", "Areas of Propagation (AoP)"),
            ("server", "client/server"),
            ("p2p", "full peer-to-peer"),
            ("vsm", "Voronoi State Management"),
        ];
        manifest.entry("schemes").or_insert(json!(schemes));
        manifest.entry("metrics").or_insert(json!(metrics_of_format_1()));
    }
}

fn metrics_of_format_1() -> [Metric; 3] {
    let for_want_of_peers = "the server did most of the aggregating, for want of capable peers";
    [
        Metric::new("aop_members_mean", Merge::Last).label("Mean AoP size").unit("members"),
        Metric::new("aggregators_max", Merge::Peak).label("Most aggregators at one time"),
        Metric::new("server_aggregated_pct", Merge::Mean)
            .label("Aggregated by the server")
            .unit("%")
            .warn_above(50.0, for_want_of_peers),
    ]
}

fn tallies_of_format_1(measured: &Value) -> [MetricTally; 3] {
    let number = |pointer: &str| measured.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let seconds = measured.pointer("/awareness/aggregators").and_then(Value::as_array).into_iter().flatten();
    let [members, aggregators, by_server] = metrics_of_format_1();
    let mean =
        |metric, sum: u64, count| MetricTally { metric, sum: sum as f64, count, most: None, absence: None };
    [
        mean(members, number("/aop_members/members"), number("/aop_members/peers")),
        MetricTally { most: seconds.filter_map(Value::as_f64).reduce(f64::max), ..mean(aggregators, 0, 0) },
        mean(by_server, number("/awareness/aggregated_by_server") * 100, number("/awareness/aggregated")),
    ]
}

/// A resumed folder holds records of several formats, so each is known by its own fields.
pub(super) fn upgrade_record(record: &mut Value) {
    let cost = record.pointer("/point/settings/server/cost_per_datagram").and_then(span).unwrap_or_default();
    let is_plain = is_plain_world(&record["point"]["settings"]);
    let Some(measured) = record.get_mut("measurements").filter(|it| it.is_object()) else { return };
    if measured.get("overloads").is_none() {
        measured["overloads"] = json!(overloads_of_format_1(measured, cost));
    }
    if measured.get("metrics").is_none() {
        measured["metrics"] = json!(tallies_of_format_1(measured));
    }
    if measured.get("unexplained").is_none() {
        measured["unexplained"] = json!(unexplained_of_format_2(measured, is_plain));
    }
}

/// Whether no loss, newcomer or start can explain what is missing.
fn is_plain_world(settings: &Value) -> bool {
    let network = &settings["network"];
    let mut legs = network["classes"].as_array().into_iter().flatten().chain([network]);
    legs.all(|leg| leg["loss_pct"].as_f64().unwrap_or(0.0) == 0.0)
        && settings["churn"]["mean_session"] == "off"
        && settings["movement"]["model"] != "trace"
        && span(&settings["warmup"]) >= Some(Span::from_secs(1))
}

/// Format 2 did not look for what explains each miss. So only those count that nothing could have explained, and a
/// real server's as they did then.
fn unexplained_of_format_2(measured: &Value, is_plain: bool) -> Unexplained {
    let mut unexplained = Unexplained::default();
    let number = |pointer: &str| measured.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    if is_plain || measured["target"].is_object() {
        let deliveries = DeliveryTally::deserialize(measured).unwrap_or_default();
        let known = deliveries.known_misses.map_or(u64::MAX, |known| known.unfinished + known.lost);
        unexplained.missed.all = deliveries.missed().saturating_sub(known);
    }
    if is_plain && measured["ages"].is_object() {
        unexplained.unseen.all = number("/awareness/neighbours").saturating_sub(number("/awareness/known"));
        unexplained.ghosts.all = number("/awareness/ghosts");
    }
    unexplained
}

fn span(value: &Value) -> Option<Span> {
    value.as_str()?.parse().ok()
}

/// Format 1 counted the deliveries that growing queues held up. That verdict is kept for the uplinks, whose
/// offered load it does not have. The server's follows from its datagrams.
fn overloads_of_format_1(measured: &Value, cost: Span) -> Vec<Overload> {
    let number = |field: &str| measured[field].as_u64().unwrap_or(0);
    let window = span(&measured["window"]).unwrap_or_default();
    let load = (cost * number("server_datagrams")).as_secs_f64() / window.as_secs_f64();
    let (by_server, by_uplinks) = (number("held_by_server"), number("held_by_uplinks"));
    let was_saturated = (by_server + by_uplinks) * 100 > number("expected");
    let was_the_server = was_saturated && (by_server * 100 > number("expected") || by_server >= by_uplinks);
    let server = Overload {
        resource: Resource::ServerQueue,
        queues: 1,
        load: (load > 1.0).then_some(load),
        backlog: None,
    };
    let uplinks = Overload { resource: Resource::Uplink, queues: 1, load: None, backlog: None };
    let found = [(was_the_server || load > 1.0, server), (was_saturated && !was_the_server, uplinks)];
    found.into_iter().filter(|(applies, _)| *applies).map(|(_, overload)| overload).collect()
}
