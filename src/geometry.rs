//! The plane, on a grid of whole centimetres, so that every node and the oracle agree on each comparison.

use serde::{Deserialize, Serialize};

use crate::units::{Angle, Length};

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

/// Where a peer faces, in whole degrees from the x axis towards the y axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heading(u16);

impl Heading {
    /// The heading so many degrees from the x axis, which may be negative or over a full turn.
    pub const fn from_degrees(degrees: i32) -> Self {
        Self(degrees.rem_euclid(360) as u16)
    }

    /// From 0 to 359.
    pub const fn as_degrees(self) -> u16 {
        self.0
    }
}

/// A slice of a disc, with its tip at the centre and its edges included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cone {
    /// The whole disc.
    pub bound: Circle,
    /// Along its middle.
    pub heading: Heading,
    /// From edge to edge.
    pub angle: Angle,
}

impl Cone {
    /// The slice of `bound` that spans `angle`, half of it to each side of `heading`.
    pub const fn new(bound: Circle, heading: Heading, angle: Angle) -> Self {
        Self { bound, heading, angle }
    }

    /// The cone with each edge turned outwards by `margin`.
    pub fn widened_by(self, margin: Angle) -> Self {
        Self { angle: self.angle + margin + margin, ..self }
    }

    /// Whether it overlaps or touches the disc. Along its edges it errs by under a millimetre, and only towards yes.
    pub fn intersects(self, disc: Circle) -> bool {
        let Circle { centre: tip, radius, .. } = self.bound;
        if !self.bound.intersects(disc) {
            return false;
        } else if self.angle >= Angle::FULL {
            return true;
        }
        let (x, y) =
            (f64::from(disc.centre.x) - f64::from(tip.x), f64::from(disc.centre.y) - f64::from(tip.y));
        let (sin, cos) = libm::sincos(f64::from(self.heading.0).to_radians());
        // Turned so that the heading is the x axis, and mirrored to the side of the upper edge.
        let (ahead, aside) = (x * cos + y * sin, (y * cos - x * sin).abs());
        let (sin, cos) = libm::sincos((self.angle.as_degrees() / 2.0).to_radians());
        let (along, outside) = (ahead * cos + aside * sin, aside * cos - ahead * sin);
        let past_the_ends = along - along.clamp(0.0, radius.as_cm().into());
        let reach = f64::from(disc.radius.as_cm()) + 0.05;
        outside < 0.0 || outside * outside + past_the_ends * past_the_ends <= reach * reach
    }

    /// Its corners, with one for about every three degrees of its rim.
    pub(crate) fn outline(self) -> Vec<Point> {
        let ((x, y), radius) = (self.bound.centre.as_metres(), self.bound.radius.as_metres());
        let steps = (self.angle.as_degrees() / 3.0).ceil() as u32;
        let rim = (0..=steps).map(|step| {
            let aside = self.angle.as_degrees() * (f64::from(step) / f64::from(steps) - 0.5);
            let (sin, cos) = libm::sincos((f64::from(self.heading.0) + aside).to_radians());
            Point::from_metres(x + radius * cos, y + radius * sin)
        });
        [self.bound.centre].into_iter().chain(rim).collect()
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
