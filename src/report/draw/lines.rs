//! Draws a panel's lines, with their markers and intervals.

use super::axes::Plot;
use super::overlap::{beside, enlarging, offsets};
use super::style::WHITE;
use super::{Align, Canvas, Dash, Dot, Flag, Level, Line, MUTED, Pixel, Rule, Style, Trace, Type};
use crate::words::rounded;

pub(super) const LINE_WIDTH: f64 = 4.0;
pub(super) const MARKER_RADIUS: f64 = 9.0;
/// So many markers have room for their values beside them.
const MOST_VALUES: usize = 6;

/// With their indices. Solid ones go underneath, where they show through the gaps of any that lie on a part of them.
fn in_order_of_drawing(all: &[Line]) -> Vec<(usize, &Line)> {
    let mut lines: Vec<_> = all.iter().enumerate().collect();
    lines.sort_by_key(|(_, line)| line.style.dash != Dash::SOLID);
    lines
}

/// Of a rule or a line.
pub(super) struct Stroke {
    path: Vec<Pixel>,
    style: Style,
    width: f64,
    /// By which it is drawn beside one that would hide it.
    pub offset: f64,
}

pub(super) fn strokes(all: &[Line], rules: &[Rule], plot: &Plot) -> Vec<Stroke> {
    let mut strokes = Vec::new();
    for rule in rules {
        let path = match rule.level {
            Level::X(x) => [0.0, plot.height].map(|y| (plot.across(x), y)),
            Level::Y(y) => [0.0, plot.width].map(|x| (x, plot.down(y))),
        };
        strokes.push(Stroke { path: path.into(), style: rule.style, width: LINE_WIDTH - 1.0, offset: 0.0 });
    }
    for (index, line) in in_order_of_drawing(all).into_iter().filter(|(_, line)| line.trace != Trace::Markers)
    {
        for run in line.dots.split(|dot| dot.y.is_none()).filter(|run| run.len() > 1) {
            let path = run.iter().map(|dot| spot_of(all, index, dot, plot)).collect();
            strokes.push(Stroke { path, style: line.style, width: LINE_WIDTH, offset: 0.0 });
        }
    }
    let in_view = |(x, y): &Pixel| (x.clamp(0.0, plot.width), y.clamp(0.0, plot.height));
    let offsets = offsets(&Vec::from_iter(strokes.iter().map(|it| it.path.iter().map(in_view).collect())));
    strokes.into_iter().zip(offsets).map(|(stroke, offset)| Stroke { offset, ..stroke }).collect()
}

pub(super) fn draw(all: &[Line], rules: &[Rule], canvas: &mut Canvas, plot: &Plot) {
    let (lines, mut inside) = (in_order_of_drawing(all), plot.blank());
    let spot = |index: usize, dot: &Dot| spot_of(all, index, dot, plot);
    for Stroke { path, style, width, offset } in strokes(all, rules, plot) {
        inside.dashed(&beside(&path, offset), style.colour, style.dash, width);
    }

    let has_markers = |line: &Line| line.trace != Trace::Curve || line.dots.len() == 1;
    let dots = lines.iter().filter(|it| has_markers(it.1));
    let dots = dots.flat_map(|&(index, line)| line.dots.iter().map(move |dot| (index, line, dot)));
    let dots: Vec<_> = dots.filter(|(index, _, dot)| plot.holds(spot(*index, dot))).collect();
    for &(index, line, dot) in &dots {
        draw_bars(&mut inside, plot, spot(index, dot), line, dot);
    }
    canvas.clipped((0.0, 0.0), inside);
    let spots: Vec<_> = dots.iter().map(|(index, _, dot)| (*index, spot(*index, dot))).collect();
    for (((_, line, dot), (_, (x, y))), more) in dots.iter().zip(&spots).zip(enlarging(&spots)) {
        if let Some(value) = dot.y.filter(|_| line.trace == Trace::Markers && dots.len() <= MOST_VALUES) {
            canvas.text(&rounded(value), (x + 20.0, y + 2.0), Align::Left, Type::NOTE);
        }
        // A rim sets it off from a marker of its own colour beneath.
        canvas.marker((*x, *y), Style { colour: WHITE, ..line.style }, MARKER_RADIUS + more + 1.2, false);
        draw_flagged(canvas, (*x, *y), line.style, MARKER_RADIUS + more, dot.flag);
    }
}

/// Where a dot of the line with this index goes. Those of names, and those with no value, stand side by side.
fn spot_of(all: &[Line], index: usize, dot: &Dot, plot: &Plot) -> Pixel {
    let aside = |room: f64| {
        let here = |lines: &[Line]| {
            lines.iter().filter(|line| line.dots.iter().any(|it| it.x == dot.x)).count() as f64
        };
        (here(&all[..index]) - (here(all) - 1.0) / 2.0) * room / here(all)
    };
    let shift = match (all[index].trace, dot.y) {
        (Trace::Markers, _) => aside((plot.across(0.5) * 0.8).min(500.0)),
        (_, None) => aside(36.0),
        (_, Some(_)) => 0.0,
    };
    (plot.across(dot.x) + shift, dot.y.map_or(plot.height, |y| plot.down(y)))
}

fn draw_bars(canvas: &mut Canvas, plot: &Plot, (x, y): Pixel, line: &Line, dot: &Dot) {
    let colour = line.style.colour;
    if dot.y.is_some() && line.trace == Trace::Markers {
        canvas.stroke(&[(x, plot.down(0.0)), (x, y)], colour.with_opacity(0.3), 18.0);
    }
    if let Some((value, half)) = dot.y.zip(dot.interval) {
        let ends = [value - half, value + half].map(|end| plot.down(end));
        canvas.stroke(&ends.map(|y| (x, y)), colour, 2.0);
        for y in ends {
            canvas.stroke(&[(x - 8.0, y), (x + 8.0, y)], colour, 2.0);
        }
    }
}

pub(super) fn draw_flagged(canvas: &mut Canvas, (x, y): Pixel, style: Style, radius: f64, flag: Flag) {
    match flag {
        Flag::Sound | Flag::Saturated => {}
        Flag::LowerBound => {
            canvas.stroke(&[(x, y), (x, y - 26.0)], style.colour, 3.0);
            canvas.fill(&[(x - 8.0, y - 24.0), (x + 8.0, y - 24.0), (x, y - 38.0)], style.colour);
        }
        Flag::Lossy => {
            let reach = radius + 9.0;
            canvas.frame((x - reach, y - reach), (x + reach, y + reach), style.colour, 2.0);
        }
        Flag::Crashed => canvas.cross((x, y - radius - 18.0), style.colour),
        Flag::HarnessLimited => canvas.ring((x, y), radius + 10.0, MUTED, 3.0),
        Flag::Missing | Flag::CutOff | Flag::NotRun => return canvas.cross((x, y), style.colour),
    }
    canvas.marker((x, y), style, radius, flag != Flag::Sound);
}
