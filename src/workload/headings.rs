//! Where peers face. It is worked out from the seed when it is asked for, and so takes no memory.

use super::{Peer, Workload};
use crate::geometry::Heading;
use crate::random::Purpose;
use crate::units::{Angle, Time};

impl Workload {
    /// `None` where AoIs are whole discs.
    #[inline]
    pub fn heading(&self, peer: &Peer, time: Time) -> Option<Heading> {
        self.has_cones().then(|| self.draw_heading(peer, time))
    }

    #[inline]
    pub fn has_cones(&self) -> bool {
        self.constants.aoi_angle < Angle::FULL
    }

    /// A peer picks one uniform direction after another. It turns to each the short way at the full rate, and rests
    /// for what is left of the time that a half turn takes.
    fn draw_heading(&self, peer: &Peer, time: Time) -> Heading {
        let seed = self.seed.child(Purpose::Heading, peer.player.index() as u64);
        let goal = |number: usize| seed.stream(Purpose::Heading, number).fraction() * 360.0;
        let rate = self.constants.turn_rate.as_degrees_per_second();
        // Each has its own phase, or all would set out at once.
        let goals = seed.rng().fraction() + time.since_start().as_secs_f64() * rate / 180.0;
        let (from, to) = (goal(goals as usize), goal(goals as usize + 1));
        let (short_way, so_far) = ((to - from + 180.0).rem_euclid(360.0) - 180.0, goals.fract() * 180.0);
        Heading::from_degrees((from + short_way.clamp(-so_far, so_far)).round() as i32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::scenario;
    use crate::units::Span;

    #[test]
    fn headings_are_uniform_and_turn_at_the_stated_rate_and_no_faster() {
        for rate in [0, 90, 720] {
            let text = format!("peers = 600\nworld.aoi_angle = 120\nmovement.turn_rate = {rate}");
            let (workload, step) = (scenario(&text).workload(0), Span::from_millis(100));
            let (mut quarters, mut fastest) = ([0; 4], 0);
            for (_, peer) in workload.peers() {
                let at = |steps| workload.heading(peer, Time::START + step * steps).unwrap().as_degrees();
                let turns = (0..50).map(|steps| at(steps).abs_diff(at(steps + 1)));
                fastest = turns.map(|turn| turn.min(360 - turn)).fold(fastest, u16::max);
                quarters[usize::from(at(33) / 90)] += 1;
            }
            assert!((rate / 10..=rate / 10 + rate.min(1)).contains(&fastest), "{fastest} at {rate}");
            assert!(quarters.iter().all(|count| (115..185).contains(count)), "{quarters:?}");
        }
    }
}
