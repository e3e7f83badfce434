//! Drawing with plotters, as SVG and as PNG. Nothing here knows what an experiment is.

mod font;
mod legend;
mod panel;
mod pen;
mod raster;
mod scale;
mod sheet;
mod style;

use std::path::Path;

use anyhow::Result;
use plotters::prelude::{DrawingBackend, IntoDrawingArea, SVGBackend, WHITE};
use tiny_skia::Pixmap;

pub(super) use self::panel::{Dot, Flag, Level, Line, Panel, Rule, Trace};
pub(super) use self::pen::{Align, INK, MUTED, Pen, Type};
use self::raster::Raster;
pub(super) use self::scale::Scale;
pub(super) use self::sheet::{Figure, Titles};
pub(super) use self::style::{Dash, Pixel, Style};
use crate::store::write_atomically;

/// Something that draws itself. A unit is a pixel of the PNG, which is about 300 dpi across a printed page.
pub(super) trait Drawing {
    fn size(&self) -> (u32, u32);

    fn draw<B: DrawingBackend>(&self, pen: &Pen<B>);

    fn svg(&self) -> String {
        let mut svg = String::new();
        draw_on(self, SVGBackend::with_string(&mut svg, self.size()));
        svg
    }

    fn save_png(&self, path: &Path) -> Result<()> {
        let (width, height) = self.size();
        let mut pixels = Pixmap::new(width, height).expect("a drawing has a size");
        draw_on(self, Raster(pixels.as_mut()));
        write_atomically(path, &pixels.encode_png()?)
    }

    /// Writes STEM.png and STEM.svg.
    fn save(&self, folder: &Path, stem: &str) -> Result<()> {
        self.save_png(&folder.join(format!("{stem}.png")))?;
        write_atomically(&folder.join(format!("{stem}.svg")), self.svg().as_bytes())
    }
}

fn draw_on<B: DrawingBackend>(drawing: &(impl Drawing + ?Sized), backend: B) {
    let area = backend.into_drawing_area();
    area.fill(&WHITE).expect(pen::IN_MEMORY);
    drawing.draw(&Pen(area));
}
