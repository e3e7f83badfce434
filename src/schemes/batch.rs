//! Many updates and positions for one peer, in as few datagrams as hold them.

use serde::{Deserialize, Serialize};

use crate::{Constants, Context, HEADER_BYTES, MAX_DATAGRAM_BYTES, NodeId, PositionReport, Scheme, Update};

/// The most that an update or a position takes on the wire without padding.
const LARGEST_ITEM_BYTES: usize = 25;
/// Left free in a datagram for tags and lengths.
const FRAMING_BYTES: usize = 8;
/// What a datagram can hold of updates and positions.
pub(super) const ROOM_BYTES: usize = MAX_DATAGRAM_BYTES - HEADER_BYTES - FRAMING_BYTES;
/// So many ids fit into the padding of any datagram.
pub(super) const MOST_GONE: usize = 64;

/// Sends each node a message that holds these updates: reliably if any must arrive, and otherwise once.
#[inline]
pub(super) fn send_updates<S: Scheme>(
    cx: &mut Context<'_, S>,
    to: impl IntoIterator<Item = NodeId>,
    updates: &[Update],
    message: &S::Message,
) {
    if updates.iter().any(Update::is_reliable) {
        to.into_iter().for_each(|node| cx.send_reliable(node, message));
    } else {
        cx.send_to_each(to, message);
    }
}

/// Takes out those that must arrive, so that repeating them holds up and repeats nothing else.
pub(super) fn take_reliable(updates: &mut Vec<Update>) -> Vec<Update> {
    updates.extract_if(.., |update| update.is_reliable()).collect()
}

/// The room that each takes.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    pub update_bytes: usize,
    pub position_bytes: usize,
}

impl Packing {
    pub fn new(constants: &Constants) -> Self {
        let item = |bytes: u32| (bytes as usize - HEADER_BYTES).clamp(LARGEST_ITEM_BYTES, ROOM_BYTES);
        Self { update_bytes: item(constants.event_bytes), position_bytes: item(constants.position_bytes) }
    }

    /// The contents of each datagram. There is one even for nothing.
    pub fn split<'a, P>(
        self,
        updates: &'a [Update],
        positions: &'a [P],
    ) -> impl Iterator<Item = (&'a [Update], &'a [P])> {
        let mut rest = Some((updates, positions));
        std::iter::from_fn(move || {
            let (updates, positions) = rest?;
            let (updates, more_updates) = updates.split_at(updates.len().min(ROOM_BYTES / self.update_bytes));
            let room = (ROOM_BYTES - updates.len() * self.update_bytes) / self.position_bytes;
            let (positions, more_positions) = positions.split_at(positions.len().min(room));
            rest = (more_updates.len() + more_positions.len() > 0).then_some((more_updates, more_positions));
            Some((updates, positions))
        })
    }
}

/// From a server to a peer.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub updates: Vec<Update>,
    pub positions: Vec<(NodeId, PositionReport)>,
    /// Peers to show no longer.
    pub gone: Vec<NodeId>,
}

impl Batch {
    /// Sends it as the `message` of each part. Its reliable updates go by themselves.
    pub fn send<S: Scheme>(
        mut self,
        cx: &mut Context<'_, S>,
        to: NodeId,
        packing: Packing,
        message: impl Fn(Self) -> S::Message,
    ) {
        let updates = take_reliable(&mut self.updates);
        for part in self.split(packing) {
            cx.send(to, &message(part));
        }
        if !updates.is_empty() {
            cx.send_reliable(to, &message(Self { updates, ..Self::default() }));
        }
    }

    pub fn has_reliable(&self) -> bool {
        self.updates.iter().any(Update::is_reliable)
    }

    /// One for each datagram, and each of them says who is gone.
    fn split(&self, packing: Packing) -> impl Iterator<Item = Self> {
        packing.split(&self.updates, &self.positions).map(|(updates, positions)| Self {
            updates: updates.into(),
            positions: positions.into(),
            gone: self.gone.iter().copied().take(MOST_GONE).collect(),
        })
    }
}
