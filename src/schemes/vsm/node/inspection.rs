//! What tests read of a node.

use super::VsmNode;
use crate::{Node, NodeId, Point};

pub struct Snapshot {
    pub neighbours: Vec<NodeId>,
    /// Each of its sites with each of that site's enclosing neighbours.
    pub enclosing: Vec<(Point, Point)>,
    pub aggregator: Option<NodeId>,
    pub spheres: usize,
}

impl VsmNode {
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            neighbours: self.observe().unwrap().neighbours.iter().map(|(id, _)| *id).collect(),
            enclosing: self.overlay.enclosing(),
            aggregator: self.my_aggregator(),
            spheres: self.aggregator.spheres().count(),
        }
    }
}
