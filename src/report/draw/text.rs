//! Sizes of type, and breaking text into lines.

pub(in crate::report) use plotters::style::text_anchor::HPos as Align;

use super::font;
use super::style::{Colour, INK, MUTED, Pixel};

/// From half-way up the small letters to the baseline.
const BASELINE_EMS: f64 = 0.27;

/// A size, weight and colour of text.
#[derive(Clone, Copy)]
pub(in crate::report) struct Type {
    pub em: f64,
    pub bold: bool,
    pub colour: Colour,
}

impl Type {
    pub const TITLE: Self = Self { em: 38.0, bold: true, colour: INK };
    pub const HEADING: Self = Self { em: 31.0, bold: true, colour: INK };
    pub const LABEL: Self = Self { em: 31.0, bold: false, colour: INK };
    /// 7.2 pt, and journals ask for at least 7.
    pub const NOTE: Self = Self { em: 30.0, bold: false, colour: MUTED };

    pub fn width(self, text: &str) -> f64 {
        font::width_in_ems(text, self.bold) * self.em
    }

    pub(super) fn widest(self, lines: &[String]) -> f64 {
        lines.iter().map(|line| self.width(line)).fold(0.0, f64::max)
    }

    pub fn line_height(self) -> f64 {
        self.em * 1.3
    }

    pub fn height(self, lines: &[String]) -> f64 {
        lines.len() as f64 * self.line_height()
    }

    /// Nothing is left out: a word that is wider than `room` is broken.
    pub fn wrap(self, text: &str, room: f64) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(|it: char| it == ' ' || it.is_control()).filter(|word| !word.is_empty()) {
            if let Some(line) = lines.last_mut().filter(|line| self.width(&format!("{line} {word}")) <= room)
            {
                line.extend([" ", word]);
                continue;
            }
            let mut left = f64::MIN;
            for letter in word.chars() {
                let width = self.width(letter.encode_utf8(&mut [0; 4]));
                if width > left {
                    lines.push(String::new());
                    left = room + 1e-6;
                }
                lines.last_mut().expect("there is one").push(letter);
                left -= width;
            }
        }
        lines
    }
}

/// One line on a canvas.
#[derive(Clone)]
pub(super) struct Text {
    pub words: String,
    /// On the baseline.
    pub anchor: Pixel,
    pub align: Align,
    pub kind: Type,
    pub is_upright: bool,
}

impl Text {
    pub fn new(words: &str, (x, y): Pixel, align: Align, kind: Type, is_upright: bool) -> Option<Self> {
        // XML has no way to write these.
        let words = words.replace(|it: char| it.is_control() || ['\u{fffe}', '\u{ffff}'].contains(&it), " ");
        let drop = BASELINE_EMS * kind.em;
        let anchor = if is_upright { (x + drop, y) } else { (x, y + drop) };
        (!words.is_empty()).then_some(Self { words, anchor, align, kind, is_upright })
    }

    /// From ems, right of its start and up from its baseline, to the canvas, as PDF and tiny-skia write a matrix.
    pub fn matrix(&self) -> [f32; 6] {
        let share_before = match self.align {
            Align::Left => 0.0,
            Align::Center => 0.5,
            Align::Right => 1.0,
        };
        let (before, em, (x, y)) = (share_before * self.kind.width(&self.words), self.kind.em, self.anchor);
        if self.is_upright { [0.0, -em, -em, 0.0, x, y + before] } else { [em, 0.0, 0.0, -em, x - before, y] }
            .map(|number| number as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_every_letter_within_the_room() {
        let text = "a few words and schemes.vsm.an_uncommonly_long_name too";
        let lines = Type::LABEL.wrap(text, 200.0);
        assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        assert!(lines.len() < 9 && lines.iter().all(|line| Type::LABEL.width(line) < 200.01), "{lines:?}");
    }
}
