//! A peer's path through the world.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::fixes::Fixes;
use crate::geometry::Point;
use crate::units::{Length, Time};

/// Waypoints in order of time, joined by straight lines. It stands still before the first and after the last.
#[derive(Clone, Debug)]
pub(crate) struct Track {
    /// At least one. In a large world most have no more than two, and so need no second cache miss.
    waypoints: SmallVec<[(Time, Point); 2]>,
    /// Where a server owns the movement. They take the waypoints' place as soon as there is one.
    pub fixes: Option<Arc<Fixes>>,
}

impl PartialEq for Track {
    fn eq(&self, other: &Self) -> bool {
        self.waypoints == other.waypoints
    }
}

impl Track {
    pub fn starting(time: Time, position: Point) -> Self {
        Self { waypoints: smallvec![(time, position)], fixes: None }
    }

    /// Adds a waypoint that is no earlier than the last.
    pub fn push(&mut self, time: Time, position: Point) {
        debug_assert!(time >= self.end().0);
        self.waypoints.push((time, position));
    }

    pub fn end(&self) -> (Time, Point) {
        self.waypoints[self.waypoints.len() - 1]
    }

    /// The first waypoint after `time`, or else the last.
    pub fn next_waypoint(&self, time: Time) -> (Time, Point) {
        let passed = self.waypoints.partition_point(|waypoint| waypoint.0 <= time);
        self.waypoints.get(passed).copied().unwrap_or(self.end())
    }

    /// Reads a little of it, to bring it into the cache.
    #[inline]
    pub fn warm(&self) {
        std::hint::black_box((self.waypoints[0].0, self.end().1));
    }

    pub fn moves(&self) -> bool {
        self.waypoints.len() > 1 || self.fixes.is_some()
    }

    #[inline]
    pub fn position(&self, time: Time) -> Point {
        if let Some(fixes) = &self.fixes
            && let Some([from, to]) = fixes.around(time)
        {
            return on_leg(from, to, time);
        }
        let leg = match &self.waypoints[..] {
            leg @ ([_] | [_, _]) => leg,
            all => &all[all[1..all.len() - 1].partition_point(|waypoint| waypoint.0 <= time)..][..2],
        };
        on_leg(leg[0], leg[leg.len() - 1], time)
    }

    /// No position between the two times is farther than this from the first.
    pub fn farthest_stray(&self, from: Time, until: Time) -> Length {
        if !self.moves() {
            return Length::ZERO;
        }
        let origin = self.position(from);
        let ahead = &self.waypoints[self.waypoints.partition_point(|waypoint| waypoint.0 <= from)..];
        let corners = ahead.iter().take_while(|waypoint| waypoint.0 < until).map(|waypoint| waypoint.1);
        let fixes = self.fixes.iter().flat_map(|fixes| fixes.between(from, until));
        let farthest =
            corners.chain(fixes).chain([self.position(until)]).map(|corner| origin.distance(corner)).max();
        let rounding = Length::from_cm(3);
        farthest.unwrap_or_default() + rounding
    }
}

#[inline(always)]
fn on_leg((since, from): (Time, Point), (until, to): (Time, Point), time: Time) -> Point {
    if time >= until {
        return to;
    } else if time <= since {
        return from;
    }
    // A signed number converts in one instruction.
    let nanos = |until: Time| (until - since).as_nanos() as i64 as f64;
    let progress = nanos(time) / nanos(until);
    let between = |a: i32, b: i32| (f64::from(a) + f64::from(b - a) * progress + 0.5) as i32;
    Point::from_cm(between(from.x_cm(), to.x_cm()), between(from.y_cm(), to.y_cm()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Span;

    #[test]
    fn positions_are_interpolated_and_held_at_both_ends() {
        let at = |secs| Time::START + Span::from_secs(secs);
        let mut track = Track::starting(at(2), Point::from_cm(100, 0));
        track.push(at(6), Point::from_cm(500, 40));
        track.push(at(8), Point::from_cm(100, 40));
        let path = [0, 3, 6, 7, 9].map(|secs| track.position(at(secs)));
        assert_eq!(
            path,
            [(100, 0), (200, 10), (500, 40), (300, 40), (100, 40)].map(|(x, y)| Point::from_cm(x, y))
        );
        assert!(track.farthest_stray(at(0), at(9)) > Length::from_cm(400));
    }
}
