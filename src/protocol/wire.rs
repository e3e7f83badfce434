//! Frames, which are what engines carry, and what each is charged on the modelled wire.
//!
//! A frame is a head and then a message, or a fragment of one. A message is its envelope of updates and then its
//! body. An empty frame is a keep-alive. What only the harness needs, such as an update's lateness, is free.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::setup::Constants;
use super::update::{Access, ENVELOPE, PLACE_BYTES, Update};
use crate::geometry::{Circle, Point};
use crate::ids::{EventId, NodeId};
use crate::units::{Length, Span};

/// The largest datagram, with all headers. [`Context::send_reliable`](crate::Context::send_reliable) splits
/// larger messages.
pub const MAX_DATAGRAM_BYTES: usize = 1200;
/// The run's tag.
pub(crate) const TAG_BYTES: usize = 4;
/// What each datagram is charged besides its message: IPv4, UDP and a tag for the run.
pub const HEADER_BYTES: usize = 28 + TAG_BYTES;
/// The least that `events.bytes` and `positions.bytes` can be and still hold the built-in schemes' headers.
pub(crate) const MIN_PADDED_BYTES: u32 = 56;
const MAX_HOPS: u8 = 127;

/// A datagram on its way into a node's queue.
#[derive(Clone, Copy)]
pub(crate) struct Datagram<'a> {
    pub to: NodeId,
    pub frame: &'a [u8],
    /// What the links are charged, headers and padding included.
    pub wire_bytes: usize,
    pub updates: &'a [Update],
}

impl<'a> Datagram<'a> {
    /// One that holds no message, and is charged as it is.
    pub fn bare(to: NodeId, frame: &'a [u8]) -> Self {
        Self { to, frame, wire_bytes: frame.len() + HEADER_BYTES, updates: &[] }
    }
}

/// What a frame starts with. A message, or a part of one, follows the first two.
#[derive(Serialize, Deserialize)]
pub(super) enum Head {
    Unreliable,
    Fragment(FragmentHead),
    Ack { sequence: u32 },
    Nat(NatHead),
}

/// The start of a frame that the NAT layer sends, and that no runtime sees.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum NatHead {
    /// To the server, which sends that peer an `Introduction`.
    Introduce {
        to: NodeId,
    },
    Introduction {
        from: NodeId,
    },
    /// The answer to an introduction, which opens the mapping.
    Punch,
    /// To the server, and from it. A whole frame follows.
    Relay {
        to: NodeId,
    },
    Relayed {
        from: NodeId,
        lateness: Span,
    },
}

impl NatHead {
    /// How [`Head::Nat`] is written.
    const FIRST_BYTE: u8 = 3;

    /// The head and the rest, if it is such a frame.
    #[inline]
    pub fn read(frame: &[u8]) -> Option<(Self, &[u8])> {
        postcard::take_from_bytes(frame.strip_prefix(&[Self::FIRST_BYTE])?).ok()
    }

    pub fn before(self, rest: &[u8]) -> Vec<u8> {
        let mut frame = Vec::with_capacity(Head::MAX_BYTES + rest.len());
        append(&Head::Nat(self), &mut frame).expect("a frame's head is plain numbers");
        frame.extend_from_slice(rest);
        frame
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct FragmentHead {
    pub sequence: u32,
    /// How far back the oldest fragment is that the sender still repeats.
    pub backlog: u32,
    pub part: Part,
}

/// Which of its message's fragments one is.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Part {
    Whole,
    First,
    Middle,
    Last,
}

impl Head {
    /// How [`Head::Unreliable`] is written. Most frames begin with it, and skip the decoder.
    pub const UNRELIABLE: u8 = 0;
    const UNRELIABLE_BYTES: usize = 1;
    const MAX_BYTES: usize = 12;
    pub const MAX_FRAGMENT_BYTES: usize = MAX_DATAGRAM_BYTES - HEADER_BYTES - Self::MAX_BYTES;
}

/// The message that was last encoded. All nodes on a thread share these buffers.
#[derive(Default)]
pub(super) struct Scratch {
    /// As an unreliable datagram has it.
    frame: Vec<u8>,
    wire_bytes: usize,
    body: Vec<u8>,
    updates: Vec<Update>,
    /// The updates of the message that is being handled, with their hops, until each is delivered. The first comes last.
    pub undelivered: Vec<(EventId, u8)>,
}

impl Scratch {
    /// The encoded message as one unreliable datagram.
    #[inline]
    pub fn datagram(&self, to: NodeId) -> Datagram<'_> {
        Datagram { to, frame: &self.frame, wire_bytes: self.wire_bytes, updates: &self.updates }
    }

    pub fn real_bytes(&self) -> usize {
        self.frame.len()
    }

    /// The same without a datagram's headers, for the reliable channel to split.
    pub fn message(&self, to: NodeId) -> Datagram<'_> {
        let wire_bytes = self.wire_bytes - HEADER_BYTES - Head::UNRELIABLE_BYTES;
        Datagram { frame: &self.frame[Head::UNRELIABLE_BYTES..], wire_bytes, ..self.datagram(to) }
    }
}

/// Decodes a message whose last datagram the harness made late by so much, and NAT may have relayed.
#[inline(always)]
pub(super) fn decode<M: DeserializeOwned>(
    message: &[u8],
    (from, lateness, was_relayed): (NodeId, Span, bool),
    undelivered: &mut Vec<(EventId, u8)>,
) -> postcard::Result<M> {
    let body = ENVELOPE.with_borrow_mut(|envelope| {
        let body = read_envelope(message, lateness, &mut envelope.updates)?;
        undelivered.clear();
        for update in envelope.updates.iter_mut().rev() {
            if was_relayed {
                (update.hops, update.via_server) = ((update.hops + 1).min(MAX_HOPS), true);
            }
            update.from = from;
            undelivered.push((update.id, update.hops));
        }
        envelope.access = Some(Access::Read);
        Some(body)
    });
    let message = postcard::from_bytes(body.ok_or(postcard::Error::DeserializeUnexpectedEnd)?);
    ENVELOPE.with_borrow_mut(|envelope| envelope.access = None);
    message
}

/// Encodes one node's messages, and works out their size on the wire.
#[derive(Clone, Copy)]
pub(super) struct Encoder {
    at_server: bool,
    update_bytes: u16,
    position_bytes: u16,
}

impl Encoder {
    pub fn new(constants: &Constants, at_server: bool) -> Self {
        let frame_bytes = |on_the_wire: u32| (on_the_wire as usize - HEADER_BYTES) as u16;
        Self {
            at_server,
            update_bytes: frame_bytes(constants.event_bytes),
            position_bytes: frame_bytes(constants.position_bytes),
        }
    }

    /// Leaves the message in `scratch`, and returns its size as one unreliable datagram.
    #[inline]
    pub fn encode(
        self,
        message: &impl Serialize,
        declared_bytes: Option<usize>,
        scratch: &mut Scratch,
    ) -> postcard::Result<usize> {
        let Scratch { frame, body, updates, wire_bytes, .. } = scratch;
        body.clear();
        updates.clear();
        ENVELOPE.with_borrow_mut(|envelope| {
            envelope.updates.clear();
            (envelope.access, envelope.position_reports) = (Some(Access::Fill), 0);
        });
        let written = append(message, body);
        let reports = ENVELOPE.with_borrow_mut(|envelope| {
            envelope.access = None;
            envelope.updates.iter().for_each(|update| updates.push(*update));
            envelope.position_reports
        });
        written?;
        frame.clear();
        frame.push(Head::UNRELIABLE);
        append(&updates.len(), frame)?;
        let mut update_bytes = 0;
        for update in updates.iter() {
            let route = (update.hops + 1).min(MAX_HOPS) << 1 | u8::from(self.at_server || update.via_server);
            update_bytes += write_update(update, route, frame);
            append(&update.lateness_us, frame)?;
        }
        frame.extend_from_slice(body);

        let updates = updates.len();
        let (content, reports) = match declared_bytes {
            Some(declared) => (declared.max(Head::UNRELIABLE_BYTES), 0),
            None => (Head::UNRELIABLE_BYTES + body.len().saturating_sub(updates * PLACE_BYTES), reports),
        };
        let padded = updates * usize::from(self.update_bytes) + reports * usize::from(self.position_bytes);
        *wire_bytes = padded.max(content.saturating_add(update_bytes)).saturating_add(HEADER_BYTES);
        Ok(*wire_bytes)
    }
}

/// An update's five numbers and its route. They have a fixed width, which is quick to read. The radius's top
/// bit says whether it is reliable.
type UpdateBytes = [u8; 21];

/// Returns the bytes that it is charged, which are those of a compact encoding.
#[inline]
fn write_update(Update { id, effect, is_reliable, .. }: &Update, route: u8, frame: &mut Vec<u8>) -> usize {
    let (x, y) = (effect.centre.x_cm() as u32, effect.centre.y_cm() as u32);
    let numbers = [id.source.index() as u32, id.round, x, y, effect.radius.as_cm()];
    let mut bytes: UpdateBytes = [route; _];
    for (field, number) in bytes.as_chunks_mut().0.iter_mut().zip(numbers) {
        *field = number.to_le_bytes();
    }
    bytes[19] |= u8::from(*is_reliable) << 7;
    frame.extend_from_slice(&bytes);
    let varint_bytes = |number: u32| (number | 1).ilog2() as usize / 7 + 1;
    // A coordinate has a bit for its sign.
    1 + [numbers[0], numbers[1], x << 1, y << 1, numbers[4]].into_iter().map(varint_bytes).sum::<usize>()
}

#[inline]
fn read_update(bytes: &UpdateBytes, lateness_us: u32) -> Update {
    let (fields, route) = (bytes.as_chunks().0, bytes[20]);
    let number = |place: usize| u32::from_le_bytes(fields[place]);
    Update {
        id: EventId { source: NodeId::from_index(number(0) as usize), round: number(1) },
        effect: Circle::new(
            Point::from_cm(number(2) as i32, number(3) as i32),
            Length::from_cm(number(4) & !(1 << 31)),
        ),
        from: NodeId::SERVER,
        hops: route >> 1,
        via_server: route & 1 == 1,
        is_reliable: number(4) >> 31 == 1,
        lateness_us,
    }
}

/// Nearly every count and lateness is one byte.
#[inline]
fn read_varint(bytes: &[u8]) -> Option<(u32, &[u8])> {
    match bytes.split_first()? {
        (&small @ ..0x80, rest) => Some((small.into(), rest)),
        _ => postcard::take_from_bytes(bytes).ok(),
    }
}

/// Fills `updates`, and returns the body that follows them.
#[inline(always)]
fn read_envelope<'m>(message: &'m [u8], lateness: Span, updates: &mut Vec<Update>) -> Option<&'m [u8]> {
    let added_us = u32::try_from((lateness.as_nanos() + 500) / 1000).unwrap_or(u32::MAX);
    let (count, mut rest) = read_varint(message)?;
    updates.clear();
    for _ in 0..count {
        let (bytes, after) = rest.split_first_chunk()?;
        let (lateness_us, after) = read_varint(after)?;
        updates.push(read_update(bytes, lateness_us.saturating_add(added_us)));
        rest = after;
    }
    Some(rest)
}

/// The updates in an unreliable datagram. Those of a reliable message stay with its sender until they arrive.
pub(crate) fn updates_in(frame: &[u8]) -> Vec<Update> {
    let (frame, mut updates) = (NatHead::read(frame).map_or(frame, |(_, rest)| rest), Vec::new());
    if let Ok((Head::Unreliable, message)) = postcard::take_from_bytes(frame) {
        read_envelope(message, Span::ZERO, &mut updates);
    }
    updates
}

struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[inline]
pub(super) fn append(value: &impl Serialize, frame: &mut Vec<u8>) -> postcard::Result<()> {
    postcard::serialize_with_flavor(value, Append(frame))
}

/// The message in a frame, if all of it is there.
#[cfg(test)]
pub(crate) fn peek<M: DeserializeOwned>(frame: &[u8]) -> Option<M> {
    match postcard::take_from_bytes(frame).ok()? {
        (Head::Ack { .. } | Head::Nat(_), _) => None,
        (_, message) => decode(message, (NodeId::SERVER, Span::ZERO, false), &mut Vec::new()).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Action, PositionReport};
    use crate::units::Time;

    fn update() -> Update {
        let effect = Circle::new(Point::from_cm(499_999, 3), Length::from_cm(10_000));
        Update::new(EventId { source: NodeId::from_index(400), round: 52 }, effect)
    }

    fn encoded(message: &impl Serialize, at_server: bool) -> Scratch {
        let mut scratch = Scratch::default();
        Encoder::new(&Constants::of_the_paper(), at_server).encode(message, None, &mut scratch).unwrap();
        scratch
    }

    fn hop<M: Serialize + DeserializeOwned>(message: M, at_server: bool, lateness: Span) -> M {
        decode(
            encoded(&message, at_server).message(NodeId::SERVER).frame,
            (NodeId::SERVER, lateness, false),
            &mut Vec::new(),
        )
        .unwrap()
    }

    #[test]
    fn a_datagram_is_padded_for_each_update_and_report_in_it() {
        let report = PositionReport::new(Point::default(), Time::START);
        assert_eq!(encoded(&(7u8, update()), false).wire_bytes, 62);
        assert_eq!(encoded(&report, false).wire_bytes, 62);
        assert_eq!(encoded(&([update(); 3], report), false).wire_bytes, 32 + 4 * 30);
    }

    #[test]
    fn a_heading_arrives_and_only_a_report_that_has_one_pays_for_it() {
        let spot = Point::from_cm(499_999, 3);
        let plain = PositionReport::new(spot, Time::START + Span::from_secs(13));
        assert_eq!(encoded(&plain, false).body, postcard::to_stdvec(&(spot, 13_000u32)).unwrap());
        for heading in [None, Some(0), Some(359)] {
            let report = plain.facing(heading.map(crate::geometry::Heading::from_degrees));
            assert_eq!(hop(report, false, Span::ZERO), report);
            assert_eq!(encoded(&report, false).wire_bytes, 62);
        }
    }

    #[test]
    fn a_declared_size_replaces_the_body_and_leaves_each_update_its_cost() {
        let size = |updates: usize, declared| {
            let message =
                (vec![update(); updates], PositionReport::new(Point::default(), Time::START), vec![0u8; 900]);
            Encoder::new(&Constants::of_the_paper(), false).encode(
                &message,
                Some(declared),
                &mut Scratch::default(),
            )
        };
        assert_eq!([size(0, 12), size(0, 1000), size(3, 12)], [Ok(44), Ok(1032), Ok(32 + 3 * 30)]);
    }

    #[test]
    fn each_sender_adds_a_hop_and_the_server_leaves_its_mark() {
        let first = hop(update(), false, Span::ZERO);
        assert_eq!((first.hops, first.via_server), (1, false));
        let third = hop(hop(first, true, Span::ZERO), false, Span::ZERO);
        assert_eq!((third.hops, third.via_server, third.effect), (3, true, update().effect));
    }

    #[test]
    fn lateness_adds_up_along_an_updates_way_and_costs_no_byte() {
        let late = hop(hop(update(), false, Span::from_secs(3)), true, Span::from_millis(2));
        assert_eq!(late.lateness(), Span::from_millis(3002));
        let size = |update| encoded(&(update, vec![0u8; 100]), false).wire_bytes;
        assert_eq!(size(late), size(update()));
    }

    #[test]
    fn an_update_inside_an_action_is_counted_like_any_other() {
        assert_eq!(encoded(&Action::Publish(update()), false).wire_bytes, 62);
        let Action::Publish(arrived) = hop(Action::Publish(update()), true, Span::ZERO) else { panic!() };
        assert_eq!((arrived.hops, arrived.via_server), (1, true));
    }

    #[test]
    fn a_scheme_cannot_decode_an_update_of_its_own() {
        let publish = 3u8;
        let bytes = postcard::to_stdvec(&(publish, update().id, update().effect, 0u8)).unwrap();
        assert!(postcard::from_bytes::<Action>(&bytes).is_err());
        assert!(postcard::from_bytes::<Update>(&bytes[1..]).is_err());
        assert!(postcard::from_bytes::<Update>(&encoded(&update(), false).body).is_err());
    }
}
