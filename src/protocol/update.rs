//! What the harness counts in a scheme's messages: updates and position reports.
//!
//! An update travels in the envelope of its message, which the harness writes. The message itself holds only the
//! update's place in that envelope. serde passes no context down, so the envelope is a thread-local.

use std::cell::RefCell;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::geometry::{Circle, Heading, Point};
use crate::ids::{EventId, NodeId};
use crate::units::{Span, Time};

/// What stands for an update in a message.
type Place = (u8, u8);
pub(super) const PLACE_BYTES: usize = size_of::<Place>();

/// News of one event. Only [`Action::Publish`](crate::Action::Publish) makes one, so a node can deliver only what
/// has reached it.
///
/// A datagram is padded to `events.bytes` for each update in it, and the harness counts the update's hops.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    pub(crate) id: EventId,
    pub(crate) effect: Circle,
    /// The node that sent this copy.
    pub(crate) from: NodeId,
    pub(crate) hops: u8,
    pub(crate) via_server: bool,
    pub(crate) is_reliable: bool,
    /// What the live harness's own lateness has added on its way so far.
    pub(crate) lateness_us: u32,
}

impl Update {
    pub(crate) fn new(id: EventId, effect: Circle) -> Self {
        Self { id, effect, from: id.source, hops: 0, via_server: false, is_reliable: false, lateness_us: 0 }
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

    /// Whether it must arrive, like chat. Pass such a one on with [`send_reliable`](crate::Context::send_reliable).
    pub fn is_reliable(&self) -> bool {
        self.is_reliable
    }

    pub(crate) fn lateness(&self) -> Span {
        Span::from_nanos(u64::from(self.lateness_us) * 1000)
    }
}

/// Lateness is the harness's, and must not change what a scheme does.
impl PartialEq for Update {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.effect, self.hops, self.via_server)
            == (other.id, other.effect, other.hops, other.via_server)
    }
}

impl Eq for Update {}

/// What the message holds that this thread is encoding or decoding.
pub(super) struct Envelope {
    /// `None` between two messages.
    pub access: Option<Access>,
    pub updates: Vec<Update>,
    pub position_reports: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Fill,
    Read,
}

thread_local! {
    pub(super) static ENVELOPE: RefCell<Envelope> =
        const { RefCell::new(Envelope { access: None, updates: Vec::new(), position_reports: 0 }) };
}

impl Serialize for Update {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let place = ENVELOPE.with_borrow_mut(|envelope| {
            (envelope.access == Some(Access::Fill)).then(|| {
                envelope.updates.push(*self);
                envelope.updates.len() - 1
            })
        });
        match place.map(u16::try_from) {
            Some(Ok(place)) => Place::from(place.to_le_bytes()).serialize(serializer),
            Some(Err(_)) => Err(ser::Error::custom("a message can hold 65,536 updates")),
            // As for a log. Nothing reads this back.
            None => (self.id, self.effect, self.hops).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Update {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let place = usize::from(u16::from_le_bytes(Place::deserialize(deserializer)?.into()));
        ENVELOPE.with_borrow(|envelope| {
            let update = envelope.updates.get(place).filter(|_| envelope.access == Some(Access::Read));
            update
                .copied()
                .ok_or_else(|| de::Error::custom("only a datagram that has arrived holds an update"))
        })
    }
}

/// Where a peer was, when, and which way it faced. A datagram is padded to `positions.bytes` for each report in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct PositionReport {
    position: Point,
    stamp: ReportStamp,
}

impl PositionReport {
    /// A report of this position at this time.
    pub fn new(position: Point, time: Time) -> Self {
        ReportStamp { millis: (time.since_start().as_nanos() / 1_000_000) as u32, heading: None }.at(position)
    }

    /// The same report with this heading, or with none.
    #[must_use]
    pub fn facing(self, heading: Option<Heading>) -> Self {
        ReportStamp { heading, ..self.stamp }.at(self.position)
    }

    /// Where the peer was.
    pub fn position(&self) -> Point {
        self.position
    }

    /// When it was there, rounded down to a millisecond.
    pub fn time(&self) -> Time {
        self.stamp.time()
    }

    /// Where the peer faced. `None` in a world whose AoIs are whole discs.
    pub fn heading(&self) -> Option<Heading> {
        self.stamp.heading
    }

    /// All of it but the position.
    pub fn stamp(&self) -> ReportStamp {
        self.stamp
    }
}

/// A [`PositionReport`]'s time and heading, for lists of peers. No datagram is padded for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "u64", into = "u64")]
pub struct ReportStamp {
    millis: u32,
    heading: Option<Heading>,
}

impl ReportStamp {
    /// As [`PositionReport::time`].
    pub fn time(self) -> Time {
        Time::START + Span::from_millis(self.millis.into())
    }

    /// As [`PositionReport::heading`].
    pub fn heading(self) -> Option<Heading> {
        self.heading
    }

    /// The whole report again.
    pub fn at(self, position: Point) -> PositionReport {
        PositionReport { position, stamp: self }
    }
}

/// On the wire it is one number, with the heading above the time. So a world without cones pays no byte for them.
impl From<ReportStamp> for u64 {
    #[inline]
    fn from(stamp: ReportStamp) -> Self {
        stamp.heading.map_or(0, |heading| Self::from(heading.as_degrees()) + 1) << 32
            | Self::from(stamp.millis)
    }
}

impl From<u64> for ReportStamp {
    #[inline]
    fn from(number: u64) -> Self {
        let degrees = ((number >> 32) as u16).checked_sub(1);
        Self { millis: number as u32, heading: degrees.map(|degrees| Heading::from_degrees(degrees.into())) }
    }
}

impl Serialize for PositionReport {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ENVELOPE.with_borrow_mut(|envelope| envelope.position_reports += 1);
        (self.position, self.stamp).serialize(serializer)
    }
}
