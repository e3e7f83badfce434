//! What a node shows of itself, to the measurements and to the picture of the world.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::geometry::{Circle, Point};

/// Samples of a node's metrics, which [`Node::observe`](crate::Node::observe) gives once a second.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    pub(crate) metrics: Vec<(Cow<'static, str>, f64)>,
}

impl View {
    /// Adds a sample of one of the scheme's [`metrics`](crate::Scheme::metrics).
    #[must_use]
    pub fn with_metric(mut self, name: impl Into<Cow<'static, str>>, value: f64) -> Self {
        self.metrics.push((name.into(), value));
        self
    }
}

/// What a shape stands for, which decides how it is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ShapeKind {
    /// An area that every peer has and that overlaps the others'. Only one typical peer's
    /// is drawn.
    Own,
    /// A part of a tiling, such as a Voronoi cell or a zone. All are drawn, faintly.
    Cell,
    /// Something rare, such as a leader's region. All are drawn, boldly.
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
