//! What each fault cost, when it was got over, and who got over it first.

use itertools::Itertools;

use crate::measure::ci95_half_width;
use crate::report::columns::BACK_TO_NORMAL;
use crate::report::course::Course;
use crate::report::naming::{grouped, is_design};
use crate::report::phase_info::PhaseInfo;
use crate::report::results::Summary;
use crate::workload::SHORTEST_AFTERMATH;

/// Recoveries that are no further apart are a tie, as are those that the repeats do not tell apart.
const LEAST_LEAD_S: f64 = 0.1;

/// Of one fault, or of several that overlap.
#[derive(Clone)]
pub(in crate::report) struct Comeback<'r> {
    pub point: &'r Summary,
    /// In order of their starts.
    faults: Vec<(&'r Summary, &'r PhaseInfo)>,
    /// `None` where the losses ran on into the next fault, whose cost then has them.
    pub cost: Option<Cost<'r>>,
    /// From the faults' end to the run's.
    pub time_left_s: f64,
}

#[derive(Clone)]
pub(in crate::report) struct Cost<'r> {
    /// In all runs together.
    pub lost: f64,
    /// The earlier faults whose losses are among those.
    pub shared_with: Vec<&'r PhaseInfo>,
}

impl<'r> Comeback<'r> {
    pub(super) fn all_of(point: &'r Summary) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for fault @ (_, info) in point.faults() {
            match all.last_mut().filter(|last| info.seconds().start <= last.ends_s()) {
                Some(last) => last.faults.push(fault),
                None => all.push(Self { point, faults: vec![fault], cost: None, time_left_s: 0.0 }),
            }
        }
        if !all.is_empty() {
            Self::share_out_losses(&mut all, &Course::of(point));
        }
        all
    }

    /// Two faults' losses can be told apart where a whole second between them has none.
    fn share_out_losses(all: &mut [Self], course: &Course) {
        let runs = course.runs.len() as f64;
        let lost =
            Vec::from_iter(course.means("missed_in_faults").into_iter().map(|it| it.unwrap_or(0.0) * runs));
        let next_starts = Vec::from_iter(all[1..].iter().map(|next| Some(next.faults[0].1.seconds().start)));
        let (mut first, mut shared_with) = (0, Vec::new());
        for (recovery, next_start) in all.iter_mut().zip(next_starts.into_iter().chain([None])) {
            let ends = recovery.ends_s();
            recovery.time_left_s = course.window.end - ends;
            let last = next_start.map_or(Some(lost.len()), |next| {
                let is_between =
                    |place: usize| ends <= course.time(place).start && course.time(place).end <= next;
                course.places().rfind(|place| lost[*place] == 0.0 && is_between(*place))
            });
            let Some(last) = last else {
                shared_with.extend(recovery.faults());
                continue;
            };
            let lost = lost[std::mem::replace(&mut first, last)..last].iter().sum::<f64>().round();
            recovery.cost = Some(Cost { lost, shared_with: std::mem::take(&mut shared_with) });
        }
    }

    pub fn faults(&self) -> impl Iterator<Item = &'r PhaseInfo> {
        self.faults.iter().map(|(_, info)| *info)
    }

    fn ends_s(&self) -> f64 {
        self.faults().map(|info| info.seconds().end).fold(0.0, f64::max)
    }

    /// From the end of the last fault, in the slowest run. `None` where it never was.
    pub fn back_after_s(&self) -> Option<f64> {
        self.back_by(|fault| fault.number(BACK_TO_NORMAL))
    }

    fn back_in_repeat(&self, repeat: u32) -> Option<f64> {
        self.back_by(|fault| {
            fault.runs.iter().find(|run| run.record.repeat == repeat)?.number(BACK_TO_NORMAL)
        })
    }

    fn back_by(&self, own: impl Fn(&Summary) -> Option<f64>) -> Option<f64> {
        self.faults.iter().try_fold(0.0, |latest: f64, (fault, _)| Some(latest.max(own(fault)?)))
    }

    /// Whether the run went on for long enough that no recovery is news.
    pub fn had_time(&self) -> bool {
        self.time_left_s >= SHORTEST_AFTERMATH.as_secs_f64()
    }

    pub fn peers_never_back(&self) -> f64 {
        self.faults.iter().filter_map(|(fault, _)| fault.number("peers_never_back")).sum()
    }

    /// When the world was normal again for every peer.
    pub fn whole_after_s(&self) -> Option<f64> {
        self.back_after_s().filter(|_| self.peers_never_back() == 0.0)
    }

    /// Rivals meet the same world in each repeat, so the noise is that of their differences.
    fn is_clearly_before(&self, other: &Self) -> bool {
        let lead = |repeat| Some(other.back_in_repeat(repeat)? - self.back_in_repeat(repeat)?);
        let leads = Vec::from_iter(self.point.runs.iter().filter_map(|run| lead(run.record.repeat)));
        let mean = leads.iter().sum::<f64>() / leads.len() as f64;
        mean > ci95_half_width(&leads).unwrap_or(0.0).max(LEAST_LEAD_S)
    }
}

/// Several designs that met the same faults in the same world.
pub(in crate::report) struct Race<'r> {
    /// The first come first, and those of one rank tie.
    pub ranks: Vec<Vec<Comeback<'r>>>,
    /// Those that were never back, or not with all their peers.
    pub never: Vec<Comeback<'r>>,
}

impl<'r> Race<'r> {
    pub(super) fn all_of(recoveries: &[Comeback<'r>]) -> Vec<Self> {
        let occasion = |it: &Comeback<'r>| {
            let world = it.point.assigned().filter(|column| !is_design(column));
            let faults = it.faults().map(|info| (info.name.as_str(), info.during.clone()));
            (world.map(|column| (column, it.point.field(column))).collect_vec(), faults.collect_vec())
        };
        let fields = grouped(recoveries.to_vec(), occasion).into_iter().map(|(_, field)| field);
        fields.filter(|field| field.len() > 1).map(Self::among).collect()
    }

    fn among(field: Vec<Comeback<'r>>) -> Self {
        let (mut back, never): (Vec<_>, Vec<_>) =
            field.into_iter().partition(|it| it.whole_after_s().is_some());
        back.sort_by(|a, b| a.whole_after_s().unwrap_or(0.0).total_cmp(&b.whole_after_s().unwrap_or(0.0)));
        let mut ranks: Vec<Vec<Comeback>> = Vec::new();
        for recovery in back {
            match ranks.last_mut().filter(|rank| !rank[0].is_clearly_before(&recovery)) {
                Some(rank) => rank.push(recovery),
                None => ranks.push(vec![recovery]),
            }
        }
        Self { ranks, never }
    }

    pub fn all(&self) -> impl Iterator<Item = &Comeback<'r>> {
        self.ranks.iter().flatten().chain(&self.never)
    }
}
