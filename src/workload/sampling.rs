//! Uniform points in the world, and in or beyond a disc.

use crate::geometry::{Circle, Point};
use crate::random::Rng;
use crate::units::Length;

/// A region that this many uniform points all miss is too small to matter.
const MAX_DRAWS: usize = 10_000;

pub(super) fn anywhere(world: Length, rng: &mut Rng) -> Point {
    let mut coordinate = || rng.below(u64::from(world.as_cm()) + 1) as i32;
    Point::from_cm(coordinate(), coordinate())
}

/// A uniform point in the part of the disc that lies in the world, as its centre must.
pub(super) fn within(disc: Circle, world: Length, rng: &mut Rng) -> Point {
    let mut coordinate = |centre: i32| {
        let low = (centre as u32).saturating_sub(disc.radius.as_cm());
        let high = (centre as u32).saturating_add(disc.radius.as_cm()).min(world.as_cm());
        (low + rng.below(u64::from(high - low) + 1) as u32) as i32
    };
    loop {
        let point = Point::from_cm(coordinate(disc.centre.x_cm()), coordinate(disc.centre.y_cm()));
        if disc.covers(point) {
            return point;
        }
    }
}

/// A uniform point of the world outside the disc, or anywhere if the disc covers the world.
pub(super) fn beyond(disc: Circle, world: Length, rng: &mut Rng) -> Point {
    let side = world.as_cm() as i32;
    let far_edge = |centre: i32| if centre < side / 2 { side } else { 0 };
    let far_corner = Point::from_cm(far_edge(disc.centre.x_cm()), far_edge(disc.centre.y_cm()));
    if disc.covers(far_corner) {
        return anywhere(world, rng);
    }
    (0..MAX_DRAWS).map(|_| anywhere(world, rng)).find(|point| !disc.covers(*point)).unwrap_or(far_corner)
}
