//! Where a server that owns the movement has put a bot. It is learnt during the run.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};

use crate::geometry::Point;
use crate::units::{Length, Span, Speed, Time};

/// Older ones only place the evidence, for which one in each period will do.
const KEPT_WHOLE: Span = Span::from_secs(20);
const THINNED_PERIOD: Span = Span::from_secs(1);

/// A jump is longer than this, and so many times what the top speed covers.
const JUMP: (Length, u32) = (Length::from_cm(1000), 3);

/// A position that the server has told a bot is its own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Fix {
    /// When the server sent it.
    pub time: Time,
    pub position: Point,
    /// The server had all that the bot had sent until then.
    pub heard_until: Time,
}

/// In order of time.
#[derive(Debug)]
pub(crate) struct Fixes {
    kept: Mutex<Kept>,
    top_speed: Speed,
}

#[derive(Debug, Default)]
struct Kept {
    all: Vec<Fix>,
    /// How many of the first are thinned out already.
    thinned: usize,
    /// The times of those that no walk leads to, as after a teleport or a respawn.
    jumps: Vec<Time>,
}

impl Kept {
    fn has_jump(&self, during: Range<Time>) -> bool {
        self.jumps.get(self.jumps.partition_point(|it| *it < during.start)).is_some_and(|it| *it < during.end)
    }
}

impl Fixes {
    pub fn new(top_speed: Speed) -> Self {
        Self { kept: Mutex::default(), top_speed }
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().expect("nothing that holds it can fail")
    }

    pub fn add(&self, fix: Fix) {
        let Kept { all, thinned, jumps } = &mut *self.kept();
        let is_jump = |last: &Fix| {
            last.time < fix.time
                && last.position.distance(fix.position)
                    > JUMP.0 + self.top_speed * (fix.time - last.time) * JUMP.1
        };
        jumps.extend(all.last().is_some_and(is_jump).then_some(fix.time));
        // Jitter can reorder datagrams.
        all.insert(all.partition_point(|it| it.time <= fix.time), fix);
        if fix.time - all[*thinned].time > KEPT_WHOLE * 2 {
            let mut old = all.split_off(*thinned);
            let recent = old.split_off(old.partition_point(|it| it.time < fix.time - KEPT_WHOLE));
            old.dedup_by(|later, earlier| later.time - earlier.time < THINNED_PERIOD);
            all.extend(old);
            *thinned = all.len();
            all.extend(recent);
        }
    }

    pub fn has_jump(&self, during: Range<Time>) -> bool {
        self.kept().has_jump(during)
    }

    /// The last up to that time and the first after it. Where there is only one, or a jump between them, the first stands for both.
    pub(super) fn around(&self, time: Time) -> Option<[(Time, Point); 2]> {
        let kept = self.kept();
        let (passed, last) = (kept.all.partition_point(|it| it.time <= time), kept.all.len().checked_sub(1)?);
        let [from, to] = [passed.saturating_sub(1), passed.min(last)].map(|place| kept.all[place]);
        let to =
            if kept.has_jump(time + Span::from_nanos(1)..to.time + Span::from_nanos(1)) { from } else { to };
        Some([from, to].map(|fix| (fix.time, fix.position)))
    }

    pub(super) fn between(&self, from: Time, until: Time) -> Vec<Point> {
        let all = &self.kept().all;
        let ahead = &all[all.partition_point(|it| it.time <= from)..];
        ahead.iter().take_while(|it| it.time < until).map(|it| it.position).collect()
    }

    /// Goes back from `newest` for as long as that leads no farther from the position.
    pub fn best_match(&self, position: Point, newest: Time) -> Option<Fix> {
        let (all, error) = (&self.kept().all, |fix: &Fix| fix.position.distance_squared(position));
        let mut earlier = all[..all.partition_point(|it| it.time <= newest)].iter().rev();
        let mut best = earlier.next()?;
        for fix in earlier {
            if error(best) == 0 || error(fix) > error(best) {
                break;
            } else if error(fix) < error(best) {
                best = fix;
            }
        }
        Some(*best)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bot_walks_between_two_fixes_but_stands_until_a_jump() {
        let (fixes, at) =
            (Fixes::new(Speed::from_metres_per_second(5.0)), |ms| Time::START + Span::from_millis(ms));
        for (ms, x) in [(100, 0), (200, 50), (300, 9000)] {
            fixes.add(Fix { time: at(ms), position: Point::from_cm(x, 0), heard_until: at(ms) });
        }
        let legs =
            [150, 299, 300].map(|ms| fixes.around(at(ms)).unwrap().map(|(_, position)| position.x_cm()));
        assert_eq!(legs, [[0, 50], [50, 50], [9000, 9000]]);
    }

    #[test]
    fn an_hour_of_fixes_is_thinned_out_and_its_end_is_whole() {
        let (fixes, at) = (Fixes::new(Speed::from_metres_per_second(10.0)), |ms: i32| {
            Time::START + Span::from_millis(ms as u64)
        });
        for ms in (0..=3_600_000).step_by(50) {
            fixes.add(Fix { time: at(ms), position: Point::from_cm(ms, 0), heard_until: at(ms) });
        }
        assert!((3600..4500).contains(&fixes.kept().all.len()));
        assert_eq!(
            fixes.best_match(Point::from_cm(3_590_060, 0), at(3_600_000)).unwrap().time,
            at(3_590_050)
        );
        let [before, after] = fixes.around(at(1_000_010)).unwrap();
        assert!(before.0 <= at(1_000_010) && after.0 > at(1_000_010) && after.0 - before.0 <= THINNED_PERIOD);
    }
}
