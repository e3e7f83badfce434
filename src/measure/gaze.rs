//! A peer's true cone. It works with bearings, and shares no code with the `Cone` that schemes filter by.

use crate::geometry::{Circle, Heading, Point};
use crate::units::{Angle, Time};
use crate::workload::{Peer, Workload};

/// What lies exactly on an edge is inside, whichever way the arithmetic rounds.
const ROUNDING_CM: f64 = 0.001;

#[derive(Clone, Copy)]
pub(super) struct Gaze {
    bound: Circle,
    heading: Heading,
    angle: Angle,
}

impl Gaze {
    /// `None` where AoIs are whole discs.
    #[inline]
    pub fn of(workload: &Workload, peer: &Peer, time: Time) -> Option<Self> {
        let heading = workload.heading(peer, time)?;
        let bound = Circle::new(peer.track.position(time), peer.aoi_radius);
        Some(Self { bound, heading, angle: workload.constants.aoi_angle })
    }

    /// Whether it overlaps or touches the disc.
    pub fn meets(&self, disc: Circle) -> bool {
        let radius = f64::from(self.bound.radius.as_cm());
        self.gap_cm(disc.centre, radius) <= f64::from(disc.radius.as_cm()) + ROUNDING_CM
    }

    /// Whether a point lies within its angle, however far away.
    pub fn faces(&self, point: Point) -> bool {
        self.gap_cm(point, f64::INFINITY) <= ROUNDING_CM
    }

    /// From a point to the nearest one of the cone, if that had this radius.
    fn gap_cm(&self, point: Point, radius: f64) -> f64 {
        let from_tip = |cm: fn(Point) -> i32| f64::from(cm(point)) - f64::from(cm(self.bound.centre));
        let (x, y) = (from_tip(Point::x_cm), from_tip(Point::y_cm));
        let bearing = libm::atan2(y, x).to_degrees() - f64::from(self.heading.as_degrees());
        let off_heading = ((bearing + 180.0).rem_euclid(360.0) - 180.0).abs();
        let (past_edge, distance) = (off_heading - self.angle.as_degrees() / 2.0, libm::hypot(x, y));
        if past_edge <= 0.0 {
            (distance - radius).max(0.0)
        } else if past_edge >= 90.0 {
            distance
        } else {
            let (sin, cos) = libm::sincos(past_edge.to_radians());
            libm::hypot(distance * sin, (distance * cos - radius).max(0.0))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Cone;
    use crate::random::Seed;
    use crate::testing::pick;
    use crate::units::Length;

    /// What the oracle says, once a scheme's `Cone` has agreed. The cone's radius is 1,000 cm.
    #[track_caller]
    fn meets(heading: i32, angle: f64, (x, y): (i32, i32), radius: u32) -> bool {
        let bound = Circle::new(Point::from_cm(5000, 5000), Length::from_cm(1000));
        let (heading, angle) = (Heading::from_degrees(heading), Angle::from_degrees(angle));
        let disc = Circle::new(Point::from_cm(5000 + x, 5000 + y), Length::from_cm(radius));
        let (gaze, cone) = (Gaze { bound, heading, angle }, Cone::new(bound, heading, angle));
        let is_borderline = || gaze.meets(disc.grown_by(Length::from_cm(1)));
        assert!(
            cone.intersects(disc) == gaze.meets(disc) || !gaze.meets(disc) && is_borderline(),
            "{cone:?} {disc:?}"
        );
        gaze.meets(disc)
    }

    #[test]
    fn the_edges_and_the_tip_are_inside_and_a_centimetre_more_is_not() {
        let pairs = [
            (0, 1.0, (1000, 0), (1001, 0)),
            (0, 1.0, (900, 7), (900, 8)),
            (0, 1.0, (0, 0), (-1, 0)),
            (0, 90.0, (500, -500), (500, -501)),
            (90, 180.0, (-1000, 0), (-900, -1)),
            (350, 20.0, (900, 0), (900, 1)),
            (0, 359.0, (-900, 8), (-900, 7)),
            (0, 359.0, (0, 0), (-900, 0)),
            (0, 360.0, (-1000, 0), (-1001, 0)),
        ];
        for (heading, angle, inside, outside) in pairs {
            assert!(
                meets(heading, angle, inside, 0) && !meets(heading, angle, outside, 0),
                "{angle} {inside:?}"
            );
        }
    }

    #[test]
    fn a_disc_counts_once_it_touches_the_rim_an_edge_a_corner_or_the_tip() {
        for centre in [(0, 1500), (600, -500), (1300, -400), (0, -500)] {
            assert!(meets(90, 180.0, centre, 500) && !meets(90, 180.0, centre, 499), "{centre:?}");
        }
        assert!(meets(0, 1.0, (-300, 400), 500) && !meets(0, 1.0, (-300, 400), 499));
    }

    #[test]
    fn a_schemes_cone_agrees_with_it_anywhere() {
        let rng = &mut Seed::of_run(1, 0).rng();
        let met = (0..20_000).filter(|_| {
            let (angle, radius) =
                (pick(rng, &[1.0, 45.0, 120.0, 180.0, 270.0, 359.0]), pick(rng, &[0, 50, 500]));
            let [heading, x, y] = [360, 3000, 3000].map(|bound| rng.below(bound) as i32);
            meets(heading, angle, (x - 1500, y - 1500), radius)
        });
        assert!((4000..8000).contains(&met.count()));
    }
}
