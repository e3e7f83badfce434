//! What a real datagram holds: the run's tag, how late it was sent, its modelled size, a frame, and padding to that size.
//! A keep-alive is the tag alone.

use crate::engine::hosts::control::Tag;
use crate::ids::NodeId;
use crate::protocol::{HEADER_BYTES, TAG_BYTES};
use crate::units::Span;

pub(super) struct Packet<'a> {
    /// Whether both ends count it, to find what the real network loses.
    pub is_tallied: bool,
    pub lateness: Span,
    pub wire_bytes: u32,
    pub frame: &'a [u8],
}

fn marked(tag: Tag, is_tallied: bool) -> Tag {
    if is_tallied { tag.map(|byte| !byte) } else { tag }
}

fn greeting_tag(tag: Tag) -> Tag {
    tag.map(|byte| byte ^ 0x55)
}

/// What opens a mapping in a NAT, and says whose it is.
pub(super) fn greeting(tag: Tag, node: NodeId) -> Vec<u8> {
    postcard::to_stdvec(&(greeting_tag(tag), node)).expect("it is written to memory")
}

pub(super) fn greeter(tag: Tag, bytes: &[u8]) -> Option<NodeId> {
    postcard::from_bytes(bytes.strip_prefix(&greeting_tag(tag))?).ok()
}

impl<'a> Packet<'a> {
    pub fn write(&self, tag: Tag, buffer: &mut Vec<u8>) {
        buffer.clear();
        buffer.extend(marked(tag, self.is_tallied));
        if !self.frame.is_empty() {
            let lateness_us = (self.lateness.as_nanos() + 500) / 1000;
            postcard::to_io(&(lateness_us, self.wire_bytes, self.frame.len()), &mut *buffer)
                .expect("the buffer grows");
            buffer.extend_from_slice(self.frame);
        }
        buffer.resize(buffer.len().max(self.wire_bytes as usize - HEADER_BYTES + TAG_BYTES), 0);
    }

    /// `None` for a datagram that is not of this run.
    pub fn read(tag: Tag, bytes: &'a [u8]) -> Option<Self> {
        let is_tallied = bytes.starts_with(&marked(tag, true));
        let rest = bytes.strip_prefix(&marked(tag, is_tallied))?;
        let (lateness_us, wire_bytes, frame): (u64, u32, &[u8]) =
            if rest.is_empty() { (0, HEADER_BYTES as u32, rest) } else { postcard::from_bytes(rest).ok()? };
        Some(Self {
            is_tallied,
            lateness: Span::from_nanos(lateness_us.saturating_mul(1000)),
            wire_bytes,
            frame,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_has_its_modelled_size_and_gives_back_its_frame() {
        let (tag, mut buffer) = ([1, 2, 3, 4], Vec::new());
        for (frame, wire_bytes) in [(&[][..], 32), (&[0, 7, 0][..], 62)] {
            Packet { is_tallied: true, lateness: Span::from_millis(300), wire_bytes, frame }
                .write(tag, &mut buffer);
            assert_eq!(buffer.len() + 28, wire_bytes as usize);
            let packet = Packet::read(tag, &buffer).unwrap();
            assert_eq!((packet.is_tallied, packet.wire_bytes, packet.frame), (true, wire_bytes, frame));
            assert!(Packet::read([1, 2, 3, 5], &buffer).is_none());
        }
        assert_eq!(Packet::read(tag, &buffer).unwrap().lateness, Span::from_millis(300));
    }
}
