//! The datagrams that are under way, by the step of their arrival.

use rustc_hash::FxHashMap;

use crate::ids::NodeId;
use crate::protocol::Arrival;
use crate::units::{Span, Time};

const MOST_SPARE: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct InFlight {
    pub due: Time,
    pub from: NodeId,
    pub to: NodeId,
    pub wire_bytes: u32,
}

impl InFlight {
    #[inline]
    pub fn arrival(self, frame: &[u8]) -> Arrival<'_> {
        let Self { from, wire_bytes, .. } = self;
        Arrival { from, frame, wire_bytes, lateness: Span::ZERO, was_relayed: false }
    }
}

/// Datagrams in the order in which they were added. Their frames lie end to end, so that none costs an allocation.
#[derive(Default)]
pub(super) struct Datagrams {
    /// Each with where its frame ends.
    heads: Vec<(InFlight, usize)>,
    frames: Vec<u8>,
}

impl Datagrams {
    #[inline]
    pub fn push(&mut self, datagram: InFlight, frame: &[u8]) {
        self.frames.extend_from_slice(frame);
        self.heads.push((datagram, self.frames.len()));
    }

    #[inline]
    pub fn get(&self, place: usize) -> (InFlight, &[u8]) {
        let (start, (datagram, end)) =
            (place.checked_sub(1).map_or(0, |last| self.heads[last].1), self.heads[place]);
        (datagram, &self.frames[start..end])
    }

    /// Reads a little of one, to bring it into the cache.
    #[inline]
    pub fn warm(&self, place: usize) {
        std::hint::black_box(
            self.heads.get(place).and_then(|(_, end)| self.frames.get(end.saturating_sub(16)).copied()),
        );
    }

    pub fn iter(&self) -> impl Iterator<Item = (InFlight, &[u8])> {
        (0..self.len()).map(|place| self.get(place))
    }

    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn clear(&mut self) {
        self.heads.clear();
        self.frames.clear();
    }

    /// Leaves `other` empty.
    pub fn append(&mut self, other: &mut Self) {
        let offset = self.frames.len();
        self.heads.extend(other.heads.drain(..).map(|(datagram, end)| (datagram, end + offset)));
        self.frames.append(&mut other.frames);
    }
}

pub(super) struct Calendar {
    steps: FxHashMap<u64, Datagrams>,
    /// The step that was last taken.
    current: u64,
    /// Only steps this near get the room of an earlier one. Far ones may stay nearly empty for long.
    reach: u64,
    spare: Vec<Datagrams>,
}

impl Calendar {
    pub fn new(reach: u64) -> Self {
        Self { steps: FxHashMap::default(), current: 0, reach, spare: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, step: u64, datagram: InFlight, frame: &[u8]) {
        match self.steps.get_mut(&step) {
            Some(due) => due.push(datagram, frame),
            None => self.open(step).push(datagram, frame),
        }
    }

    #[cold]
    fn open(&mut self, step: u64) -> &mut Datagrams {
        let fresh = self.spare.pop_if(|_| step <= self.current + self.reach).unwrap_or_default();
        self.steps.entry(step).or_insert(fresh)
    }

    /// Puts a step's datagrams in the place of `used`, whose room it keeps for another.
    pub fn take(&mut self, step: u64, used: &mut Datagrams) {
        self.current = step;
        used.clear();
        if let Some(due) = self.steps.remove(&step) {
            let emptied = std::mem::replace(used, due);
            if self.spare.len() < MOST_SPARE {
                self.spare.push(emptied);
            }
        }
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (InFlight, &[u8])> {
        self.steps.values().flat_map(Datagrams::iter)
    }
}
