//! Columns second by second, with the stages and faults marked.

use std::ops::Range;

use itertools::Itertools;

use super::axis::assigned_columns;
use super::caption::Remarks;
use super::detail::Subject;
use super::series::limit_rule;
use crate::experiment::{AxisRange, FigureKind, FigureSettings};
use crate::measure::{Column, Statistic, Unit};
use crate::report::columns::Field;
use crate::report::course::{self, Course, ONLINE};
use crate::report::draw::{Dash, Dot, Flag, Line, MOST_PANELS, Panel, Period, Scale};
use crate::report::naming::unique;
use crate::report::requirement::Requirement;
use crate::report::results::{Results, Summary};

/// What a panel's heading ends with.
pub(super) const IN_TITLE: &str = " over time";
/// A longer run is drawn in so many steps, each by its least and its greatest value.
const FIGURE_STEPS: usize = 300;
/// A page has many close-ups, and must stay small.
const CLOSE_UP_STEPS: usize = 100;

/// Whether these settings make a figure over time of these points: by asking for it, or by default.
pub(in crate::report) fn is_wanted(settings: &FigureSettings, points: &[&Summary]) -> bool {
    let is_default = || {
        let swept = Vec::from_iter(points.iter().copied().filter(|point| !point.point.extra));
        swept.iter().any(|point| point.planned_phases().next().is_some())
            && assigned_columns(&swept).iter().all(|column| *column == "scheme")
            && settings.y.iter().flatten().all(|name| course::column(name).is_some())
    };
    settings.kind.unwrap_or_default() == FigureKind::Line
        && (settings.is_along_time() || settings.x.is_none() && is_default())
}

pub(super) fn draft(results: &Results, settings: &FigureSettings, remarks: &mut Remarks) -> Vec<Panel> {
    let subjects = Subject::all_of(results, remarks);
    let mut view = OverTime::new(&subjects, results, FIGURE_STEPS);
    view.zoom = settings.x_range.map(AxisRange::get);
    let mut panels = match &settings.y {
        None => view.usual_panels(),
        Some(names) => {
            let panel = |name: &String| {
                let panel = view.panel(name).filter(|panel| !panel.lines.is_empty());
                remarks
                    .omissions
                    .extend(panel.is_none().then(|| format!("No second has a value for {name}.")));
                panel
            };
            names.iter().unique().filter_map(panel).collect()
        }
    };
    if panels.is_empty() {
        panels.extend(view.panel("p99_ms"));
    }
    remarks.notes.extend(view.notes());
    panels
}

/// Some points on one axis of time.
pub(in crate::report) struct OverTime<'s> {
    subjects: Vec<(&'s Subject<'s>, Course<'s>)>,
    requirements: Vec<Requirement>,
    /// The columns that real servers' pages of metrics have filled.
    scraped: Vec<Column>,
    steps: usize,
    /// The seconds that the user has chosen, which get all the steps.
    zoom: Option<Range<f64>>,
}

impl<'s> OverTime<'s> {
    fn new(subjects: &'s [Subject<'s>], results: &Results, steps: usize) -> Self {
        let subjects = subjects.iter().map(|subject| (subject, Course::of(subject.point))).collect();
        let scraped = results.manifest.scraped.iter().filter_map(|name| results.column(name)).collect();
        Self { subjects, requirements: Requirement::all_of(results), scraped, steps, zoom: None }
    }

    pub fn close_up(subjects: &'s [Subject<'s>], results: &Results) -> Self {
        Self::new(subjects, results, CLOSE_UP_STEPS)
    }

    /// Players, p99, age, misses, CPU, memory and scraped metrics, as far as they have something to show.
    pub fn usual_panels(&self) -> Vec<Panel> {
        let has_phases = !self.periods().is_empty();
        let measured = |name: &str| self.panel(name).filter(|panel| !panel.lines.is_empty());
        let positive = |name: &str| measured(name).filter(|panel| panel.dots().any(|dot| dot.y > Some(0.0)));
        // Where nothing is planned to happen, a flat line is no news.
        let telling = |name: &str| {
            measured(name).filter(|panel| has_phases || !panel.dots().filter_map(|dot| dot.y).all_equal())
        };
        let panels = [
            telling(ONLINE),
            // An older folder has little else.
            self.subjects.iter().any(|(_, it)| it.is_by_arrival()).then(|| measured("mean_ms")).flatten(),
            measured("p99_ms"),
            measured("age_p99_ms"),
            telling("missed_pct").or_else(|| telling("unseen_pct")),
            ["server_cpu_pct", "server_busy_pct", "server_out_mbps"].into_iter().find_map(positive),
            measured("server_memory_mb"),
        ];
        let scraped = self.scraped.iter().map(|column| measured(&column.name));
        panels.into_iter().chain(scraped).flatten().take(MOST_PANELS).collect()
    }

    /// `None` for a name that no second has.
    pub fn panel(&self, name: &str) -> Option<Panel> {
        let column =
            course::column(name).or_else(|| self.scraped.iter().find(|it| it.name == name).cloned())?;
        let lines: Vec<Line> =
            self.subjects.iter().filter_map(|(it, course)| self.line(it, course, name)).collect();
        let values = Vec::from_iter(lines.iter().flat_map(|line| &line.dots).filter_map(|dot| dot.y));
        let is_a_total = column.statistic == Statistic::Total;
        let required = self.requirements.iter().filter(|it| it.column == name && !is_a_total);
        let rules = required.filter_map(|it| limit_rule(it, values.iter().copied())).collect();
        let subject = column.label.split(" (").next().unwrap_or_default();
        let label = format!("{}{}", column.label, if is_a_total { " in each second" } else { "" });
        let y = |values: &[f64]| match column {
            Column { unit: Unit::Milliseconds, .. } => Scale::of_delays(&label, values),
            _ => Scale::from_zero(&label, values),
        };
        let panel = Panel::new(&format!("{subject}{IN_TITLE}"), self.axis(), lines, rules, y);
        Some(Panel { periods: self.periods(), ..panel })
    }

    fn axis(&self) -> Scale {
        let ends = Vec::from_iter(self.subjects.iter().flat_map(|(_, it)| [it.window.start, it.window.end]));
        let (first, last) = ends.iter().copied().minmax().into_option().unwrap_or((0.0, 1.0));
        // A long warm-up would leave most of it empty.
        let first = if first < last * 0.25 { 0.0 } else { first };
        Scale::spanning("Time since the start of the run (s)", first..last.max(first + 0.01), false, &ends)
    }

    fn line(&self, subject: &Subject, course: &Course, name: &str) -> Option<Line> {
        let dot = |(place, y): (usize, Option<f64>)| {
            let time = course.time(place);
            Dot { x: time.start.midpoint(time.end), y, interval: None, flag: Flag::Sound }
        };
        let mut dots = Vec::from_iter(course.means(name).into_iter().enumerate().map(dot));
        dots.iter().find(|dot| dot.y.is_some())?;
        dots.retain(|dot| {
            self.zoom.as_ref().is_none_or(|it| (it.start - 1.0..it.end + 1.0).contains(&dot.x))
        });
        // A peak can fall between two dashes, so they are kept only where they are needed to tell lines apart.
        let is_told_by_colour =
            self.subjects.iter().filter(|(it, _)| it.style.colour == subject.style.colour).count() == 1;
        let is_solid = self.subjects.len() == 1 || is_told_by_colour && self.is_thinned();
        let mut line = subject.curve(thinned(dots, self.steps));
        if is_solid {
            line.style.dash = Dash::SOLID;
        }
        Some(line)
    }

    /// The most seconds that a line covers.
    fn longest(&self) -> f64 {
        let shown = |course: &Course| {
            let Range { start, end } = self.zoom.clone().unwrap_or(course.window.clone());
            end.min(course.window.end) - start.max(course.window.start)
        };
        self.subjects.iter().map(|(_, course)| shown(course)).fold(0.0, f64::max)
    }

    fn is_thinned(&self) -> bool {
        self.longest() > 2.0 * self.steps as f64
    }

    fn periods(&self) -> Vec<Period> {
        let phases = self.subjects.iter().flat_map(|(it, _)| it.point.phases()).flat_map(|it| &it.phase);
        unique(phases.map(|it| Period {
            label: it.name.clone(),
            during: it.seconds(),
            is_shaded: it.kind.is_some(),
        }))
    }

    /// How to read its panels.
    pub fn notes(&self) -> Vec<String> {
        let any = |is_so: &dyn Fn(&Summary, &Course) -> bool| {
            self.subjects.iter().any(|(it, course)| is_so(it.point, course))
        };
        let (periods, is_by_arrival) = (self.periods(), any(&|_, course| course.is_by_arrival()));
        let thinning = format!(
            "A line goes through the least and the greatest of every {} seconds, so that no spike is lost.",
            Field::Number((self.longest() / self.steps as f64).ceil())
        );
        let notes = [
            (
                !is_by_arrival,
                "Over time, a delivery counts in the second in which its event was due, and a line breaks where a second has no value.",
            ),
            (
                is_by_arrival,
                "An earlier release stored these runs, so over time a delivery counts in the second of its arrival.",
            ),
            (
                any(&|point, course| course.is_by_arrival() && point.is_of_measuring_node()),
                "The seconds include the LAN peers' delays.",
            ),
            (
                any(&|_, course| course.runs.len() > 1),
                "Each second shows the mean of the runs' values, for percentiles and counts too.",
            ),
            (self.is_thinned(), &thinning),
            (periods.iter().any(|it| !it.is_shaded), "Upright lines part the stages."),
            (periods.iter().any(|it| it.is_shaded), "Faults are shaded."),
            (
                !periods.iter().map(|it| &it.label).all_unique(),
                "A phase whose time differs between the lines is marked once for each time.",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
    }
}

/// At most two dots for each step: its extremes, in their order. A step with no value is a gap.
fn thinned(dots: Vec<Dot>, steps: usize) -> Vec<Dot> {
    if dots.len() <= 2 * steps {
        return dots;
    }
    let extremes = |step: &[Dot]| {
        let valued = step.iter().filter(|dot| dot.y.is_some());
        let (least, most) = valued.minmax_by_key(|dot| dot.y).into_option().unwrap_or((&step[0], &step[0]));
        if least.x < most.x { [*least, *most] } else { [*most, *least] }
    };
    dots.chunks(dots.len().div_ceil(steps)).flat_map(extremes).dedup_by(|a, b| a.x == b.x).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thinned_day_keeps_its_spike_its_dip_and_its_gap() {
        let y = |second: u32| match second {
            40_001 => Some(900.0),
            40_002 => Some(1.0),
            60_000..61_000 => None,
            _ => Some(40.0),
        };
        let day = (0..86_400).map(|second| Dot { y: y(second), ..Dot::at(second.into(), 0.0) });
        let dots = thinned(day.collect(), FIGURE_STEPS);
        assert!(dots.len() <= 2 * FIGURE_STEPS && dots.is_sorted_by(|a, b| a.x < b.x));
        let unusual = dots.iter().filter(|dot| dot.y != Some(40.0)).map(|dot| dot.y);
        assert_eq!(unusual.dedup().collect_vec(), [Some(900.0), Some(1.0), None]);
    }
}
