//! The second from which a column was beyond a limit, and stayed there.

use std::ops::Range;

use itertools::Itertools;

use crate::measure::Statistic;
use crate::report::columns::{BACK_TO_NORMAL, is_delay};
use crate::report::course::{self, Course, ONLINE};
use crate::report::requirement::Requirement;
use crate::report::results::Summary;
use crate::workload::Phases;

/// Fewer seconds in a row are a blip.
const SHORTEST_SPELL: usize = 3;
/// Events from this long before a fault may meet it on their way.
const ON_THE_WAY_S: f64 = 0.5;
/// A shorter run with no stages or faults is one steady window, and has no "when".
const SHORTEST_SOAK_S: f64 = 60.0;
/// A ramp's early level is the median of so many seconds, each with so many deliveries that it has a 99th percentile.
const EARLY_SECONDS: usize = 5;
const FEWEST_DELIVERIES: f64 = 100.0;
/// It has left that level when it is twice as high, and higher by more than a busy machine makes it.
const LEAST_RISE_MS: f64 = 5.0;

pub(in crate::report) enum Limit {
    Required(Requirement),
    /// Twice this `p99_ms`, which a ramp had at first.
    TwiceEarly {
        early_ms: f64,
    },
}

pub(in crate::report) struct Crossing<'r> {
    pub point: &'r Summary,
    pub limit: Limit,
    /// The start of the first second beyond it.
    pub at_s: f64,
    pub online: Option<f64>,
    /// Whether the second before was within it. If not, that is where it could first be seen.
    pub was_within: bool,
    /// From when it was within it again, to the end.
    pub back_at_s: Option<f64>,
}

/// A point's seconds in which no fault was felt.
struct Calm<'r> {
    point: &'r Summary,
    course: Course<'r>,
    places: Vec<usize>,
    online: Vec<Option<f64>>,
}

impl<'r> Crossing<'r> {
    pub(super) fn all_of(point: &'r Summary, requirements: &[Requirement]) -> Vec<Self> {
        let (course, is_steady) = (Course::of(point), point.phases().is_empty());
        if is_steady && (requirements.is_empty() || course.window.end - course.window.start < SHORTEST_SOAK_S)
        {
            return Vec::new();
        }
        let calm = Calm::of(point, course);
        let mut all = Vec::from_iter(requirements.iter().filter_map(|it| calm.against(it)));
        all.retain(|crossing| crossing.was_within || !is_steady);
        if !all.iter().any(|it| matches!(&it.limit, Limit::Required(required) if is_delay(&required.column)))
        {
            all.extend(calm.against_early_level());
        }
        all.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
        all
    }
}

impl<'r> Calm<'r> {
    fn of(point: &'r Summary, course: Course<'r>) -> Self {
        let grace = point.span("churn.grace").or(point.span("warmup")).unwrap_or_default();
        let felt = |(fault, during): (&Summary, Range<f64>)| {
            let recovery = fault.number(BACK_TO_NORMAL).unwrap_or(0.0);
            during.start - ON_THE_WAY_S
                ..during.end + recovery.max(Phases::aftermath_with(grace).as_secs_f64())
        };
        let felt = Vec::from_iter(point.faults().map(|(fault, info)| (fault, info.seconds())).map(felt));
        let is_calm = |time: Range<f64>| felt.iter().all(|it| time.end <= it.start || it.end <= time.start);
        let places = course.places().filter(|place| is_calm(course.time(*place))).collect();
        Self { point, online: course.means(ONLINE), course, places }
    }

    fn against(&self, requirement: &Requirement) -> Option<Crossing<'r>> {
        // A limit on a total says nothing of one second.
        let column = course::column(&requirement.column).filter(|it| it.statistic != Statistic::Total)?;
        let during = match &requirement.phase {
            Some(name) => self.point.phase_named(name)?.phase.as_ref()?.seconds(),
            None => self.course.window.clone(),
        };
        requirement.is_upper_limit()?;
        let limit = Limit::Required(requirement.clone());
        self.crossing(limit, &self.course.means(&column.name), during, |value| requirement.admits(value))
    }

    fn against_early_level(&self) -> Option<Crossing<'r>> {
        self.point.point.setting("load.stages")?;
        let (p99, delivered) = (self.course.means("p99_ms"), self.course.means("delivered"));
        let telling = self.places.iter().filter(|place| delivered[**place] >= Some(FEWEST_DELIVERIES));
        let early =
            Vec::from_iter(telling.filter_map(|&place| Some((place, p99[place]?))).take(EARLY_SECONDS));
        early.get(EARLY_SECONDS - 1)?;
        let early_ms = early.iter().map(|it| it.1).sorted_by(f64::total_cmp).nth(EARLY_SECONDS / 2)?;
        let (first, bound) = (early[0].0, (early_ms * 2.0).max(early_ms + LEAST_RISE_MS));
        let during = self.course.time(first).start..self.course.window.end;
        let crossing = self.crossing(Limit::TwiceEarly { early_ms }, &p99, during, |value| value <= bound)?;
        // Only then is it a ramp's doing.
        (crossing.online > self.online[first]).then_some(crossing)
    }

    fn crossing(
        &self,
        limit: Limit,
        values: &[Option<f64>],
        during: Range<f64>,
        admits: impl Fn(f64) -> bool,
    ) -> Option<Crossing<'r>> {
        let is_during = |time: Range<f64>| during.start - 1e-6 <= time.start && time.end <= during.end + 1e-6;
        let places = self.places.iter().filter(|place| is_during(self.course.time(**place)));
        let verdicts: Vec<(usize, bool)> =
            places.filter_map(|&place| Some((place, admits(values[place]?)))).collect();
        let is_a_spell = |spell: &[(usize, bool)]| {
            spell.iter().all(|(_, is_within)| !is_within)
                && spell.iter().tuple_windows().all(|(a, b)| a.0 + 1 == b.0)
        };
        let first = verdicts.windows(SHORTEST_SPELL).position(is_a_spell)?;
        let place = verdicts[first].0;
        let last_beyond = verdicts.iter().rposition(|(_, is_within)| !is_within)?;
        let calm_end = Some(&verdicts[last_beyond + 1..]).filter(|rest| rest.len() >= SHORTEST_SPELL);
        Some(Crossing {
            point: self.point,
            limit,
            at_s: self.course.time(place).start,
            online: self.online[place],
            was_within: place > 0 && values[place - 1].is_some_and(&admits),
            back_at_s: calm_end.map(|rest| self.course.time(rest[0].0).start),
        })
    }
}
