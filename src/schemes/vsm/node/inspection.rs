//! What tests read of a node.

use super::VsmNode;
use crate::{Circle, NodeId, Point};

pub struct Snapshot {
    pub neighbours: Vec<NodeId>,
    /// Each of its sites with each of that site's enclosing neighbours.
    pub enclosing: Vec<(Point, Point)>,
    pub aggregator: Option<NodeId>,
    pub spheres: Vec<Circle>,
}

impl VsmNode {
    pub fn snapshot(&self) -> Snapshot {
        let known = self.overlay.sites().filter_map(|(site, _)| site.id.peer());
        Snapshot {
            neighbours: known.chain(self.my_aggregator()).filter(|id| *id != self.id).collect(),
            enclosing: self.overlay.enclosing(),
            aggregator: self.my_aggregator(),
            spheres: self.aggregator.spheres().collect(),
        }
    }
}
