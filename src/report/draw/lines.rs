//! A panel's lines, bars, intervals and markers, as series of plotters.

use plotters::prelude::{Color, ErrorBar, LineSeries, Rectangle};

use super::axes::Axes;
use super::backend::{Symbol, units};
use super::marker::marker;
use super::{Align, Canvas, Dash, Dot, Level, Line, Rule, Style, Trace, Type};
use crate::words::rounded;

pub(super) const LINE_WIDTH: f64 = 4.0;
/// So many markers have room for their values beside them.
const MOST_VALUES: usize = 6;

pub(super) fn draw(all: &[Line], rules: &[Rule], canvas: &mut Canvas, axes: &Axes) {
    let mut inside = axes.blank();
    inside.is_clipped = true;
    for Rule { style, level, .. } in rules {
        let ends = [0.0, 1.0].map(|share| match *level {
            Level::X(x) => (x, axes.y.value_at(share)),
            Level::Y(y) => (axes.x.value_at(share), y),
        });
        let stroke = style.colour.stroke_width(units(LINE_WIDTH - 1.0));
        axes.draw_series(&mut inside, style.dash, LineSeries::new(ends, stroke));
    }
    // Of lines that coincide, those with more ink go underneath, and show through the others' gaps.
    let mut lines: Vec<(usize, &Line)> = all.iter().enumerate().collect();
    lines.sort_by(|a, b| b.1.style.dash.share_of_ink().total_cmp(&a.1.style.dash.share_of_ink()));
    let mut marked = Vec::new();
    for Line { style, dots, .. } in all.iter().filter(|line| line.trace == Trace::Cloud) {
        let specks = dots.iter().filter_map(|dot| Some(Symbol((dot.x, dot.y?), speck(*style))));
        axes.draw_series(&mut inside, Dash::SOLID, specks);
    }
    lines.retain(|(_, line)| line.trace != Trace::Cloud);
    for (index, line @ Line { style, trace, dots, .. }) in lines {
        for run in dots.split(|dot| dot.y.is_none()).filter(|run| run.len() > 1 && *trace != Trace::Markers) {
            let path = run.iter().filter_map(|dot| Some((dot.x, dot.y?)));
            let stroke = style.colour.stroke_width(units(LINE_WIDTH));
            axes.draw_series(&mut inside, style.dash, LineSeries::new(path, stroke));
        }
        // A curve has no markers, and a value between two breaks would not show.
        let lone = dots.split(|dot| dot.y.is_none()).filter(|run| run.len() == 1 && dots.len() > 1);
        for (x, y) in lone.filter(|_| *trace == Trace::Curve).filter_map(|run| Some((run[0].x, run[0].y?))) {
            let speck = [-LINE_WIDTH, LINE_WIDTH].map(|shift| (axes.right_of(x, shift), y));
            let stroke = style.colour.stroke_width(units(LINE_WIDTH * 1.5));
            axes.draw_series(&mut inside, Dash::SOLID, LineSeries::new(speck, stroke));
        }
        if *trace != Trace::Curve || dots.len() == 1 {
            marked.extend(dots.iter().map(|dot| (line, dot, place(all, index, dot, axes))));
        }
    }
    marked.retain(|&(_, _, (x, y))| axes.x.holds(x) && axes.y.holds(y));

    let bars = marked.iter().filter(|(line, dot, _)| line.trace == Trace::Markers && dot.y.is_some());
    let bars = bars.map(|&(line, _, (x, y))| {
        let corners = [(axes.right_of(x, -9.0), 0.0), (axes.right_of(x, 9.0), y)];
        Rectangle::new(corners, line.style.colour.mix(0.3).filled())
    });
    axes.draw_series(&mut inside, Dash::SOLID, bars);
    let intervals = marked.iter().filter_map(|&(line, dot, (x, _))| {
        let (y, half, stroke) = (dot.y?, dot.interval?, line.style.colour.stroke_width(units(2.0)));
        Some(ErrorBar::new_vertical(x, y - half, y, y + half, stroke, units(16.0)))
    });
    axes.draw_series(&mut inside, Dash::SOLID, intervals);
    canvas.inset((0.0, 0.0), inside);

    let markers = marked.iter().map(|&(line, dot, at)| {
        let mut symbol = marker(line.style, dot.flag);
        if let Some(value) = dot.y.filter(|_| line.trace == Trace::Markers && marked.len() <= MOST_VALUES) {
            symbol.text(&rounded(value), (20.0, 2.0), Align::Left, Type::NOTE);
        }
        Symbol(at, symbol)
    });
    axes.draw_series(canvas, Dash::SOLID, markers);
}

fn speck(style: Style) -> Canvas {
    let mut speck = Canvas::new(0.0, 0.0);
    speck.disc((0.0, 0.0), LINE_WIDTH, style.colour);
    speck
}

/// Where a dot of the line with this index goes. Those of names, and those with no value, stand side by side.
fn place(all: &[Line], index: usize, dot: &Dot, axes: &Axes) -> (f64, f64) {
    let room = match (all[index].trace, dot.y) {
        (Trace::Markers, _) => (axes.x.share(0.5) * axes.width * 0.8).min(500.0),
        (_, None) => 36.0,
        (_, Some(y)) => return (dot.x, y),
    };
    let here =
        |lines: &[Line]| lines.iter().filter(|line| line.dots.iter().any(|it| it.x == dot.x)).count() as f64;
    let shift = (here(&all[..index]) - (here(all) - 1.0) / 2.0) * room / here(all);
    (axes.right_of(dot.x, shift), dot.y.unwrap_or(axes.y.value_at(0.0)))
}
