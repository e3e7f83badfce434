//! ns-2 movement files, as `setdest`, BonnMotion and SUMO write them. The format has no coming or going.

use std::collections::BTreeMap;
use std::path::Path;

use super::raw::{RawTrack, Sample, limit_counts, statements};
use super::settings::{Presence, TraceSettings};
use crate::input::{Numbers, Unreadable, quoted};

const FORMS: &str = "write `$node_(0) set X_ 1.5` or `$ns_ at 2 \"$node_(0) setdest 10 20 1.5\"`";

enum Order {
    /// Sets x (0) or y (1) at once.
    Set { axis: usize, value: f64 },
    /// Heads for a place, from wherever the node is by then.
    Go { x: f64, y: f64, speed: f64 },
}

#[derive(Default)]
struct Script {
    first_line: usize,
    start: [Option<f64>; 2],
    orders: Vec<(f64, Order)>,
}

pub(super) fn read(path: &Path, text: &str, settings: &TraceSettings) -> Result<Vec<RawTrack>, Unreadable> {
    limit_counts(path, 0, statements(text).count())?;
    let (mut scripts, mut numbers) = (BTreeMap::<u32, Script>::new(), Numbers::with_points());
    for (line, statement) in statements(text) {
        let words = statement.split(|it: char| it.is_whitespace() || matches!(it, '"' | ';'));
        let words = words.filter(|word| !word.is_empty()).take_while(|word| !word.starts_with('#'));
        let words: Vec<&str> = words.take(10).collect();
        let refuse = |word: usize, reason: String| Unreadable::at(path, line, word + 1, reason);
        let mut number = |word: usize, least: f64| match numbers.read(words[word]) {
            Ok(number) if number < least => Err(refuse(word, format!("{number} cannot be negative"))),
            read => read.map_err(|why| refuse(word, why)),
        };
        let (time, skip) = match words[..] {
            ["$ns_" | "$ns", "at", _, _, ..] => (Some(number(2, 0.0)?), 3),
            _ => (None, 0),
        };
        let order = match words[skip..] {
            // Hop counts for ns-2's routing, and heights.
            ["$god_", ..] | ["set", "god_", ..] | [_, "set", "Z_", _] => continue,
            [_, "set", axis @ ("X_" | "Y_"), _] => {
                Order::Set { axis: usize::from(axis == "Y_"), value: number(skip + 3, f64::MIN)? }
            }
            // BonnMotion puts a height before the speed.
            [_, "setdest", _, _, _] | [_, "setdest", _, _, _, _] if time.is_some() => Order::Go {
                x: number(skip + 2, f64::MIN)?,
                y: number(skip + 3, f64::MIN)?,
                speed: number(words.len() - 1, 0.0)?,
            },
            _ => return Err(refuse(skip, format!("{} is no ns-2 movement; {FORMS}", quoted(statement)))),
        };
        let node = node_number(words[skip])
            .ok_or_else(|| refuse(skip, format!("{} is no node; {FORMS}", quoted(words[skip]))))?;
        let script = scripts.entry(node).or_insert_with(|| Script { first_line: line, ..Script::default() });
        match (time, order) {
            (None | Some(0.0), Order::Set { axis, value }) => script.start[axis] = Some(value),
            (time, order) => script.orders.push((time.unwrap_or_default(), order)),
        }
        limit_counts(path, scripts.len(), 0)?;
    }
    let track = |(node, script): (u32, Script)| {
        let [Some(x), Some(y)] = script.start else {
            let reason = format!("node {node} has no starting place; set its X_ and its Y_");
            return Err(Unreadable::at(path, script.first_line, 1, reason));
        };
        let first_order = script.orders.iter().map(|order| order.0).reduce(f64::min);
        let time = first_order.filter(|_| settings.presence == Some(Presence::Recorded)).unwrap_or(0.0);
        let mut samples = follow(Sample { time, x, y }, script.orders);
        for sample in samples.iter_mut() {
            sample.time *= settings.seconds_per_unit.unwrap_or(1.0);
        }
        Ok(RawTrack::new(node.to_string(), samples, true))
    };
    scripts.into_iter().map(track).collect()
}

fn node_number(word: &str) -> Option<u32> {
    word.trim_start_matches('\\').strip_prefix("$node_(")?.strip_suffix(')')?.parse().ok()
}

fn follow(start: Sample, mut orders: Vec<(f64, Order)>) -> Vec<Sample> {
    orders.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut samples, mut goal) = (vec![start], None::<Sample>);
    for (time, order) in orders {
        let last = samples[samples.len() - 1];
        let mut here = match goal.take() {
            Some(goal) if goal.time > time => last.towards(goal, time),
            // Rounding in the file leaves pauses of next to nothing.
            Some(goal) if time - goal.time < 1e-6 => Sample { time, ..goal },
            Some(goal) => {
                samples.push(goal);
                Sample { time, ..goal }
            }
            None => Sample { time, ..last },
        };
        if time > last.time {
            samples.push(here);
        }
        match order {
            Order::Set { axis, value } => {
                *(if axis == 0 { &mut here.x } else { &mut here.y }) = value;
                // Setting x and then y is one jump.
                if samples.len() > 1 && samples[samples.len() - 2].time == time {
                    samples.pop();
                }
                samples.push(here);
            }
            Order::Go { x, y, speed } => {
                let arrival = time + here.distance(Sample { time, x, y }) / speed;
                goal = (arrival.is_finite() && arrival > time).then_some(Sample { time: arrival, x, y });
            }
        }
    }
    samples.extend(goal);
    samples
}
