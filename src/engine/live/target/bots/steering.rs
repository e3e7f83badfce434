//! A bot whose server owns the movement. The workload's track is only its course, for which it steers from where it has been put.

use std::collections::VecDeque;

use crate::geometry::Point;
use crate::programs::Velocity;
use crate::protocol::{Constants, PositionReport, TargetNews};
use crate::units::{Length, Span, Time};
use crate::workload::Fix;

/// It means to be back on its course in this long, or in so many reports if that is longer. Quicker, and it would overshoot,
/// since it learns late where it is.
const CATCHING_UP: (Span, u64) = (Span::from_secs(2), 4);
/// Corrections are measured over at least this long, since one tick more or less would pass for one.
const SHORTEST_STRETCH: Span = Span::from_secs(1);
/// A program writes an input up to this long after it was due.
const WRITING: Span = Span::from_millis(3);
/// No input is on its way for longer, so a bot that is never told its position keeps no more.
const MOST_UNDER_WAY: usize = 4096;

/// In centimetres.
type Vector = [f64; 2];

fn vector(point: Point) -> Vector {
    [point.x_cm().into(), point.y_cm().into()]
}

fn sum(ours: Vector, theirs: Vector, times: f64) -> Vector {
    [ours[0] + theirs[0] * times, ours[1] + theirs[1] * times]
}

/// An input's time, and where all inputs up to it lead from nothing.
type Input = (Time, Vector);

#[derive(Default)]
pub(super) struct Steering {
    position: Option<Point>,
    /// Its last report, and the course's velocity from there.
    course: Option<(PositionReport, Vector)>,
    asked: Vector,
    unheard: VecDeque<Input>,
    heard: Option<Input>,
    /// When each write that is under way was made, and when it reaches the server. It hears nothing later before that.
    writes: VecDeque<(Time, Time)>,
    heard_until: Time,
    /// Where it was with that input, at the start of the stretch that is being measured.
    stretch: Option<(Input, Point)>,
}

impl Steering {
    /// The velocity to ask for, at a report from which the course goes on at `planned`.
    pub fn steer(&mut self, report: PositionReport, planned: Velocity, constants: &Constants) -> Velocity {
        let (planned, period) = ([planned.vx.into(), planned.vy.into()], constants.position_period);
        self.course = Some((report, planned));
        let off = sum(vector(report.position()), vector(self.position.unwrap_or(report.position())), -1.0);
        let wanted = sum(planned, off, 1.0 / CATCHING_UP.0.max(period * CATCHING_UP.1).as_secs_f64());
        let (speed, top_speed) =
            (wanted[0].hypot(wanted[1]), constants.top_speed.as_metres_per_second() * 100.0);
        let [vx, vy] =
            wanted.map(|it| (if speed > top_speed { it * top_speed / speed } else { it }).round() as i32);
        self.asked = sum(self.asked, [vx.into(), vy.into()], period.as_secs_f64());
        self.unheard.push_back((report.time(), self.asked));
        self.unheard.drain(..self.unheard.len().saturating_sub(MOST_UNDER_WAY));
        Velocity { vx, vy }
    }

    /// An event keeps its place relative to the bot.
    pub fn aim(&self, centre: Point, time: Time) -> Point {
        let Some(((report, planned), position)) = self.course.zip(self.position) else { return centre };
        let on_course = sum(vector(report.position()), planned, (time - report.time()).as_secs_f64());
        let [x, y] = sum(vector(centre), sum(vector(position), on_course, -1.0), 1.0);
        Point::from_cm(x.round() as i32, y.round() as i32)
    }

    pub fn on_written(&mut self, time: Time, arrives: Time) {
        self.writes.push_back((time, arrives));
        self.writes.drain(..self.writes.len().saturating_sub(MOST_UNDER_WAY));
    }

    /// The server has sent this position at that time. It may end a stretch, whose correction then comes too.
    pub fn on_placed(
        &mut self,
        time: Time,
        position: Point,
        shortest_delay: Span,
    ) -> (Fix, Option<TargetNews>) {
        self.writes.retain(|(_, arrives)| *arrives > time);
        let under_way = self.writes.front().map_or(Time::NEVER, |(written, _)| *written - WRITING);
        self.heard_until = self.heard_until.max(under_way.min(time - shortest_delay));
        let newly_heard = self.unheard.partition_point(|input| input.0 <= self.heard_until);
        // The last position before a new input has all of the one before it, however the server applies those.
        let correction = self.unheard.drain(..newly_heard).next_back().and_then(|input| {
            let end = self.heard.replace(input).zip(self.position)?;
            let ((began, asked_by_then), from) = *self.stretch.get_or_insert(end);
            let ((ended, asked), to) = end;
            (ended - began >= SHORTEST_STRETCH).then(|| {
                self.stretch = Some(end);
                let asked = sum(asked, asked_by_then, -1.0);
                let corrected = sum(sum(vector(to), vector(from), -1.0), asked, -1.0);
                let [by, asked] = [corrected, asked].map(|[x, y]| Length::from_cm(x.hypot(y).round() as u32));
                TargetNews::Corrected { by, asked, over: ended - began }
            })
        });
        self.position = Some(position);
        (Fix { time, position, heard_until: self.heard_until }, correction)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Speed;

    /// On a straight course at 5 m/s, against a server that applies each input at once, up to that speed.
    fn corrections_m_per_s(top_cm_per_s: i32) -> f64 {
        let constants =
            Constants { top_speed: Speed::from_metres_per_second(5.0), ..Constants::of_the_paper() };
        let (mut steering, at) = (Steering::default(), |ms: i32| Time::START + Span::from_millis(ms as u64));
        let (mut x, mut corrected, mut over) = (0, 0.0, 0.0);
        for ms in (0..20_000).step_by(50) {
            if ms % 250 == 0 {
                let report = PositionReport::new(Point::from_cm(ms / 2, 0), at(ms));
                let asked = steering.steer(report, Velocity { vx: 500, vy: 0 }, &constants);
                assert!(asked.vx <= 500 && asked.vy == 0);
                steering.on_written(at(ms), at(ms + 20));
                x += asked.vx.min(top_cm_per_s) / 4;
            }
            let (fix, correction) =
                steering.on_placed(at(ms + 30), Point::from_cm(x, 0), Span::from_millis(20));
            assert_eq!(fix.heard_until, at(ms + 10));
            if let Some(TargetNews::Corrected { by, over: span, .. }) = correction {
                (corrected, over) = (corrected + by.as_metres(), over + span.as_secs_f64());
            }
        }
        corrected / over
    }

    #[test]
    fn nothing_is_heard_past_a_write_that_is_held_up_and_a_bot_that_sends_nothing_is_heard() {
        let (mut steering, at) = (Steering::default(), |ms| Time::START + Span::from_millis(ms));
        steering.on_written(at(100), at(400));
        let heard = [300, 400, 900]
            .map(|ms| steering.on_placed(at(ms), Point::default(), Span::from_millis(20)).0.heard_until);
        assert_eq!(heard, [97, 380, 880].map(at));
    }

    #[test]
    fn the_corrections_are_what_the_server_takes_off_the_speed() {
        assert_eq!([500, 400, 0].map(corrections_m_per_s), [0.0, 1.0, 5.0]);
    }
}
