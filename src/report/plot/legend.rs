//! The legend, in rows above the panels, where it can cover no data.

use std::collections::BTreeSet;

use plotters::prelude::DrawingBackend;

use super::panel::draw_flagged;
use super::pen::LINE_WIDTH;
use super::{Align, Flag, MUTED, Panel, Pen, Pixel, Style, Trace, Type};

const ROW: f64 = 46.0;
const GAP: f64 = 44.0;

enum Sample {
    Line { style: Style, with_marker: bool },
    Flag(Flag),
}

impl Sample {
    fn width(&self) -> f64 {
        if matches!(self, Self::Line { .. }) { 92.0 } else { 50.0 }
    }
}

pub(super) struct Legend {
    /// Each at its place, from the legend's top left corner.
    entries: Vec<(Pixel, Sample, String)>,
}

impl Legend {
    pub fn of(panels: &[Panel], room: f64) -> Self {
        let lines = || panels.iter().flat_map(|panel| &panel.lines);
        let named_lines = lines().map(|line| {
            (Sample::Line { style: line.style, with_marker: line.trace != Trace::Curve }, line.label.as_str())
        });
        let rules = panels.iter().flat_map(|panel| &panel.rules);
        let rules =
            rules.map(|rule| (Sample::Line { style: rule.style, with_marker: false }, rule.label.as_str()));
        let mut flags: BTreeSet<Flag> = lines().flat_map(|line| &line.dots).map(|dot| dot.flag).collect();
        if flags.contains(&Flag::LowerBound) {
            flags.remove(&Flag::Saturated);
        }
        let flags = flags.into_iter().map(|flag| (Sample::Flag(flag), meaning(flag)));

        let (mut entries, mut x, mut y) = (Vec::new(), 0.0, ROW / 2.0);
        let mut listed = BTreeSet::from([""]);
        for (sample, label) in named_lines.chain(rules).chain(flags).filter(|entry| listed.insert(entry.1)) {
            let label = Type::LABEL.fit(label, room - sample.width());
            let width = sample.width() + Type::LABEL.width(&label);
            if x > 0.0 && x + width > room {
                (x, y) = (0.0, y + ROW);
            }
            entries.push(((x, y), sample, label));
            x += width + GAP;
        }
        Self { entries }
    }

    pub fn height(&self) -> f64 {
        self.entries.last().map_or(0.0, |((_, y), ..)| y + ROW / 2.0 + 10.0)
    }

    pub fn draw<B: DrawingBackend>(&self, pen: &Pen<B>, (left, top): Pixel) {
        for ((x, y), sample, label) in &self.entries {
            let (x, y) = (left + x, top + y);
            match *sample {
                Sample::Line { style, with_marker } => {
                    pen.dashed(&[(x, y), (x + 78.0, y)], style.colour, style.dash, LINE_WIDTH);
                    if with_marker {
                        pen.marker((x + 39.0, y), style, false);
                    }
                }
                Sample::Flag(flag) => {
                    let y = if flag == Flag::LowerBound { y + 10.0 } else { y };
                    draw_flagged(pen, (x + 20.0, y), Style { colour: MUTED, ..Style::nth(0) }, flag);
                }
            }
            pen.text(label, (x + sample.width(), y + 2.0), Align::Left, Type::LABEL);
        }
    }
}

fn meaning(flag: Flag) -> &'static str {
    match flag {
        Flag::Sound => "",
        Flag::LowerBound => "saturated: a lower bound",
        Flag::Saturated => "saturated",
        Flag::HarnessLimited => "harness-limited",
        Flag::Missing => "failed, or no samples",
    }
}
