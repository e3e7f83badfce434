//! A canvas as plotters' backend, so that a chart keeps its vectors, its text and its dashes in every format.

use std::convert::Infallible;

use plotters::element::{Drawable, PointCollection};
use plotters_backend::text_anchor::VPos;
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
    FontTransform,
};

use super::canvas::Canvas;
use super::style::{Colour, Dash, Pixel};
use super::text::Type;

/// plotters counts in whole units, so a pixel has this many.
const UNITS_PER_PIXEL: f64 = 8.0;

type Drawn = Result<(), DrawingErrorKind<Infallible>>;

pub(super) fn units(pixels: f64) -> u32 {
    (pixels * UNITS_PER_PIXEL).round() as u32
}

fn pixels(units: impl Into<f64>) -> f64 {
    units.into() / UNITS_PER_PIXEL
}

fn pixel((x, y): BackendCoord) -> Pixel {
    (pixels(x), pixels(y))
}

fn colour(BackendColor { rgb: (red, green, blue), alpha }: BackendColor) -> Colour {
    Colour(red, green, blue, alpha)
}

pub(super) struct Backend<'c> {
    pub canvas: &'c mut Canvas,
    /// Of every path. plotters' own dashes have one length, and cut a line into pieces.
    pub dash: Dash,
}

impl DrawingBackend for Backend<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        (units(self.canvas.width), units(self.canvas.height))
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> Drawn {
        self.draw_rect((x, y), (x + 1, y + 1), &colour, true)
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> Drawn {
        self.draw_path([from, to], style)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        path: I,
        style: &S,
    ) -> Drawn {
        let path: Vec<Pixel> = path.into_iter().map(pixel).collect();
        self.canvas.dashed(&path, colour(style.color()), self.dash, pixels(style.stroke_width()));
        Ok(())
    }

    /// Always filled.
    fn draw_rect<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
        _: bool,
    ) -> Drawn {
        self.canvas.rectangle(pixel(from), pixel(to), colour(style.color()));
        Ok(())
    }

    /// Only an error bar has one, where the series' own marker goes.
    fn draw_circle<S: BackendStyle>(&mut self, _: BackendCoord, _: u32, _: &S, _: bool) -> Drawn {
        Ok(())
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, at: BackendCoord) -> Drawn {
        let kind = Type { em: pixels(style.size()), bold: false, colour: colour(style.color()) };
        let (lines, (x, y)) = (Vec::from_iter(text.lines().map(String::from)), pixel(at));
        let before = match style.anchor().v_pos {
            VPos::Top => 0.0,
            VPos::Center => kind.height(&lines) / 2.0,
            VPos::Bottom => kind.height(&lines),
        };
        match style.transform() {
            FontTransform::None => self.canvas.paragraph(&lines, (x, y - before), style.anchor().h_pos, kind),
            _ => self.canvas.upright_paragraph(&lines, (x - before, y), kind),
        }
        Ok(())
    }
}

/// A small drawing with its origin at a pair of values, as an element of a series.
pub(super) struct Symbol(pub (f64, f64), pub Canvas);

impl<'s> PointCollection<'s, (f64, f64)> for &'s Symbol {
    type Point = (f64, f64);
    type IntoIter = [(f64, f64); 1];

    fn point_iter(self) -> Self::IntoIter {
        [self.0]
    }
}

impl Drawable<Backend<'_>> for Symbol {
    fn draw<I: Iterator<Item = BackendCoord>>(
        &self,
        at: I,
        backend: &mut Backend<'_>,
        _: (u32, u32),
    ) -> Drawn {
        at.for_each(|at| backend.canvas.inset(pixel(at), self.1.clone()));
        Ok(())
    }
}
