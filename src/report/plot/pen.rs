//! Lines, markers and text at places on the sheet.

use std::f64::consts::TAU;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::font;
use super::style::{Dash, Marker, Pixel, Style};

pub(super) const IN_MEMORY: &str = "drawing in memory cannot fail";
pub(in crate::report) const INK: RGBColor = RGBColor(0x1B, 0x1F, 0x24);
pub(in crate::report) const MUTED: RGBColor = RGBColor(0x55, 0x5D, 0x68);
pub(super) const LINE_WIDTH: u32 = 4;
const MARKER_RADIUS: f64 = 9.0;

pub(in crate::report) type Align = HPos;

/// A size, weight and colour of text.
#[derive(Clone, Copy)]
pub(in crate::report) struct Type {
    pub em: f64,
    pub bold: bool,
    pub colour: RGBColor,
}

impl Type {
    pub const TITLE: Self = Self { em: 36.0, bold: true, colour: INK };
    pub const HEADING: Self = Self { em: 28.0, bold: true, colour: INK };
    pub const LABEL: Self = Self { em: 27.0, bold: false, colour: INK };
    pub const NOTE: Self = Self { em: 24.0, bold: false, colour: MUTED };
    pub const SMALL: Self = Self { em: 20.0, bold: false, colour: MUTED };

    pub fn width(self, text: &str) -> f64 {
        font::width_in_ems(text, self.bold) * self.em
    }

    /// The text, cut short with an ellipsis where it is wider than `room`.
    pub fn fit(self, text: &str, room: f64) -> String {
        if self.width(text) <= room {
            return text.into();
        }
        let mut left = room - self.width("…");
        let fits = |letter: &char| {
            left -= self.width(letter.encode_utf8(&mut [0; 4]));
            left >= 0.0
        };
        text.chars().take_while(fits).chain(['…']).collect()
    }

    pub fn wrap(self, text: &str, room: f64) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(' ').filter(|word| !word.is_empty()) {
            match lines.last_mut() {
                Some(line) if self.width(line) + self.width(" ") + self.width(word) <= room => {
                    line.extend([" ", word]);
                }
                _ => lines.push(self.fit(word, room)),
            }
        }
        lines
    }

    pub(super) fn style(self) -> TextStyle<'static> {
        let weight = if self.bold { FontStyle::Bold } else { FontStyle::Normal };
        FontDesc::new(FontFamily::Name(font::FAMILY), self.em * font::EMS_PER_SIZE, weight)
            .color(&self.colour)
    }
}

pub(in crate::report) struct Pen<B: DrawingBackend>(pub(super) DrawingArea<B, Shift>);

fn pixel((x, y): Pixel) -> (i32, i32) {
    (x.round() as i32, y.round() as i32)
}

fn pixels(spots: &[Pixel]) -> Vec<(i32, i32)> {
    spots.iter().copied().map(pixel).collect()
}

impl<B: DrawingBackend> Pen<B> {
    /// `at` is half-way up the small letters.
    pub fn text(&self, text: &str, at: Pixel, align: Align, kind: Type) {
        // XML has no way to write a control character.
        let text = text.replace(char::is_control, " ");
        self.0
            .draw_text(&text, &kind.style().pos(Pos::new(align, VPos::Center)), pixel(at))
            .expect(IN_MEMORY);
    }

    pub fn stroke(&self, path: &[Pixel], colour: impl Color, width: u32) {
        self.0.draw(&PathElement::new(pixels(path), colour.stroke_width(width))).expect(IN_MEMORY);
    }

    pub fn fill(&self, corners: &[Pixel], colour: impl Color) {
        self.0.draw(&Polygon::new(pixels(corners), colour.filled())).expect(IN_MEMORY);
    }

    pub fn disc(&self, centre: Pixel, radius: f64, colour: impl Color) {
        self.0.draw(&Circle::new(pixel(centre), radius.round() as u32, colour.filled())).expect(IN_MEMORY);
    }

    pub fn ring(&self, centre: Pixel, radius: f64, colour: impl Color, width: u32) {
        let ring = Circle::new(pixel(centre), radius.round() as u32, colour.stroke_width(width));
        self.0.draw(&ring).expect(IN_MEMORY);
    }

    pub fn dashed(&self, path: &[Pixel], colour: impl Color + Copy, dash: Dash, width: u32) {
        for piece in dash.cut(path).iter() {
            self.stroke(piece, colour, width);
        }
    }

    pub(super) fn marker(&self, (x, y): Pixel, style: Style, hollow: bool) {
        let shape = |radius: f64, colour: RGBColor| {
            let (corners, turn, stretch) = match style.marker {
                Marker::Circle => return self.disc((x, y), radius, colour),
                Marker::Square => (4, 0.125, 1.25),
                Marker::Diamond => (4, 0.0, 1.3),
                Marker::Triangle => (3, -0.25, 1.45),
                Marker::Wedge => (3, 0.25, 1.45),
                Marker::Pentagon => (5, -0.25, 1.2),
            };
            let corner = |index: u32| {
                let (sin, cos) = libm::sincos(TAU * (f64::from(index) / f64::from(corners) + turn));
                (x + radius * stretch * cos, y + radius * stretch * sin)
            };
            self.fill(&(0..corners).map(corner).collect::<Vec<_>>(), colour);
        };
        shape(MARKER_RADIUS + if hollow { 1.5 } else { 0.0 }, style.colour);
        if hollow {
            shape(MARKER_RADIUS - 2.5, WHITE);
        }
    }
}
