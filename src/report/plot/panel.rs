//! One pair of axes with its lines.

use plotters::prelude::{ChartBuilder, Color, DrawingBackend, RGBColor, Ranged};

use super::pen::{IN_MEMORY, LINE_WIDTH};
use super::{Align, Dash, INK, MUTED, Pen, Pixel, Scale, Style, Type};
use crate::words::{plain_number, rounded};

pub(super) const WIDTH: f64 = 1000.0;
pub(super) const HEIGHT: f64 = 760.0;
const GRID: RGBColor = RGBColor(0xE3, 0xE6, 0xEA);
const BELOW_PLOT: f64 = 100.0;
const COUNT_ROWS: usize = 2;
/// So many markers have room for their values beside them.
const MOST_VALUES: usize = 6;

/// What a reader must know about a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::report) enum Flag {
    Sound,
    /// A delay at a saturated point, which grows with the length of the run.
    LowerBound,
    /// Any other value at a saturated point.
    Saturated,
    HarnessLimited,
    /// The run failed, or there was nothing to measure.
    Missing,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::report) struct Dot {
    pub x: f64,
    pub y: Option<f64>,
    /// Half the width of the confidence interval.
    pub interval: Option<f64>,
    pub flag: Flag,
}

impl Dot {
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y: Some(y), interval: None, flag: Flag::Sound }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::report) enum Trace {
    JoinedMarkers,
    /// Each with its value, side by side with the other lines'.
    Markers,
    Curve,
}

#[derive(Clone, Debug)]
pub(in crate::report) struct Line {
    pub label: String,
    pub style: Style,
    pub trace: Trace,
    /// From left to right.
    pub dots: Vec<Dot>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::report) enum Level {
    X(f64),
    Y(f64),
}

/// A reference line across the whole panel.
#[derive(Clone, Debug)]
pub(in crate::report) struct Rule {
    pub label: String,
    pub style: Style,
    pub level: Level,
}

#[derive(Clone, Debug)]
pub(in crate::report) struct Panel {
    pub title: String,
    pub x: Scale,
    pub y: Scale,
    pub lines: Vec<Line>,
    pub rules: Vec<Rule>,
    /// Numbers of samples, written above their x.
    pub counts: Vec<(f64, u64)>,
}

/// The rectangle inside the axes.
struct Plot {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl Panel {
    /// `y` makes the vertical scale from every value that it has to hold.
    pub fn new(
        title: &str,
        x: Scale,
        lines: Vec<Line>,
        rules: Vec<Rule>,
        y: impl Fn(&[f64]) -> Scale,
    ) -> Self {
        let mut panel = Self { title: title.into(), y: x.clone(), x, lines, rules, counts: Vec::new() };
        panel.y = y(&panel.heights());
        panel
    }

    /// The values that the vertical scale has to hold.
    pub fn heights(&self) -> Vec<f64> {
        // A very wide interval runs off the axis, rather than flatten everything else.
        let ends = |(y, half): (f64, f64)| [y - half.min(y.abs() * 0.65), y + half.min(y.abs() * 2.0)];
        let dots = self.lines.iter().flat_map(|line| &line.dots);
        let ends = dots.filter_map(|dot| Some((dot.y?, dot.interval.unwrap_or(0.0)))).flat_map(ends);
        let level = |rule: &Rule| if let Level::Y(y) = rule.level { Some(y) } else { None };
        ends.chain(self.rules.iter().filter_map(level)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.iter().flat_map(|line| &line.dots).all(|dot| dot.y.is_none())
    }

    /// `under_counts` leaves room for numbers of samples, so that panels side by side line up.
    pub(super) fn draw<B: DrawingBackend>(&self, pen: &Pen<B>, (left, top): Pixel, under_counts: bool) {
        let plot = Plot {
            left: left + 92.0 + self.y.widest_label().max(40.0),
            right: left + WIDTH - 40.0,
            top: top + if under_counts { 104.0 } else { 60.0 },
            bottom: top + HEIGHT - BELOW_PLOT,
        };
        let title = Type::HEADING.fit(&self.title, left + WIDTH - plot.left);
        pen.text(&title, (plot.left, top + 28.0), Align::Left, Type::HEADING);
        self.draw_axes(pen, &plot, left + 30.0);
        self.draw_counts(pen, &plot);
        for rule in &self.rules {
            let ends = match rule.level {
                Level::X(x) => [plot.top, plot.bottom].map(|y| (self.across(&plot, x), y)),
                Level::Y(y) => [plot.left, plot.right].map(|x| (x, self.up(&plot, y))),
            };
            pen.dashed(&ends, rule.style.colour, rule.style.dash, LINE_WIDTH - 1);
        }
        // Solid lines go underneath, where they show through the gaps of any that coincide with them.
        let mut lines: Vec<_> = self.lines.iter().enumerate().collect();
        lines.sort_by_key(|(_, line)| line.style.dash != Dash::SOLID);
        for (index, line) in lines {
            self.draw_line(pen, &plot, line, index);
        }
        if self.is_empty() {
            let centre = ((plot.left + plot.right) / 2.0, (plot.top + plot.bottom) / 2.0);
            pen.text("nothing was measured", centre, Align::Center, Type::NOTE);
        }
    }

    fn across(&self, plot: &Plot, x: f64) -> f64 {
        plot.left + self.x.share(x) * (plot.right - plot.left - 1.0)
    }

    fn up(&self, plot: &Plot, y: f64) -> f64 {
        plot.bottom - 1.0 - self.y.share(y) * (plot.bottom - plot.top - 1.0)
    }

    fn draw_axes<B: DrawingBackend>(&self, pen: &Pen<B>, plot: &Plot, left: f64) {
        let size = ((plot.right - left) as i32, (plot.bottom + BELOW_PLOT - plot.top) as i32);
        let area = pen.0.clone().shrink((left as i32, plot.top as i32), size);
        let mut chart = ChartBuilder::on(&area)
            .x_label_area_size(BELOW_PLOT as i32)
            .y_label_area_size((plot.left - left) as i32)
            .build_cartesian_2d(self.x.fitted_to(plot.right - plot.left), self.y.clone())
            .expect(IN_MEMORY);
        let mut mesh = chart.configure_mesh();
        if self.x.is_named {
            mesh.disable_x_mesh();
        }
        mesh.bold_line_style(GRID.stroke_width(2))
            .axis_style(INK.stroke_width(2))
            .set_all_tick_mark_size(8)
            .label_style(Type::LABEL.style())
            .axis_desc_style(Type::LABEL.style())
            .x_desc(Type::LABEL.fit(&self.x.title, plot.right - plot.left))
            .y_desc(Type::LABEL.fit(&self.y.title, HEIGHT - 60.0))
            .draw()
            .expect(IN_MEMORY);
    }

    /// In staggered rows, leaving out those that find no room.
    fn draw_counts<B: DrawingBackend>(&self, pen: &Pen<B>, plot: &Plot) {
        let mut taken = [plot.left - 14.0; COUNT_ROWS];
        for (x, count) in &self.counts {
            let (text, centre) = (plain_number(*count as f64), self.across(plot, *x));
            let half = Type::SMALL.width(&text) / 2.0 + 7.0;
            if let Some(row) = taken.iter().position(|taken| centre - half >= *taken) {
                taken[row] = centre + half;
                pen.text(&text, (centre, plot.top - 14.0 - 22.0 * row as f64), Align::Center, Type::SMALL);
            }
        }
        if !self.counts.is_empty() {
            pen.text("samples", (plot.left - 18.0, plot.top - 14.0), Align::Right, Type::SMALL);
        }
    }

    /// Where a dot of the line with this index goes. Dots that would hide each other stand side by side.
    fn spot(&self, plot: &Plot, index: usize, dot: &Dot) -> Pixel {
        let aside = |room: f64| {
            let here = |lines: &[Line]| {
                lines.iter().filter(|line| line.dots.iter().any(|it| it.x == dot.x)).count() as f64
            };
            let all = here(&self.lines);
            (here(&self.lines[..index]) - (all - 1.0) / 2.0) * room / all
        };
        let shift = match (self.lines[index].trace, dot.y) {
            (Trace::Markers, _) => aside(((self.across(plot, 0.5) - plot.left) * 0.8).min(500.0)),
            (_, None) => aside(36.0),
            (_, Some(_)) => 0.0,
        };
        (self.across(plot, dot.x) + shift, dot.y.map_or(plot.bottom, |y| self.up(plot, y)))
    }

    fn draw_line<B: DrawingBackend>(&self, pen: &Pen<B>, plot: &Plot, line: &Line, index: usize) {
        let colour = line.style.colour;
        for run in line.dots.split(|dot| dot.y.is_none()).filter(|_| line.trace != Trace::Markers) {
            let path: Vec<Pixel> = run.iter().map(|dot| self.spot(plot, index, dot)).collect();
            pen.dashed(&path, colour, line.style.dash, LINE_WIDTH);
        }
        let has_room_for_values = self.lines.iter().map(|line| line.dots.len()).sum::<usize>() <= MOST_VALUES;
        for dot in line.dots.iter().filter(|_| line.trace != Trace::Curve || line.dots.len() == 1) {
            let (x, y) = self.spot(plot, index, dot);
            if let (Some(value), Trace::Markers) = (dot.y, line.trace) {
                pen.stroke(&[(x, self.up(plot, 0.0)), (x, y)], colour.mix(0.3), 18);
                if has_room_for_values {
                    pen.text(&rounded(value), (x + 20.0, y + 2.0), Align::Left, Type::NOTE);
                }
            }
            if let Some((value, half)) = dot.y.zip(dot.interval) {
                let ends = [value - half, value + half];
                pen.stroke(&ends.map(|end| (x, self.up(plot, end))), colour, 2);
                for y in ends.iter().filter(|end| self.y.range().contains(end)).map(|end| self.up(plot, *end))
                {
                    pen.stroke(&[(x - 8.0, y), (x + 8.0, y)], colour, 2);
                }
            }
            draw_flagged(pen, (x, y), line.style, dot.flag);
        }
    }
}

pub(super) fn draw_flagged<B: DrawingBackend>(pen: &Pen<B>, (x, y): Pixel, style: Style, flag: Flag) {
    match flag {
        Flag::Sound | Flag::Saturated => {}
        Flag::LowerBound => {
            pen.stroke(&[(x, y), (x, y - 26.0)], style.colour, 3);
            pen.fill(&[(x - 8.0, y - 24.0), (x + 8.0, y - 24.0), (x, y - 38.0)], style.colour);
        }
        Flag::HarnessLimited => pen.ring((x, y), 19.0, MUTED, 3),
        Flag::Missing => {
            for dy in [9.0, -9.0] {
                pen.stroke(&[(x - 9.0, y - dy), (x + 9.0, y + dy)], style.colour, 4);
            }
            return;
        }
    }
    pen.marker((x, y), style, flag != Flag::Sound);
}
