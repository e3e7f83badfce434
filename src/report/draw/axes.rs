//! The ticks, labels and titles of a panel's two axes.

use super::canvas::Canvas;
use super::style::{GRID, Pixel};
use super::{Align, INK, Scale, Type};

const TICK: f64 = 8.0;
/// From an axis to its labels, and from those to its title.
const GAP: f64 = 14.0;
const MARGIN: f64 = 16.0;
/// A name that has less room is not wrapped, and its neighbours give way.
const LEAST_ROOM: f64 = 130.0;

/// The rectangle inside the axes.
pub(super) struct Plot<'s> {
    pub x: &'s Scale,
    pub y: &'s Scale,
    pub width: f64,
    pub height: f64,
    /// From the panel's edge.
    pub left: f64,
    y_title: Vec<String>,
    y_labels: Vec<(f64, Vec<String>)>,
}

fn widest<'l>(lines: impl IntoIterator<Item = &'l String>) -> f64 {
    lines.into_iter().map(|line| Type::LABEL.width(line)).fold(0.0, f64::max)
}

impl<'s> Plot<'s> {
    pub fn new(x: &'s Scale, y: &'s Scale, panel_width: f64, height: f64) -> Self {
        let y_title = Type::LABEL.wrap(&y.title, height + 60.0);
        let wrapped = |(value, label): &(f64, String)| (*value, Type::LABEL.wrap(label, panel_width * 0.3));
        let y_labels: Vec<_> = y.ticks.iter().map(wrapped).collect();
        let labels_width = widest(y_labels.iter().flat_map(|it| &it.1)).max(40.0);
        let left = MARGIN + Type::LABEL.height(&y_title) + labels_width + 2.0 * GAP;
        // The last label may stand at the very end of its axis.
        let right = (widest(x.ticks.last().map(|it| &it.1).filter(|_| !x.is_named)) / 2.0).max(30.0) + 4.0;
        Self { x, y, width: (panel_width - left - right).max(100.0), height, left, y_title, y_labels }
    }

    /// From its top left corner.
    pub fn across(&self, x: f64) -> f64 {
        self.x.share(x) * self.width
    }

    pub fn down(&self, y: f64) -> f64 {
        (1.0 - self.y.share(y)) * self.height
    }

    pub fn holds(&self, (x, y): Pixel) -> bool {
        (-0.01..self.width + 0.01).contains(&x) && (-0.01..self.height + 0.01).contains(&y)
    }

    pub fn blank(&self) -> Canvas {
        Canvas::new(self.width, self.height)
    }

    /// The grid, and all that lies to the left and beneath, by which it is higher than the plot.
    pub fn draw(&self) -> Canvas {
        let mut canvas = self.blank();
        for x in self.x.ticks.iter().filter(|_| !self.x.is_named).map(|tick| self.across(tick.0)) {
            canvas.stroke(&[(x, 0.0), (x, self.height)], GRID, 2.0);
        }
        let mut free_above = f64::MAX;
        for (value, lines) in &self.y_labels {
            let (y, half) = (self.down(*value), Type::LABEL.height(lines) / 2.0);
            if !self.y.is_named {
                canvas.stroke(&[(0.0, y), (self.width, y)], GRID, 2.0);
            }
            if y + half <= free_above + 4.0 {
                free_above = y - half;
                canvas.stroke(&[(-TICK, y), (0.0, y)], INK, 2.0);
                canvas.paragraph(lines, (-GAP, y - half), Align::Right, Type::LABEL);
            }
        }
        for (row, line) in self.y_title.iter().enumerate() {
            let x = MARGIN - self.left + (row as f64 + 0.5) * Type::LABEL.line_height();
            canvas.upright_text(line, (x, self.height / 2.0), Type::LABEL);
        }
        canvas.stroke(&[(0.0, 0.0), (0.0, self.height), (self.width, self.height)], INK, 2.0);
        canvas.append(horizontal(self.x, self.width));
        canvas
    }
}

/// What hangs from a horizontal axis. Labels that would overlap are left out.
pub(super) fn horizontal(scale: &Scale, length: f64) -> Canvas {
    let mut canvas = Canvas::new(length, GAP);
    let room =
        Some(length / scale.ticks.len() as f64 - 18.0).filter(|room| scale.is_named && *room >= LEAST_ROOM);
    let mut taken = f64::MIN;
    for (value, label) in &scale.ticks {
        let longest_word = label.split(' ').map(|word| Type::LABEL.width(word)).fold(0.0, f64::max);
        let lines =
            Type::LABEL.wrap(label, room.map_or(length / 3.0, |room| longest_word.clamp(room, room * 1.2)));
        let (x, half) = (scale.share(*value) * length, widest(&lines) / 2.0 + 6.0);
        if x - half >= taken {
            taken = x + half;
            canvas.stroke(&[(x, 0.0), (x, TICK)], INK, 2.0);
            canvas.paragraph(&lines, (x, GAP), Align::Center, Type::LABEL);
            canvas.height = canvas.height.max(GAP + Type::LABEL.height(&lines));
        }
    }
    let title = Type::LABEL.wrap(&scale.title, length);
    canvas.paragraph(&title, (length / 2.0, canvas.height + 6.0), Align::Center, Type::LABEL);
    canvas.height += Type::LABEL.height(&title) + 6.0 + GAP;
    canvas
}
