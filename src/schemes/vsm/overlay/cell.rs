//! One site's Voronoi cell, by clipping with half-planes. A node needs no more of the diagram than that.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::site::SiteId;
use crate::{Circle, Length, Point};

/// An open cell ends this far from its site, in centimetres: ten times the side of the largest world.
const HORIZON: f64 = 1e9;
/// In centimetres. Less than this is rounding, as at the shared corner of four cocircular sites.
const NEGLIGIBLE: f64 = 1e-3;

type Vector = (f64, f64);

fn offset(from: Point, to: Point) -> Vector {
    (f64::from(to.x_cm()) - f64::from(from.x_cm()), f64::from(to.y_cm()) - f64::from(from.y_cm()))
}

fn dot(a: Vector, b: Vector) -> f64 {
    a.0 * b.0 + a.1 * b.1
}

/// The edge that two cells share.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Border(pub Point, pub Point);

impl Border {
    pub fn meets(self, disc: Circle) -> bool {
        let (along, to_centre) = (offset(self.0, self.1), offset(self.0, disc.centre));
        let share = (dot(along, to_centre) / dot(along, along).max(1.0)).clamp(0.0, 1.0);
        let gap = (to_centre.0 - share * along.0, to_centre.1 - share * along.1);
        dot(gap, gap) <= disc.radius.squared() as f64
    }

    /// Whether a site at `rival` would take some of it from the one at `owner`. Its ends are rounded, so
    /// a near miss counts.
    pub fn is_contested(self, owner: Point, rival: Point) -> bool {
        let distance = |a, b| dot(offset(a, b), offset(a, b)).sqrt();
        [self.0, self.1].into_iter().any(|end| distance(end, rival) < distance(end, owner) + 2.0)
    }
}

/// The vectors `p` with `normal · p <= limit`.
#[derive(Clone, Copy)]
struct HalfPlane {
    normal: Vector,
    limit: f64,
}

impl HalfPlane {
    fn excludes(self, point: Vector) -> bool {
        dot(self.normal, point) - self.limit > NEGLIGIBLE * self.normal.0.abs().max(self.normal.1.abs())
    }

    /// The corners of the part of a polygon that lies inside.
    fn clip_outline(self, corners: &[Vector]) -> Vec<Vector> {
        let mut inside = Vec::new();
        for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            let (before, after) = (dot(self.normal, from) - self.limit, dot(self.normal, to) - self.limit);
            if before <= 0.0 {
                inside.push(from);
            }
            if before * after < 0.0 {
                let share = before / (before - after);
                inside.push((from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1)));
            }
        }
        inside
    }

    /// Corners always come from two exact lines, so rounding does not add up from cut to cut.
    fn corner_with(self, other: Self) -> Option<Vector> {
        let (a, b) = (self.normal, other.normal);
        let determinant = a.0 * b.1 - a.1 * b.0;
        (determinant != 0.0).then(|| {
            let x = self.limit * b.1 - other.limit * a.1;
            let y = other.limit * a.0 - self.limit * b.0;
            (x / determinant, y / determinant)
        })
    }
}

#[derive(Clone, Copy)]
struct Side {
    across: Option<SiteId>,
    half_plane: HalfPlane,
    start: Vector,
}

/// A convex polygon around the origin, anticlockwise.
struct Polygon(SmallVec<[Side; 12]>);

impl Polygon {
    fn square(half_side: f64) -> Self {
        let side = |(x, y): Vector| Side {
            across: None,
            half_plane: HalfPlane { normal: (x, y), limit: half_side },
            start: ((x + y) * half_side, (y - x) * half_side),
        };
        Self([(1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0)].into_iter().map(side).collect())
    }

    fn clip(&mut self, across: SiteId, half_plane: HalfPlane) {
        let sides = &mut self.0;
        let is_cut = |side: &Side| half_plane.excludes(side.start);
        if !sides.iter().any(is_cut) {
            return;
        }
        let count = sides.len();
        let first = (0..count).find(|&at| is_cut(&sides[at]) && !is_cut(&sides[(at + count - 1) % count]));
        sides.rotate_left(first.expect("the site itself is inside every half-plane"));
        let last = sides.iter().take_while(|side| is_cut(side)).count() - 1;
        let start = half_plane.corner_with(sides[count - 1].half_plane).unwrap_or(sides[0].start);
        sides[last].start = half_plane.corner_with(sides[last].half_plane).unwrap_or(sides[last].start);
        sides.drain(..last);
        sides.push(Side { across: Some(across), half_plane, start });
    }
}

#[derive(Default)]
pub(super) struct Cell {
    /// In order around the site, each with the enclosing neighbour across it. The horizon has none.
    sides: Vec<(Option<SiteId>, Border)>,
    centre: Point,
    /// The distance to the farthest corner.
    extent: Length,
}

impl Cell {
    /// Sites that coincide with `centre` share its cell. Of others that coincide, the first encloses it.
    pub fn redraw(&mut self, centre: Point, sites: impl Iterator<Item = (SiteId, Point)>) {
        let mut polygon = Polygon::square(HORIZON);
        for (id, position) in sites.filter(|site| site.1 != centre) {
            let normal = offset(centre, position);
            polygon.clip(id, HalfPlane { normal, limit: dot(normal, normal) / 2.0 });
        }
        let place = |(x, y): Vector| {
            let shifted = |by: f64, from: i32| (by + f64::from(from)).round() as i32;
            Point::from_cm(shifted(x, centre.x_cm()), shifted(y, centre.y_cm()))
        };
        self.sides.clear();
        let mut extent_squared = 0f64;
        for (side, next) in polygon.0.iter().zip(polygon.0.iter().cycle().skip(1)) {
            extent_squared = extent_squared.max(dot(side.start, side.start));
            if (side.start.0 - next.start.0).abs() + (side.start.1 - next.start.1).abs() > NEGLIGIBLE {
                self.sides.push((side.across, Border(place(side.start), place(next.start))));
            }
        }
        (self.centre, self.extent) = (centre, Length::from_cm(extent_squared.sqrt() as u32 + 2));
    }

    /// The enclosing neighbours, in order around the site.
    pub fn borders(&self) -> impl Iterator<Item = (SiteId, Border)> + Clone {
        self.sides.iter().filter_map(|&(across, border)| Some((across?, border)))
    }

    pub fn is_enclosed_by(&self, site: SiteId) -> bool {
        self.sides.iter().any(|side| side.0 == Some(site))
    }

    /// Whether a disc around one of the sites that drew the cell reaches it.
    #[inline]
    pub fn meets(&self, disc: Circle) -> bool {
        disc.covers(self.centre)
            || disc.grown_by(self.extent).covers(self.centre) && self.borders().any(|side| side.1.meets(disc))
    }

    /// The corners of the part that lies in a world of this size.
    pub fn outline(&self, world: Length) -> Vec<Point> {
        let side = f64::from(world.as_cm());
        let world_edges = [((1.0, 0.0), side), ((0.0, 1.0), side), ((-1.0, 0.0), 0.0), ((0.0, -1.0), 0.0)];
        let mut corners: Vec<Vector> =
            self.sides.iter().map(|(_, border)| offset(Point::default(), border.0)).collect();
        for (normal, limit) in world_edges {
            corners = HalfPlane { normal, limit }.clip_outline(&corners);
        }
        corners.into_iter().map(|(x, y)| Point::from_cm(x.round() as i32, y.round() as i32)).collect()
    }
}
