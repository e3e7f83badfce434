//! What tests read of an overlay.

use super::Overlay;
use crate::Point;

impl Overlay {
    /// Each of this node's sites with each of its enclosing neighbours.
    pub fn enclosing(&self) -> Vec<(Point, Point)> {
        let pairs = self.own.iter().flat_map(|own| own.cell.borders().map(move |it| (own.site, it.0)));
        pairs.filter_map(|(site, across)| Some((site.position(), self.site(across)?.position()))).collect()
    }
}
