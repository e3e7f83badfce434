//! What a node shows of itself, to the measurements and to the picture of the world.

use serde::{Deserialize, Serialize};

use crate::geometry::{Circle, Point};
use crate::ids::NodeId;

/// What a node believes about the world.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    /// The peers that it knows, and where it thinks they are.
    pub(crate) neighbours: Vec<(NodeId, Point)>,
    /// For schemes with aggregators.
    pub(crate) aggregation: Option<Aggregation>,
    /// Each of its Voronoi sites with each of that site's enclosing neighbours.
    #[cfg(test)]
    #[serde(skip)]
    pub(crate) enclosing: Vec<(Point, Point)>,
}

/// A node's part in balancing load.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Aggregation {
    /// How many aggregators it runs.
    pub spheres: u32,
    /// The node that aggregates it.
    pub under: Option<NodeId>,
}

impl View {
    /// The view of a peer that knows these peers at these positions. It fills the columns
    /// `neighbour_consistency_pct` and `drift_m`.
    pub fn of_neighbours(neighbours: impl IntoIterator<Item = (NodeId, Point)>) -> Self {
        Self { neighbours: neighbours.into_iter().collect(), ..Self::default() }
    }
}

/// What a shape stands for, which decides how it is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ShapeKind {
    /// An area that every peer has and that overlaps the others', such as an AoP. Only the measuring node's
    /// is drawn.
    Own,
    /// A part of a tiling, such as a Voronoi cell or a zone. All are drawn, faintly.
    Cell,
    /// Something rare, such as an aggregator's sphere. All are drawn, boldly.
    Highlight,
}

/// An outline in the picture of the world.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub(crate) kind: ShapeKind,
    pub(crate) label: String,
    pub(crate) outline: Outline,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outline {
    Circle(Circle),
    Polygon(Vec<Point>),
}

impl Shape {
    /// A circle, which the legend calls `label`.
    pub fn circle(kind: ShapeKind, label: &str, circle: Circle) -> Self {
        Self { kind, label: label.into(), outline: Outline::Circle(circle) }
    }

    /// A closed polygon, which the legend calls `label`.
    pub fn polygon(kind: ShapeKind, label: &str, corners: impl IntoIterator<Item = Point>) -> Self {
        Self { kind, label: label.into(), outline: Outline::Polygon(corners.into_iter().collect()) }
    }
}
