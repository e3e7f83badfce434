//! The one rule of `--require`, `capacity` and `compare`: only what was measured and met passes.

use itertools::Itertools;

use super::columns;
use super::requirement::Requirement;
use super::results::{Results, Summary};
use crate::measure::{Better, Flaw, MOST_LOSS_PCT, Status, Trust, Weight};

/// A gate's answer is the greatest of its parts'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    #[default]
    Met,
    /// Only the harness stands in the way of an answer.
    Undecided,
    NotMet,
}

/// Why a point does not pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Obstacle {
    Status(Status),
    /// It is lossy, and no limit allows for that.
    UnlimitedLoss(Flaw),
    /// It may have this status, or the harness may have caused the signs of it.
    OpenVerdict(Status),
    NotMeasured,
    /// It has no `back_to_normal_s`, since it never was.
    NeverNormal,
    Beyond(f64),
    /// What arrived meets it, and what was still under way could change that.
    Unfinished {
        value: f64,
        may_be_the_harnesss: bool,
    },
    ByHarness {
        value: f64,
        without: f64,
    },
}

impl Obstacle {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::OpenVerdict(_)
            | Self::ByHarness { .. }
            | Self::Unfinished { may_be_the_harnesss: true, .. } => Outcome::Undecided,
            _ => Outcome::NotMet,
        }
    }

    pub(super) fn unfinished(point: &Summary, value: f64) -> Self {
        Self::Unfinished { value, may_be_the_harnesss: point.assessment.harness == Some(Trust::Limited) }
    }

    /// What a point's assessment holds against it, whatever its figures. `is_limited` says whether the gate has a limit
    /// of its own on a flaw.
    pub(super) fn in_assessment(point: &Summary, is_limited: impl Fn(Flaw) -> bool) -> Option<Self> {
        point.assessment.findings.iter().find_map(|finding| {
            match (finding.fact.loss(), finding.fact.status()?, finding.weight) {
                (Some(flaw), ..) if is_limited(flaw) => None,
                (_, status, Weight::Open) => Some(Self::OpenVerdict(status)),
                (Some(flaw), ..) => Some(Self::UnlimitedLoss(flaw)),
                (None, status, _) => Some(Self::Status(status)),
            }
        })
    }
}

/// Whether a limit on this column, against its rise or else its fall, is one on the flaw.
pub(super) fn limits(flaw: Flaw, column: &str, against_rise: bool) -> bool {
    let is_the_bad_way = columns::find(column).is_some_and(|it| (it.better == Better::Lower) == against_rise);
    flaw.columns().contains(&column) && is_the_bad_way
}

pub(crate) struct Breach<'g> {
    /// `None` where there is none, and the point's status is all that is asked for.
    pub requirement: Option<&'g Requirement>,
    pub obstacle: Obstacle,
}

impl Breach<'_> {
    /// The point, or the phase of it that is at fault.
    pub(super) fn subject<'p>(&self, point: &'p Summary) -> &'p Summary {
        self.requirement.map_or(point, |it| it.subject(point))
    }
}

/// The requirements that some results were run under.
pub(crate) struct Gate {
    pub requirements: Vec<Requirement>,
}

impl Gate {
    pub fn of(results: &Results) -> Self {
        Self { requirements: Requirement::all_of(results) }
    }

    /// What it judges of a point: the whole, some of its phases, or both.
    pub(super) fn subjects<'p>(&self, point: &'p Summary) -> Vec<&'p Summary> {
        let subjects = self.requirements.iter().map(|it| it.subject(point)).unique_by(|it| phase_of(it));
        if self.requirements.is_empty() { vec![point] } else { subjects.collect() }
    }

    /// The requirements on a whole point, or on a phase.
    fn on(&self, subject: &Summary) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().filter(|it| it.phase.as_deref() == phase_of(subject))
    }

    pub(super) fn limits(&self, subject: &Summary, flaw: Flaw) -> bool {
        let is_a_limit = |it: &Requirement| {
            limits(flaw, &it.column, true) && !it.admits(f64::MAX)
                || limits(flaw, &it.column, false) && !it.admits(-1.0)
        };
        // A least count of deliveries leaves their share open.
        self.on(subject).filter(|it| it.column != "delivered").any(is_a_limit)
    }

    pub fn outcome(&self, point: &Summary) -> Outcome {
        self.breaches(point).iter().map(|breach| breach.obstacle.outcome()).max().unwrap_or_default()
    }

    pub(super) fn is_met_by(&self, point: &Summary) -> bool {
        self.outcome(point) == Outcome::Met
    }

    /// Whether the results have requirements, and some point meets them.
    pub(super) fn passes_any(results: &Results) -> bool {
        let gate = Self::of(results);
        !gate.requirements.is_empty() && results.summaries.iter().any(|point| gate.is_met_by(point))
    }

    /// The gravest comes first.
    pub fn breaches(&self, point: &Summary) -> Vec<Breach<'_>> {
        let in_assessment = |subject| Obstacle::in_assessment(subject, |flaw| self.limits(subject, flaw));
        if self.requirements.is_empty() {
            return Vec::from_iter(
                in_assessment(point).map(|obstacle| Breach { requirement: None, obstacle }),
            );
        }
        let breach = |requirement| {
            let point = Requirement::subject(requirement, point);
            let (in_assessment, in_figures) = (in_assessment(point), in_figures(requirement, point));
            let stands = |it: &Obstacle| it.outcome() == Outcome::NotMet;
            let obstacle = match in_assessment {
                // What gave out has moved the delays and the misses, whoever caused it.
                Some(Obstacle::OpenVerdict(status))
                    if status == Status::Lossy
                        || point
                            .reading(&requirement.column)
                            .is_some_and(|it| it.without_harness.is_none()) =>
                {
                    in_figures.filter(stands).or(in_assessment)
                }
                Some(Obstacle::OpenVerdict(_) | Obstacle::Status(Status::Failed | Status::Crashed)) => {
                    in_assessment
                }
                // A fault can be too short to hold an event, and is got over all the same.
                Some(Obstacle::Status(Status::NoData)) if requirement.column == columns::BACK_TO_NORMAL => {
                    in_figures
                }
                _ if in_figures == Some(Obstacle::NeverNormal) => in_figures,
                _ => in_assessment.or(in_figures),
            };
            Some(Breach { requirement: Some(requirement), obstacle: obstacle? })
        };
        let mut breaches: Vec<Breach> = self.requirements.iter().filter_map(breach).collect();
        breaches.sort_by_key(|breach| std::cmp::Reverse(breach.obstacle.outcome()));
        breaches
    }

    /// Where a point passes on its delay or its age amid many flaws that the modelled world explains, and that no
    /// requirement limits: each flaw of this subject, with its share in percent.
    pub(super) fn unlimited_flaws(&self, point: &Summary, subject: &Summary) -> Vec<(Flaw, f64)> {
        let asks = |is_one: fn(&str) -> bool| self.on(subject).any(|it| is_one(&it.column));
        let flaws = [(Flaw::Missed, asks(columns::is_delay)), (Flaw::Unseen, asks(columns::is_age))];
        let flaws = flaws
            .into_iter()
            .filter(|(flaw, is_asked)| *is_asked && !self.limits(subject, *flaw) && self.is_met_by(point));
        let shares = flaws.filter_map(|(flaw, _)| Some((flaw, subject.number(flaw.columns()[0])?)));
        shares.filter(|(_, share)| *share > MOST_LOSS_PCT as f64).collect()
    }
}

fn phase_of(subject: &Summary) -> Option<&str> {
    subject.phase.as_ref().map(|info| info.name.as_str())
}

fn in_figures(requirement: &Requirement, point: &Summary) -> Option<Obstacle> {
    if point.was_never(&requirement.column) {
        return Some(Obstacle::NeverNormal);
    }
    let reading =
        point.reading(&requirement.column).filter(|_| requirement.phase.as_deref() == phase_of(point));
    let Some(reading) = reading else { return Some(Obstacle::NotMeasured) };
    let (value, without) = (reading.value, reading.own());
    let possible = [without - reading.clock_error, without, value, value + reading.clock_error];
    match possible.iter().filter(|it| requirement.admits(**it)).count() {
        0 => Some(Obstacle::Beyond(value)),
        4 if reading.with_unfinished.iter().flatten().all(|it| requirement.admits(*it)) => None,
        4 => Some(Obstacle::unfinished(point, value)),
        _ => Some(Obstacle::ByHarness { value, without }),
    }
}
