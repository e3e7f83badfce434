//! Draws a heat map's cells, and the scale of its colours.

use super::axes::{Plot, horizontal};
use super::style::{GRID, WHITE};
use super::{Align, Canvas, Colour, Flag, INK, MUTED, Scale, Style, Type};
use crate::words::{plain_number, significant};

/// Ever darker, so that they keep their order in grey and for colour-blind readers.
const RAMP: [Colour; 4] =
    [Colour::hex(0xF4F7C8), Colour::hex(0x7CCBB8), Colour::hex(0x1F7FB5), Colour::hex(0x14235C)];
const BAR_HEIGHT: f64 = 26.0;
const BAR_STEPS: u32 = 48;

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
    RAMP[steps as usize].towards(RAMP[steps as usize + 1], steps.fract())
}

impl Cell {
    /// A lower bound has no colour, since it would pass for a value.
    pub fn coloured_value(&self) -> Option<f64> {
        self.value.filter(|_| self.flag != Flag::LowerBound)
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
    pub(super) fn draw(&self, canvas: &mut Canvas, plot: &Plot) {
        let size = (plot.across(0.5) - 2.0, plot.height - plot.down(0.5) - 2.0);
        let fits =
            |label: &String| Type::NOTE.width(label) + 8.0 < size.0 && Type::NOTE.line_height() < size.1;
        // Values in only some cells would draw the eye to those.
        let has_room = self
            .cells
            .iter()
            .filter(|it| it.coloured_value().is_some())
            .flat_map(Cell::label)
            .all(|it| fits(&it));
        for cell in &self.cells {
            let share = cell.coloured_value().map(|value| self.colours.share(value));
            let label = cell.label().filter(|label| has_room && fits(label));
            let corner = (plot.across(cell.column as f64 - 0.5) + 2.0, plot.down(cell.row as f64 + 0.5));
            canvas.clipped(corner, tile((size.0.max(1.0), size.1.max(1.0)), share, cell.flag, label));
        }
        let mut bar = Canvas::new(plot.width, BAR_HEIGHT);
        for share in (0..BAR_STEPS).map(|step| f64::from(step) / f64::from(BAR_STEPS)) {
            bar.rectangle((share * plot.width, 0.0), (plot.width, BAR_HEIGHT), colour_at(share + 0.01));
        }
        canvas.append(bar);
        canvas.append(horizontal(&self.colours, plot.width));
    }
}

/// One cell, or a sample of it for the legend. `share` is its value's place on the scale of colours.
pub(super) fn tile(
    (width, height): (f64, f64),
    share: Option<f64>,
    flag: Flag,
    label: Option<String>,
) -> Canvas {
    let (mut tile, centre) = (Canvas::new(width, height), (width / 2.0, height / 2.0));
    let ground = share.map_or(if flag == Flag::CutOff { GRID } else { WHITE }, colour_at);
    let ink = if share > Some(0.6) { WHITE } else { INK };
    tile.rectangle((0.0, 0.0), (width, height), ground);
    match flag {
        Flag::Sound => {}
        Flag::LowerBound | Flag::Saturated => {
            for x in (0..((width + height) / 16.0) as u32 + 1).map(|step| f64::from(step) * 16.0) {
                tile.stroke(&[(x, 0.0), (x - height, height)], Style::nth(1).colour, 3.0);
            }
        }
        Flag::Lossy => tile.fill(&[(0.0, 0.0), (22.0, 0.0), (0.0, 22.0)], Style::nth(1).colour),
        Flag::Crashed => tile.cross((14.0, 14.0), Style::nth(1).colour),
        Flag::HarnessLimited => tile.frame((4.0, 4.0), (width - 4.0, height - 4.0), ink, 4.0),
        Flag::Missing => tile.cross(centre, MUTED),
        Flag::CutOff => tile.stroke(&[(0.0, 0.0), (width, height)], MUTED, 2.0),
        Flag::NotRun => tile.disc(centre, 4.0, MUTED),
    }
    if let Some(label) = label {
        let half = Type::NOTE.width(&label) / 2.0 + 3.0;
        tile.rectangle((centre.0 - half, centre.1 - 16.0), (centre.0 + half, centre.1 + 16.0), ground);
        tile.text(&label, (centre.0, centre.1 + 2.0), Align::Center, Type { colour: ink, ..Type::NOTE });
    }
    tile
}
