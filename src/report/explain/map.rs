//! Where the misses lie: in the world, and as their receivers see them.

use crate::geometry::Point;
use crate::measure::{Details, Layer};
use crate::report::draw::{Colour, Dot, Figure, Line, Panel, Scale, Style, Titles, Trace};
use crate::report::naming::name_of;
use crate::report::results::Summary;

const CAPTION: &str = "Each dot is one case of a random sample, with up to 1,200 of each kind. So the dots show where \
    the cases lie, and not how many there are. A miss has an excuse where the modelled network, a planned fault or a \
    join explains it. Misses of newcomers are included.";

fn look(layer: Layer) -> (&'static str, Style) {
    match layer {
        Layer::Delivered | Layer::Seen => {
            ("delivered or shown", Style { colour: Colour(190, 196, 204, 1.0), ..Style::nth(0) })
        }
        Layer::Excused => ("missed, with an excuse", Style::nth(0)),
        Layer::Missed => ("missed, with no excuse", Style::nth(1)),
        Layer::Unseen => ("not shown", Style::nth(4)),
        Layer::Ghosts => ("ghost", Style::nth(3)),
    }
}

pub(super) fn figure(point: &Summary, repeat: u32, details: &Details) -> Figure {
    let has = |layers: &[Layer]| {
        details.layers.iter().any(|(layer, dots)| layers.contains(layer) && !dots.is_empty())
    };
    let of_updates = [Layer::Delivered, Layer::Excused, Layer::Missed];
    let of_sight = [Layer::Seen, Layer::Unseen, Layer::Ghosts];
    let (sight_is_flawed, mut panels) = (has(&of_sight[1..]), Vec::new());
    if has(&of_updates[1..]) || has(&of_updates) && !sight_is_flawed {
        panels.extend(pair(
            details,
            of_updates,
            ["Where the receivers were", "Each event, from its receiver"],
        ));
    }
    if sight_is_flawed || panels.is_empty() {
        panels.extend(pair(details, of_sight, ["Where the viewers were", "Each peer, from its viewer"]));
    }
    let run = if point.runs.len() > 1 { format!(", repeat {repeat}") } else { String::new() };
    let what =
        if sight_is_flawed || has(&of_updates[1..]) { "What was missed" } else { "Nothing was missed" };
    Figure {
        titles: Titles { title: format!("{what}: {}{run}", name_of(point)), caption: CAPTION.into() },
        panels,
    }
}

fn pair(details: &Details, layers: [Layer; 3], titles: [&str; 2]) -> [Panel; 2] {
    let clouds = |at: fn([Point; 2]) -> (f64, f64)| {
        let own = details.layers.iter().filter(|(layer, dots)| layers.contains(layer) && !dots.is_empty());
        Vec::from_iter(own.map(|(layer, ends)| {
            let ((label, style), dots) =
                (look(*layer), ends.iter().map(|ends| at(*ends)).map(|(x, y)| Dot::at(x, y)));
            Line { label: label.into(), style, trace: Trace::Cloud, dots: dots.collect() }
        }))
    };
    let places = clouds(|[receiver, _]| receiver.as_metres());
    let offsets =
        clouds(|[from, to]| Point::from_cm(to.x_cm() - from.x_cm(), to.y_cm() - from.y_cm()).as_metres());
    let dots = offsets.iter().flat_map(|line| &line.dots);
    let reach = dots.map(|dot| dot.x.abs().max(dot.y.unwrap_or(0.0).abs())).fold(1.0, f64::max) * 1.05;
    let views =
        [(titles[0], places, 0.0..details.world_size.as_metres()), (titles[1], offsets, -reach..reach)];
    views.map(|(title, lines, range)| {
        let scale = |title| Scale::spanning(title, range.clone(), false, &[]);
        Panel::new(title, scale("x (m)"), lines, Vec::new(), |_| scale("y (m)"))
    })
}
