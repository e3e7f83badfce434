//! A whole figure: title, legend, panels and caption.

use plotters::prelude::DrawingBackend;

use super::legend::Legend;
use super::panel::{HEIGHT, WIDTH};
use super::{Align, Drawing, Panel, Pen, Type};

const CAPTION_LINE: f64 = 34.0;

/// The title above a drawing and the caption below it. Either may be empty.
#[derive(Clone, Debug, Default)]
pub(in crate::report) struct Titles {
    pub title: String,
    pub caption: String,
}

impl Titles {
    pub const MARGIN: f64 = 30.0;

    pub fn above(&self) -> f64 {
        if self.title.is_empty() { 14.0 } else { 90.0 }
    }

    fn caption_lines(&self, width: f64) -> Vec<String> {
        Type::NOTE.wrap(&self.caption, width - 2.0 * Self::MARGIN)
    }

    /// The size of the sheet around content of this size.
    pub fn around(&self, (width, height): (f64, f64)) -> (u32, u32) {
        let lines = self.caption_lines(width).len() as f64;
        let below = if lines > 0.0 { lines * CAPTION_LINE + 50.0 } else { 10.0 };
        (width as u32, (self.above() + height + below) as u32)
    }

    pub fn draw<B: DrawingBackend>(&self, pen: &Pen<B>, (width, height): (f64, f64)) {
        let room = width - 2.0 * Self::MARGIN;
        let title = Type {
            em: Type::TITLE.em * (room / Type::TITLE.width(&self.title)).clamp(0.8, 0.999),
            ..Type::TITLE
        };
        if !self.title.is_empty() {
            pen.text(&title.fit(&self.title, room + 1.0), (Self::MARGIN, 50.0), Align::Left, title);
        }
        for (row, line) in self.caption_lines(width).iter().enumerate() {
            let y = self.above() + height + 42.0 + row as f64 * CAPTION_LINE;
            pen.text(line, (Self::MARGIN, y), Align::Left, Type::NOTE);
        }
    }
}

#[derive(Clone, Debug)]
pub(in crate::report) struct Figure {
    pub titles: Titles,
    pub panels: Vec<Panel>,
}

impl Figure {
    /// One panel with its legend, for a page that sets titles and captions itself.
    pub fn bare(panel: Panel) -> Self {
        Self { titles: Titles::default(), panels: vec![panel] }
    }

    fn columns(&self) -> usize {
        self.panels.len().clamp(1, 2)
    }

    fn legend(&self) -> Legend {
        Legend::of(&self.panels, self.columns() as f64 * WIDTH - 2.0 * Titles::MARGIN)
    }

    fn content(&self) -> (f64, f64) {
        let rows = self.panels.len().div_ceil(self.columns());
        (self.columns() as f64 * WIDTH, self.legend().height() + rows as f64 * (HEIGHT + 20.0) - 20.0)
    }
}

impl Drawing for Figure {
    fn size(&self) -> (u32, u32) {
        self.titles.around(self.content())
    }

    fn draw<B: DrawingBackend>(&self, pen: &Pen<B>) {
        let legend = self.legend();
        self.titles.draw(pen, self.content());
        legend.draw(pen, (Titles::MARGIN, self.titles.above()));
        for (row, panels) in self.panels.chunks(self.columns()).enumerate() {
            let top = self.titles.above() + legend.height() + row as f64 * (HEIGHT + 20.0);
            let under_counts = panels.iter().any(|panel| !panel.counts.is_empty());
            for (column, panel) in panels.iter().enumerate() {
                panel.draw(pen, (column as f64 * WIDTH, top), under_counts);
            }
        }
    }
}
