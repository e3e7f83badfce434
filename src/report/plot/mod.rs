//! Drawing, as PNG, SVG and PDF. Nothing here knows what an experiment is.

mod axes;
mod canvas;
mod font;
mod heat;
mod legend;
mod lines;
mod overlap;
mod panel;
mod pdf;
mod png;
mod scale;
mod sheet;
mod style;
mod svg;
mod text;

pub(super) use self::canvas::{Canvas, DOTS_PER_INCH, Pixel};
pub(super) use self::heat::{Cell, Heat};
pub(super) use self::panel::{Dot, Flag, Level, Line, Panel, Rule, Trace};
pub(super) use self::scale::Scale;
pub(super) use self::sheet::{Figure, Titles};
pub(super) use self::style::{Colour, Dash, INK, MUTED, Style};
pub(super) use self::text::{Align, Type};
