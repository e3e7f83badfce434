//! Where lines leave a chart at the top: an arrow, and the first delay beyond.

use itertools::Itertools;

use super::axes::Axes;
use super::marker::marker;
use super::{Align, Canvas, Dot, Flag, INK, Line, Type};
use crate::words::{plain_number, rounded};

/// From an arrow to its label.
const GAP: f64 = 20.0;
const TEXT: Type = Type { colour: INK, ..Type::NOTE };

pub(super) fn draw(lines: &[Line], canvas: &mut Canvas, axes: &Axes) {
    let exits = lines.iter().flat_map(|line| exits(line, axes).map(move |(x, dot)| (x, dot, line.style)));
    // How far to the right each row of labels is taken.
    let mut rows: Vec<f64> = Vec::new();
    for (x, dot, style) in exits.sorted_by(|a, b| a.0.total_cmp(&b.0)) {
        canvas.inset((x, 0.0), marker(style, Flag::OffChart));
        let label =
            [format!("≥ {} ms", rounded(dot.y.unwrap_or_default())), format!("at {}", plain_number(dot.x))];
        let (width, height) = (TEXT.widest(&label), TEXT.height(&label));
        let left = if x + GAP + width <= axes.width + GAP { x + GAP } else { x - GAP - width };
        let row = rows.iter().position(|taken| *taken <= left).unwrap_or(rows.len());
        rows.resize(rows.len().max(row + 1), 0.0);
        rows[row] = left + width + GAP;
        if (row + 1) as f64 * height <= axes.height {
            canvas.paragraph(&label, (left, row as f64 * height), Align::Left, TEXT);
        }
    }
}

/// Each dot with which the line leaves, and how many pixels from the left it crosses the top.
fn exits<'l>(line: &'l Line, axes: &Axes) -> impl Iterator<Item = (f64, &'l Dot)> {
    let shares = |dot: &Dot| Some((axes.x.share(dot.x), axes.y.share(dot.y?)));
    let before = [None].into_iter().chain(line.dots.iter().map(Some));
    before.zip(&line.dots).filter_map(move |(before, dot)| {
        let is_off = |dot: &Dot| dot.flag == Flag::OffChart;
        let (x, y) = shares(dot).filter(|_| is_off(dot) && !before.is_some_and(is_off))?;
        let from = before.and_then(shares).filter(|from| from.1 < 1.0);
        let crossing =
            from.map_or(x, |(from_x, from_y)| from_x + (x - from_x) * (1.0 - from_y) / (y - from_y));
        Some((crossing.max(0.0) * axes.width, dot))
    })
}
