//! The wire format: a run's tag, which the engine adds, then one frame. An empty frame is a keep-alive.
//!
//! A scheme's messages may hold updates anywhere, and serde passes no context down to them. So each update
//! and position report announces itself through a thread-local while the host encodes or decodes.

use std::cell::RefCell;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Constants;
use crate::ids::EventId;

/// The largest datagram, with all headers. [`Context::send_reliable`](super::Context::send_reliable) splits
/// larger messages.
pub const MAX_DATAGRAM_BYTES: usize = 1200;
/// The run's tag.
pub(crate) const TAG_BYTES: usize = 4;
/// What a datagram has besides its frame: IPv4, UDP and the tag.
pub(crate) const HEADER_BYTES: usize = 28 + TAG_BYTES;
/// The least that `events.bytes` and `positions.bytes` can be and still hold the built-in schemes' headers.
pub(crate) const MIN_PADDED_BYTES: u32 = 56;

/// What a frame starts with. A message, or a part of one, follows all but `Ack`.
#[derive(Serialize, Deserialize)]
pub(super) enum Head {
    Unreliable,
    Fragment(FragmentHead),
    Ack { sequence: u32 },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct FragmentHead {
    pub sequence: u32,
    /// How far back the oldest fragment is that the sender still repeats.
    pub backlog: u32,
    pub last: bool,
}

impl Head {
    const MAX_BYTES: usize = 12;
    pub const MAX_FRAGMENT_BYTES: usize = MAX_DATAGRAM_BYTES - HEADER_BYTES - Self::MAX_BYTES;
}

/// The buffers that all nodes on a thread share.
#[derive(Default)]
pub(super) struct Scratch {
    pub frame: Vec<u8>,
    /// The updates in the message that was last encoded or decoded.
    pub updates: Vec<EventId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Idle,
    Encoding { at_server: bool },
    Decoding,
}

struct Notes {
    mode: Mode,
    updates: Vec<EventId>,
    positions: usize,
}

thread_local! {
    static NOTES: RefCell<Notes> = const { RefCell::new(Notes { mode: Mode::Idle, updates: Vec::new(), positions: 0 }) };
}

/// Returns whether the server is the sender.
pub(super) fn note_update_sent(id: EventId) -> bool {
    NOTES.with_borrow_mut(|notes| {
        let Mode::Encoding { at_server } = notes.mode else { return false };
        notes.updates.push(id);
        at_server
    })
}

/// Returns whether it is the host that decodes.
pub(super) fn note_update_received(id: EventId) -> bool {
    NOTES.with_borrow_mut(|notes| {
        let decoding = notes.mode == Mode::Decoding;
        if decoding {
            notes.updates.push(id);
        }
        decoding
    })
}

pub(super) fn note_position_sent() {
    NOTES.with_borrow_mut(|notes| notes.positions += 1);
}

/// Runs `work`, leaves the updates that it met in `updates`, and counts the position reports.
#[inline]
fn taking_notes<T>(mode: Mode, updates: &mut Vec<EventId>, work: impl FnOnce() -> T) -> (T, usize) {
    NOTES.with_borrow_mut(|notes| {
        notes.mode = mode;
        notes.updates.clear();
        notes.positions = 0;
    });
    let result = work();
    NOTES.with_borrow_mut(|notes| {
        notes.mode = Mode::Idle;
        std::mem::swap(updates, &mut notes.updates);
        (result, notes.positions)
    })
}

/// Encodes and pads one node's messages.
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

    /// Leaves the whole frame of an unreliable message in `scratch`.
    #[inline]
    pub fn encode(self, message: &impl Serialize, scratch: &mut Scratch) -> postcard::Result<()> {
        let Scratch { frame, updates } = scratch;
        frame.clear();
        let mode = Mode::Encoding { at_server: self.at_server };
        let (result, positions) = taking_notes(mode, updates, || append(&(Head::Unreliable, message), frame));
        let padded =
            updates.len() * usize::from(self.update_bytes) + positions * usize::from(self.position_bytes);
        frame.resize(padded.max(frame.len()), 0);
        result
    }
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

/// Decodes a message, ignoring its padding.
#[inline]
pub(super) fn decode<M: DeserializeOwned>(body: &[u8], updates: &mut Vec<EventId>) -> Option<M> {
    taking_notes(Mode::Decoding, updates, || postcard::from_bytes(body).ok()).0
}

/// The message in a frame, if all of it is there.
#[cfg(test)]
pub(crate) fn peek<M: DeserializeOwned>(frame: &[u8]) -> Option<M> {
    match postcard::take_from_bytes(frame).ok()? {
        (Head::Ack { .. }, _) => None,
        (_, body) => postcard::from_bytes(body).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::{Circle, Point};
    use crate::ids::NodeId;
    use crate::protocol::{PositionReport, Update};
    use crate::units::{Length, Time};

    fn update() -> Update {
        let effect = Circle::new(Point::from_cm(499_999, 3), Length::from_cm(10_000));
        Update::new(EventId { source: NodeId::from_index(400), round: 52 }, effect)
    }

    fn encoded(message: &impl Serialize, at_server: bool) -> Vec<u8> {
        let mut scratch = Scratch::default();
        Encoder::new(&Constants::of_the_paper(), at_server).encode(message, &mut scratch).unwrap();
        scratch.frame
    }

    #[test]
    fn a_datagram_is_padded_for_each_update_and_report_in_it() {
        let report = PositionReport::new(Point::default(), Time::START);
        assert_eq!(encoded(&(7u8, update()), false).len() + HEADER_BYTES, 62);
        assert_eq!(encoded(&report, false).len() + HEADER_BYTES, 62);
        assert_eq!(encoded(&([update(); 3], report), false).len() + HEADER_BYTES, 32 + 4 * 30);
    }

    #[test]
    fn each_sender_adds_a_hop_and_the_server_leaves_its_mark() {
        let hop = |update: Update, at_server| {
            decode::<Update>(&encoded(&update, at_server)[1..], &mut Vec::new()).unwrap()
        };
        let first = hop(update(), false);
        assert_eq!((first.hops, first.via_server), (1, false));
        let third = hop(hop(first, true), false);
        assert_eq!((third.hops, third.via_server, third.effect), (3, true, update().effect));
    }

    #[test]
    fn a_scheme_cannot_decode_an_update_of_its_own() {
        assert!(postcard::from_bytes::<Update>(&encoded(&update(), false)[1..]).is_err());
    }
}
