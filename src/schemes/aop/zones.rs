//! The grid of zones that superpeers serve.

use crate::{Length, Point, Shape, ShapeKind};

/// Numbered row by row.
pub(super) type Zone = u16;

#[derive(Clone, Copy)]
pub(super) struct Zones {
    side: Length,
    columns: u32,
    /// A zone's superpeer also hears from the peers this far around it, who may see its events.
    margin: Length,
}

impl Zones {
    pub fn new(side: Length, world_size: Length, margin: Length) -> Self {
        let side = side.max(Length::from_cm(1));
        Self { side, columns: world_size.as_cm().div_ceil(side.as_cm()), margin }
    }

    pub fn count(&self) -> usize {
        (self.columns as usize).pow(2)
    }

    /// The most zones that hear from one peer.
    pub fn most_about(&self) -> u32 {
        ((self.margin.as_cm() * 2).div_ceil(self.side.as_cm()) + 1).min(self.columns).saturating_pow(2)
    }

    fn column(&self, cm: i64) -> u32 {
        (cm / i64::from(self.side.as_cm())).clamp(0, i64::from(self.columns) - 1) as u32
    }

    pub fn at(&self, spot: Point) -> Zone {
        (self.column(spot.y_cm().into()) * self.columns + self.column(spot.x_cm().into())) as Zone
    }

    /// Those that must hear from a peer at this spot.
    pub fn about(self, spot: Point) -> impl Iterator<Item = Zone> {
        let margin = i64::from(self.margin.as_cm());
        let span = move |cm: i32| self.column(i64::from(cm) - margin)..=self.column(i64::from(cm) + margin);
        span(spot.y_cm())
            .flat_map(move |row| span(spot.x_cm()).map(move |column| (row * self.columns + column) as Zone))
    }

    /// How far around a spot the superpeer of its zone knows everyone, unless that is the whole world.
    pub fn known_around(&self, spot: Point) -> Option<Length> {
        let side = self.side.as_cm();
        let borders = [spot.x_cm(), spot.y_cm()].into_iter().flat_map(|cm| {
            let column = self.column(cm.into());
            let inside = (cm as u32).saturating_sub(column * side);
            [(column > 0).then_some(inside), (column + 1 < self.columns).then(|| side - inside)]
        });
        borders.flatten().min().map(|nearest| Length::from_cm(nearest) + self.margin)
    }

    pub fn outlines(self) -> Vec<Shape> {
        let outline = |zone: u32| {
            let cm = |columns: u32| (columns * self.side.as_cm()) as i32;
            let corner =
                |(right, up)| Point::from_cm(cm(zone % self.columns + right), cm(zone / self.columns + up));
            Shape::polygon(ShapeKind::Cell, "zone", [(0, 0), (1, 0), (1, 1), (0, 1)].map(corner))
        };
        (0..self.count() as u32).map(outline).collect()
    }
}
