//! A canvas as a PNG, which states its resolution and so its printed size.

use anyhow::{Context, Result};
use tiny_skia::{
    Color, FillRule, LineJoin, Mask, Paint, Path, PathBuilder, Pixmap, Rect, Stroke, StrokeDash, Transform,
};

use super::canvas::{Canvas, DOTS_PER_INCH, Mark};
use super::font;
use super::style::{Colour, Pixel};

const INCHES_PER_METRE: f64 = 1.0 / 0.0254;

impl Canvas {
    pub fn png(&self) -> Result<Vec<u8>> {
        let (width, height) = (self.width.round() as u32, self.height.round() as u32);
        let mut pixels = Pixmap::new(width, height).context("the figure is too large")?;
        pixels.fill(Color::WHITE);
        self.paint(&mut pixels, Transform::identity(), None);
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, width, height);
        let density = (DOTS_PER_INCH * INCHES_PER_METRE).round() as u32;
        let unit = png::Unit::Meter;
        encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: density, yppu: density, unit }));
        encoder.set_color(png::ColorType::Rgba);
        encoder.write_header()?.write_image_data(pixels.data())?;
        Ok(bytes)
    }

    fn paint(&self, pixels: &mut Pixmap, placed: Transform, clip: Option<&Mask>) {
        for mark in &self.marks {
            let mut fill = |path: Option<Path>, colour: Colour| {
                if let Some(path) = path {
                    pixels.fill_path(&path, &paint_of(colour), FillRule::Winding, placed, clip);
                }
            };
            match mark {
                Mark::Fill(corners, colour) => fill(path_of(corners), *colour),
                Mark::Text(text) => {
                    let [a, b, c, d, e, f] = text.matrix();
                    let matrix = Transform::from_row(a, b, c, d, e, f);
                    for (glyph, place) in font::outlines(&text.words, text.kind.bold) {
                        fill(glyph.transform(matrix.pre_concat(place)), text.kind.colour);
                    }
                }
                Mark::Stroke { path, colour, width, dash } => {
                    let (width, dash) = (*width as f32, StrokeDash::new(dash.0.into(), 0.0));
                    let stroke = Stroke { width, dash, line_join: LineJoin::Round, ..Stroke::default() };
                    if let Some(path) = path_of(path) {
                        pixels.stroke_path(&path, &paint_of(*colour), &stroke, placed, clip);
                    }
                }
                Mark::Inset(at, canvas) => {
                    let placed = placed.pre_translate(at.0 as f32, at.1 as f32);
                    let own = canvas.is_clipped.then(|| canvas.mask(pixels, placed)).flatten();
                    canvas.paint(pixels, placed, own.as_ref().or(clip));
                }
            }
        }
    }

    fn mask(&self, pixels: &Pixmap, placed: Transform) -> Option<Mask> {
        let edges = PathBuilder::from_rect(Rect::from_xywh(0.0, 0.0, self.width as f32, self.height as f32)?);
        let mut mask = Mask::new(pixels.width(), pixels.height())?;
        mask.fill_path(&edges, FillRule::Winding, false, placed);
        Some(mask)
    }
}

fn path_of(corners: &[Pixel]) -> Option<Path> {
    let mut path = PathBuilder::new();
    for (x, y) in corners.iter().map(|(x, y)| (*x as f32, *y as f32)) {
        if path.is_empty() { path.move_to(x, y) } else { path.line_to(x, y) }
    }
    path.finish()
}

fn paint_of(Colour(red, green, blue, opacity): Colour) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, (opacity * 255.0).round() as u8);
    paint
}
