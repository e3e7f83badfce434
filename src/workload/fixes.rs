//! Where a server that owns the movement has put a bot. It is learnt during the run.

use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};

use crate::geometry::Point;
use crate::units::{Span, Time};

/// Older ones only place the evidence, for which one in each period will do.
const KEPT_WHOLE: Span = Span::from_secs(20);
const THINNED_PERIOD: Span = Span::from_secs(1);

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
#[derive(Debug, Default)]
pub(crate) struct Fixes(Mutex<Kept>);

#[derive(Debug, Default)]
struct Kept {
    all: Vec<Fix>,
    /// How many of the first are thinned out already.
    thinned: usize,
}

impl Fixes {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().expect("nothing that holds it can fail")
    }

    pub fn add(&self, fix: Fix) {
        let Kept { all, thinned } = &mut *self.kept();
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

    /// The last up to that time and the first after it. Where there is only one, it stands for both.
    pub(super) fn around(&self, time: Time) -> Option<[(Time, Point); 2]> {
        let all = &self.kept().all;
        let passed = all.partition_point(|it| it.time <= time);
        let last = all.len().checked_sub(1)?;
        Some([passed.saturating_sub(1), passed.min(last)].map(|place| (all[place].time, all[place].position)))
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
    fn an_hour_of_fixes_is_thinned_out_and_its_end_is_whole() {
        let (fixes, at) = (Fixes::default(), |ms: i32| Time::START + Span::from_millis(ms as u64));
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
