//! A pair of axes as a chart of plotters: it draws their grid, ticks and titles, and places each series between them.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::element::{Drawable, PointCollection};
use plotters::prelude::{ChartBuilder, Color, IntoDrawingArea, IntoFont, Ranged};

use super::backend::{Backend, units};
use super::style::GRID;
use super::{Canvas, Dash, INK, Scale, Type};

const TICK: f64 = 7.0;
/// From an axis to its labels, where plotters puts them.
const GAP: f64 = 2.0 * TICK;
const MARGIN: f64 = 16.0;
/// A name that has less room is not wrapped, and its neighbours give way.
const LEAST_ROOM: f64 = 130.0;
/// plotters moves a point that lies outside a chart to its edge, which would bend a line. So a series' chart reaches
/// this many units past its axes, and the canvas clips it.
const OVERHANG: i32 = 1 << 22;
const CANNOT_FAIL: &str = "a canvas takes any drawing";

/// A scale, on a chart that overhangs it by so much at each end.
struct Coordinate<'s>(&'s Scale, i32);

impl Ranged for Coordinate<'_> {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let inwards = self.1 * (to - from).signum();
        from + inwards + (self.0.share(*value) * f64::from(to - from - 2 * inwards)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.0.ticks.iter().map(|tick| tick.0).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.0.value_at(0.0)..self.0.value_at(1.0)
    }
}

/// The lines of text at each tick that has room for its own.
struct Labels(Vec<(f64, Vec<String>)>);

impl Labels {
    /// `extent` is how much of the axis a label takes.
    fn fit(scale: &Scale, length: f64, room: impl Fn(&str) -> f64, extent: fn(&[String]) -> f64) -> Self {
        let (mut labels, mut taken) = (Vec::new(), f64::MIN);
        for (value, label) in &scale.ticks {
            let lines = Type::LABEL.wrap(label, room(label));
            let (middle, half) = (scale.share(*value) * length, extent(&lines) / 2.0);
            if middle - half >= taken {
                taken = middle + half;
                labels.push((*value, lines));
            }
        }
        Self(labels)
    }

    fn beneath(scale: &Scale, length: f64) -> Self {
        let share = length / scale.ticks.len() as f64 - 18.0;
        let room = |label: &str| {
            let longest_word = label.split(' ').map(|word| Type::LABEL.width(word)).fold(0.0, f64::max);
            if scale.is_named && share >= LEAST_ROOM {
                longest_word.clamp(share, share * 1.2)
            } else {
                length / 3.0
            }
        };
        Self::fit(scale, length, room, |lines| Type::LABEL.widest(lines) + 12.0)
    }

    fn at(&self, value: f64) -> String {
        self.0.iter().find(|it| it.0 == value).map(|it| it.1.join("\n")).unwrap_or_default()
    }

    fn most(&self, size: fn(Type, &[String]) -> f64) -> f64 {
        self.0.iter().map(|it| size(Type::LABEL, &it.1)).fold(0.0, f64::max)
    }
}

/// Its canvases have their origin at the top of the vertical axis.
pub(super) struct Axes<'s> {
    pub x: &'s Scale,
    pub y: &'s Scale,
    pub width: f64,
    pub height: f64,
    /// From the panel's edge.
    pub left: f64,
    y_title: Vec<String>,
    y_labels: Labels,
}

impl<'s> Axes<'s> {
    pub fn new(x: &'s Scale, y: &'s Scale, panel_width: f64, height: f64) -> Self {
        let y_title = Type::LABEL.wrap(&y.title, height + 60.0);
        let y_labels = Labels::fit(y, height, |_| panel_width * 0.3, |lines| Type::LABEL.height(lines) - 4.0);
        let left = MARGIN + Type::LABEL.height(&y_title) + y_labels.most(Type::widest).max(40.0) + 2.0 * GAP;
        // The last label may stand at the very end of its axis.
        let last = x.ticks.last().filter(|_| !x.is_named).map_or(0.0, |it| Type::LABEL.width(&it.1));
        let width = (panel_width - left - (last / 2.0).max(30.0) - 4.0).max(100.0);
        Self { x, y, width, height, left, y_title, y_labels }
    }

    pub fn blank(&self) -> Canvas {
        Canvas::new(self.width, self.height)
    }

    /// The value so many pixels to the right of `x`.
    pub fn right_of(&self, x: f64, pixels: f64) -> f64 {
        self.x.value_at(self.x.share(x) + pixels / self.width)
    }

    /// The grid, and all that lies to the left and beneath, by which it is higher than the axes.
    pub fn draw(&self) -> Canvas {
        let (x_title, x_labels) =
            (Type::LABEL.wrap(&self.x.title, self.width), Labels::beneath(self.x, self.width));
        let beneath = GAP + x_labels.most(Type::height) + 6.0 + Type::LABEL.height(&x_title);
        let [left, bottom] = [self.left - MARGIN, beneath].map(|side| units(side) as i32);
        let (x_label, y_label) = (|x: &f64| x_labels.at(*x), |y: &f64| self.y_labels.at(*y));
        let mut canvas = self.blank();
        {
            let area = Backend { canvas: &mut canvas, dash: Dash::SOLID }.into_drawing_area();
            let mut chart = ChartBuilder::on(&area.margin(0, -bottom, -left, 0))
                .x_label_area_size(bottom)
                .y_label_area_size(left)
                .build_cartesian_2d(Coordinate(self.x, 0), Coordinate(self.y, 0))
                .expect(CANNOT_FAIL);
            let mut mesh = chart.configure_mesh();
            if self.x.is_named {
                mesh.disable_x_mesh();
            }
            if self.y.is_named {
                mesh.disable_y_mesh();
            }
            mesh.bold_line_style(GRID.stroke_width(units(2.0)))
                .axis_style(INK.stroke_width(units(2.0)))
                .set_all_tick_mark_size(units(TICK))
                .label_style(("sans-serif", units(Type::LABEL.em)).into_font().color(&INK))
                .x_label_formatter(&x_label)
                .y_label_formatter(&y_label)
                .x_desc(x_title.join("\n"))
                .y_desc(self.y_title.join("\n"))
                .draw()
                .expect(CANNOT_FAIL);
        }
        canvas.height += beneath + GAP;
        canvas
    }

    pub fn draw_series<'c, E>(&self, canvas: &'c mut Canvas, dash: Dash, series: impl IntoIterator<Item = E>)
    where
        for<'e> &'e E: PointCollection<'e, (f64, f64)>,
        E: Drawable<Backend<'c>>,
    {
        let size = [self.width, self.height].map(|side| units(side) as i32 + 2 * OVERHANG);
        let area =
            Backend { canvas, dash }.into_drawing_area().shrink((-OVERHANG, -OVERHANG), (size[0], size[1]));
        let chart = ChartBuilder::on(&area)
            .build_cartesian_2d(Coordinate(self.x, OVERHANG), Coordinate(self.y, OVERHANG));
        chart.expect(CANNOT_FAIL).draw_series::<_, E, E, _>(series).expect(CANNOT_FAIL);
    }
}
