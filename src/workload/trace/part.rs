//! Whether the part of a trace that a run plays is what was recorded.

use super::recorded::{Recording, Trace};
use crate::units::{Span, Time};
use crate::words::significant;
use crate::workload::Window;

const START: &str = "movement.trace.start";
/// A gap in a sampled track is so many times as long as the usual step, and no shorter than this.
const GAP: (u64, Span) = (20, Span::from_secs(30));

pub(super) fn seconds(time: Time) -> String {
    significant(time.since_start().as_secs_f64()).to_string()
}

impl Recording {
    /// When it is first under way, from a time on.
    fn first_move_from(&self, time: Time) -> Option<Time> {
        let mut legs = self.waypoints.windows(2);
        legs.find(|leg| leg[1].0 > time && leg[0].1 != leg[1].1).map(|leg| leg[0].0)
    }

    pub(super) fn counted_stay(&self, window: Window) -> Span {
        self.departure.min(window.closes()) - self.arrival().max(window.opens())
    }
}

pub(super) fn mean_present(playing: &[Recording], window: Window) -> f64 {
    playing.iter().map(|it| it.counted_stay(window).as_secs_f64()).sum::<f64>()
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

fn gaps(trace: &Trace, playing: &[Recording], window: Window) -> Option<String> {
    let least = (trace.usual_step? * GAP.0).max(GAP.1);
    let gap = |it: &Recording| {
        let legs = it.waypoints.windows(2).take_while(|leg| leg[0].0 < window.closes());
        let played = legs.filter(|leg| leg[1].0 > window.opens());
        played.map(|leg| leg[1].0 - leg[0].0).find(|length| *length > least)
    };
    let found: Vec<Span> = playing.iter().filter_map(gap).collect();
    Some(format!(
        "{} of {} tracks have a gap of up to {} s in the part that is played, and cross it in a straight line that was never recorded; set {START}, remove stray rows, or give a player who comes back a new id",
        found.len(),
        playing.len(),
        significant(found.iter().max()?.as_secs_f64())
    ))
}

pub(super) fn warnings(trace: &Trace, playing: &[Recording], window: Window) -> Vec<String> {
    let brief =
        playing.iter().filter(|it| it.departure - it.arrival() <= window.warmup + window.drain).count();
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
    let others = [stillness, emptiness, gaps].map(|check| check(trace, playing, window));
    [ending, brief].into_iter().chain(others).flatten().collect()
}
