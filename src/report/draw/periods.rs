//! Named stretches of a horizontal axis: their marks between the axes, and their names above.

use std::ops::Range;

use super::axes::Axes;
use super::{Align, Canvas, Colour, MUTED, Type};

/// It lets the grid through, and is darker where two overlap.
const SHADE: Colour = Colour(0xB0, 0x7A, 0x1E, 0.17);
const SHADES_BAR: Colour = Colour(0xB0, 0x7A, 0x1E, 1.0);
const BORDER: Colour = Colour(0x8A, 0x92, 0x9C, 1.0);
/// So that a short one still shows.
const LEAST_WIDTH: f64 = 5.0;
const ROW: f64 = 48.0;
/// Of each kind.
const MOST_ROWS: usize = 3;
const BETWEEN_NAMES: f64 = 14.0;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::report) struct Period {
    pub label: String,
    pub during: Range<f64>,
    /// If not, only its ends are marked.
    pub is_shaded: bool,
}

impl Period {
    /// In pixels, as far as it is on the axis.
    fn extent(&self, axes: &Axes) -> Option<Range<f64>> {
        let [from, to] =
            [self.during.start, self.during.end].map(|x| axes.x.share(x).clamp(0.0, 1.0) * axes.width);
        let padding = (LEAST_WIDTH - (to - from)).max(0.0) / 2.0;
        (to > from).then_some(from - padding..to + padding)
    }
}

pub(super) fn mark(periods: &[Period], canvas: &mut Canvas, axes: &Axes) {
    let mut borders = Vec::new();
    for period in periods {
        match period.extent(axes) {
            Some(it) if period.is_shaded => canvas.rectangle((it.start, 0.0), (it.end, axes.height), SHADE),
            _ if period.is_shaded => {}
            _ => borders.extend([period.during.start, period.during.end].map(|x| axes.x.share(x))),
        }
    }
    borders.dedup();
    for x in borders.into_iter().filter(|share| (0.001..0.999).contains(share)).map(|it| it * axes.width) {
        canvas.stroke(&[(x, 0.0), (x, axes.height)], BORDER, 2.0);
    }
}

/// Each name stands on a bar as long as its period, in the lowest row that has room. The shaded ones are nearest to
/// their shades. One that finds no room is left out.
pub(super) fn names(periods: &[Period], axes: &Axes) -> Canvas {
    let mut canvas = Canvas::new(axes.width, 0.0);
    for is_shaded in [false, true] {
        let mut rows: Vec<(Vec<[Range<f64>; 2]>, Canvas)> = Vec::new();
        for period in periods.iter().filter(|it| it.is_shaded == is_shaded && !it.label.is_empty()) {
            let Some(bar) = period.extent(axes) else { continue };
            let half = Type::NOTE.width(&period.label) / 2.0;
            let centre = bar.start.midpoint(bar.end).max(half).min(axes.width + 28.0 - half);
            let name = centre - half - BETWEEN_NAMES / 2.0..centre + half + BETWEEN_NAMES / 2.0;
            let is_apart =
                |a: &Range<f64>, b: &Range<f64>| a.end <= b.start + 0.01 || b.end <= a.start + 0.01;
            let has_room = |taken: &[[Range<f64>; 2]]| {
                taken
                    .iter()
                    .all(|[other_bar, other_name]| is_apart(&bar, other_bar) && is_apart(&name, other_name))
            };
            let place = rows.iter().position(|(taken, _)| has_room(taken)).unwrap_or(rows.len());
            if place == rows.len() && place < MOST_ROWS {
                rows.push((Vec::new(), Canvas::new(axes.width, ROW)));
            }
            let Some((taken, row)) = rows.get_mut(place) else { continue };
            // Stages follow each other, and must not look like one.
            let gap = if is_shaded { 0.0 } else { ((bar.end - bar.start - LEAST_WIDTH) / 2.0).min(3.0) };
            let colour = if is_shaded { SHADES_BAR } else { MUTED };
            row.rectangle((bar.start + gap, ROW - 10.0), (bar.end - gap, ROW - 5.0), colour);
            row.text(&period.label, (centre, ROW - 28.0), Align::Center, Type::NOTE);
            taken.push([bar, name]);
        }
        rows.into_iter().rev().for_each(|(_, row)| canvas.append(row));
    }
    canvas
}
