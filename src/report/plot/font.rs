//! The embedded DejaVu Sans, so that no figure depends on a machine's fonts.

use std::sync::LazyLock;

use tiny_skia::{Path, PathBuilder};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

/// For viewers of an SVG. Verdana is as wide as DejaVu Sans, and the rest are narrower, so text still fits.
pub(super) const FAMILY: &str = "DejaVu Sans,Verdana,sans-serif";
/// Plotters gives a font's size as so many ems.
pub(super) const EMS_PER_SIZE: f64 = 1.24;

static FACES: LazyLock<[Face<'static>; 2]> = LazyLock::new(|| {
    [dejavu::sans::regular(), dejavu::sans::bold()]
        .map(|font| Face::parse(font, 0).expect("the font is valid"))
});

/// Each letter's glyph and its width in ems.
fn glyphs(text: &str, bold: bool) -> impl Iterator<Item = (GlyphId, f32)> {
    let face = &FACES[usize::from(bold)];
    text.chars().map(move |letter| {
        let glyph = face.glyph_index(letter).unwrap_or_default();
        (glyph, f32::from(face.glyph_hor_advance(glyph).unwrap_or(0)) / f32::from(face.units_per_em()))
    })
}

pub(super) fn width_in_ems(text: &str, bold: bool) -> f64 {
    glyphs(text, bold).map(|(_, width)| f64::from(width)).sum()
}

/// The text's outline in ems, from the left end of its baseline, with y growing downwards.
pub(super) fn outline(text: &str, bold: bool) -> Option<Path> {
    let face = &FACES[usize::from(bold)];
    let mut tracer = Tracer { path: PathBuilder::new(), left: 0.0, em: face.units_per_em().into() };
    for (glyph, width) in glyphs(text, bold) {
        face.outline_glyph(glyph, &mut tracer);
        tracer.left += width;
    }
    tracer.path.finish()
}

struct Tracer {
    path: PathBuilder,
    left: f32,
    em: f32,
}

impl Tracer {
    fn place(&self, x: f32, y: f32) -> (f32, f32) {
        (self.left + x / self.em, -y / self.em)
    }
}

impl OutlineBuilder for Tracer {
    fn move_to(&mut self, x: f32, y: f32) {
        let (x, y) = self.place(x, y);
        self.path.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        let (x, y) = self.place(x, y);
        self.path.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        let ((x1, y1), (x, y)) = (self.place(x1, y1), self.place(x, y));
        self.path.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        let ((x1, y1), (x2, y2), (x, y)) = (self.place(x1, y1), self.place(x2, y2), self.place(x, y));
        self.path.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}
