//! Brings a record of an earlier format up to the current one. The stored file is never changed.

use serde_json::{Value, json};

use crate::measure::{Overload, Resource};
use crate::units::Span;

/// A resumed folder holds records of several formats, so each is known by its own fields.
pub(super) fn upgrade(record: &mut Value) {
    let cost = record.pointer("/point/settings/server/cost_per_datagram").and_then(span).unwrap_or_default();
    if let Some(measured) = record.get_mut("measurements").filter(|it| it.get("held_by_server").is_some()) {
        measured["overloads"] = json!(overloads_of_format_1(measured, cost));
    }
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
    let server = Overload { resource: Resource::ServerQueue, queues: 1, load: (load > 1.0).then_some(load) };
    let uplinks = Overload { resource: Resource::Uplink, queues: 1, load: None };
    let found = [(was_the_server || load > 1.0, server), (was_saturated && !was_the_server, uplinks)];
    found.into_iter().filter(|(applies, _)| *applies).map(|(_, overload)| overload).collect()
}
