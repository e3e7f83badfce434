//! Who is truly where. The oracle and the event placement ask this, and no scheme can.

use super::Workload;
use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::units::{Length, Span, Time};

/// How long one grid serves a world that changes.
pub(crate) const GRID_LIFE: Span = Span::from_secs(1);
const ENTRIES_IN_CACHE: usize = 20_000;

/// A peer that a query found.
#[derive(Clone, Copy)]
pub(crate) struct NearbyPeer {
    pub id: NodeId,
    pub position: Point,
    pub distance_squared: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Indexed {
    pub id: NodeId,
    position: Point,
    aoi_radius: Length,
}

/// Tests a batch before it visits any, which spares a branch that no processor could predict.
#[inline]
fn for_each_where(
    entries: &[Indexed],
    is_wanted: impl Fn(&Indexed) -> bool,
    mut visit: impl FnMut(&Indexed),
) {
    for batch in entries.chunks(64) {
        let mut wanted =
            (0..).zip(batch).fold(0u64, |bits, (place, entry)| bits | u64::from(is_wanted(entry)) << place);
        while wanted != 0 {
            visit(&batch[wanted.trailing_zeros() as usize]);
            wanted &= wanted - 1;
        }
    }
}

/// Range queries on true positions: exact at any time, and quick when asked in order of time.
pub(crate) struct SpatialIndex<'w> {
    workload: &'w Workload,
    cell_cm: u32,
    columns: u32,
    pub(super) valid: std::ops::Range<Time>,
    /// How far anyone strays from their entry while the grid is valid.
    pub(super) slack: Length,
    /// Sorted by cell, row by row.
    entries: Vec<Indexed>,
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
        let slack = self.grid_at(time).slack;
        self.for_each_entry(centre, reach + slack, |entry, _| {
            let Some(position) = self.true_position(entry, time) else { return };
            let distance_squared = centre.distance_squared(position);
            if distance_squared <= reach.squared() {
                visit(NearbyPeer { id: entry.id, position, distance_squared });
            }
        });
    }

    /// Visits each peer that is present at `time`, and whose AoI meets the disc.
    #[inline]
    pub fn for_each_seeing(&mut self, time: Time, disc: Circle, mut visit: impl FnMut(NodeId)) {
        let slack = self.grid_at(time).slack;
        let search = self.workload.constants.max_aoi_radius + disc.radius + slack;
        self.for_each_entry(disc.centre, search, |entry, distance_squared| {
            let reach = entry.aoi_radius + disc.radius;
            let is_sure = distance_squared < (reach - slack).squared() && !self.workload.churns();
            let sees = |position: Point| disc.centre.distance_squared(position) <= reach.squared();
            if is_sure || self.true_position(entry, time).is_some_and(sees) {
                visit(entry.id);
            }
        });
    }

    /// Makes the grid valid at `time`.
    #[inline]
    pub(super) fn grid_at(&mut self, time: Time) -> &Self {
        if !self.valid.contains(&time) {
            self.rebuild(time);
        }
        self
    }

    /// Visits the peers that were within `reach` when the grid was made, each with its squared distance then.
    #[inline]
    pub(super) fn for_each_entry(&self, centre: Point, reach: Length, mut visit: impl FnMut(&Indexed, u64)) {
        for row in self.rows_about(centre, reach) {
            let distance = |entry: &Indexed| centre.distance_squared(entry.position);
            for_each_where(
                row,
                |entry| distance(entry) <= reach.squared(),
                |entry| visit(entry, distance(entry)),
            );
        }
    }

    /// The entries of the cells that a disc touches.
    #[inline]
    fn rows_about(&self, centre: Point, reach: Length) -> impl Iterator<Item = &[Indexed]> {
        let cells = |middle: i32| {
            let (middle, reach) = (middle.max(0) as u32, reach.as_cm());
            (self.column(middle.saturating_sub(reach)), self.column(middle.saturating_add(reach)))
        };
        let ((left, right), (bottom, top)) = (cells(centre.x_cm()), cells(centre.y_cm()));
        (bottom..top + 1).map(move |row| {
            let start = |column: u32| self.cell_starts[(row * self.columns + column) as usize] as usize;
            &self.entries[start(left)..start(right + 1)]
        })
    }

    /// Reads a little of what queries about these discs will need, so that their cache misses overlap.
    pub fn warm(&self, discs: impl Iterator<Item = Circle>) {
        if self.entries.len() <= ENTRIES_IN_CACHE {
            return;
        }
        let radius = self.workload.constants.max_aoi_radius;
        let rows: Vec<_> =
            discs.flat_map(|disc| self.rows_about(disc.centre, disc.radius + radius)).collect();
        for row in rows {
            std::hint::black_box(row.first().zip(row.last()).map(|(first, last)| (first.id, last.id)));
        }
    }

    /// `None` if it is not there then.
    #[inline]
    fn true_position(&self, entry: &Indexed, time: Time) -> Option<Point> {
        if self.workload.is_frozen() {
            return Some(entry.position);
        }
        let peer = self.workload.peer(entry.id);
        peer.session.covers(time, time).then(|| peer.track.position(time))
    }

    fn column(&self, coordinate: u32) -> u32 {
        (coordinate / self.cell_cm).min(self.columns - 1)
    }

    /// A real server may put a bot outside the world, and it then has the nearest.
    fn cell(&self, position: Point) -> usize {
        let [column, row] = [position.x_cm(), position.y_cm()].map(|cm| self.column(cm.max(0) as u32));
        (row * self.columns + column) as usize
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
                entries.push(Indexed {
                    id,
                    position: peer.track.position(time),
                    aoi_radius: peer.aoi_radius,
                });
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
