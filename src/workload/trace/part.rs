//! Whether the part of a trace that a run plays is what was recorded.

use super::recorded::{Recording, Stay, Trace};
use crate::units::{Span, Time};
use crate::words::significant;
use crate::workload::Window;

const START: &str = "movement.trace.start";

pub(super) fn seconds(time: Time) -> String {
    significant(time.since_start().as_secs_f64()).to_string()
}

impl Recording {
    /// When it is first under way, from a time on.
    fn first_move_from(&self, time: Time) -> Option<Time> {
        let mut legs = self.stays.iter().flat_map(|stay| stay.waypoints.windows(2));
        legs.find(|leg| leg[1].0 > time && leg[0].1 != leg[1].1).map(|leg| leg[0].0)
    }
}

impl Stay {
    pub(super) fn counted(&self, window: Window) -> Span {
        self.departure.min(window.closes()) - self.arrival().max(window.opens())
    }
}

pub(super) fn mean_present(playing: &[Recording], window: Window) -> f64 {
    playing.iter().flat_map(|it| &it.stays).map(|it| it.counted(window).as_secs_f64()).sum::<f64>()
        / window.duration.as_secs_f64()
}

/// What `start` must be for a run to begin at this time of the played trace.
fn start_for(trace: &Trace, time: Time) -> String {
    format!("{START} = \"{}s\"", (trace.skipped + time.since_start()).as_secs_f64().floor())
}

fn stillness(trace: &Trace, playing: &[Recording], window: Window) -> Option<String> {
    let moves: Vec<Time> = playing.iter().filter_map(|it| it.first_move_from(window.opens())).collect();
    let late = moves.iter().filter(|time| **time >= window.closes()).count();
    let Some(&first) = moves.iter().min() else {
        return Some(if playing.iter().any(|it| it.first_move_from(Time::START).is_some()) {
            format!("no one moves after the warm-up's {} s; lower warmup or {START}", seconds(window.opens()))
        } else {
            format!(
                "no one moves in the part that is played; if they should, check {START} and movement.trace.columns"
            )
        });
    };
    let or_waiting = if trace.has_waiting_nodes {
        ", or if a node only sets out at its first order, movement.trace.presence = \"recorded\""
    } else {
        ""
    };
    if late == moves.len() {
        Some(format!(
            "no one moves in the {} s that are played; the first move is at {} s, so set {}{or_waiting}",
            seconds(window.drained()),
            seconds(first),
            start_for(trace, first)
        ))
    } else {
        (late * 2 > playing.len()).then(|| {
            format!("{late} of {} tracks first move after the run has ended; raise duration, set {START}{or_waiting}", playing.len())
        })
    }
}

fn emptiness(trace: &Trace, playing: &[Recording], window: Window) -> Option<String> {
    let present = mean_present(playing, window);
    (present < 1.5 && trace.last_waypoint >= window.closes()).then(|| {
        format!(
            "the counted window has only {} peers on average; set {START} to a busier time",
            significant(present)
        )
    })
}

pub(super) fn warnings(trace: &Trace, playing: &[Recording], window: Window) -> Vec<String> {
    let is_brief = |stay: &Stay| stay.departure - stay.arrival() <= window.warmup + window.drain;
    let brief = playing.iter().filter(|it| it.stays.iter().all(is_brief)).count();
    let brief = (brief * 2 > playing.len()).then(|| {
        format!(
            "{brief} of {} tracks are no longer than warmup and drain together, so none of their deliveries count",
            playing.len()
        )
    });
    let ending = (Time::START < trace.last_waypoint && trace.last_waypoint < window.closes()).then(|| {
        let end = seconds(trace.last_waypoint);
        format!("the trace ends after {end} s, before the counted window does; shorten warmup and duration")
    });
    let others = [stillness, emptiness].map(|check| check(trace, playing, window));
    [ending, brief].into_iter().chain(others).flatten().collect()
}
