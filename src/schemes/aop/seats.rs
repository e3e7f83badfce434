//! Who is the superpeer of each zone. Every node has a copy, and any two copies merge alike.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::zones::Zone;
use crate::{Bandwidth, NodeId, Time};

/// What a peer stands for election with: its uplink, in kbit/s.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Strength(u32);

impl Strength {
    pub fn of(uplink: Bandwidth) -> Self {
        Self((uplink.as_bits_per_second() / 1000).try_into().unwrap_or(u32::MAX))
    }

    /// Any peer with the same uplink then beats it.
    pub fn strained(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

/// Orders the changes of one copy. It goes on from the clock, so a restarted server's are later than its former ones.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Stamp(u64);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Seat {
    /// Counts the zone's superpeers.
    term: u32,
    pub strength: Strength,
    pub holder: NodeId,
}

impl Seat {
    const VACANT: Self = Self { term: 0, strength: Strength(0), holder: NodeId::SERVER };

    fn rank(&self) -> impl Ord + use<> {
        (self.term, self.strength, Reverse(self.holder))
    }
}

pub(super) struct Seats {
    by_zone: Vec<(Seat, Stamp)>,
    pub latest: Stamp,
}

impl Seats {
    pub fn vacant(zones: usize) -> Self {
        Self { by_zone: vec![(Seat::VACANT, Stamp(0)); zones], latest: Stamp(0) }
    }

    pub fn seat(&self, zone: Zone) -> Seat {
        self.by_zone[usize::from(zone)].0
    }

    /// `None` before the introduction.
    pub fn holder(&self, zone: Zone) -> Option<NodeId> {
        Some(self.seat(zone).holder).filter(|holder| *holder != NodeId::SERVER)
    }

    fn zones(&self) -> impl Iterator<Item = Zone> + use<> {
        0..self.by_zone.len() as Zone
    }

    /// The server's are the vacant ones.
    pub fn held_by(&self, node: NodeId) -> Vec<Zone> {
        self.zones().filter(|zone| self.seat(*zone).holder == node).collect()
    }

    pub fn holders(&self) -> BTreeSet<NodeId> {
        self.zones().filter_map(|zone| self.holder(zone)).collect()
    }

    /// The superpeer that this one watches. By their ids, they form a ring.
    pub fn next_after(&self, holder: NodeId) -> Option<Seat> {
        let others = self.zones().map(|zone| self.seat(zone));
        let others = others.filter(|seat| ![holder, NodeId::SERVER].contains(&seat.holder));
        others.min_by_key(|seat| (seat.holder < holder, seat.holder))
    }

    /// The zones that a peer can have for the asking, best first: those whose superpeer has another too, or is weaker.
    pub fn open_to(&self, peer: NodeId, strength: Strength) -> Vec<Zone> {
        let mut held = BTreeMap::<NodeId, u32>::new();
        self.by_zone.iter().for_each(|(seat, _)| *held.entry(seat.holder).or_default() += 1);
        if held.contains_key(&peer) {
            return Vec::new();
        }
        let need = |zone: &Zone| (held[&self.seat(*zone).holder] == 1, self.seat(*zone).strength);
        let mut open: Vec<Zone> = self.zones().filter(|zone| need(zone) < (true, strength)).collect();
        open.sort_by_key(need);
        open
    }

    /// The seats that these zones would have under a new superpeer.
    pub fn succeeded(&self, zones: &[Zone], holder: NodeId, strength: Strength) -> Vec<(Zone, Seat)> {
        zones.iter().map(|&zone| (zone, Seat { term: self.seat(zone).term + 1, strength, holder })).collect()
    }

    pub fn merge(&mut self, now: Time, seats: &[(Zone, Seat)]) {
        for &(zone, seat) in seats {
            if seat.rank() > self.seat(zone).rank() {
                self.latest = Stamp((self.latest.0 + 1).max(now.since_start().as_nanos() / 1000));
                self.by_zone[usize::from(zone)] = (seat, self.latest);
            }
        }
    }

    pub fn of(&self, zones: &[Zone]) -> Vec<(Zone, Seat)> {
        zones.iter().map(|&zone| (zone, self.seat(zone))).collect()
    }

    pub fn changed_after(&self, stamp: Stamp) -> Vec<(Zone, Seat)> {
        let changed = self.zones().zip(&self.by_zone).filter(|(_, (_, changed))| *changed > stamp);
        changed.map(|(zone, (seat, _))| (zone, *seat)).collect()
    }
}
