//! One pair of axes, with its lines or its cells.

use itertools::Itertools;

use super::axes::Axes;
use super::{
    Align, Canvas, Cell, Dot, Flag, Heat, Level, Line, Period, Rule, Scale, Trace, Type, exits, lines,
    periods,
};

/// One column of a journal's page, about 8.5 cm.
pub(super) const PANEL_WIDTH: f64 = 1000.0;
/// About so much of the vertical axis lies under a line.
const LINE_SHARE: f64 = 0.007;

#[derive(Clone, Debug)]
pub(in crate::report) struct Panel {
    pub title: String,
    pub x: Scale,
    pub y: Scale,
    pub lines: Vec<Line>,
    pub rules: Vec<Rule>,
    pub periods: Vec<Period>,
    /// In place of lines.
    pub heat: Option<Heat>,
}

impl Panel {
    pub fn dots(&self) -> impl Iterator<Item = &Dot> {
        self.lines.iter().flat_map(|line| &line.dots)
    }

    /// Every flag that it shows.
    pub fn flags(&self) -> impl Iterator<Item = Flag> {
        let cells = self.heat.iter().flat_map(|heat| &heat.cells);
        self.dots().map(|dot| dot.flag).chain(cells.map(|cell| cell.flag))
    }

    /// `y` makes the vertical scale from every value that it has to hold.
    pub fn new(
        title: &str,
        x: Scale,
        lines: Vec<Line>,
        rules: Vec<Rule>,
        y: impl Fn(&[f64]) -> Scale,
    ) -> Self {
        let mut panel =
            Self { title: title.into(), y: x.clone(), x, lines, rules, periods: Vec::new(), heat: None };
        panel.y = y(&panel.heights());
        panel
    }

    /// The values that the vertical scale has to hold.
    pub fn heights(&self) -> Vec<f64> {
        self.heights_of(|_| true)
    }

    /// The same, were there only some of the dots.
    pub fn heights_of(&self, counts: impl Fn(&Dot) -> bool) -> Vec<f64> {
        // A very wide interval runs off the axis, rather than flatten everything else.
        let ends = |(y, half): (f64, f64)| [y - half.min(y.abs() * 0.65), y + half.min(y.abs() * 2.0)];
        let dots = self.dots().filter(|dot| counts(dot));
        let ends = dots.filter_map(|dot| Some((dot.y?, dot.interval.unwrap_or(0.0)))).flat_map(ends);
        let level = |rule: &Rule| if let Level::Y(y) = rule.level { Some(y) } else { None };
        ends.chain(self.rules.iter().filter_map(level)).collect()
    }

    /// Flags the lower bounds that lie above the vertical scale, once that is final.
    pub fn flag_those_off_the_chart(&mut self) {
        let joined = self.lines.iter_mut().filter(|line| line.trace == Trace::JoinedMarkers);
        for dot in joined.flat_map(|line| &mut line.dots).filter(|dot| dot.flag == Flag::LowerBound) {
            if self.x.holds(dot.x) && dot.y.is_some_and(|y| self.y.share(y) > 1.0) {
                dot.flag = Flag::OffChart;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.dots().all(|dot| dot.y.is_none())
    }

    /// How many markers, rules, whole curves and cells lie outside the ranges of their scales.
    pub fn values_outside(&self) -> usize {
        let markers = self.lines.iter().filter(|line| line.trace != Trace::Curve).flat_map(|line| &line.dots);
        let markers = markers.filter(|dot| dot.flag != Flag::OffChart);
        let dots = markers.filter(|dot| !self.x.holds(dot.x) || dot.y.is_some_and(|y| !self.y.holds(y)));
        let is_outside = |rule: &&Rule| matches!(rule.level, Level::Y(y) if !self.y.holds(y));
        let curves = self.lines.iter().filter(|line| line.trace == Trace::Curve);
        let cells = self.heat.iter().flat_map(|heat| {
            heat.cells.iter().flat_map(Cell::coloured_value).filter(|it| !heat.colours.holds(*it))
        });
        let unseen = curves.filter(|line| line.dots.len() > 1 && !self.shows_part_of(line));
        dots.count() + unseen.count() + cells.count() + self.rules.iter().filter(is_outside).count()
    }

    fn shows_part_of(&self, curve: &Line) -> bool {
        let spans = |axis: &Scale, a: f64, b: f64| axis.share(a.min(b)) <= 1.0 && axis.share(a.max(b)) >= 0.0;
        curve.dots.iter().tuple_windows().any(|(a, b)| {
            spans(&self.x, a.x, b.x) && spans(&self.y, a.y.unwrap_or_default(), b.y.unwrap_or_default())
        })
    }

    /// The labels of each group of lines that lie on each other from end to end.
    pub fn equal_lines(&self) -> Vec<Vec<&str>> {
        let gap = |a: &Dot, b: &Dot| Some((self.y.share(a.y?) - self.y.share(b.y?)).abs());
        let is_a_break = |dot: &Dot| dot.y.is_none() && dot.flag == Flag::Sound;
        let meet = |(a, b): (&Dot, &Dot)| {
            a.x == b.x && gap(a, b).map_or(is_a_break(a) && is_a_break(b), |gap| gap < LINE_SHARE)
        };
        let mut groups: Vec<(&Line, Vec<&str>)> = Vec::new();
        for line in self.lines.iter().filter(|it| it.trace != Trace::Markers && !it.label.is_empty()) {
            let is_equal = |other: &Line| {
                other.dots.len() == line.dots.len() && other.dots.iter().zip(&line.dots).all(meet)
            };
            match groups.iter_mut().find(|(first, _)| is_equal(first)) {
                Some((_, labels)) => labels.push(&line.label),
                None => groups.push((line, vec![&line.label])),
            }
        }
        groups.into_iter().map(|(_, labels)| labels).filter(|labels| labels.len() > 1).collect()
    }

    /// The part above the axes, and the rest, so that panels side by side can line up.
    pub(super) fn draw(&self, width: f64, height: f64) -> [Canvas; 2] {
        let mut axes = Axes::new(&self.x, &self.y, width, height);
        if self.lines.iter().any(|line| line.trace == Trace::Cloud) {
            axes = Axes::new(&self.x, &self.y, width, axes.width);
        }
        let title = Type::HEADING.wrap(&self.title, width - axes.left - 10.0);
        let mut head = Canvas::new(width, Type::HEADING.height(&title) + 20.0);
        head.paragraph(&title, (axes.left, 6.0), Align::Left, Type::HEADING);

        let names = periods::names(&self.periods, &axes);
        let top = head.height;
        head.height += names.height;
        head.inset((axes.left, top), names);

        let mut inside = axes.draw();
        periods::mark(&self.periods, &mut inside, &axes);
        match &self.heat {
            Some(heat) => heat.draw(&mut inside, &axes),
            None => lines::draw(&self.lines, &self.rules, &mut inside, &axes),
        }
        exits::draw(&self.lines, &mut inside, &axes);
        if self.heat.is_none() && self.is_empty() {
            let middle = (axes.width / 2.0, axes.height / 2.0);
            inside.text("nothing was measured", middle, Align::Center, Type::NOTE);
        }
        let mut body = Canvas::new(width, inside.height + 12.0);
        body.inset((axes.left, 0.0), inside);
        [head, body]
    }
}
