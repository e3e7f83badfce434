//! Who is truly where. The oracle and the event placement ask this, and no scheme can.

use super::Workload;
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::units::{Length, Span, Time};

/// How long one grid serves a world that changes.
const GRID_LIFE: Span = Span::from_secs(1);

/// A peer that a query found.
#[derive(Clone, Copy)]
pub(crate) struct NearbyPeer {
    pub id: NodeId,
    pub position: Point,
    pub aoi_radius: Length,
    pub distance_squared: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    id: NodeId,
    position: Point,
    aoi_radius: Length,
}

/// Range queries on true positions: exact at any time, and quick when asked in order of time.
pub(crate) struct SpatialIndex<'w> {
    workload: &'w Workload,
    cell_cm: u32,
    columns: u32,
    valid: std::ops::Range<Time>,
    /// How far anyone strays from their entry while the grid is valid.
    slack: Length,
    /// Sorted by cell, row by row.
    entries: Vec<Entry>,
    cell_starts: Vec<u32>,
}

impl<'w> SpatialIndex<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        let constants = &workload.constants;
        let side = constants.world_size.as_cm();
        // Cells much smaller than the peers' spacing would mostly be empty.
        let spacing = side / (constants.peers.isqrt() * 4).max(1);
        let cell_cm = (constants.max_aoi_radius + constants.aoe_radius).as_cm().max(spacing).max(1);
        let (valid, slack) = (Time::START..Time::START, Length::ZERO);
        Self {
            workload,
            cell_cm,
            columns: side / cell_cm + 1,
            valid,
            slack,
            entries: Vec::new(),
            cell_starts: Vec::new(),
        }
    }

    /// Visits each peer that is present at `time` and at most `reach` from `centre`.
    #[inline]
    pub fn for_each_within(
        &mut self,
        time: Time,
        centre: Point,
        reach: Length,
        mut visit: impl FnMut(NearbyPeer),
    ) {
        if !self.valid.contains(&time) {
            self.rebuild(time);
        }
        let search = (reach + self.slack).as_cm();
        let cells = |middle: i32| {
            (
                self.column((middle as u32).saturating_sub(search)),
                self.column((middle as u32).saturating_add(search)),
            )
        };
        let ((left, right), (bottom, top)) = (cells(centre.x_cm()), cells(centre.y_cm()));
        let frozen = self.workload.is_frozen();
        for row in bottom..=top {
            let start = |column: u32| self.cell_starts[(row * self.columns + column) as usize] as usize;
            for &Entry { id, mut position, aoi_radius } in &self.entries[start(left)..start(right + 1)] {
                if centre.distance_squared(position) > Length::from_cm(search).squared() {
                    continue;
                }
                if !frozen {
                    let peer = self.workload.peer(id);
                    if !peer.session.covers(time, time) {
                        continue;
                    }
                    position = peer.track.position(time);
                }
                let distance_squared = centre.distance_squared(position);
                if distance_squared <= reach.squared() {
                    visit(NearbyPeer { id, position, aoi_radius, distance_squared });
                }
            }
        }
    }

    fn column(&self, coordinate: u32) -> u32 {
        (coordinate / self.cell_cm).min(self.columns - 1)
    }

    fn cell(&self, position: Point) -> usize {
        (self.column(position.y_cm() as u32) * self.columns + self.column(position.x_cm() as u32)) as usize
    }

    fn rebuild(&mut self, time: Time) {
        self.valid =
            if self.workload.is_frozen() { Time::START..Time::NEVER } else { time..time + GRID_LIFE };
        self.slack = Length::ZERO;
        let mut entries = std::mem::take(&mut self.entries);
        entries.clear();
        for (id, peer) in self.workload.peers() {
            if peer.session.arrival < self.valid.end && peer.session.departure > time {
                self.slack = self.slack.max(peer.track.farthest_stray(time, self.valid.end));
                entries.push(Entry { id, position: peer.track.position(time), aoi_radius: peer.aoi_radius });
            }
        }
        entries.sort_by_cached_key(|entry| self.cell(entry.position));
        self.cell_starts.clear();
        for (index, entry) in entries.iter().enumerate() {
            self.cell_starts.resize(self.cell(entry.position) + 1, index as u32);
        }
        self.cell_starts.resize((self.columns * self.columns) as usize + 1, entries.len() as u32);
        self.entries = entries;
    }
}
