//! What the workload asks of a node.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{ObjectEvent, wire};
use crate::geometry::{Circle, Point};
use crate::ids::{EventId, NodeId};
use crate::units::{Span, Time};

/// Something that a node is asked to do. Later releases may add actions, which a scheme can ignore.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Action {
    /// The run begins. Only the server gets this, and besides it only the objects that it starts with.
    Start,
    /// The peer enters the world. This is its first action.
    Join(PositionReport),
    /// It is time to report the peer's position, whether or not it has changed.
    Move(PositionReport),
    /// The peer has caused an event. Every other peer whose AoI meets its AoE should get the update once.
    Publish(#[serde(with = "unstamped")] Update),
    /// The peer leaves. It may send once more, and is then gone. A peer that crashes is not told.
    Leave,
    /// An event for the shared objects. A scheme that ignores these leaves their columns empty.
    Object(ObjectEvent),
}

/// News of one event. Only [`Action::Publish`] makes one, so a node can deliver only what has reached it.
///
/// A datagram is padded to `events.bytes` for each update in it, and the host counts the update's hops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    pub(crate) id: EventId,
    pub(crate) effect: Circle,
    pub(crate) hops: u8,
    pub(crate) via_server: bool,
}

impl Update {
    const MAX_HOPS: u8 = 127;

    pub(crate) fn new(id: EventId, effect: Circle) -> Self {
        Self { id, effect, hops: 0, via_server: false }
    }

    /// The event's name, the same in all copies.
    pub fn id(&self) -> EventId {
        self.id
    }

    /// The peer that caused the event.
    pub fn source(&self) -> NodeId {
        self.id.source
    }

    /// The event's area of effect.
    pub fn effect(&self) -> Circle {
        self.effect
    }
}

impl Serialize for Update {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let via_server = wire::note_update_sent(self.id) || self.via_server;
        let stamp = (self.hops + 1).min(Self::MAX_HOPS) << 1 | u8::from(via_server);
        (self.id, self.effect, stamp).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Update {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (id, effect, stamp) = <(EventId, Circle, u8)>::deserialize(deserializer)?;
        if !wire::note_update_received(id) {
            return Err(de::Error::custom(
                "only the host can decode an update, from a datagram that arrived",
            ));
        }
        Ok(Self { id, effect, hops: stamp >> 1, via_server: stamp & 1 == 1 })
    }
}

/// A fresh update on its way from the workload to its source, which is no hop.
mod unstamped {
    use super::*;

    pub fn serialize<S: Serializer>(update: &Update, serializer: S) -> Result<S::Ok, S::Error> {
        (update.id, update.effect).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Update, D::Error> {
        Deserialize::deserialize(deserializer).map(|(id, effect)| Update::new(id, effect))
    }
}

/// Where a peer was, and when. A datagram is padded to `positions.bytes` for each report in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct PositionReport {
    position: Point,
    millis: u32,
}

impl PositionReport {
    pub(crate) fn new(position: Point, time: Time) -> Self {
        Self { position, millis: (time.since_start().as_nanos() / 1_000_000) as u32 }
    }

    /// Where the peer was.
    pub fn position(&self) -> Point {
        self.position
    }

    /// When it was there, rounded down to a millisecond.
    pub fn time(&self) -> Time {
        Time::START + Span::from_millis(self.millis.into())
    }
}

impl Serialize for PositionReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        wire::note_position_sent();
        (self.position, self.millis).serialize(serializer)
    }
}
