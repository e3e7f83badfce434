//! A drawing as a list of shapes and texts, from which each format is written.

use std::collections::BTreeSet;
use std::f64::consts::TAU;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::font;
use super::style::{Colour, Dash, Pixel};
use super::text::{Align, Text, Type};
use crate::store::write_atomically;

/// A unit of a canvas is a pixel of its PNG.
pub(in crate::report) const DOTS_PER_INCH: f64 = 300.0;

#[derive(Clone)]
pub(super) enum Mark {
    Fill(Vec<Pixel>, Colour),
    Stroke {
        path: Vec<Pixel>,
        colour: Colour,
        width: f64,
        dash: Dash,
    },
    Text(Text),
    /// Another canvas, with its corner at this place.
    Inset(Pixel, Canvas),
}

#[derive(Clone)]
pub(in crate::report) struct Canvas {
    pub width: f64,
    pub height: f64,
    /// Whether nothing shows past its edges, where it is inset.
    pub is_clipped: bool,
    pub(super) marks: Vec<Mark>,
}

/// So many corners around a centre, the first of them so many turns from the right.
pub(super) fn polygon((x, y): Pixel, corners: u32, turn: f64, radius: impl Fn(u32) -> f64) -> Vec<Pixel> {
    let corner = |index: u32| {
        let (sin, cos) = libm::sincos(TAU * (f64::from(index) / f64::from(corners) + turn));
        (x + radius(index) * cos, y + radius(index) * sin)
    };
    (0..corners).map(corner).collect()
}

/// With enough corners to stay within a twentieth of a pixel.
pub(super) fn circle(centre: Pixel, radius: f64) -> Vec<Pixel> {
    polygon(centre, (radius.sqrt() * 10.0).clamp(8.0, 1000.0) as u32, 0.0, |_| radius)
}

impl Canvas {
    pub fn new(width: f64, height: f64) -> Self {
        Self { width, height, is_clipped: false, marks: Vec::new() }
    }

    /// `at` is half-way up the small letters.
    pub fn text(&mut self, text: &str, at: Pixel, align: Align, kind: Type) {
        self.marks.extend(Text::new(text, at, align, kind, false).map(Mark::Text));
    }

    /// Centred lines that are read from the bottom up, from `left` on.
    pub(super) fn upright_paragraph(&mut self, lines: &[String], (left, y): Pixel, kind: Type) {
        for (row, line) in lines.iter().enumerate() {
            let at = (left + (row as f64 + 0.5) * kind.line_height(), y);
            self.marks.extend(Text::new(line, at, Align::Center, kind, true).map(Mark::Text));
        }
    }

    /// Lines beneath each other, from `top` down.
    pub fn paragraph(&mut self, lines: &[String], (x, top): Pixel, align: Align, kind: Type) {
        for (row, line) in lines.iter().enumerate() {
            self.text(line, (x, top + (row as f64 + 0.5) * kind.line_height()), align, kind);
        }
    }

    pub fn stroke(&mut self, path: &[Pixel], colour: Colour, width: f64) {
        self.dashed(path, colour, Dash::SOLID, width);
    }

    pub fn dashed(&mut self, path: &[Pixel], colour: Colour, dash: Dash, width: f64) {
        self.marks.push(Mark::Stroke { path: path.into(), colour, width, dash });
    }

    pub fn fill(&mut self, corners: &[Pixel], colour: Colour) {
        self.marks.push(Mark::Fill(corners.into(), colour));
    }

    pub fn rectangle(&mut self, (left, top): Pixel, (right, bottom): Pixel, colour: Colour) {
        self.fill(&[(left, top), (right, top), (right, bottom), (left, bottom)], colour);
    }

    pub fn frame(&mut self, (left, top): Pixel, (right, bottom): Pixel, colour: Colour, width: f64) {
        self.outline(&[(left, top), (right, top), (right, bottom), (left, bottom)], colour, width);
    }

    pub fn disc(&mut self, centre: Pixel, radius: f64, colour: Colour) {
        self.fill(&circle(centre, radius), colour);
    }

    pub fn ring(&mut self, centre: Pixel, radius: f64, colour: Colour, width: f64) {
        self.outline(&circle(centre, radius), colour, width);
    }

    /// It goes on past its start, so that the first corner is joined like the others.
    fn outline(&mut self, corners: &[Pixel], colour: Colour, width: f64) {
        self.stroke(&[corners, &corners[..2]].concat(), colour, width);
    }

    pub fn cross(&mut self, (x, y): Pixel, colour: Colour) {
        for dy in [9.0, -9.0] {
            self.stroke(&[(x - 9.0, y - dy), (x + 9.0, y + dy)], colour, 4.0);
        }
    }

    pub fn inset(&mut self, at: Pixel, canvas: Self) {
        self.marks.push(Mark::Inset(at, canvas));
    }

    /// Adds another beneath it, and grows by its height.
    pub fn append(&mut self, canvas: Self) {
        let top = self.height;
        self.height += canvas.height;
        self.inset((0.0, top), canvas);
    }

    pub(super) fn texts(&self) -> Vec<&Text> {
        let of_marks = self.marks.iter().flat_map(|mark| match mark {
            Mark::Text(text) => vec![text],
            Mark::Inset(_, canvas) => canvas.texts(),
            _ => Vec::new(),
        });
        of_marks.collect()
    }

    pub fn words(&self) -> String {
        self.texts().iter().map(|text| &text.words).join(" ")
    }

    /// The letters that a PNG or a PDF would show as boxes.
    pub fn lacking_letters(&self) -> BTreeSet<char> {
        let lacking =
            |text: &Text| Vec::from_iter(text.words.chars().filter(|it| !font::has(*it, text.kind.bold)));
        self.texts().into_iter().flat_map(lacking).collect()
    }

    /// In the format that goes by this extension.
    pub fn encode(&self, extension: &str) -> Result<Vec<u8>> {
        match extension {
            "pdf" => self.pdf(),
            "svg" => Ok(self.svg().into()),
            _ => self.png(),
        }
    }

    /// Writes STEM.png and STEM.svg.
    pub fn save(&self, folder: &Path, stem: &str) -> Result<()> {
        let save = |kind| write_atomically(&folder.join(format!("{stem}.{kind}")), &self.encode(kind)?);
        ["png", "svg"].into_iter().try_for_each(save)
    }
}
