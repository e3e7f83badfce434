//! Drawing: plotters makes the charts on a canvas, which is written as PNG, SVG or PDF. Nothing here knows what an experiment is.

mod axes;
mod backend;
mod canvas;
mod data;
mod exits;
mod font;
mod heat;
mod legend;
mod lines;
mod marker;
mod panel;
mod pdf;
mod periods;
mod png;
mod scale;
mod sheet;
mod style;
mod svg;
mod text;

pub(super) use self::canvas::{Canvas, DOTS_PER_INCH};
pub(super) use self::data::{Dot, Flag, Level, Line, Rule, Trace};
pub(super) use self::heat::{Cell, Heat};
pub(super) use self::panel::Panel;
pub(super) use self::periods::Period;
pub(super) use self::scale::Scale;
pub(super) use self::sheet::{Figure, Titles};
pub(super) use self::style::{Colour, Dash, INK, MUTED, Pixel, Style};
pub(super) use self::text::{Align, Type};

/// In one figure.
pub(super) const MOST_PANELS: usize = 8;
