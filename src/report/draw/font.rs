//! The embedded DejaVu Sans, so that no figure depends on a machine's fonts.

use std::sync::LazyLock;

use tiny_skia::{Path, PathBuilder};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

static FACES: LazyLock<[Face<'static>; 2]> =
    LazyLock::new(|| [false, true].map(|bold| Face::parse(file(bold), 0).expect("the font is valid")));

pub(super) fn file(bold: bool) -> &'static [u8] {
    if bold { dejavu::sans::bold() } else { dejavu::sans::regular() }
}

pub(super) fn face(bold: bool) -> &'static Face<'static> {
    &FACES[usize::from(bold)]
}

pub(super) fn has(letter: char, bold: bool) -> bool {
    face(bold).glyph_index(letter).is_some()
}

/// A letter's glyph, and its width in ems.
pub(super) fn glyph(letter: char, bold: bool) -> (GlyphId, f32) {
    let face = face(bold);
    let glyph = face.glyph_index(letter).unwrap_or_default();
    (glyph, f32::from(face.glyph_hor_advance(glyph).unwrap_or(0)) / f32::from(face.units_per_em()))
}

pub(super) fn width_in_ems(text: &str, bold: bool) -> f64 {
    text.chars().map(|letter| f64::from(glyph(letter, bold).1)).sum()
}

/// The text's outline in ems, from the left end of its baseline.
pub(super) fn outline(text: &str, bold: bool) -> Option<Path> {
    let mut tracer = Tracer { path: PathBuilder::new(), left: 0.0, em: face(bold).units_per_em().into() };
    for (glyph, width) in text.chars().map(|letter| glyph(letter, bold)) {
        face(bold).outline_glyph(glyph, &mut tracer);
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
        (self.left + x / self.em, y / self.em)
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
