//! A heat map's cells and the scale of its colours, as series of plotters.

use plotters::prelude::{Color, Rectangle};

use super::axes::Axes;
use super::backend::{Symbol, units};
use super::marker::marker;
use super::style::{GRID, WHITE, blend, hex};
use super::{Align, Canvas, Colour, Dash, Flag, INK, MUTED, Scale, Style, Type};
use crate::words::{plain_number, significant};

/// Ever darker, so that they keep their order in grey and for colour-blind readers.
const RAMP: [Colour; 4] = [hex(0xF4F7C8), hex(0x7CCBB8), hex(0x1F7FB5), hex(0x14235C)];
const BAR_HEIGHT: f64 = 26.0;
const BAR_STEPS: u32 = 48;
/// Between two cells.
const GUTTER: f64 = 2.0;
/// The corner that a marker takes in a cell. It wins over a value that would run into it.
const BADGE: f64 = 44.0;

#[derive(Clone, Debug)]
pub(in crate::report) struct Cell {
    /// Its places on two axes of names.
    pub column: usize,
    pub row: usize,
    pub value: Option<f64>,
    pub flag: Flag,
}

#[derive(Clone, Debug)]
pub(in crate::report) struct Heat {
    pub cells: Vec<Cell>,
    pub colours: Scale,
}

fn colour_at(share: f64) -> Colour {
    let steps = share.clamp(0.0, 0.999_999) * (RAMP.len() - 1) as f64;
    blend(RAMP[steps as usize], RAMP[steps as usize + 1], steps.fract())
}

impl Cell {
    /// What is cut short by saturation or a crash has no colour, since it would pass for a good value.
    pub fn coloured_value(&self) -> Option<f64> {
        self.value.filter(|_| !matches!(self.flag, Flag::LowerBound | Flag::Crashed))
    }

    fn label(&self) -> Option<String> {
        let value = significant(self.value?);
        let number = if value >= 1e4 {
            format!("{}k", plain_number(significant(value / 1e3)))
        } else {
            plain_number(value)
        };
        Some(format!("{}{number}", if self.flag == Flag::LowerBound { "≥" } else { "" }))
    }
}

impl Heat {
    pub(super) fn draw(&self, canvas: &mut Canvas, axes: &Axes) {
        let size = (axes.x.share(0.5) * axes.width - GUTTER, axes.y.share(0.5) * axes.height - GUTTER);
        let fits =
            |label: &String| Type::NOTE.width(label) + 8.0 < size.0 && Type::NOTE.line_height() < size.1;
        // Values in only some cells would draw the eye to those.
        let coloured = self.cells.iter().filter(|it| it.coloured_value().is_some());
        let has_room = coloured.flat_map(Cell::label).all(|it| fits(&it));
        let (mut grounds, mut signs) = (Vec::new(), Vec::new());
        for cell in &self.cells {
            let (x, y) = (cell.column as f64, cell.row as f64);
            let share = cell.coloured_value().map(|value| self.colours.share(value));
            let corners = [(x - 0.5, y + 0.5), (x + 0.5, y - 0.5)];
            let mut rectangle = Rectangle::new(corners, ground(share, cell.flag).filled());
            rectangle.set_margin(0, units(GUTTER), units(GUTTER), 0);
            grounds.push(rectangle);
            let label = cell.label().filter(|label| has_room && fits(label));
            let corner = (axes.right_of(x - 0.5, GUTTER), y + 0.5);
            signs.push(Symbol(corner, sign(size, share, cell.flag, label)));
        }
        axes.draw_series(canvas, Dash::SOLID, grounds);
        axes.draw_series(canvas, Dash::SOLID, signs);
        canvas.append(self.draw_colours(axes.width));
    }

    fn draw_colours(&self, width: f64) -> Canvas {
        let none = Scale::of_names("", &[]);
        let mut axes = Axes::new(&self.colours, &none, width, BAR_HEIGHT);
        axes.width = width;
        // Each reaches to the end, so that no seam shows between them.
        let steps = (0..BAR_STEPS).map(|step| f64::from(step) / f64::from(BAR_STEPS)).map(|share| {
            let corners = [(self.colours.value_at(share), -0.5), (self.colours.value_at(1.0), 0.5)];
            Rectangle::new(corners, colour_at(share + 0.01).filled())
        });
        let mut bar = axes.draw();
        axes.draw_series(&mut bar, Dash::SOLID, steps);
        bar.frame((0.0, 0.0), (width, BAR_HEIGHT), INK, 2.0);
        bar
    }
}

/// `share` is the place of a cell's value on the scale of colours.
pub(super) fn ground(share: Option<f64>, flag: Flag) -> Colour {
    share.map_or(if flag == Flag::CutOff { GRID } else { WHITE }, colour_at)
}

/// What lies on a cell's ground: the sign of its flag, and its value.
pub(super) fn sign(
    (width, height): (f64, f64),
    share: Option<f64>,
    flag: Flag,
    mut label: Option<String>,
) -> Canvas {
    let (mut sign, centre) = (Canvas::new(width.max(1.0), height.max(1.0)), (width / 2.0, height / 2.0));
    let ink = if share > Some(0.6) { WHITE } else { INK };
    sign.is_clipped = flag != Flag::Sound;
    let alarm = Style::nth(1).colour;
    match flag {
        Flag::Sound => {}
        Flag::LowerBound | Flag::OffChart | Flag::Saturated => {
            for x in (0..((width + height) / 16.0) as u32 + 1).map(|step| f64::from(step) * 16.0) {
                sign.stroke(&[(x, 0.0), (x - height, height)], alarm, 3.0);
            }
        }
        Flag::Lossy | Flag::Crashed => {
            let at = (centre.0.min(BADGE / 2.0), centre.1.min(BADGE / 2.0));
            sign.inset(at, marker(Style { colour: alarm, ..Style::nth(0) }, flag));
            let is_clear =
                |label: &String| (width - Type::NOTE.width(label)).max(height - 32.0) > 2.0 * BADGE;
            label = label.filter(is_clear);
        }
        Flag::HarnessLimited => sign.frame((4.0, 4.0), (width - 4.0, height - 4.0), ink, 4.0),
        Flag::Missing => sign.cross(centre, MUTED),
        Flag::CutOff => sign.stroke(&[(0.0, 0.0), (width, height)], MUTED, 2.0),
        Flag::NotRun => sign.disc(centre, 4.0, MUTED),
    }
    if let Some(label) = label {
        let (half, (x, y)) = (Type::NOTE.width(&label) / 2.0 + 3.0, centre);
        sign.rectangle((x - half, y - 16.0), (x + half, y + 16.0), ground(share, flag));
        sign.text(&label, (x, y + 2.0), Align::Center, Type { colour: ink, ..Type::NOTE });
    }
    sign
}
