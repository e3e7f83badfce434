//! The picture's middle frame, for a PNG: the overview beside the close-up.

use plotters::style::Color;

use super::picture::{Layer, Marks, Picture, SIDE, Xy};
use crate::report::draw::{Align, Canvas, Colour, MUTED, Titles, Type};

const VIEW: f64 = 960.0;
const WIDTH: f64 = 2000.0;
const HEADING: f64 = 50.0;

impl Picture {
    pub fn still(&self) -> Canvas {
        let moment = &self.frames[self.frames.len() / 2];
        let views = [
            (&self.overview_title, [SIDE as i32 / 2; 2], SIDE),
            (&self.close_up_title, moment.centre, self.close_up_side),
        ];
        let mut canvas = Canvas::new(WIDTH, HEADING + VIEW + 20.0);
        let left = |column: usize| column as f64 * WIDTH / 2.0 + Titles::MARGIN;
        for (column, (title, centre, side)) in views.into_iter().enumerate() {
            let mut view = Canvas::new(VIEW, VIEW);
            view.is_clipped = true;
            for (layer, marks) in self.layers.iter().zip(&moment.marks) {
                layer.draw(&mut view, marks, centre, VIEW / side);
            }
            view.frame((0.0, 0.0), (VIEW, VIEW), MUTED, 4.0);
            canvas.text(title, (left(column), HEADING / 2.0), Align::Left, Type::HEADING);
            canvas.inset((left(column), HEADING), view);
        }
        for row in self.layers.rchunks(2) {
            let entries: Vec<Canvas> = row.iter().rev().map(Layer::entry).collect();
            let top = canvas.height;
            canvas.height += entries.iter().map(|entry| entry.height).fold(0.0, f64::max);
            for (column, entry) in entries.into_iter().enumerate() {
                canvas.inset((left(column), top), entry);
            }
        }
        canvas
    }
}

impl Layer {
    /// With `centre` in the middle of the canvas, and so many pixels to a unit.
    fn draw(&self, canvas: &mut Canvas, marks: &Marks, centre: Xy, scale: f64) {
        let [red, green, blue] = self.colour;
        let (ink, middle) = (Colour(red, green, blue, 1.0), canvas.width / 2.0);
        let along = |value: i32, centre: i32| (f64::from(value) - f64::from(centre)) * scale + middle;
        let spot = |&[x, y]: &Xy| (along(x, centre[0]), along(y, centre[1]));
        for (centre, radius) in marks.circles.iter().map(|it| (spot(&it.0), f64::from(it.1) * scale)) {
            canvas.disc(centre, radius, ink.mix(self.fill_opacity));
            canvas.ring(centre, radius, ink, self.line_width);
        }
        for path in marks.paths.iter().map(|path| Vec::from_iter(path.iter().map(spot))) {
            if path.len() > 2 {
                canvas.fill(&path, ink.mix(self.fill_opacity));
            }
            canvas.stroke(&path, ink, self.line_width);
        }
        for dot in &marks.dots {
            canvas.disc(spot(dot), self.dot_radius, ink);
        }
    }

    fn entry(&self) -> Canvas {
        let label = Type::LABEL.wrap(&self.label, VIEW - 54.0);
        let mut entry = Canvas::new(40.0, Type::LABEL.height(&label) + 8.0);
        self.draw(&mut entry, &self.sample, [0, 0], 1.0);
        entry.paragraph(&label, (54.0, 2.0), Align::Left, Type::LABEL);
        entry
    }
}
