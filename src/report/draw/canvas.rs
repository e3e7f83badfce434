//! A drawing as a list of shapes and texts, from which each format is written.

use std::collections::BTreeSet;
use std::f64::consts::TAU;
use std::path::Path;

use anyhow::Result;

use super::font;
use super::style::{Colour, Dash, Marker, Pixel, Style, WHITE};
use super::text::{Align, Text, Type};
use crate::store::write_atomically;

/// A unit of a canvas is a pixel of its PNG.
pub(in crate::report) const DOTS_PER_INCH: f64 = 300.0;

pub(super) enum Outline {
    Path(Vec<Pixel>),
    Circle(Pixel, f64),
}

pub(super) enum Mark {
    Fill(Outline, Colour),
    Stroke {
        outline: Outline,
        colour: Colour,
        width: f64,
        dash: Dash,
    },
    Text(Text),
    /// Another canvas, with its corner at this place. Where it is clipped, nothing shows past its edges.
    Inset {
        at: Pixel,
        canvas: Canvas,
        is_clipped: bool,
    },
}

pub(in crate::report) struct Canvas {
    pub width: f64,
    pub height: f64,
    pub(super) marks: Vec<Mark>,
}

impl Outline {
    pub fn path(&self) -> Option<tiny_skia::Path> {
        let mut path = tiny_skia::PathBuilder::new();
        match self {
            Self::Circle((x, y), radius) => path.push_circle(*x as f32, *y as f32, *radius as f32),
            Self::Path(corners) => {
                for (x, y) in corners.iter().map(|(x, y)| (*x as f32, *y as f32)) {
                    if path.is_empty() { path.move_to(x, y) } else { path.line_to(x, y) }
                }
            }
        }
        path.finish()
    }
}

impl Canvas {
    pub fn new(width: f64, height: f64) -> Self {
        Self { width, height, marks: Vec::new() }
    }

    /// `at` is half-way up the small letters.
    pub fn text(&mut self, text: &str, at: Pixel, align: Align, kind: Type) {
        self.marks.extend(Text::new(text, at, align, kind, false).map(Mark::Text));
    }

    /// Centred, and read from the bottom up.
    pub(super) fn upright_text(&mut self, text: &str, at: Pixel, kind: Type) {
        self.marks.extend(Text::new(text, at, Align::Center, kind, true).map(Mark::Text));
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
        self.marks.push(Mark::Stroke { outline: Outline::Path(path.into()), colour, width, dash });
    }

    pub fn fill(&mut self, corners: &[Pixel], colour: Colour) {
        self.marks.push(Mark::Fill(Outline::Path(corners.into()), colour));
    }

    pub fn rectangle(&mut self, (left, top): Pixel, (right, bottom): Pixel, colour: Colour) {
        self.fill(&[(left, top), (right, top), (right, bottom), (left, bottom)], colour);
    }

    pub fn frame(&mut self, (left, top): Pixel, (right, bottom): Pixel, colour: Colour, width: f64) {
        let corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top), (right, top)];
        self.stroke(&corners, colour, width);
    }

    pub fn disc(&mut self, centre: Pixel, radius: f64, colour: Colour) {
        self.marks.push(Mark::Fill(Outline::Circle(centre, radius), colour));
    }

    pub fn ring(&mut self, centre: Pixel, radius: f64, colour: Colour, width: f64) {
        let outline = Outline::Circle(centre, radius);
        self.marks.push(Mark::Stroke { outline, colour, width, dash: Dash::SOLID });
    }

    pub fn cross(&mut self, (x, y): Pixel, colour: Colour) {
        for dy in [9.0, -9.0] {
            self.stroke(&[(x - 9.0, y - dy), (x + 9.0, y + dy)], colour, 4.0);
        }
    }

    pub(super) fn marker(&mut self, (x, y): Pixel, style: Style, radius: f64, is_hollow: bool) {
        let mut shape = |radius: f64, colour: Colour| {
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
        shape(radius + if is_hollow { 1.5 } else { 0.0 }, style.colour);
        if is_hollow {
            shape(radius - 2.5, WHITE);
        }
    }

    pub fn inset(&mut self, at: Pixel, canvas: Self) {
        self.marks.push(Mark::Inset { at, canvas, is_clipped: false });
    }

    pub fn clipped(&mut self, at: Pixel, canvas: Self) {
        self.marks.push(Mark::Inset { at, canvas, is_clipped: true });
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
            Mark::Inset { canvas, .. } => canvas.texts(),
            _ => Vec::new(),
        });
        of_marks.collect()
    }

    pub fn words(&self) -> String {
        Vec::from_iter(self.texts().iter().map(|text| text.words.as_str())).join(" ")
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
