//! The legend, in rows above the panels, where it can cover no data.

use std::collections::BTreeSet;

use super::heat::{ground, sign};
use super::lines::LINE_WIDTH;
use super::marker::marker;
use super::{Align, Canvas, Flag, MUTED, Panel, Style, Trace, Type};

const GAP: f64 = 36.0;
const MIDDLE: f64 = 24.0;

fn line_sample(style: Style, with_marker: bool) -> Canvas {
    let mut sample = Canvas::new(88.0, 0.0);
    sample.dashed(&[(0.0, MIDDLE), (76.0, MIDDLE)], style.colour, style.dash, LINE_WIDTH);
    if with_marker {
        sample.inset((38.0, MIDDLE), marker(style, Flag::Sound));
    }
    sample
}

fn dot_sample(style: Style) -> Canvas {
    let mut sample = Canvas::new(34.0, 0.0);
    sample.disc((12.0, MIDDLE), 10.0, style.colour);
    sample
}

fn flag_sample(flag: Flag, is_cell: bool) -> Canvas {
    let mut sample = Canvas::new(52.0, 0.0);
    if is_cell {
        sample.rectangle((0.0, MIDDLE - 17.0), (40.0, MIDDLE + 17.0), ground(None, flag));
        sample.inset((0.0, MIDDLE - 17.0), sign((40.0, 34.0), None, flag, None));
    } else {
        let y = match flag {
            Flag::LowerBound => MIDDLE + 12.0,
            Flag::OffChart => MIDDLE - 6.0,
            _ => MIDDLE,
        };
        sample.inset((20.0, y), marker(Style { colour: MUTED, ..Style::nth(0) }, flag));
    }
    sample
}

pub(super) fn draw(panels: &[Panel], width: f64, margin: f64) -> Canvas {
    let lines = panels.iter().flat_map(|panel| &panel.lines);
    let lines = lines.map(|line| match line.trace {
        Trace::Cloud => (dot_sample(line.style), line.label.as_str()),
        trace => (line_sample(line.style, trace != Trace::Curve), line.label.as_str()),
    });
    let rules = panels.iter().flat_map(|panel| &panel.rules);
    let rules = rules.map(|rule| (line_sample(rule.style, false), rule.label.as_str()));
    let mut flags: BTreeSet<Flag> = panels.iter().flat_map(Panel::flags).collect();
    if flags.contains(&Flag::LowerBound) {
        flags.remove(&Flag::Saturated);
    }
    let has_cells = panels.iter().any(|panel| panel.heat.is_some());
    let flags = flags.into_iter().map(|flag| (flag_sample(flag, has_cells), meaning(flag)));

    let (mut legend, room) = (Canvas::new(width, 0.0), width - 2.0 * margin);
    let (mut listed, mut x, mut top) = (BTreeSet::from([""]), 0.0, 0.0);
    for (mut entry, label) in lines.chain(rules).chain(flags).filter(|entry| listed.insert(entry.1)) {
        let lines = Type::LABEL.wrap(label, room - entry.width);
        entry.paragraph(&lines, (entry.width, 6.0), Align::Left, Type::LABEL);
        let width = entry.width + Type::LABEL.width(label);
        if x > 0.0 && x + width > room {
            (x, top) = (0.0, legend.height);
        }
        legend.inset((margin + x, top), entry);
        legend.height = legend.height.max(top + Type::LABEL.height(&lines) + 8.0);
        x += width + GAP;
    }
    legend
}

fn meaning(flag: Flag) -> &'static str {
    match flag {
        Flag::Sound => "",
        Flag::LowerBound => "saturated: a lower bound",
        Flag::OffChart => "saturated: off the chart",
        Flag::Saturated => "saturated",
        Flag::Lossy => "lossy",
        Flag::Crashed => "crashed",
        Flag::HarnessLimited => "harness-limited",
        Flag::Missing => "failed, or no samples",
        Flag::CutOff => "cut off: left out after saturation",
        Flag::NotRun => "not run",
    }
}
