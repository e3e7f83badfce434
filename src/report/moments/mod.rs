//! When things happened in a run: where a limit was passed, and how each fault was got over.

mod crossing;
mod recovery;

pub(super) use self::crossing::{Crossing, Limit};
pub(super) use self::recovery::{Comeback, Race};
use super::capacity::telling_points;
use super::requirement::Requirement;
use super::results::Results;
use crate::measure::Status;

pub(super) struct Moments<'r> {
    pub crossings: Vec<Crossing<'r>>,
    pub recoveries: Vec<Comeback<'r>>,
    pub races: Vec<Race<'r>>,
}

impl<'r> Moments<'r> {
    pub fn of(results: &'r Results) -> Self {
        let (mut points, requirements) = (telling_points(results), Requirement::all_of(results));
        points.retain(|point| ![Status::Failed, Status::NoData].contains(&point.status()));
        let recoveries = Vec::from_iter(points.iter().flat_map(|point| Comeback::all_of(point)));
        Self {
            crossings: points.iter().flat_map(|point| Crossing::all_of(point, &requirements)).collect(),
            races: Race::all_of(&recoveries),
            recoveries,
        }
    }
}
