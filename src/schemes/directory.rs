//! A server's index of reported positions.

use std::hint::black_box;

use serde::{Deserialize, Serialize};

use crate::{Circle, Constants, Length, NodeId, Point, PositionReport, ReportStamp, Span, Time};

/// After this, a server frees what it has kept for a peer in case that came back.
pub(super) const LONG_GONE: Span = Span::from_secs(60);

/// A peer as it last reported.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub id: NodeId,
    pub interest: Circle,
    pub stamp: ReportStamp,
}

impl Member {
    pub fn new(id: NodeId, aoi_radius: Length, report: PositionReport) -> Self {
        Self { id, interest: Circle::new(report.position(), aoi_radius), stamp: report.stamp() }
    }

    pub fn position(&self) -> Point {
        self.interest.centre
    }

    pub fn seen(&self) -> Time {
        self.stamp.time()
    }

    pub fn report(&self) -> PositionReport {
        self.stamp.at(self.position())
    }

    /// Update filtering: whether the disc of its AoI meets the AoE, if it is at most `drift` from where it was seen.
    #[inline]
    pub fn may_want(&self, effect: Circle, drift: Length) -> bool {
        self.interest.grown_by(drift).intersects(effect)
    }
}

/// How Algorithm 1 finds a peer's nearest. Both find the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Search {
    #[default]
    Grid,
    /// As the paper prints it: all peers are sorted by their distance.
    Sort,
}

/// A grid, since peers move far more often than a tree likes to be changed.
pub(super) struct Directory {
    square_cm: u32,
    columns: u32,
    squares: Vec<Vec<Member>>,
    diagonal: Length,
    /// With their squared distances. Reused by [`nearest`](Self::nearest).
    candidates: Vec<(u64, Member)>,
}

impl Directory {
    pub fn new(constants: &Constants) -> Self {
        let side = constants.world_size.as_cm();
        // Twice an event's reach, so that filtering looks at four squares, unless most would then be empty.
        let reach = (constants.max_aoi_radius + constants.aoe_radius).as_cm();
        let square_cm = reach.saturating_mul(2).max(side / constants.peers.isqrt()).max(1);
        let columns = side / square_cm + 1;
        let squares = vec![Vec::new(); (columns * columns) as usize];
        Self { square_cm, columns, squares, diagonal: constants.world_size * 2, candidates: Vec::new() }
    }

    fn column(&self, coordinate: i64) -> u32 {
        (coordinate.clamp(0, u32::MAX.into()) as u32 / self.square_cm).min(self.columns - 1)
    }

    fn square(&mut self, position: Point) -> &mut Vec<Member> {
        let index = self.column(position.y_cm().into()) * self.columns + self.column(position.x_cm().into());
        &mut self.squares[index as usize]
    }

    pub fn insert(&mut self, member: Member) {
        self.square(member.position()).push(member);
    }

    pub fn remove(&mut self, member: &Member) {
        let square = self.square(member.position());
        if let Some(place) = square.iter().position(|other| other.id == member.id) {
            square.swap_remove(place);
        }
    }

    /// The squares that a disc's bounding box touches, row by row.
    #[inline]
    fn rows_about(&self, disc: Circle) -> impl Iterator<Item = &[Vec<Member>]> + Clone {
        let radius = i64::from(disc.radius.as_cm());
        let span =
            |middle: i32| (self.column(i64::from(middle) - radius), self.column(i64::from(middle) + radius));
        let ((left, right), (bottom, top)) = (span(disc.centre.x_cm()), span(disc.centre.y_cm()));
        (bottom..top + 1).map(move |row| {
            &self.squares[(row * self.columns + left) as usize..=(row * self.columns + right) as usize]
        })
    }

    /// Visits every peer in the disc's bounding box, and some around it.
    #[inline]
    pub fn for_each_about<'d>(&'d self, disc: Circle, visit: impl FnMut(&'d Member)) {
        let squares = self.rows_about(disc).flatten();
        // Read together, the squares' cache misses overlap.
        squares
            .clone()
            .for_each(|square| _ = black_box(square.first().zip(square.last()).map(|(a, b)| (a.id, b.id))));
        squares.flatten().for_each(visit);
    }

    /// Visits every peer in the disc. Gathering them first spares a branch that no processor could predict.
    #[inline]
    pub fn for_each_within(&self, disc: Circle, mut visit: impl FnMut(&Member)) {
        let (mut inside, mut count) = ([None; 16], 0);
        self.for_each_about(disc, |member| {
            inside[count] = Some(member);
            count += usize::from(disc.covers(member.position()));
            if count == inside.len() {
                inside.into_iter().flatten().for_each(&mut visit);
                count = 0;
            }
        });
        inside[..count].iter().copied().flatten().for_each(visit);
    }

    /// The AoP paper's Algorithm 1: the disc of at most `budget` peers around `peer`, sorted by id. It is no wider
    /// than `limit`, and the search starts at `guess`.
    pub fn nearest(
        &mut self,
        peer: NodeId,
        centre: Point,
        budget: usize,
        guess: Length,
        limit: Option<Length>,
        search: Search,
    ) -> (Circle, Vec<Member>) {
        match search {
            Search::Grid => self.gather_candidates(peer, centre, budget, guess, limit),
            Search::Sort => self.sort_candidates(peer, centre, budget, limit),
        }
        let limit = limit.filter(|_| self.candidates.len() <= budget);
        let candidates = &mut self.candidates;
        if candidates.len() > budget {
            // The tie rule: the AoP stays a circle if no member is as far away as the first peer left out.
            let first_left_out = candidates.select_nth_unstable_by_key(budget, |candidate| candidate.0).1.0;
            candidates.retain(|candidate| candidate.0 < first_left_out);
        }
        let farthest = candidates.iter().map(|candidate| candidate.0).max().unwrap_or(0);
        let mut members: Vec<Member> = candidates.iter().map(|candidate| candidate.1).collect();
        members.sort_unstable_by_key(|member| member.id);
        (Circle::new(centre, limit.unwrap_or(Length::from_cm(farthest.isqrt() as u32))), members)
    }

    pub fn peers(&self) -> impl Iterator<Item = &Member> {
        self.squares.iter().flatten()
    }

    /// Keeps one more than `budget`, for the tie rule.
    fn sort_candidates(&mut self, peer: NodeId, centre: Point, budget: usize, limit: Option<Length>) {
        let others = self.squares.iter().flatten().filter(|other| other.id != peer);
        self.candidates.clear();
        self.candidates.extend(others.map(|other| (centre.distance_squared(other.position()), *other)));
        self.candidates.sort_by_key(|candidate| candidate.0);
        self.candidates.truncate(budget.saturating_add(1));
        self.candidates.retain(|candidate| limit.is_none_or(|limit| candidate.0 <= limit.squared()));
    }

    /// Widens the search until it has found more than `budget` other peers, or all within the limit.
    fn gather_candidates(
        &mut self,
        peer: NodeId,
        centre: Point,
        budget: usize,
        guess: Length,
        limit: Option<Length>,
    ) {
        let mut candidates = std::mem::take(&mut self.candidates);
        let mut reach = guess.max(Length::from_cm(100));
        loop {
            reach = reach + Length::from_cm(reach.as_cm() / 4);
            reach = limit.map_or(reach, |limit| reach.min(limit));
            candidates.clear();
            self.for_each_within(Circle::new(centre, reach), |other| {
                if other.id != peer {
                    candidates.push((centre.distance_squared(other.position()), *other));
                }
            });
            if candidates.len() > budget || reach > self.diagonal || Some(reach) == limit {
                break;
            }
        }
        self.candidates = candidates;
    }
}

/// A server forgets a peer that has been silent for 3 s, or for 8 reports if that is longer.
pub(super) fn longest_silence(report_period: Span) -> Span {
    Span::from_secs(3).max(report_period * 8)
}
