//! One update's way, hop by hop.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::clue::{fate, metres};
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::measure::{Cause, Receiver, Step, Trail};
use crate::protocol::Loss;
use crate::units::Time;
use crate::words::{counted, several};

/// Of a program's log, at one step.
const MOST_LOGGED: usize = 10;

fn place(point: Point) -> String {
    let (x, y) = point.as_metres();
    format!("({x:.2}, {y:.2})")
}

fn step(now: Time, node: NodeId, step: Step) -> String {
    match step {
        Step::Sent { to, leaves, arrives } if leaves > now => {
            format!("sends it to {to}: queued until {leaves}, and due there at {arrives}")
        }
        Step::Sent { to, arrives, .. } => format!("sends it to {to}: due there at {arrives}"),
        Step::Lost { to, loss: Loss::NodeGone } if to == node => "is gone when a copy comes".into(),
        Step::Lost { to, loss: Loss::QueueFull } if to == node => {
            "drops a copy that comes, since its queue is full".into()
        }
        Step::Lost { to, loss: Loss::GivenUp } => format!("gives up on reaching {to}"),
        Step::Lost { to, loss: Loss::NodeGone } => {
            format!("sends it to {to}: it is gone before that has left its queue")
        }
        Step::Lost { to, loss: Loss::QueueFull } => {
            format!("sends it to {to}: dropped, since its queue is full")
        }
        Step::Lost { to, loss: Loss::Link } => format!("sends it to {to}: lost on the link"),
        Step::Lost { to, loss: Loss::Fault } => format!("sends it to {to}: cut by a planned fault"),
        Step::Held { from } => format!("gets it from {from}"),
        Step::Delivered { from } => format!("delivers it, as it came from {from}"),
        Step::DeliveredAgain { from } => format!("delivers it a second time, as it came from {from}"),
        Step::DeliveredUnneeded { from } => format!("delivers it unneeded, as it came from {from}"),
        Step::UnderWay { to } if to == node => "still has it in a queue when the run ends".into(),
        Step::UnderWay { to } => format!("still has it under way to {to} when the run ends"),
    }
}

fn outcome(trail: &Trail, &Receiver { peer, position, aoi_radius, miss }: &Receiver) -> String {
    let fate = match miss {
        None => "got it".into(),
        Some((Cause::NeverSent, holder)) if holder == peer => {
            "missed it: it had a copy, and never delivered that".into()
        }
        Some((Cause::NeverSent, holder)) => {
            format!("missed it: never sent by {holder}, the last node that held it")
        }
        Some((cause, _)) => format!("missed it: {}", fate(cause, false)),
    };
    let (distance, reach) = (position.distance(trail.effect.centre), aoi_radius + trail.effect.radius);
    format!(
        "{peer} {fate}. It stood at {}, {} from the event, and is concerned up to {}.",
        place(position),
        metres(distance),
        metres(reach)
    )
}

/// With a `receiver`, it leaves out the copies for other peers that pass nothing on. `log` is a node program's.
pub(crate) fn trail(trail: &Trail, receiver: Option<NodeId>, log: &str) -> String {
    let Trail { event, due, effect, steps, receivers, .. } = trail;
    let bound_for = |step: &Step| match *step {
        Step::Sent { to, .. } | Step::Lost { to, .. } | Step::UnderWay { to } => Some(to),
        _ => None,
    };
    let senders = BTreeSet::from_iter(
        steps.iter().filter(|it| bound_for(&it.2).is_some_and(|to| to != it.1)).map(|it| it.1),
    );
    let miss = receivers.iter().find(|it| Some(it.peer) == receiver).and_then(|it| it.miss);
    let is_of_loss = |step: &Step| matches!(step, Step::Lost { .. } | Step::UnderWay { .. });
    let is_on_its_way = |peer| {
        Some(peer) == receiver
            || peer == NodeId::SERVER
            || senders.contains(&peer)
            || miss.is_some_and(|it| it.1 == peer)
    };
    // Then a copy for some peer that was to pass it on has met that fate.
    let is_lost_elsewhere = miss.is_some_and(|it| it.0 != Cause::NeverSent)
        && !steps.iter().any(|it| is_of_loss(&it.2) && bound_for(&it.2).is_some_and(is_on_its_way));
    let matters = |&&(_, node, step): &&(Time, NodeId, Step)| {
        receiver.is_none()
            || is_on_its_way(bound_for(&step).unwrap_or(node))
            || is_lost_elsewhere && is_of_loss(&step)
    };
    // A node is known to hold a copy only once its call is over, and so after what it has sent.
    let shown = Vec::from_iter(
        steps.iter().filter(matters).sorted_by_key(|it| (it.0, it.1, !matches!(it.2, Step::Held { .. }))),
    );
    let first = (*due, event.source, "publishes it".to_owned());
    let all =
        [first].into_iter().chain(shown.iter().map(|&&(now, node, it)| (now, node, step(now, node, it))));
    let mut lines = vec![format!(
        "Update {event} is {}'s event in round {}, at {} with a radius of {}.",
        event.source,
        event.round,
        place(effect.centre),
        metres(effect.radius)
    )];
    for ((now, node), call) in &all.chunk_by(|it| (it.0, it.1)) {
        let stamp = format!("{now}, {node}: ");
        let logged = log.lines().filter_map(|line| line.strip_prefix(&stamp)).take(MOST_LOGGED);
        let logged = logged.map(|line| format!("logs: {}", line.replace(char::is_control, " ")));
        lines.extend(
            call.map(|it| it.2).chain(logged).map(|what| format!("{:>13}  {node} {what}", now.to_string())),
        );
    }
    if shown.len() < steps.len() {
        lines.push(format!(
            "Left out, as they concern other peers: {}.",
            several(steps.len() - shown.len(), "step")
        ));
    }
    let told = receivers.iter().filter(|it| receiver.map_or(it.miss.is_some(), |peer| peer == it.peer));
    lines.extend(told.sorted_by_key(|it| it.peer).map(|it| outcome(trail, it)));
    let got = receivers.iter().filter(|it| it.miss.is_none()).count();
    lines.push(match receiver.filter(|peer| receivers.iter().all(|it| it.peer != *peer)) {
        _ if !trail.counts => "It was due outside the window, so no delivery of it counts.".into(),
        Some(peer) => format!(
            "No delivery to {peer} was expected: it is out of range, or was not there for long enough."
        ),
        None => {
            format!("Of {} that should get it, {got} did.", counted(receivers.len() as f64, "peer", "peers"))
        }
    });
    lines.join("\n") + "\n"
}
