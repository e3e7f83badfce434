//! The picture's middle titles, for a PNG: the overview beside the close-up.

use std::f64::consts::TAU;

use plotters::prelude::{Color, DrawingBackend, RGBColor};

use super::{Layer, Marks, Picture, SIDE, Xy};
use crate::report::plot::{Align, Drawing, MUTED, Pen, Pixel, Titles, Type};

const VIEW: f64 = 940.0;
const WIDTH: f64 = 2000.0;
const LEGEND_COLUMNS: usize = 3;
const LEGEND_ROW: f64 = 44.0;

pub(in crate::report) struct Still<'p> {
    pub titles: Titles,
    pub picture: &'p Picture,
}

impl Still<'_> {
    fn content(&self) -> (f64, f64) {
        (WIDTH, 80.0 + VIEW + LEGEND_ROW * self.picture.layers.len().div_ceil(LEGEND_COLUMNS) as f64)
    }
}

impl Drawing for Still<'_> {
    fn size(&self) -> (u32, u32) {
        self.titles.around(self.content())
    }

    fn draw<B: DrawingBackend>(&self, pen: &Pen<B>) {
        let Picture { layers, frames, overview_title, close_up_title, close_up_side, .. } = self.picture;
        let (moment, top) = (&frames[frames.len() / 2], self.titles.above() + 50.0);
        self.titles.draw(pen, self.content());
        let overview = View { corner: (Titles::MARGIN, top), centre: [SIDE as i32 / 2; 2], side: SIDE };
        let close_up =
            View { corner: (WIDTH / 2.0 + Titles::MARGIN, top), centre: moment.centre, side: *close_up_side };
        for (view, title) in [(overview, overview_title), (close_up, close_up_title)] {
            let (left, right, bottom) = (view.corner.0, view.corner.0 + VIEW, top + VIEW);
            pen.text(title, (left, top - 26.0), Align::Left, Type::HEADING);
            for (layer, marks) in layers.iter().zip(&moment.marks) {
                view.draw(pen, layer, marks);
            }
            pen.stroke(&[(left, top), (right, top), (right, bottom), (left, bottom), (left, top)], MUTED, 2);
        }
        let column = (WIDTH - 2.0 * Titles::MARGIN) / LEGEND_COLUMNS as f64;
        for (index, layer) in layers.iter().rev().enumerate() {
            let x = Titles::MARGIN + 16.0 + column * (index % LEGEND_COLUMNS) as f64;
            let y = top + VIEW + 46.0 + LEGEND_ROW * (index / LEGEND_COLUMNS) as f64;
            if layer.line_width > 0.0 {
                pen.disc((x, y), 15.0, layer.ink().mix(layer.fill_opacity));
                pen.ring((x, y), 15.0, layer.ink(), 3);
            }
            pen.disc((x, y), layer.dot_radius, layer.ink());
            pen.text(
                &Type::LABEL.fit(&layer.label, column - 60.0),
                (x + 30.0, y + 2.0),
                Align::Left,
                Type::LABEL,
            );
        }
    }
}

impl Layer {
    fn ink(&self) -> RGBColor {
        RGBColor(self.colour[0], self.colour[1], self.colour[2])
    }
}

/// A square on the sheet, and the part of the picture that it shows.
struct View {
    corner: Pixel,
    centre: Xy,
    side: f64,
}

impl View {
    fn spot(&self, [x, y]: Xy) -> Pixel {
        let along =
            |value: i32, centre: i32| ((f64::from(value) - f64::from(centre)) / self.side + 0.5) * VIEW;
        (self.corner.0 + along(x, self.centre[0]), self.corner.1 + along(y, self.centre[1]))
    }

    fn clamped(&self, (x, y): Pixel) -> Pixel {
        let (left, top) = self.corner;
        (x.clamp(left, left + VIEW), y.clamp(top, top + VIEW))
    }

    fn holds(&self, spot: Pixel) -> bool {
        self.clamped(spot) == spot
    }

    fn draw<B: DrawingBackend>(&self, pen: &Pen<B>, layer: &Layer, marks: &Marks) {
        let width = layer.line_width.round() as u32;
        let circles = marks
            .circles
            .iter()
            .map(|&(centre, radius)| (self.spot(centre), f64::from(radius) / self.side * VIEW));
        let (whole, cut): (Vec<_>, Vec<_>) = circles.partition(|&((x, y), radius)| {
            self.holds((x - radius, y - radius)) && self.holds((x + radius, y + radius))
        });
        for (centre, radius) in whole {
            pen.disc(centre, radius, layer.ink().mix(layer.fill_opacity));
            pen.ring(centre, radius, layer.ink(), width);
        }
        let circles = cut.into_iter().map(|((x, y), radius)| {
            let steps = (radius / 2.5).clamp(24.0, 720.0) as u32;
            let turns = (0..=steps).map(|step| libm::sincos(TAU * f64::from(step) / f64::from(steps)));
            turns.map(|(sin, cos)| (x + radius * cos, y + radius * sin)).collect::<Vec<_>>()
        });
        for path in
            circles.chain(marks.paths.iter().map(|path| path.iter().map(|xy| self.spot(*xy)).collect()))
        {
            if layer.fill_opacity > 0.0 && path.len() > 2 {
                let inside: Vec<Pixel> = path.iter().map(|spot| self.clamped(*spot)).collect();
                pen.fill(&inside, layer.ink().mix(layer.fill_opacity));
            }
            let mut pieces: Vec<Vec<Pixel>> = Vec::new();
            for [from, to] in path.windows(2).filter_map(|ends| self.clipped(ends[0], ends[1])) {
                match pieces.last_mut() {
                    Some(piece) if piece.last() == Some(&from) => piece.push(to),
                    _ => pieces.push(vec![from, to]),
                }
            }
            for piece in pieces.iter() {
                pen.stroke(piece, layer.ink(), width);
            }
        }
        for spot in marks.dots.iter().map(|xy| self.spot(*xy)).filter(|spot| self.holds(*spot)) {
            pen.disc(spot, layer.dot_radius, layer.ink());
        }
    }

    /// The part of a segment that lies in the square, by Liang and Barsky's method.
    fn clipped(&self, from: Pixel, to: Pixel) -> Option<[Pixel; 2]> {
        let (mut enters, mut leaves) = (0.0f64, 1.0f64);
        for (from, to, edge) in [(from.0, to.0, self.corner.0), (from.1, to.1, self.corner.1)] {
            let [one, other] = [edge, edge + VIEW].map(|edge| (edge - from) / (to - from));
            (enters, leaves) = (enters.max(one.min(other)), leaves.min(one.max(other)));
        }
        let at = |share: f64| (from.0 * (1.0 - share) + to.0 * share, from.1 * (1.0 - share) + to.1 * share);
        (enters < leaves).then(|| [at(enters), at(leaves)])
    }
}
