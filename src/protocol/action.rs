//! What the workload asks of a node.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::update::{PositionReport, Update};
use crate::objects::ObjectEvent;

/// Something that a node is asked to do. Later releases may add actions, which a scheme can ignore.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Action {
    /// The run begins. Only the server gets this, and besides it only the objects that it starts with.
    /// After a `restart` fault, a new server gets it again, with no objects.
    Start,
    /// The peer enters the world. This is its first action.
    Join(PositionReport),
    /// It is time to report the peer's position, whether or not it has changed.
    Move(PositionReport),
    /// The peer has caused an event. Every other peer whose AoI meets its AoE should get the update once.
    Publish(Update),
    /// The peer leaves. It may send once more, and is then gone, unless it [hands over](crate::Node::is_handing_over).
    /// A peer that crashes is not told.
    Leave,
    /// An event for the shared objects. A scheme that ignores these leaves their columns empty.
    Object(ObjectEvent),
}

/// An action on its way from the workload to its node. This codec makes updates, so no scheme may reach it.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Action")]
pub(crate) enum FromWorkload {
    Start,
    Join(PositionReport),
    Move(PositionReport),
    Publish(#[serde(serialize_with = "write_fresh", deserialize_with = "read_fresh")] Update),
    Leave,
    Object(ObjectEvent),
}

fn write_fresh<S: Serializer>(update: &Update, serializer: S) -> Result<S::Ok, S::Error> {
    (update.id, update.effect, update.is_reliable).serialize(serializer)
}

fn read_fresh<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Update, D::Error> {
    Deserialize::deserialize(deserializer)
        .map(|(id, effect, is_reliable)| Update { is_reliable, ..Update::new(id, effect) })
}
