//! The plane, on a grid of whole centimetres, so that every node and the oracle agree on each comparison.

use serde::{Deserialize, Serialize};

use crate::units::Length;

/// A place in the world, whose corner is (0, 0).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Point {
    x: i32,
    y: i32,
}

impl Point {
    /// The point with these coordinates in centimetres.
    pub const fn from_cm(x: i32, y: i32) -> Self {
        Self { x, y }
    }

    /// The nearest grid point to these coordinates in metres.
    pub fn from_metres(x: f64, y: f64) -> Self {
        Self { x: (x * 100.0).round() as i32, y: (y * 100.0).round() as i32 }
    }

    /// The first coordinate, in centimetres.
    pub const fn x_cm(self) -> i32 {
        self.x
    }

    /// The second coordinate, in centimetres.
    pub const fn y_cm(self) -> i32 {
        self.y
    }

    /// Both coordinates, in metres.
    pub fn as_metres(self) -> (f64, f64) {
        (f64::from(self.x) / 100.0, f64::from(self.y) / 100.0)
    }

    /// The exact square of the distance, in cm².
    pub const fn distance_squared(self, other: Self) -> u64 {
        let (dx, dy) = (self.x.abs_diff(other.x) as u64, self.y.abs_diff(other.y) as u64);
        (dx * dx).saturating_add(dy * dy)
    }

    /// The distance, rounded down.
    pub const fn distance(self, other: Self) -> Length {
        Length::from_cm(self.distance_squared(other).isqrt() as u32)
    }
}

/// A disc, rim included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Circle {
    /// Its centre.
    pub centre: Point,
    /// Its radius.
    pub radius: Length,
}

impl Circle {
    /// The disc with this centre and radius.
    pub const fn new(centre: Point, radius: Length) -> Self {
        Self { centre, radius }
    }

    /// Whether the point lies inside or on the rim.
    pub fn covers(self, point: Point) -> bool {
        self.centre.distance_squared(point) <= self.radius.squared()
    }

    /// Whether the two discs overlap or touch.
    pub fn intersects(self, other: Self) -> bool {
        self.grown_by(other.radius).covers(other.centre)
    }

    /// Whether all of `other` lies inside this disc.
    pub fn contains(self, other: Self) -> bool {
        self.shrunk_by(other.radius).is_some_and(|core| core.covers(other.centre))
    }

    /// The disc with a radius larger by `margin`.
    pub fn grown_by(self, margin: Length) -> Self {
        Self::new(self.centre, self.radius + margin)
    }

    /// The disc with a radius smaller by `margin`, if anything is left.
    pub fn shrunk_by(self, margin: Length) -> Option<Self> {
        self.radius.checked_sub(margin).map(|radius| Self::new(self.centre, radius))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn disc(x: i32, y: i32, radius: u32) -> Circle {
        Circle::new(Point::from_cm(x, y), Length::from_cm(radius))
    }

    #[test]
    fn touching_counts_and_a_centimetre_more_does_not() {
        assert!(disc(0, 0, 200).intersects(disc(300, 400, 300)));
        assert!(!disc(0, 0, 200).intersects(disc(300, 401, 300)));
        assert!(disc(0, 0, 600).contains(disc(300, 400, 100)));
        assert!(!disc(0, 0, 600).contains(disc(300, 401, 100)));
        assert!(!disc(0, 0, 99).contains(disc(0, 0, 100)));
    }
}
