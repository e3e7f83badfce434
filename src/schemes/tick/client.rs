//! What the server keeps for one peer: whom it is told of, and whose turn it is.

use super::message::{EVERYONE, TickNumber};
use crate::schemes::batch::{Batch, MOST_GONE, Packing, ROOM_BYTES};
use crate::schemes::directory::Member;
use crate::{HEADER_BYTES, NodeId, PositionReport, ReportStamp, Time, Update};

/// A peer's priority grows each tick by one over this plus its distance in AoI radii: six times as fast at the
/// centre as at the rim.
const NEARNESS_OFFSET: f32 = 0.2;

/// A peer in the client's interest.
#[derive(Clone, Copy)]
struct Watched {
    peer: Member,
    priority: f32,
    /// Of the report that was last sent.
    sent: Option<ReportStamp>,
}

#[derive(Default)]
pub(super) struct Client {
    /// `None` for a peer that has left or fallen silent.
    pub latest: Option<Member>,
    pub heard: Time,
    pub events: Vec<Update>,
    /// Sorted by id.
    entries: Vec<Watched>,
    /// Those that have left its interest, each with the tick since which every snapshot says so.
    gone: Vec<(NodeId, Option<TickNumber>)>,
    /// What its budget has left, or what it owes.
    pub spare_bytes: f64,
}

impl Client {
    /// It was a former server's client, and may still show peers that this one knows nothing of.
    pub fn start_afresh(&mut self) {
        self.gone.push((EVERYONE, None));
    }

    pub fn on_acknowledged(&mut self, tick: TickNumber) {
        self.gone.retain(|(_, since)| since.is_none_or(|since| since > tick));
    }

    /// `peers` are all in its interest now, sorted by id.
    pub fn set_interest(&mut self, peers: &[Member]) {
        if self.entries.iter().map(|entry| entry.peer.id).eq(peers.iter().map(|peer| peer.id)) {
            return self.entries.iter_mut().zip(peers).for_each(|(entry, &peer)| entry.peer = peer);
        }
        let mut former = std::mem::take(&mut self.entries).into_iter().peekable();
        let departure = |entry: Watched| entry.sent.map(|_| (entry.peer.id, None));
        self.entries.reserve(peers.len());
        for &peer in peers {
            while let Some(entry) = former.next_if(|entry| entry.peer.id < peer.id) {
                self.gone.extend(departure(entry));
            }
            let entry = former.next_if(|entry| entry.peer.id == peer.id).unwrap_or_else(|| {
                let was_gone = self.gone.extract_if(.., |(id, _)| *id == peer.id).count() > 0;
                // The client may not have heard that it went, and must be told again if it does.
                let long_ago = PositionReport::new(peer.position(), Time::START).stamp();
                Watched { peer, priority: 0.0, sent: was_gone.then_some(long_ago) }
            });
            self.entries.push(Watched { peer, ..entry });
        }
        self.gone.extend(former.filter_map(departure));
    }

    /// How many positions fit beside its events. Events go out whatever the budget, and so does one position.
    pub fn room(&self, packing: Packing) -> usize {
        let with_headers = |bytes: usize| bytes as f64 * (1.0 + HEADER_BYTES as f64 / ROOM_BYTES as f64);
        let left =
            self.spare_bytes - HEADER_BYTES as f64 - with_headers(self.events.len() * packing.update_bytes);
        ((left / with_headers(packing.position_bytes)) as usize).max(1)
    }

    /// Its events, and at most `room` positions.
    pub fn take_snapshot(&mut self, own: &Member, tick: TickNumber, room: usize) -> Batch {
        let mut chosen: Vec<&mut Watched> = self.entries.iter_mut().collect();
        if chosen.len() > room {
            for entry in &mut chosen {
                let distance = own.position().distance(entry.peer.position());
                let radii = distance.as_cm() as f32 / own.interest.radius.as_cm().max(1) as f32;
                entry.priority += 1.0 / (NEARNESS_OFFSET + radii);
            }
            // First those in the AoI that it has never had, and last those with nothing new.
            let rank = |entry: &Watched| {
                let is_unseen = entry.sent.is_none() && own.interest.covers(entry.peer.position());
                (
                    is_unseen,
                    entry.sent.map(ReportStamp::time) < Some(entry.peer.seen()),
                    entry.priority.to_bits(),
                    entry.peer.id,
                )
            };
            chosen.select_nth_unstable_by_key(room, |entry| std::cmp::Reverse(rank(entry)));
            chosen.truncate(room);
        }
        let send = |entry: &mut Watched| {
            (entry.priority, entry.sent) = (0.0, Some(entry.peer.stamp));
            (entry.peer.id, entry.peer.report())
        };
        let announce = |(id, since): &mut (NodeId, Option<TickNumber>)| {
            since.get_or_insert(tick);
            *id
        };
        Batch {
            updates: std::mem::take(&mut self.events),
            positions: chosen.into_iter().map(send).collect(),
            gone: self.gone.iter_mut().take(MOST_GONE).map(announce).collect(),
        }
    }
}
