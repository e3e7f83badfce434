//! How far the crowd in a sphere has walked.
//!
//! The clients of other aggregators count too, so spheres that share a crowd move in parallel. If each went to the
//! middle of its own clients, all would end up in one place.

use crate::schemes::vsm::overlay::{Overlay, Site, SiteId};
use crate::{Circle, Point};

struct Walker {
    id: SiteId,
    position: Point,
    /// How many of the others it sees, and one. Lone passers-by thus hardly hold the sphere back.
    weight: i64,
}

/// The peers that were in a sphere when it last moved.
#[derive(Default)]
pub(super) struct Drift(Vec<Walker>);

impl Drift {
    pub fn mark(&mut self, overlay: &Overlay, area: Circle) {
        let is_inside = |site: &&Site| site.id.peer().is_some() && area.covers(site.position());
        let inside: Vec<_> = overlay.sites().map(|(site, _)| site).filter(is_inside).collect();
        let walker = |site: &&Site| {
            let seen = inside.iter().filter(|other| site.interest().covers(other.position()));
            Walker { id: site.id, position: site.position(), weight: seen.count() as i64 }
        };
        self.0 = inside.iter().map(walker).collect();
    }

    /// Their weighted mean step since the mark, in centimetres.
    pub fn step(&self, overlay: &Overlay) -> (i32, i32) {
        let (mut x, mut y, mut weights) = (0, 0, 0);
        for &Walker { id, position, weight } in &self.0 {
            if let Some(site) = overlay.site(id) {
                x += weight * i64::from(site.position().x_cm() - position.x_cm());
                y += weight * i64::from(site.position().y_cm() - position.y_cm());
                weights += weight;
            }
        }
        ((x / weights.max(1)) as i32, (y / weights.max(1)) as i32)
    }
}
