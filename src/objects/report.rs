//! What a node tells the state checker.

use serde::{Deserialize, Serialize};

use super::object::{Object, ObjectId, Trade};
use crate::ids::NodeId;

/// Names a set of objects that one node owns, and that are lost or survive together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupId {
    /// The node that began it, and owns it until a [`Report::KeptBy`] says otherwise.
    pub founder: NodeId,
    /// Tells that node's groups apart.
    pub generation: u32,
}

impl GroupId {
    /// All that a scheme needs whose server owns every object.
    pub const SERVER: Self = Self { founder: NodeId::SERVER, generation: 0 };
}

/// What a node has done with one of its groups. It says so once it regards it as final.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Report {
    /// It owns the object, and has committed this version.
    Holds(Object),
    /// It has committed this version on the way to a later one. The checker must see each version that a trade
    /// made, also where the owner that made it could no longer say so.
    Passed(Object),
    /// It has handed the object on.
    Released(ObjectId),
    /// All that the group has promised and not yet done.
    Awaits {
        /// It has agreed to take these.
        objects: Vec<ObjectId>,
        /// It will settle its side of these, once they are decided.
        trades: Vec<Trade>,
    },
    /// These are now the group's owner, and then its backups.
    KeptBy(Vec<NodeId>),
    /// It owns nothing any more.
    Abandoned,
    /// Its player now sees this version of an object, of any group.
    Sees(ObjectId, u32),
    /// This owner or backup cannot go on with the group, since a restarted server has forgotten whose it is.
    Stranded,
}
