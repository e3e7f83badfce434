//! The embedded DejaVu Sans, so that no figure depends on a machine's fonts.

use std::sync::LazyLock;

use tiny_skia::{Path, PathBuilder, Transform};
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

/// Each letter's outline, and what places it in ems from the left end of the text's baseline.
pub(super) fn outlines(text: &str, bold: bool) -> Vec<(Path, Transform)> {
    let (mut outlines, mut left, scale) = (Vec::new(), 0.0, 1.0 / f32::from(face(bold).units_per_em()));
    for (glyph, width) in text.chars().map(|letter| glyph(letter, bold)) {
        let mut tracer = Tracer(PathBuilder::new());
        face(bold).outline_glyph(glyph, &mut tracer);
        outlines
            .extend(tracer.0.finish().map(|it| (it, Transform::from_row(scale, 0.0, 0.0, scale, left, 0.0))));
        left += width;
    }
    outlines
}

struct Tracer(PathBuilder);

impl OutlineBuilder for Tracer {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.0.close();
    }
}
